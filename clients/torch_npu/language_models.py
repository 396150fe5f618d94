"""Models from transformers. They are typed as Any, since that package is not in the main venv."""

from importlib import import_module
from typing import Any

import torch

GPT2 = "openai-community/gpt2"
PROMPT = "The meaning of life is"


def gpt2(device: str) -> tuple[Any, Any]:
    """The pretrained model, with dropout off, and its tokenizer."""
    transformers = import_module("transformers")
    model = transformers.GPT2LMHeadModel.from_pretrained(GPT2)
    return model.to(device).eval(), transformers.AutoTokenizer.from_pretrained(GPT2)


def generate(model: Any, tokenizer: Any, count: int) -> str:
    inputs = tokenizer(PROMPT, return_tensors="pt").to(model.device)
    tokens = model.generate(
        **inputs, max_new_tokens=count, do_sample=False, pad_token_id=tokenizer.eos_token_id
    )
    return str(tokenizer.decode(tokens[0]))


def llama(device: str, width: int) -> Any:
    """Random weights in bfloat16, with fewer heads for keys than for queries."""
    transformers = import_module("transformers")
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=512,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        attn_implementation="sdpa",
    )
    return transformers.LlamaForCausalLM(config).to(torch.bfloat16).to(device)
