"""Programs as users write them. Each takes a device, and returns what is to be compared."""

import io
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from clients.torch_npu import graphs, language_models, models, resources, trainer

Results = dict[str, Tensor | str]


@dataclass(frozen=True)
class Workload:
    run: Callable[[str], Results]
    tolerance: float  # of each tensor's largest error, as a share of its largest value
    operators: str  # some that the trace must show to have run


def samples(*shape: int, classes: int = 10) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(1)
    inputs = torch.randn(shape, generator=generator)
    return inputs, torch.randint(classes, shape[:1], generator=generator)


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, x: Tensor, y: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss = cross_entropy(model(x), y)
    torch.autograd.backward(loss)
    optimizer.step()
    return loss.detach()


def _copies(named: Iterable[tuple[str, Tensor]]) -> Results:
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in named}


def _gradients(model: nn.Module) -> Results:
    named = model.named_parameters()
    return _copies((f"{name}.grad", each.grad) for name, each in named if each.grad is not None)


def basics(device: str) -> Results:
    x = samples(4, 6)[0].to(device)
    counts = torch.arange(24, device=device).reshape(4, 6)
    edited = x.clone()
    edited[1:3, ::2] = 7
    edited[edited < -1] = 0
    edited[[0, 3], [1, 2]] += 1
    saved = io.BytesIO()
    torch.save(x, saved)
    printed = f"{x!r} {counts!r} {x.half()!r} {x > 0!r}"
    return {
        "arithmetic": (x + 1) * x.abs().sqrt() / 3 - counts,
        "integers": counts // 5 + counts % 5,
        "product": x @ x.T,
        "reductions": torch.stack([x.sum(), x.mean(), x.max(), x.std(), x.norm()]),
        "order": torch.cat([x.argmax(1), x.sort().indices.flatten(), x.topk(2).indices.flatten()]),
        "views": x.T[1::2].contiguous(),
        "selected": x[x > 0],
        "nonzero": (x > 0).nonzero(),
        "edited": edited,
        "filled": x.index_fill(1, torch.tensor([0, 2]), 5),  # the index stays on the CPU
        "loaded": torch.load(io.BytesIO(saved.getvalue())),
        "printed": re.sub(r",\s+device='npu:0'|\s", "", printed),
    }


def mlp(optimizer_type: Callable[..., torch.optim.Optimizer], device: str) -> Results:
    model = models.mlp(32).to(device)
    x, y = (each.to(device) for each in samples(64, 32))
    optimizer = optimizer_type(model.parameters())
    losses = torch.stack([train_step(model, optimizer, x, y) for _ in range(100)])
    return {"losses": losses, **model.state_dict()}


def resnet(device: str) -> Results:
    model = models.resnet18().to(device)
    x, y = (each.to(device) for each in samples(2, 3, 64, 64))
    with torch.no_grad():
        logits = model.eval()(x)
    loss = train_step(model.train(), torch.optim.SGD(model.parameters(), lr=0.01), x, y)
    return {"logits": logits, "loss": loss, **_gradients(model), **model.state_dict()}


def gpt2(device: str) -> Results:
    model, tokenizer = language_models.gpt2(device)
    text = language_models.generate(model, tokenizer, 12)
    tokens = tokenizer(text, return_tensors="pt").input_ids.to(device)
    before = model(tokens, labels=tokens)
    before.loss.backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    torch.optim.SGD(model.parameters(), lr=0.01).step()
    with torch.no_grad():
        after = model(tokens, labels=tokens).loss
    return {
        "text": text,
        "logits": before.logits,
        "losses": torch.stack([before.loss, after]),
        "norm": norm,
        **_gradients(model.transformer.h[0]),
    }


def llama(device: str) -> Results:
    model = language_models.llama(device, 128)
    tokens = samples(48, classes=512)[1].reshape(2, 24).to(device)
    output = model(tokens, labels=tokens)
    output.loss.backward()
    padding = (torch.arange(24) < torch.tensor([[24], [17]])).to(device)
    with torch.no_grad():
        cache = model(tokens[:, :-1]).cache
        decoded = model(tokens[:, -1:], cache=cache).logits
        padded = model(tokens, attention_mask=padding).logits[padding]
    results = {"logits": output.logits, "loss": output.loss, "decoded": decoded, "padded": padded}
    return {**results, **_gradients(model)}


