"""aclnn run -- python -m clients.torch_npu.speed"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import click
import torch
from torch import nn

from clients.torch_npu import language_models, models
from clients.torch_npu.workloads import samples, train_step

Step = Callable[[], object]
ROUNDS = 3


def training(model: nn.Module, optimizer: torch.optim.Optimizer, *shape: int) -> Step:
    device = next(model.parameters()).device
    return partial(train_step, model, optimizer, *(each.to(device) for each in samples(*shape)))


def mlp_steps(device: str) -> dict[str, Step]:
    model = models.mlp(1024).to(device)
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    return {
        "MLP, SGD step": training(model, sgd, 256, 1024),
        "MLP, AdamW step": training(model, torch.optim.AdamW(model.parameters()), 256, 1024),
    }


def resnet_steps(device: str) -> dict[str, Step]:
    frozen, model = models.resnet18().to(device).eval(), models.resnet18().to(device)
    images = samples(4, 3, 224, 224)[0].to(device)
    sgd = torch.optim.SGD(model.parameters(), lr=0.01)
    return {
        "ResNet-18, inference": torch.no_grad()(partial(frozen, images)),
        "ResNet-18, training step": training(model, sgd, *images.shape),
    }


def language_training(model: nn.Module, *shape: int) -> Step:
    device = next(model.parameters()).device
    tokens = samples(torch.Size(shape).numel(), classes=512)[1].reshape(shape).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)

    def step() -> None:
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()

    return step


def gpt2_steps(device: str) -> dict[str, Step]:
    model, tokenizer = language_models.gpt2(device)
    return {
        "GPT-2, 8 tokens": partial(language_models.generate, model, tokenizer, 8),
        "GPT-2, fine-tuning step": language_training(model, 1, 64),
    }


def llama_steps(device: str) -> dict[str, Step]:
    return {"Llama, training step": language_training(language_models.llama(device, 256), 1, 64)}


def seconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    torch.get_device_module("npu").synchronize()
    return time.perf_counter() - start


def main() -> None:
    threads = torch.get_device_module("npu").get_device_properties(0).vector_core_num
    torch.set_num_threads(threads)
    click.echo(f"{f'{threads} threads':<26}{'cpu ms':>9}{'npu ms':>9}{'speed':>7}")
    speeds = []
    for steps in (mlp_steps, resnet_steps, gpt2_steps, llama_steps):
        on_cpu, on_npu = steps("cpu"), steps("npu")
        for name in on_cpu:
            # The devices take turns, so that the machine's drift reaches both. One round warms up.
            laps = [(seconds(on_cpu[name]), seconds(on_npu[name])) for _ in range(1 + ROUNDS)]
            cpu, npu = map(min, zip(*laps[1:], strict=True))
            speeds.append(cpu / npu)
            click.echo(f"{name:<26}{cpu * 1e3:>9.1f}{npu * 1e3:>9.1f}{cpu / npu:>7.2f}")
    click.echo(f"{'Geometric mean':<44}{statistics.geometric_mean(speeds):>7.2f}")


if __name__ == "__main__":
    main()
