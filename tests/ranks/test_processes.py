"""Ranks that are processes of their own, each running a scenario of rank.c."""

import json
import os
import random
import re
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import zmq
import zmq.utils.z85
from support import UNWATCHED, aclnn, build_program

from aclnn_py._home import zmq_environment

SOURCE = Path(__file__).with_name("rank.c")
FAILED = 3
PATIENCE = 60
TCP = {"HCCL_IF_IP": "127.0.0.1"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("ranks") / "rank", [SOURCE], "-g", "-O1")


class Job:
    def __init__(self, program, folder, scenario, size, variables):
        self.folder, self.size, self.ranks = folder, size, []
        self._command = [program, scenario]
        self._variables = os.environ | zmq_environment() | UNWATCHED | variables
        self._variables |= {"WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": str(size)}

    def start(self, **variables):
        rank = str(len(self.ranks))
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [*self._command, rank, str(self.size), self.folder]
        environment = self._variables | {"RANK": rank} | variables
        self.ranks.append(subprocess.Popen(command, env=environment, text=True, **pipes))

    def wait_until_ready(self):
        assert [rank.stdout.readline() for rank in self.ranks] == ["ready\n"] * self.size

    def results(self):
        """The exit code, the reason and the stderr of each rank."""
        for rank in self.ranks:
            rank.stdin.close()
            rank.stdin = None
        outputs = [rank.communicate(timeout=PATIENCE) for rank in self.ranks]
        return [(rank.returncode, *out) for rank, out in zip(self.ranks, outputs, strict=True)]

    def assert_succeeds(self):
        assert self.results() == [(0, "", "")] * self.size

    def root_info(self):
        """The protocol, the key and the address."""
        while not (path := self.folder / "world").exists():
            time.sleep(0.01)
        protocol, key, address = struct.unpack_from("I32s64s", path.read_bytes())
        return protocol, key, address.partition(b"\0")[0].decode()


@pytest.fixture(scope="module")
def launch(program, tmp_path_factory):
    jobs = []

    def launch(scenario, size, started=None, **variables):
        jobs.append(job := Job(program, tmp_path_factory.mktemp("job"), scenario, size, variables))
        for _ in range(size if started is None else started):
            job.start()
        return job

    yield launch
    for rank in (rank for job in jobs for rank in job.ranks):
        with rank:
            rank.kill()


@pytest.mark.parametrize(
    ("size", "variables"),
    [
        (1, {}),
        (2, {}),
        (3, {"ACLNN_SHIM_SCHEDULE": "deferred"}),
        (16, {}),
        (3, TCP),
        (2, {"HCCL_SOCKET_IFNAME": " absent0, lo\r\n"}),
    ],
)
def test_values(launch, size, variables):
    launch("values", size, ACLNN_SHIM_CHECKS="strict", **variables).assert_succeeds()


@pytest.mark.parametrize("scenario", ["exit_after_a_collective", "exit_after_a_transfer"])
def test_a_rank_may_exit_as_soon_as_its_call_has_ended(launch, scenario):
    for _ in range(10):
        launch(scenario, 2).assert_succeeds()


DISAGREE = "The ranks of world disagree, in call 1 of rank ."
CIRCLE = "The ranks wait for each other."
MISTAKES = {
    "count": rf"{DISAGREE}. Ranks 0-1: HcclAllReduce\(4 FP32, SUM\) at \S*rank.c:\d+. "
    r"Rank 2: .*\(5 ",
    "dtype": rf"{DISAGREE}.*HcclAllGather\(4 FP32\).*Rank 2: HcclAllGather\(4 INT32\)",
    "operation": rf"{DISAGREE}.*FP32, SUM\).*Rank 2: .*FP32, MAX\)",
    "root": rf"{DISAGREE}.*root 0\).*Rank 2: HcclBroadcast\(4 FP32, root 1\)",
    "collective": rf"{DISAGREE}.*HcclAllReduce.*Rank 2: HcclBarrier\(\)",
    "uneven": "Rank 2 sends 12 bytes to rank 0, which expects 8",
    "send_against_collective": rf"{DISAGREE}.*Rank 2: HcclSend\(4 FP32 to rank 0\)",
    "all_send": CIRCLE + r"( Rank . of world waits for rank . in HcclSend\(.*?rank.c:\d+.){3}",
    "opposite_order_on_one_stream": f"{CIRCLE}(?=.*of world waits)(?=.*2 of second waits)",
    "opposite_order_with_waits": f"{CIRCLE}(?=.*of world waits)(?=.*2 of second waits)",
    "joins_a_group_that_others_skip": f"{CIRCLE} Rank 0 of second has waited .* rank 1 to join",
    "sizes_differ": "disagree on nRanks.*rank 2 gave 4",
    "same_rank_twice": r"Processes \d+ and \d+ both joined as rank 1",
    "never_calls": "waited . s for rank 2, in HcclAllReduce.* limit of HCCL_EXEC_TIMEOUT",
    "never_joins": "for rank 2 to join. That is the limit of HCCL_CONNECT_TIMEOUT",
    "send_to_one_that_left": "Rank 2 of world has left by HcclCommDestroy.*rank.c:.* for HcclSend",
}
LIMITS = {
    "never_calls": {"HCCL_EXEC_TIMEOUT": "1", "HCCL_CONNECT_TIMEOUT": "0"},
    "never_joins": {"HCCL_CONNECT_TIMEOUT": "2"},
}
LEGAL = {"opposite_order_on_two_streams": 2, "slow_rank": 3, "slow_thread": 2}