def autocast(device: str) -> Results:
    """The scale starts so high that the first steps overflow float16, and are skipped."""
    model = models.mlp(32).to(device)
    x, y = (each.to(device) for each in samples(64, 32))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler(device, init_scale=2.0**23, growth_interval=8)
    losses, scales = [], []
    for _ in range(20):
        optimizer.zero_grad()
        with torch.autocast(device, dtype=torch.float16):
            logits = model(x)
            losses.append(cross_entropy(logits, y))
        torch.autograd.backward(scaler.scale(losses[-1]))
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    results: Results = {"logits": logits, "losses": torch.stack(losses), "scales": str(scales)}
    return {**results, **model.state_dict()}


def streams(device: str) -> Results:
    x = samples(64, 64)[0].to(device)
    module = torch.get_device_module(device)
    first, second, ready = module.Stream(), module.Stream(), module.Event()
    first.wait_stream(module.current_stream())
    with module.stream(first):
        product = x @ x
        ready.record()
    with module.stream(second):
        ready.wait()
        result = product.tanh() + 1
    module.synchronize()
    return {"result": result, "reached": str(ready.query())}


def layers(device: str) -> Results:
    """Those whose operators are known only from torch_npu's calls."""
    torch.manual_seed(0)
    model = nn.LSTM(8, 12, batch_first=True).to(device)
    x = samples(4, 6, 8)[0].to(device)
    sequence, _ = model(x)
    pooled = nn.functional.adaptive_max_pool2d(sequence, (3, 5))
    divergence = nn.functional.kl_div(x[:, :3, :5], pooled, reduction="sum", log_target=True)
    torch.autograd.backward(divergence)
    u, sigma, vh = torch.linalg.svd(x, full_matrices=False)
    return {
        "sequence": sequence,
        "distances": torch.cdist(x[0], x[1:]),
        "singular values": sigma,
        "rebuilt": u * sigma[:, None] @ vh,
        "angles": x.angle(),
        "powers": torch.logspace(0, 2, 5, device=device),
        **_gradients(model),
    }


# A tolerance is some units in the last place of the dtype, more where errors pass through many
# layers or steps.
WORKLOADS = {
    "basics": Workload(basics, 1e-6, "Matmul MaskedSelect"),
    "mlp-sgd": Workload(partial(mlp, partial(torch.optim.SGD, lr=0.1, momentum=0.9)), 1e-4, "Mm"),
    "mlp-adamw": Workload(partial(mlp, torch.optim.AdamW), 1e-4, "Addmm NLLLossBackward"),
    "resnet": Workload(resnet, 1e-3, "Convolution ConvolutionBackward BatchNormBackward"),
    "gpt2": Workload(gpt2, 1e-3, "Addmm LayerNormBackward EmbeddingDenseBackward"),
    "llama": Workload(llama, 4e-2, "FlashAttentionScore FlashAttentionScoreGrad"),
    "trainer": Workload(partial(trainer.train, uses_lora=False), 1e-4, "Cumsum NLLLossBackward"),
    "lora": Workload(partial(trainer.train, uses_lora=True), 1e-4, "Cumsum NLLLossBackward"),
    "autocast": Workload(autocast, 5e-3, "Addmm"),
    "streams": Workload(streams, 1e-5, "Matmul Tanh"),
    "layers": Workload(layers, 1e-5, "LSTM LstmBackward AdaptiveMaxPool2dBackward Cdist Svd"),
    "limits": Workload(resources.core_limits, 1e-6, "Matmul"),
    "registered": Workload(resources.registered_memory, 0, "Muls Adds"),
}

# torch_npu refuses to capture in this mode of its task queue.
if os.environ.get("TASK_QUEUE_ENABLE") != "2":
    WORKLOADS |= {
        "graph": Workload(graphs.captured_step, 1e-4, "Addmm LayerNormBackward"),
        "graphed": Workload(graphs.graphed_callable, 1e-4, "Addmm LayerNormBackward"),
        "npugraphs": Workload(partial(graphs.compiled, "npugraphs"), 1e-4, "Addmm"),
        "npugraph_ex": Workload(partial(graphs.compiled, "npugraph_ex"), 1e-4, "Addmm"),
        "update": Workload(graphs.task_update, 1e-5, "Tanh Add"),
        "update-kv": Workload(graphs.attention_update, 2e-3, "FusedInferAttentionScoreV3"),
        "graph-rng": Workload(graphs.random_numbers, 0, ""),
    }
