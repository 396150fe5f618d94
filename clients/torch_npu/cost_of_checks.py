"""aclnn run --threads 1 -- python -m clients.torch_npu.cost_of_checks WORKLOAD..."""

import ctypes
import time

import click
import torch

from clients.torch_npu.workloads import WORKLOADS

LEVELS = ("off", "warn", "strict")
ROUNDS = 3


def cpu_seconds(name: str, level: str) -> float:
    """It starts with no memory, since strict tracks only what was allocated under it."""
    npu = torch.get_device_module("npu")
    npu.empty_cache()
    ctypes.CDLL("libascendcl.so").aclshimSetSetting(b"checks", level.encode())
    start = time.process_time()
    WORKLOADS[name].run("npu")
    npu.synchronize()
    return time.process_time() - start


@click.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(WORKLOADS)))
def main(names: tuple[str, ...]) -> None:
    """The CPU time of each workload at each level of the checks, which take turns."""
    torch.set_num_threads(1)
    for name in names:
        laps = [[cpu_seconds(name, level) for level in LEVELS] for _ in range(ROUNDS)]
        off, warn, strict = map(min, zip(*laps, strict=True))
        click.echo(f"{name:<10} off {off:.3f} s, warn {warn / off:.2f}, strict {strict / off:.2f}")


if __name__ == "__main__":
    main()
