"""Downloads GPT-2 into a folder, as the converter wants it. It runs in the work environment."""

import sys
from importlib import import_module
from pathlib import Path


def main(folder: Path) -> None:
    hub, safetensors = import_module("huggingface_hub"), import_module("safetensors.numpy")
    wanted = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
    hub.snapshot_download("openai-community/gpt2", local_dir=folder, allow_patterns=wanted)
    path = folder / "model.safetensors"
    # The checkpoint stores its causal masks, which the converter takes for unknown weights.
    tensors = safetensors.load_file(path)
    weights = {name: tensor for name, tensor in tensors.items() if not name.endswith(".attn.bias")}
    safetensors.save_file(weights, path, metadata={"format": "pt"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
