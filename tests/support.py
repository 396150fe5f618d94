"""What tests of every folder share."""

import ctypes
import functools
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import aclnn_py as acl
from aclnn_py._spec.catalog import installed_catalog

ROOT = Path(__file__).parents[1]
bfloat16 = ml_dtypes.bfloat16
HALVES = [np.float16, bfloat16]


def socs(**traits):
    """The generations that have those traits."""
    return [
        soc.name
        for soc in installed_catalog().socs.values()
        if all(getattr(soc, trait) == value for trait, value in traits.items())
    ]


@functools.cache
def has_protection_keys():
    libc = ctypes.CDLL(None)
    key = libc.pkey_alloc(0, 1)
    return key >= 0 and libc.pkey_free(key) == 0


def text_at(frame):
    """The source text of a frame of a finding's stack."""
    path, _, number = frame.rpartition(":")
    return Path(path).read_text().splitlines()[int(number) - 1]


def build_program(path, sources, *flags):
    """A C program that finds its own functions by name."""
    home = acl.home()
    flags += ("-Wall", "-Werror", "-D_GNU_SOURCE", "-pthread", "-rdynamic", f"-I{home}/include")
    libraries = [f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64", "-lhccl", "-lopapi", "-lnnopbase"]
    subprocess.run(["cc", *flags, *sources, "-o", path, *libraries, "-lascendcl"], check=True)
    return path


# For a child whose findings the test judges itself.
UNWATCHED = {"ACLNN_SHIM_VERDICT": ""}


def aclnn(*arguments, cwd=None, **environment):
    """Runs the command in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "aclnn_py", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | UNWATCHED | environment,
    )


def run_pytest(folder, source, *arguments):
    (folder / "test_project.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-rA", "-q", "--strict-markers", *arguments]
    options = {"cwd": folder, "env": os.environ | UNWATCHED, "text": True}
    output = subprocess.run(command, capture_output=True, **options).stdout
    rows = (line.split() for line in output.splitlines() if " test_project.py::" in line)
    return {row[1].partition("::")[2]: row[0] for row in rows}, output


@contextmanager
def refused(rule, status=161002, phase=1):
    with pytest.raises(acl.AclError) as caught:
        yield caught
    assert (caught.value.rule, caught.value.status, caught.value.phase) == (rule, status, phase)


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def widened(values):
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return np.asarray(values).astype(np.float64)


def spacing(values, dtype):
    """The size of an ULP of `dtype` at each float64 value."""
    info = ml_dtypes.finfo(dtype)
    exponents = np.frexp(np.where(values == 0, info.tiny, values))[1] - 1
    return np.ldexp(1.0, np.clip(exponents, info.minexp, info.maxexp - 1) - info.nmant)


def rounded(values, dtype):
    """Rounds float64 values once, to even, without any library's conversion."""
    with np.errstate(all="ignore"):
        step = spacing(values, dtype)
        nearest = np.rint(values / step) * step
        too_large = np.abs(nearest) > float(ml_dtypes.finfo(dtype).max)
        return np.where(too_large, np.copysign(np.inf, values), nearest)


def assert_same(actual, expected):
    """Equal values, NaN where NaN is, and zeros of the same sign."""
    actual, expected = widened(actual), widened(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(
        np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
    )


def assert_share_of_largest(actual, expected, share):
    """Each result is within that share of the largest value of its float64 reference."""
    import torch  # here, so that other tests run on a Python for which it has no build

    for ours, theirs in zip(actual, expected, strict=True):
        bound = share * theirs.abs().max().item()
        torch.testing.assert_close(torch.from_dlpack(ours).double(), theirs, rtol=0, atol=bound)
