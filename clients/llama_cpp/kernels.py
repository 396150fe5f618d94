"""llama.cpp's backend once had eight files of Ascend C, which its own CMake builds here."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from clients.llama_cpp.suite import COLOUR
from clients.llama_cpp.workspace import LOGS, WORK, fetch, run_step, shim_environment

VERSION = "0.3.7"
SHA256 = "0566a0dcc0f38005c4093309a87f67c2452449522e3e17e15cd735a62957894c"
GROUPS = ("GET_ROWS", "CPY", "DUP", "CONT")  # the operators that launch them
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
    problems = [f"{case} failed. See {log}." for case in failed]
    problems += [f"{line['finding']}: {line['message']}" for line in lines if "finding" in line]
    problems += [f"{group} did not finish. See {log}."] * (result.returncode < 0 or not verdicts)
    launches = [line["args"] for line in lines if line.get("call") == "aclshimLaunchKernel"]
    kernels = {launch["kernel"].removeprefix("ascendc_") for launch in launches}
    return KernelRun(len(verdicts) - len(failed), failed, kernels, problems)
