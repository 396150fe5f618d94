"""python -m clients.torch_npu [--quick] PYTHON, where PYTHON has what requirements.txt lists"""

import itertools
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

DEFAULT_MODE = 1  # of torch_npu's task queue
# A process for each row. Autograd's thread keeps the JIT mode that it started with.
LEGACY_WORKLOADS = [
    ("910B", "recurrent packed"),
    ("910B", "jit-mlp jit-cnn jit-transformer"),
    ("310P", "cnn autoencoder cnn-scaler recurrent packed"),
    ("310P", "jit-mlp jit-cnn"),
    ("910A", "cnn autoencoder cnn-scaler recurrent packed"),
]
TRAINING = ["-m", "clients.torch_npu.parallel"]
BFLOAT16_MODEL = """
import torch
model = torch.nn.Linear(8, 8, dtype=torch.bfloat16).to("npu")
print(model(torch.ones(2, 8, dtype=torch.bfloat16).to("npu")).cpu())
"""
BROADCASTS = 'torch.logaddexp(x.to("npu"), y[0].to("npu")).cpu()'
SWALLOWS_AN_ERROR = """
import contextlib, torch
x = torch.ones(3).to("npu")
with contextlib.suppress(RuntimeError):
    x.neg().cpu()
x.add_(1).cpu()
"""
REPLAYS_ON_FREED_MEMORY = """
import torch
x, graph = torch.ones(1 << 22).to("npu"), torch.npu.NPUGraph()
with torch.npu.graph(graph):
    y = x.neg()
del x
torch.npu.empty_cache()
graph.replay()
y.cpu()
"""
PROFILES = """
import torch, torch_npu
x = torch.ones(3).to("npu")
with torch.profiler.profile() as profile:
    x.neg().cpu()
assert any(event.name == "aten::neg" for event in profile.events())
with torch_npu.profiler.profile():
    assert x.neg().sum().item() == -3
"""


def run(mode: int, *words: str, quiet: bool = False) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-m", "aclnn_py", "run", *words],
        env=os.environ | {"TASK_QUEUE_ENABLE": str(mode)},
        capture_output=quiet,
        text=True,
    )


def check_workloads(python: str, quick: bool) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--strict", "--trace", str(Path(folder) / "trace.jsonl")]
        for mode in range(3):
            click.echo(f"== TASK_QUEUE_ENABLE={mode}")
            words = [python, "-m", "clients.torch_npu.compare"]
            if quick:
                words += ["--quick"] if mode == DEFAULT_MODE else ["basics", "mlp-sgd", "streams"]
            if run(mode, *flags, *words).returncode:
                yield f"The workloads failed with TASK_QUEUE_ENABLE={mode}."
        for soc, names in LEGACY_WORKLOADS:
            click.echo(f"== The legacy path on the {soc}")
            program = [python, "-m", "clients.torch_npu.compare", *names.split()]
            if run(DEFAULT_MODE, "--soc", soc, *flags, *program).returncode:
                yield f"The legacy workloads failed on the {soc}."


def check_custom_operator(python: str) -> Iterator[str]:
    """The built-in LogAddExp gives the same values, but only the example refuses to broadcast."""
    example = Path(__file__).parents[2] / "examples/ascend_c_operator"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "aclnn_py", "build", example, "-o", folder], check=True
        )
        script = (example / "from_torch.py").read_text()
        command = ["env", f"ASCEND_CUSTOM_OPP_PATH={folder}", python, "-c", script + BROADCASTS]
        result = run(DEFAULT_MODE, "--strict", "--", *command, quiet=True)
    if result.stdout.count("the same as on the CPU") == 3 and "tiling function" in result.stderr:
        click.echo("== An Ascend C operator: right, and called in place of the built-in one")
    else:
        yield f"The Ascend C operator gave:\n{result.stdout}{result.stderr}"


def one_machine() -> list[str]:
    """A free port for PyTorch's own store."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]


def torchrun(python: str, ranks: int, *options: str) -> list[str]:
    return [python, "-m", "torch.distributed.run", "--nproc-per-node", str(ranks), *options]


def check_ranks(python: str, quick: bool) -> Iterator[str]:
    for mode, ranks in [(DEFAULT_MODE, 2)] if quick else itertools.product(range(3), (2, 4)):
        click.echo(f"== {ranks} ranks, TASK_QUEUE_ENABLE={mode}")
        words = torchrun(python, ranks, *one_machine(), *TRAINING)
        if run(mode, "--strict", "--devices", str(ranks), *words).returncode:
            yield f"Training on {ranks} ranks failed with TASK_QUEUE_ENABLE={mode}."


def check_two_nodes(python: str) -> Iterator[str]:
    click.echo("== Two nodes over TCP, on loopback")
    options = one_machine()

    def run_node(node: int) -> int:
        words = torchrun(python, 1, "--nnodes=2", f"--node-rank={node}", *options, *TRAINING)
        return run(DEFAULT_MODE, "--strict", "env", "HCCL_IF_IP=127.0.0.1", *words).returncode

    with ThreadPoolExecutor(2) as pool:
        if any(list(pool.map(run_node, range(2)))):
            yield "Training on two nodes failed."


def expect_failure(title: str, text: str, *words: str) -> Iterator[str]:
    result = run(DEFAULT_MODE, *words, quiet=True)
    if result.returncode and text in result.stderr:
        click.echo(f"== {title}: fails with {text}, as it must")
    else:
        yield f"{title} should fail with {text}. It gave {result.returncode}:\n{result.stderr}"


def check_failures(python: str) -> Iterator[str]:
    for soc in ("310P", "910A"):
        yield from expect_failure(
            f"bfloat16 on {soc}", "EZ1001", "--soc", soc, python, "-c", BFLOAT16_MODEL
        )
    yield from expect_failure(
        "An error on the queue's thread",
        "background-failure",
        *("--faults", "Neg:phase2", python, "-c", SWALLOWS_AN_ERROR),
    )
    yield from expect_failure(
        "A replay on freed memory", "use-after-free", python, "-c", REPLAYS_ON_FREED_MEMORY
    )


def check_profilers(python: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:  # torch_npu's profiler writes to the cwd
        words = ["env", "-C", folder, str(Path(python).absolute()), "-c", PROFILES]
        result = run(DEFAULT_MODE, "--strict", "--", *words, quiet=True)
    if result.returncode == 0 and result.stderr.count("--trace") == 1:
        click.echo("== The profilers: run, and point to --trace once")
    else:
        yield f"The profilers should run, and point to --trace once:\n{result.stderr}"


def check_the_manual(python: str) -> Iterator[str]:
    page = Path(__file__).parents[2] / "docs/graphs.md"
    [sample] = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    click.echo(f"== The sample of {page.name}")
    if run(DEFAULT_MODE, "--strict", python, "-c", sample).returncode:
        yield f"The sample of {page.name} failed."


@click.command()
@click.argument("python", type=click.Path(exists=True, dir_okay=False))
@click.option("--quick", is_flag=True, help="The quick workloads, and fewer in the other modes.")
def main(python: str, quick: bool) -> None:
    """Runs the workloads under strict in each mode of the task queue, then what must fail."""
    problems = [*check_workloads(python, quick), *check_profilers(python), *check_failures(python)]
    problems += [*check_the_manual(python), *check_custom_operator(python)]
    problems += [*check_ranks(python, quick), *([] if quick else check_two_nodes(python))]
    if problems:
        raise click.ClickException("\n".join(problems))


main()
