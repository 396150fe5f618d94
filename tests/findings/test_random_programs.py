"""Random programs over several streams, against a model that knows each ordering by brute force."""

import itertools
import random
from typing import NamedTuple

import numpy as np
import pytest

import aclnn_py as acl
from aclnn_py import ffi, lib

STREAMS, LENGTH, HOST = 4, 48, -1


class Step(NamedTuple):
    kind: str  # add, copy, download, upload; or wait, event_sync, stream_sync
    agent: int
    source: slice | None = None
    target: slice | None = None
    after: int | None = None  # the step that it waits for


def cells(part):
    return set(range(LENGTH)[part]) if part else set()


def conflict(a, b):
    return any(cells(x.target) & (cells(y.source) | cells(y.target)) for x, y in [(a, b), (b, a)])


def predecessors(program):
    """For each step, all that must have ended before it starts."""
    before = []
    for at, step in enumerate(program):
        direct = {n for n in range(at) if program[n].agent in (step.agent, HOST)}
        if step.kind == "stream_sync":
            direct |= {n for n in range(at) if program[n].agent == program[step.after].agent}
        elif step.after is not None:
            direct.add(step.after)
        before.append(direct.union(*(before[n] for n in direct)))
    return before


def races(program):
    before = predecessors(program)
    return [
        (earlier, later)
        for later in range(len(program))
        for earlier in range(later)
        if earlier not in before[later] and conflict(program[earlier], program[later])
    ]


def random_access(rng):
    kind = rng.choice(["add"] * 5 + ["copy", "copy", "download", "upload"])
    count = rng.randint(1, 4)

    def part():
        step = rng.randint(1, 3) if kind == "add" else 1
        start = rng.randrange(LENGTH - step * count)
        return slice(start, start + step * count, step)

    source, target = part(), part()
    if cells(source) & cells(target):
        return random_access(rng)
    if kind in ("download", "upload"):
        return Step(kind, HOST, *((source, None) if kind == "download" else (None, target)))
    return Step(kind, rng.randrange(STREAMS), source, target)


def ordered_program(seed):
    rng, program = random.Random(seed), []
    for _ in range(24):
        access = random_access(rng)
        while unordered := races([*program, access]):
            earlier = unordered[-1][0]
            if access.agent == HOST or rng.random() < 0.15:
                program.append(Step(rng.choice(["event_sync", "stream_sync"]), HOST, after=earlier))
            else:
                program.append(Step("wait", access.agent, after=earlier))
        program.append(access)
    return program


def expected_bytes(program):
    memory, seen = np.arange(LENGTH, dtype=np.int32), []
    for at, step in enumerate(program):
        if step.kind == "download":
            seen.append(memory[step.source].tolist())
        elif step.kind == "upload":
            memory[step.target] = at
        elif step.target:
            memory[step.target] = memory[step.source] + at * (step.kind == "add")
    return [*seen, memory.tolist()]


def shuffled(program, rng):
    """Between the host's steps, streams are fed in any order: a wait may precede its recording."""
    for is_host, group in itertools.groupby(enumerate(program), lambda pair: pair[1].agent == HOST):
        steps = list(group)
        agents = [step.agent for _, step in steps]
        for agent in agents if is_host else rng.sample(agents, len(agents)):
            yield steps.pop(next(n for n, (_, step) in enumerate(steps) if step.agent == agent))


def run(program, seed):
    memory, seen = acl.tensor(np.arange(LENGTH, dtype=np.int32)), []
    streams = [None, *(acl.Stream() for _ in range(STREAMS - 1))]
    handles = [stream.handle if stream else ffi.NULL for stream in streams]
    workspaces = [acl.empty(1024) for _ in streams]  # a free between steps would order them
    one, events = (
        lib.aclCreateScalar(ffi.new("int *", 1), lib.ACL_INT32),
        [acl.Event() for _ in program],
    )
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    for at, step in shuffled(program, random.Random(seed)) if seed % 2 else enumerate(program):
        source, target = (memory[part] if part else None for part in (step.source, step.target))
        start, end = (ffi.cast("void *", view.address if view else 0) for view in (source, target))
        count = len(cells(step.source or step.target))
        host = ffi.new("int32_t[]", [at] * count)
        if step.kind == "add":
            other = lib.aclCreateScalar(host, lib.ACL_INT32)
            lib.aclnnAddsGetWorkspaceSize(source.handle, other, one, target.handle, size, executor)
            workspace = ffi.cast("void *", workspaces[step.agent].address)
            acl.check(lib.aclnnAdds(workspace, size[0], executor[0], handles[step.agent]))
            lib.aclDestroyScalar(other)
        elif step.kind == "copy":
            acl.check(
                lib.aclrtMemcpyAsync(end, 4 * count, start, 4 * count, 3, handles[step.agent])
            )
        elif step.kind == "download":
            acl.check(lib.aclrtMemcpy(host, 4 * count, start, 4 * count, 2))
            seen.append(list(host))
        elif step.kind == "upload":
            acl.check(lib.aclrtMemcpy(end, 4 * count, host, 4 * count, 1))
        elif step.kind == "wait":
            acl.check(lib.aclrtStreamWaitEvent(handles[step.agent], events[step.after].handle))
        elif step.kind == "event_sync":
            events[step.after].synchronize()
        elif step.kind == "stream_sync":
            acl.check(lib.aclrtSynchronizeStream(handles[program[step.after].agent]))
        if step.agent != HOST:
            events[at].record(streams[step.agent])
    acl.synchronize()
    lib.aclDestroyScalar(one)
    return [*seen, memory.numpy().tolist()]


@pytest.mark.parametrize("seed", range(20))
def test_an_ordered_program_is_silent_and_right(seed, schedule):
    program = ordered_program(seed)
    with acl.configure(checks="strict"):
        assert run(program, seed) == expected_bytes(program)
    assert acl.findings() == []


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.aclnn_findings("stream-race", "sync-missing")
def test_a_removed_wait_is_found_exactly_if_it_was_needed(seed, schedule):
    program, needed = ordered_program(seed), 0
    for at in (at for at, step in enumerate(program) if step.after is not None):
        weakened = [*program[:at], Step("nothing", program[at].agent), *program[at + 1 :]]
        expected = {
            "sync-missing" if weakened[later].agent == HOST else "stream-race"
            for _, later in races(weakened)
        }
        acl.clear_findings()
        with acl.configure(checks="warn"):
            run(weakened, seed)
        assert {finding.rule for finding in acl.findings()} == expected
        needed += bool(expected)
    assert needed > 0
