"""GPT-2 as GGUF files, made by llama.cpp's own converter."""

import sys
from importlib.util import find_spec
from pathlib import Path

import click

from clients.llama_cpp.workspace import PIP_OPTIONS, SOURCE, WORK, fetch, run_step

VENV = WORK / "venv"
CHECKPOINT = WORK / "gpt2"
PACKAGES = ["transformers==4.57.6", "sentencepiece", "protobuf<5"]


def _converter_python() -> Path:
    """An environment for the converter's packages. It borrows PyTorch, which is large."""
    python = VENV / "bin" / "python"
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    borrowed = VENV / "lib" / version / "site-packages" / "borrowed.pth"
    if not borrowed.exists():
        torch = find_spec("torch")
        if torch is None or torch.origin is None:
            raise click.ClickException("llama.cpp's converter needs PyTorch: pip install torch.")
        run_step("make-environment", sys.executable, "-m", "venv", VENV)
        run_step("install-converter", python, "-m", "pip", "install", *PIP_OPTIONS, *PACKAGES)
        borrowed.write_text(f"{Path(torch.origin).parents[1]}\n")
    return python


def gpt2(weights: str) -> Path:
    """`weights` is f16 or q8_0."""
    model = WORK / f"gpt2-{weights}.gguf"
    if not model.exists():
        fetch()
        python, partial = _converter_python(), model.with_suffix(".partial")
        run_step(
            "download-gpt2", python, Path(__file__).with_name("gpt2_checkpoint.py"), CHECKPOINT
        )
        options = ["--outtype", weights, "--outfile", str(partial)]
        run_step(
            f"convert-{weights}", python, SOURCE / "convert_hf_to_gguf.py", CHECKPOINT, *options
        )
        partial.rename(model)
    return model
