"""The contracts, by their stable ids."""

from typing import NamedTuple

WRONG_VALUE, WRONG_STATUS = 1, 2


class Contract(NamedTuple):
    exit_code: int
    promise: str


CONTRACTS = {
    "phases-agree": Contract(WRONG_STATUS, "What phase 1 accepts, phase 2 and the stream run."),
    "valid-accepted": Contract(WRONG_STATUS, "Phase 1 accepts a valid call, in any layout."),
    "invalid-refused": Contract(WRONG_STATUS, "Phase 1 refuses an invalid call."),
    "refusal-status": Contract(
        WRONG_STATUS, "A null gets 161001 and a bad argument 161002, never an internal code."
    ),
    "whitelist": Contract(WRONG_STATUS, "Every listed dtype runs, and every other is refused."),
    "declared": Contract(WRONG_STATUS, "The declared dtypes are those that the library takes."),
    "fault-reported": Contract(WRONG_STATUS, "Bad data, such as an index, faults on the stream."),
    "no-crash": Contract(WRONG_STATUS, "No call ends the process or leaves the device unusable."),
    "no-hang": Contract(WRONG_STATUS, "Every call returns."),
    "kernel-clean": Contract(WRONG_STATUS, "What tiling accepts, the kernel runs with no finding."),
    "values": Contract(WRONG_VALUE, "Results match the reference, within the budget."),
    "output-written": Contract(WRONG_VALUE, "A call that succeeds writes its whole output."),
    "nothing-else-written": Contract(
        WRONG_VALUE, "Inputs, guards, gaps and unselected lanes keep their bytes."
    ),
    "layouts": Contract(WRONG_VALUE, "Strides, offsets and format tags do not change a result."),
    "aliasing": Contract(WRONG_VALUE, "An output may lie over an input."),
    "workspace": Contract(WRONG_VALUE, "A result does not depend on the workspace's old bytes."),
    "size-independent": Contract(
        WRONG_VALUE, "An elementwise kernel gives the same results in a tensor of any size."
    ),
    "rerun": Contract(WRONG_VALUE, "A repeatable executor gives the same result again."),
}
