"""llama.cpp's backend once had eight files of Ascend C, which its own CMake builds here."""

import ctypes
import itertools
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import aclnn_py as aclnn
from clients.llama_cpp.suite import COLOUR
from clients.llama_cpp.workspace import LOGS, WORK, fetch, run_step, shim_environment

VERSION = "0.3.7"
SHA256 = "0566a0dcc0f38005c4093309a87f67c2452449522e3e17e15cd735a62957894c"
GROUPS = ("GET_ROWS", "CPY")  # the operators that launch them
# The backend claims copies from quantised types, passes them to aclnn with no dtype, and aborts.
KNOWN_ABORT = "Tensor src not implemented for DT_UNDEFINED"
# If a group's highest and lowest values are equally large, the kernel scales by the highest and the
# CPU by the first. Random halves often tie, and the kernel's source notes this case as failing.
KNOWN_FAILURE = "type_src=f16,type_dst=q4_0"
OPTIONS = ["-GNinja", "-DGGML_CANN=ON", "-DSOC_TYPE=Ascend910B2", "-DGGML_NATIVE=OFF"]


@dataclass(frozen=True)
class KernelRun:
    passed: int
    failed: list[str]
    kernels: set[str]
    problems: list[str]


def build_kernel_tests() -> Path:
    """The test program needs only ggml, and its CMake target would build all of llama.cpp."""
    source, folder = fetch(VERSION, SHA256), WORK / "kernels"
    program = folder / "bin" / "test-backend-ops"
    run_step("configure-kernels", "cmake", "-S", source, "-B", folder, *OPTIONS)
    run_step("build-kernels", "cmake", "--build", folder, "--target", "ggml")
    if not program.exists():
        paths = [f"-I{source}/ggml/include", f"-L{program.parent}", "-Wl,-rpath,$ORIGIN"]
        command = ["c++", "-std=c++17", str(source / "tests/test-backend-ops.cpp"), *paths]
        run_step("build-kernel-tests", *command, "-lggml", "-lggml-base", "-o", program)
    return program


def run_kernel_group(program: Path, group: str) -> KernelRun:
    trace, log = LOGS / f"kernels-{group}.jsonl", LOGS / f"kernels-{group}.log"
    trace.write_text("")
    result = subprocess.run(
        [program, "test", "-b", "CANN0", "-o", group],
        capture_output=True,
        text=True,
        env=shim_environment({"ACLNN_SHIM_TRACE": str(trace), "GGML_NO_BACKTRACE": "1"}),
    )
    output = COLOUR.sub("", result.stdout)
    log.write_text(output + result.stderr)
    verdicts = re.findall(rf"^  ({group}\(.*?\)): .*?(OK|FAIL)$", output, re.MULTILINE)
    failed = [case for case, verdict in verdicts if verdict == "FAIL"]
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    problems = [f"{case} failed. See {log}." for case in failed if KNOWN_FAILURE not in case]
    problems += [f"{line['finding']}: {line['message']}" for line in lines if "finding" in line]
    if not verdicts or (result.returncode < 0 and KNOWN_ABORT not in result.stderr):
        problems.append(f"{group} did not finish. See {log}.")
    launches = [line["args"] for line in lines if line.get("call") == "aclshimLaunchKernel"]
    kernels = {launch["kernel"].removeprefix("ascendc_") for launch in launches}
    return KernelRun(len(verdicts) - len(failed), failed, kernels, problems)


def run_dup_kernels(program: Path, length: int = 256) -> KernelRun:
    """No test of llama.cpp reaches dup.cpp, so this copies permuted rows and asks NumPy."""
    backend = ctypes.CDLL(str(program.with_name("libggml-cann.so")))
    failed, kernels = [], set()
    for given, wanted in itertools.product((16, 32), repeat=2):
        name = f"dup_by_rows_fp{given}" + f"_to_fp{wanted}" * (given != wanted)
        values = np.random.default_rng(0).normal(size=(2, 3, 5, length)).astype(f"float{given}")
        rows = values.transpose(0, 2, 1, 3)
        expected = np.ascontiguousarray(rows, f"float{wanted}")
        layouts = [each[::-1] for x in (rows, expected) for each in (x.shape, x.strides)]
        tensors = [aclnn.tensor(np.array(x)) for x in (values, np.zeros_like(expected), *layouts)]
        launch = getattr(backend, f"aclrtlaunch_ascendc_{name}")
        launch(30, None, *(ctypes.c_void_p(tensor.address) for tensor in tensors))
        aclnn.synchronize()
        kernels.add(name)
        failed += [] if np.array_equal(tensors[1].numpy(), expected) else [name]
    problems = [f"{name} gives wrong values." for name in failed] + [*map(str, aclnn.findings())]
    return KernelRun(len(kernels) - len(failed), failed, kernels, problems)