@pytest.fixture(scope="module")
def sleepers(launch):
    """All start together, since most of them only wait."""
    sizes = dict.fromkeys(MISTAKES, 3) | LEGAL
    return {name: launch(name, size, **LIMITS.get(name, {})) for name, size in sizes.items()}


def test_a_mistake_ends_every_rank_with_its_cause(sleepers):
    for scenario, cause in MISTAKES.items():
        results = sleepers[scenario].results()
        is_last_away = scenario in ("never_joins", "send_to_one_that_left")
        for status, reason, printed in results[: 2 if is_last_away else 3]:
            assert status == FAILED, scenario
            assert re.search(cause, reason), (scenario, reason)
            assert "aclnn-py: collective-mismatch in Hccl" in printed
    for scenario in LEGAL:
        sleepers[scenario].assert_succeeds()


def test_a_failure_on_demand_ends_the_other_ranks_too(launch):
    job = launch("sum", 2, started=1)
    job.start(ACLNN_SHIM_FAULTS="HcclAllReduce:sync")
    (status, reason, _), (own_status, own_reason, _) = job.results()
    assert (status, own_status) == (FAILED, FAILED)
    assert "fault-injected" in own_reason
    assert re.search("Rank 1 did not run HcclAllReduce|Rank 1 of world .* died", reason)


def sockets_of(process):
    links = [str(path.readlink()) for path in Path(f"/proc/{process}/fd").iterdir()]
    return {link[8:-1] for link in links if link.startswith("socket:")}


def socket_table(name, inode_column):
    rows = map(str.split, Path("/proc/net", name).read_text().splitlines()[1:])
    return {row[inode_column]: row for row in rows}


def test_a_rank_killed_at_a_random_moment_ends_the_others_and_leaves_nothing(launch):
    draw = random.Random(0)
    for _ in range(25):
        jobs = [launch("until_killed", draw.choice([2, 3]), **draw.choice([{}, {}, TCP]))]
        jobs += [launch("until_killed", draw.choice([2, 3])) for _ in range(3)]
        victims = [draw.randrange(job.size) for job in jobs]
        for job, victim in zip(jobs, victims, strict=True):
            job.wait_until_ready()
            time.sleep(draw.uniform(0, 0.01))
            job.ranks[victim].kill()
        for job, victim in zip(jobs, victims, strict=True):
            cause = f"Rank {victim} of world (process {job.ranks[victim].pid}) has died"
            for rank, (status, reason, _) in enumerate(job.results()):
                assert rank == victim or (status == FAILED and cause in reason), reason
            assert os.listdir(job.folder) == ["world"]  # noqa: PTH208


def test_a_forked_child_neither_hides_a_death_nor_speaks_for_its_parent(launch):
    job = launch("dies_and_leaves_a_child", 2)
    assert job.ranks[0].wait(PATIENCE) == FAILED
    (_, reason, _), (_, childs_word, _) = job.results()
    assert "has died, or exited without HcclCommDestroy" in reason
    assert childs_word == "refused\n"


@pytest.mark.parametrize("variables", [{}, TCP])
def test_it_listens_only_where_it_is_told_to_and_in_no_file(launch, variables):
    job = launch("sum_when_told", 2, **variables)
    job.wait_until_ready()
    own = sockets_of(job.ranks[1].pid)
    ports = [row[1] for inode, row in socket_table("tcp", 9).items() if inode in own]
    names = [row[7:] for inode, row in socket_table("unix", 6).items() if inode in own]
    assert {port.partition(":")[0] for port in ports} == ({"0100007F"} if variables else set())
    assert {name[0][:10] for name in names if name} == (set() if variables else {"@aclnn-py-"})
    job.assert_succeeds()


