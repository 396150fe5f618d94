"""Hugging Face's Trainer, on text that is cut into blocks and so has no padding and no mask."""

import tempfile
from importlib import import_module

import torch
from torch import Tensor

from clients.torch_npu import language_models

TEXT = b"A tensor is a view of memory, and an operator reads some and writes others. " * 6
BLOCK = 24
STEPS = 6


def train(device: str, uses_lora: bool) -> dict[str, Tensor | str]:
    transformers = import_module("transformers")
    model = language_models.llama("cpu", 64).float()
    if uses_lora:
        peft = import_module("peft")
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", r=4))
    blocks = torch.tensor(list(TEXT)).reshape(-1, BLOCK)
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            use_cpu=device == "cpu",
            max_steps=STEPS,
            per_device_train_batch_size=4,
            learning_rate=1e-2,
            logging_steps=1,
            save_strategy="no",
            disable_tqdm=True,
        )
        rows = [{"input_ids": block, "labels": block} for block in blocks]
        trainer = transformers.Trainer(model, arguments, train_dataset=rows)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    logged = trainer.state.log_history[:STEPS]
    return {key: torch.tensor([step[key] for step in logged]) for key in ("loss", "grad_norm")}
