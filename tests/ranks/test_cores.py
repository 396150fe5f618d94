"""A rank's share of its machine."""

import ctypes
import os
import subprocess

import pytest
from support import ROOT

NONE = 2**31 - 1
V1, V2 = "sys/fs/cgroup/cpu", "sys/fs/cgroup"


@pytest.fixture(scope="module")
def cores(tmp_path_factory):
    path = tmp_path_factory.mktemp("cores") / "cores.so"
    sources = [ROOT / "csrc/runtime" / name for name in ("cores.c", "host_io.c")]
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/csrc"]
    subprocess.run(["cc", *flags, *sources, "-o", path], check=True)
    return ctypes.CDLL(str(path))


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/\n", {f"{V2}/cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {f"{V2}/cpu.max": "max 100000\n"}, NONE),
        ("0::/a/b\n", {f"{V2}/a/cpu.max": "50000 100000", f"{V2}/a/b/cpu.max": "4 1"}, 1),
        (
            "5:cpuset:/\n4:cpu,cpuacct:/docker/hidden\n",
            {f"{V1}/cpu.cfs_quota_us": "200000\n", f"{V1}/cpu.cfs_period_us": "100000\n"},
            2,
        ),
        ("1:cpu:/\n", {f"{V1}/cpu.cfs_quota_us": "-1", f"{V1}/cpu.cfs_period_us": "100000"}, NONE),
        ("", {}, NONE),
    ],
)
def test_the_tightest_quota_counts(cores, tmp_path, groups, files, quota):
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cores_quota(bytes(tmp_path)) == quota


def test_ranks_share_the_cores(cores):
    whole = min(len(os.sched_getaffinity(0)), cores.cores_quota(b""))
    assert [cores.cores_for_each(ranks) for ranks in (1, 10_000)] == [whole, 1]
