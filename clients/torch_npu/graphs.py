"""Programs that capture graphs on "npu". On "cpu" each does the same work without them."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

Results = dict[str, Tensor | str]
STEPS = 4


def _npu() -> Any:
    return torch.get_device_module("npu")


def _model(device: str) -> nn.Module:
    torch.manual_seed(0)
    layers = nn.Linear(12, 24), nn.LayerNorm(24), nn.GELU("tanh"), nn.Linear(24, 5)
    return nn.Sequential(*layers).to(device)


def _batches(device: str) -> list[tuple[Tensor, Tensor]]:
    torch.manual_seed(1)
    return [
        (torch.randn(8, 12).to(device), torch.randint(5, (8,)).to(device)) for _ in range(STEPS)
    ]


def _kept(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True)


def _state(model: nn.Module) -> Results:
    results: Results = {}
    for name, each in model.named_parameters():
        assert each.grad is not None
        results |= {name: _kept(each), f"{name}.grad": _kept(each.grad)}
    return results


def _captured(device: str, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    if device == "cpu":
        return work
    graph = _npu().NPUGraph()
    with _npu().graph(graph):
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def captured_step(device: str) -> Results:
    """Forward, backward and the optimizer in one graph."""
    model, batches = _model(device), _batches(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    x, y = (each.clone() for each in batches[0])

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = cross_entropy(model(x), y)
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    module = torch.get_device_module(device)
    warm_up = module.Stream()
    warm_up.wait_stream(module.current_stream())
    with module.stream(warm_up):
        step()
    module.current_stream().wait_stream(warm_up)
    replay, losses = _captured(device, step), []
    for inputs, labels in batches:
        x.copy_(inputs)
        y.copy_(labels)
        losses.append(_kept(replay()))
    return {"losses": torch.stack(losses), **_state(model)}


def _trained(model: nn.Module, forward: Callable[[Tensor], Tensor], device: str) -> Results:
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
    for x, y in _batches(device):
        optimizer.zero_grad()
        torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
        loss = cross_entropy(forward(x), y)
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(_kept(loss))
    return {"losses": torch.stack(losses), **_state(model)}


def graphed_callable(device: str) -> Results:
    model = _model(device)
    if device != "cpu":
        # Its own warm-up feeds torch.empty to the backward pass, which strict would report.
        sample = _batches(device)[0][0]
        model = _npu().make_graphed_callables(model, (sample,), num_warmup_iters=0)
    return _trained(model, model, device)


def compiled(backend: str, device: str) -> Results:
    model = _model(device)
    frozen = copy.deepcopy(model).requires_grad_(False)

    def prepared(module: nn.Module) -> Callable[[Tensor], Tensor]:
        return module if device == "cpu" else torch.compile(module, backend=backend)

    infer = prepared(frozen)
    outputs = torch.stack([_kept(infer(x)) for x, _ in _batches(device)])
    return {"outputs": outputs, **_trained(model, prepared(model), device)}


def task_update(device: str) -> Results:
    """The factor of one operator changes from launch to launch, as vLLM changes a length: first
    with the update before the launch, and then with the launch waiting for it."""
    x = _batches(device)[0][0]
    factors = 2, 3, 4, 5
    if device == "cpu":
        return {str(each): torch.add(x.tanh(), x, alpha=each).sum(1) for each in factors}
    npu = _npu()
    graph, updated, side = npu.NPUGraph(), npu.ExternalEvent(), npu.Stream()
    with npu.graph(graph):
        stream, squashed, mixed = npu.current_stream(), x.tanh(), torch.empty_like(x)
        updated.wait(stream)
        updated.reset(stream)
        npu.graph_task_group_begin(stream)
        torch.add(squashed, x, alpha=1, out=mixed)
        group = npu.graph_task_group_end(stream)
        sums = mixed.sum(1)

    results: Results = {}
    for factor in factors:
        if factor > 3:
            graph.replay()
        with npu.stream(side):
            npu.graph_task_update_begin(side, group)
            torch.add(squashed, x, alpha=factor, out=mixed)
            npu.graph_task_update_end(side)
            updated.record(side)
        if factor <= 3:
            graph.replay()
        results[str(factor)] = _kept(sums)
    return results


def attention_update(device: str) -> Results:
    """NPUGraph.update gives a captured attention the length of its cache."""
    torch.manual_seed(0)
    query, key, value = (torch.randn(1, 4, rows, 32).half().to(device) for rows in (1, 48, 48))
    lengths = 9, 48, 20
    if device == "cpu":
        attend = nn.functional.scaled_dot_product_attention
        return {str(n): attend(query, key[:, :, :n], value[:, :, :n]) for n in lengths}
    graph = _npu().NPUGraph()
    with _npu().graph(graph, auto_dispatch_capture=True):
        out, _ = torch.ops.npu.npu_fused_infer_attention_score(
            *(query, key, value),
            num_heads=4,
            input_layout="BNSD",
            scale=32**-0.5,
            actual_seq_lengths_kv=[48],
        )
    results: Results = {}
    for length in lengths:
        graph.update(cpu_update_input=[{"actual_seq_lengths_kv": [length]}])
        graph.replay()
        results[str(length)] = _kept(out)
    return results


def random_numbers(device: str) -> Results:
    """Each launch draws new numbers: those that the same calls draw without a graph."""
    ones = torch.ones(256, device=device)

    def draw() -> Tensor:
        return torch.stack([torch.rand_like(ones), torch.randn_like(ones), dropout(ones, 0.5)])

    torch.manual_seed(3)
    expected = torch.stack([_kept(draw()) for _ in range(3)])
    replay = _captured(device, draw)
    torch.manual_seed(3)
    actual = torch.stack([_kept(replay()) for _ in range(3)])
    return {
        "as without a graph": (actual == expected).all(2),
        "new each time": (actual[0] != actual[1]).any(1),
    }
