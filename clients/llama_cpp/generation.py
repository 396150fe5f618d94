"""Generates text with llama-simple, on the shim and on llama.cpp's own CPU backend."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import click

from clients.llama_cpp.suite import Finding, read_findings
from clients.llama_cpp.workspace import GRAPH_BACKEND, LOGS, PROGRAMS, shim_environment

PROMPT = "The capital of France is"
CPU, SHIM, GRAPH = "CPU", "shim", "shim, USE_ACL_GRAPH"


@dataclass(frozen=True)
class Generation:
    text: str
    tokens_a_second: float
    findings: set[Finding]


def _environment(backend: str, threads: int, findings: Path) -> dict[str, str]:
    limits = dict.fromkeys(["OMP_THREAD_LIMIT", "ACLNN_SHIM_THREADS"], str(threads))
    variables = shim_environment({**limits, "ACLNN_SHIM_FINDINGS": str(findings)})
    if backend == CPU:
        variables["ASCEND_RT_VISIBLE_DEVICES"] = "-1"
        variables.pop("GOMP_SPINCOUNT", None)  # it runs as it would without us
    if backend == GRAPH:
        variables["LD_LIBRARY_PATH"] += f":{GRAPH_BACKEND}"
    return variables


def _ran_as_asked(backend: str, log: str) -> bool:
    """llama.cpp falls back to the CPU without a word."""
    if backend == CPU:
        return "CANN0" not in log
    all_layers = re.search(r"offloaded (\d+)/\1 layers", log)
    return all_layers is not None and ("execution mode is GRAPH" in log) == (backend == GRAPH)


def generate(model: Path, backend: str, tokens: int, threads: int) -> Generation:
    LOGS.mkdir(parents=True, exist_ok=True)
    log = LOGS / f"{model.stem}-{backend.rpartition(' ')[2]}.log"
    findings = log.with_suffix(".findings")
    findings.write_text("")
    done = subprocess.run(
        [PROGRAMS / "llama-simple", "-m", model, "-n", str(tokens), PROMPT],
        capture_output=True,
        text=True,
        errors="replace",
        env=_environment(backend, threads, findings),
    )
    log.write_text(done.stderr)
    speed = re.search(r": +eval time .* ([\d.]+) tokens per second", done.stderr)
    if done.returncode != 0 or not speed or not _ran_as_asked(backend, done.stderr):
        raise click.ClickException(f"{model.name} did not run on the {backend} backend. See {log}.")
    return Generation(done.stdout.strip(), float(speed[1]), read_findings(findings))