@pytest.fixture
def caller():
    """Connects to an address of a job, as a rank would."""
    context = zmq.Context()
    sockets = []

    def connect(address, key=None):
        sockets.append(socket := context.socket(zmq.DEALER))
        socket.reconnect_ivl = -1
        if key:
            socket.curve_secretkey = secret = zmq.utils.z85.encode(key)
            socket.curve_publickey = socket.curve_serverkey = zmq.curve_public(secret)
        sockets.append(events := socket.get_monitor_socket(zmq.EVENT_DISCONNECTED))
        socket.connect(address)
        return socket, events

    yield connect
    context.destroy(linger=0)


def header(protocol, key, kind, sender=1, taken=0):
    return struct.pack("II32sQQ264x", protocol, kind, key, sender, taken)


ABORT, PIECE, PONG = 8, 3, 6


@pytest.mark.parametrize("variables", [{}, TCP])
def test_without_the_root_info_nothing_gets_in(launch, caller, variables):
    job = launch("sum", 2, started=1, **variables)
    protocol, key, address = job.root_info()
    for guess in (None, bytes(32)) if variables else (None,):
        socket, events = caller(address, guess)
        for message in (b"", b"hello", header(protocol, bytes(32), ABORT) + b"Stop."):
            with suppress(zmq.Again):
                socket.send(message, zmq.DONTWAIT)
        if variables:
            assert events.poll(PATIENCE * 1000)
        else:
            assert "was refused" in job.ranks[0].stderr.readline()
    socket, events = caller(address, key if variables else None)
    socket.send(header(protocol, key, ABORT) + b"Too long." * 40000)
    assert events.poll(PATIENCE * 1000)
    job.start()
    job.assert_succeeds()


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user.")
def test_another_user_cannot_connect(launch):
    job = launch("sum", 2, started=1)
    code = f"""import os, socket, sys
os.setuid(int(sys.argv[1]))
link = socket.socket(socket.AF_UNIX)
link.connect("\\0{job.root_info()[2].partition("@")[2]}")
print(len(link.recv(1)))"""
    greetings = [subprocess.check_output([sys.executable, "-c", code, u]) for u in ("0", "65534")]
    assert greetings == [b"1\n", b"0\n"]
    job.start()
    job.assert_succeeds()


def test_a_malformed_message_with_the_key_fails_the_group_and_crashes_nothing(launch, caller):
    draw = random.Random(0)
    for kind, sender, taken in [(99, 0, 0), (PIECE, 7, 0), (PONG, 0, 0), (4, 0, 9), (PIECE, 0, 0)]:
        job = launch("sum_when_told", 2)
        job.wait_until_ready()
        protocol, key, _ = job.root_info()
        own = sockets_of(job.ranks[1].pid)
        rows = (row for inode, row in socket_table("unix", 6).items() if inode in own and row[7:])
        socket, _ = caller(f"ipc://{next(rows)[7]}")
        for _ in range(20):  # more than a window
            socket.send(header(protocol, key, kind, sender, taken)[:56] + draw.randbytes(300))
        socket.send(b"last")
        assert "was refused" in job.ranks[1].stderr.readline()
        for status, reason, _ in job.results():
            assert (status, "Rank 1 refused a malformed message" in reason) == (FAILED, True)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("HCCL_IF_IP", "0.0.0.0", "expected the IPv4 address of one interface"),
        ("HCCL_SOCKET_IFNAME", "^docker", "only leaves interfaces out"),
        ("HCCL_SOCKET_IFNAME", "=l", "no such interface"),
        ("HCCL_EXEC_TIMEOUT", "soon", "expected whole seconds"),
        ("ACLNN_SHIM_ZMQ", "/absent.so", "need libzmq, from the package pyzmq"),
    ],
)
def test_a_bad_variable_is_named(launch, variable, value, cause):
    [(status, reason, _)] = launch("sum", 1, **{variable: value}).results()
    assert (status, cause in reason) == (FAILED, True)


def test_too_few_descriptors_are_refused(launch):
    [(status, reason, _)] = launch("few_files", 1).results()
    assert (status, "ulimit -n" in reason) == (FAILED, True)


def test_a_run_sums_up_its_ranks_and_a_timeline_names_them(program, tmp_path):
    script = f"for rank in 0 1; do {program} count $rank 2 . & done; wait"
    flags = ["--devices", 2, "--strict", "--trace", "trace.jsonl"]
    result = aclnn("run", *flags, "sh", "-c", script, cwd=tmp_path)
    assert result.returncode == 1
    assert "aclnn: collective-mismatch was found on ranks 0, 1.\n" in result.stderr
    assert aclnn("trace", "trace.jsonl", "--perfetto", "all.json", cwd=tmp_path).returncode == 0
    events = json.loads((tmp_path / "all.json").read_text())["traceEvents"]
    names = {each["pid"]: each["args"]["name"] for each in events if each["name"] == "process_name"}
    assert sorted(names.values()) == ["rank 0", "rank 1"]
    assert {each["pid"] for each in events if each["name"] == "HcclAllReduce"} == names.keys()
