"""aclnn run -- torchrun --nproc-per-node N -m clients.torch_npu.parallel [STRATEGY]...

Trains a small Llama in each way of sharing the work, and compares the losses with one CPU
process's. One start runs them all, under both schedules, since importing takes most of the time.
"""

import ctypes
import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import cross_entropy

LAYERS, WIDTH, WORDS, BATCH, LENGTH, STEPS = 4, 64, 128, 8, 16, 3
TOLERANCE = 1e-5  # of the loss
TOKENS = torch.randint(WORDS, (BATCH, LENGTH + 1), generator=torch.Generator().manual_seed(1))


class Llama(nn.Module):
    """transformers' layers with random weights: all of them, or one stage of a pipeline."""

    def __init__(self, stage: int = 0, stages: int = 1) -> None:
        super().__init__()
        transformers = import_module("transformers")
        torch.manual_seed(0)
        config = transformers.LlamaConfig(
            vocab_size=WORDS,
            hidden_size=WIDTH,
            intermediate_size=2 * WIDTH,
            num_hidden_layers=LAYERS,
            num_attention_heads=8,
            num_key_value_heads=4,
            attn_implementation="sdpa",
        )
        whole = transformers.LlamaForCausalLM(config)
        share = LAYERS // stages
        self.embedding = whole.model.embed_tokens if stage == 0 else nn.Identity()
        self.rotary = whole.model.rotary_emb
        self.layers = whole.model.layers[stage * share : (stage + 1) * share]
        is_last = stage == stages - 1
        self.head = nn.Sequential(whole.model.norm, whole.lm_head) if is_last else nn.Identity()

    def forward(self, x: Tensor) -> Any:
        x = self.embedding(x)
        angles = self.rotary(x, torch.arange(LENGTH, device=x.device)[None])
        for layer in self.layers:
            x = layer(x, position_embeddings=angles)
        return self.head(x)


def loss_of(logits: Tensor, targets: Tensor) -> Tensor:
    return cross_entropy(logits.flatten(0, 1), targets.flatten())


def train(model: nn.Module, backward: Callable[[], Tensor]) -> Tensor:
    """SGD, since Adam would hide a gradient of the wrong scale."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.5, foreach=False)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(backward().detach())
        optimizer.step()
    return torch.stack(losses)


def train_on(model: nn.Module, tokens: Tensor) -> Tensor:
    def backward() -> Tensor:
        torch.autograd.backward(loss := loss_of(model(tokens[:, :-1]), tokens[:, 1:]))
        return loss

    return train(model, backward)


def train_on_own_rows(model: nn.Module) -> Tensor:
    losses = train_on(model, TOKENS.chunk(dist.get_world_size())[dist.get_rank()].to("npu"))
    dist.all_reduce(losses, dist.ReduceOp.AVG)
    return losses


def ddp() -> Tensor:
    return train_on_own_rows(nn.parallel.DistributedDataParallel(Llama().to("npu")))


def fsdp() -> Tensor:
    model = Llama().to("npu")
    policy = ModuleWrapPolicy({type(model.layers[0])})
    return train_on_own_rows(FullyShardedDataParallel(model, auto_wrap_policy=policy))


def fsdp2() -> Tensor:
    model, mesh = Llama().to("npu"), init_device_mesh("npu", (dist.get_world_size(),))
    for part in (*model.layers, model):
        fully_shard(part, mesh=mesh)
    return train_on_own_rows(model)


def tensor_parallel() -> Tensor:
    model, mesh = Llama().to("npu"), init_device_mesh("npu", (dist.get_world_size(),))
    columns = [*(f"self_attn.{each}_proj" for each in "qkv"), "mlp.gate_proj", "mlp.up_proj"]
    plan: dict[str, Any] = {name: ColwiseParallel() for name in columns}
    plan |= {name: RowwiseParallel() for name in ("self_attn.o_proj", "mlp.down_proj")}
    for layer in model.layers:
        parallelize_module(layer, mesh, plan)
    return train_on(model, TOKENS.to("npu"))


def pipeline() -> Tensor:
    rank, size = dist.get_rank(), dist.get_world_size()
    model, tokens = Llama(rank, size).to("npu"), TOKENS.to("npu")
    schedule = Schedule1F1B(PipelineStage(model, rank, size, tokens.device), 4, loss_of)

    def backward() -> Tensor:
        losses: list[Tensor] = []
        inputs = [tokens[:, :-1].contiguous()] * (rank == 0)
        schedule.step(*inputs, target=tokens[:, 1:], losses=losses)
        return torch.stack(losses).mean() if losses else torch.zeros((), device="npu")

    losses = train(model, backward)
    dist.broadcast(losses, size - 1)
    return losses


STRATEGIES = {each.__name__: each for each in (ddp, fsdp, fsdp2, tensor_parallel, pipeline)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(STRATEGIES)))
def main(names: tuple[str, ...]) -> None:
    expected = train_on(Llama(), TOKENS)
    torch.get_device_module("npu").set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    failed = []
    for schedule in ("eager", "deferred"):
        ctypes.CDLL("libascendcl.so").aclshimSetSetting(b"schedule", schedule.encode())
        for name in names or STRATEGIES:
            losses = STRATEGIES[name]().cpu()
            error = float((losses / expected - 1).abs().max())
            if not error <= TOLERANCE:
                failed.append(f"{name} under {schedule}")
            if dist.get_rank() == 0:
                shown = " ".join(f"{loss:.5f}" for loss in losses)
                click.echo(f"{name:<16} {schedule:<9} losses {shown}, error {error:.1e}")
    dist.destroy_process_group()
    if failed:
        raise click.ClickException(f"The losses differ from the CPU's: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
