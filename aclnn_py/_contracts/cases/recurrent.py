"""Families and references for the LSTM operators."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Refused, Result, Sample, Samples, family, reference
from aclnn_py._contracts.cases.weighted_sums import finite_size


@family(lead="cx")
def lstm_cell_cases(g: Gen) -> Samples:
    def call(batch: int, size: int, width: int, first: bool = True, second: bool = True) -> Sample:
        state, gates = (batch, size), (batch, width)
        maybe = state if g.has("gradHy") else (width,)
        options = [g.tensor(maybe) if is_given else None for is_given in (first, second)]
        if g.has("gradHy"):
            return g.call(*options, g.tensor(state), g.tensor(state), g.tensor(gates, 0, 1), first)
        return g.call(g.tensor(gates), g.tensor(gates), g.tensor(state), *options)

    for batch, size in ((2, 3), (1, 1), (5, 17), (0, 2), (2, 0)):
        for given in itertools.product((True, False), repeat=2):
            yield call(batch, size, 4 * size, *given)
    yield call(2, 3, 9).refused("shape-mismatch")


def _cell(sums: Array, cell: Array) -> tuple[Array, Array, Array]:
    parts = enumerate(np.split(sums, 4, -1))
    i, f, j, o = (np.tanh(x) if at == 2 else (1 + np.tanh(x / 2)) / 2 for at, x in parts)
    cell = f * cell + i * j
    return o * np.tanh(cell), cell, np.concatenate([i, f, j, o], -1)


def _cell_gradients(
    of_hidden: Any, of_cell: Any, old: Array, cell: Array, gates: Array
) -> tuple[Array, Array]:
    i, f, j, o = np.split(gates, 4, -1)
    of_cell = of_cell + of_hidden * o / np.cosh(cell) ** 2
    of_gates = [of_cell * j, of_cell * old, of_cell * i, of_hidden * np.tanh(cell)]
    slopes = [i - i * i, f - f * f, 1 - j * j, o - o * o]
    return np.concatenate(of_gates, -1) * np.concatenate(slopes, -1), of_cell * f


@reference
def lstm_cell(first: Array, second: Array, cell: Array, *biases: Any) -> tuple[Array, ...]:
    return _cell(first + second + sum(bias for bias in biases if bias is not None), cell)


@reference
def lstm_cell_backward(
    of_hidden: Any, of_cell: Any, old: Array, cell: Array, gates: Array, has_bias: bool
) -> tuple[Array, Array, Result | None]:
    given = (0 if each is None else each for each in (of_hidden, of_cell))
    of_gates, of_old = _cell_gradients(next(given), next(given), old, cell, gates)
    of_bias = Result(of_gates.sum(0), scale=np.abs(of_gates).sum(0))
    return of_gates, of_old, of_bias if has_bias else None


def _arguments(g: Gen, layers: int, steps: int, batch: int, *flags: bool) -> dict[str, Any]:
    has_biases, is_bidirectional, is_batch_first = flags
    width, size = g.shape(2, 1, 4)
    directions = 1 + is_bidirectional
    leading = (batch, steps) if is_batch_first else (steps, batch)
    state = (layers * directions, batch, size)
    shapes: list[tuple[int, ...]] = []
    for at in range(state[0]):
        shapes += [(4 * size, width if at < directions else directions * size), (4 * size, size)]
        shapes += [(4 * size,)] * 2 * has_biases
    arguments = {
        "input": g.tensor((*leading, width), -1, 1, unbounded=True),
        "params": [g.tensor(shape, -1, 1) for shape in shapes],
        "hx": [g.tensor(state, -1, 1), g.tensor(state, -1, 1)],
        "hasBiases": has_biases,
        "numLayers": layers,
        "dropout": 0.0,
        "train": True,
        "bidirectional": is_bidirectional,
        "batchFirst": is_batch_first,
    }
    if g.has("gradOutput"):
        for name in ("i", "j", "f", "o", "h", "c", "tanhC"):
            arguments[name] = [g.tensor((steps, batch, size), 0, 1) for _ in range(state[0])]
        arguments["gradOutput"] = g.tensor((*leading, directions * size), -1, 1, unbounded=True)
        arguments |= {name: g.tensor(state, -1, 1) for name in ("gradHy", "gradCy")}
    return arguments


@family(lead="input")
def lstm_cases(g: Gen) -> Samples:
    small = _arguments(g, 2, 2, 2, True, False, False)
    yield g.call(**small)
    for layers, flags in itertools.product((1, 2, 3), itertools.product((True, False), repeat=3)):
        steps, batch = g.shape(2, 1, 4)
        yield g.call(**_arguments(g, layers, steps, batch, *flags))
    yield g.call(**_arguments(g, 1, 2, 0, True, False, False))
    if g.has("gradOutput"):
        for name in ("gradOutput", "gradHy", "gradCy"):
            yield g.call(**small | {name: None})
        yield g.call(**small | {"c": small["c"][:1]}).refused("list-length")
        yield g.call(**small, outputMask=[True] * 4).refused("option-unsupported").shim_only()
    else:
        yield g.call(**small | {"train": False, "dropout": 0.5})
    for layers, is_bidirectional in itertools.product((1, 2), (False, True)):
        packed = _arguments(g, layers, 4, 3, True, is_bidirectional, False)
        rows = g.tensor((12, packed["input"].shape[2]), -1, 1)
        packed |= {"input": rows, "batchSizes": np.array([3, 3, 2, 1])}
        yield g.call(**packed)
    yield g.call(**packed | {"batchSizes": np.ones(5, int)}).refused("shape-mismatch")
    for unsupported in (small | {"dropout": 0.5}, packed | {"batchFirst": True}):
        yield g.call(**unsupported).refused("option-unsupported").shim_only()
    yield g.call(**small | {"hasBiases": False}).refused("list-length")
    yield g.call(**small | {"hx": small["hx"][:1]}).refused("list-length")
    yield g.call(**small | {"numLayers": 0}).refused("attribute-range")
    yield g.call(**small | {"params": small["params"][::-1]}).refused("shape-mismatch")
    yield g.call(**small | {"input": g.tensor((2, 2))}).refused("rank-mismatch")
    yield g.call(**_arguments(g, 1, 0, 2, True, False, False)).refused("attribute-range")


def _swapped_if(is_wanted: bool, x: Array) -> Array:
    return x.swapaxes(0, 1) if is_wanted else x


def _time_first(x: Array, batch_sizes: Array | None, is_batch_first: bool) -> tuple[Array, Array]:
    """The sequence, and which of its rows are no padding."""
    if batch_sizes is None:
        if x.ndim != 3:
            raise Refused("rank-mismatch")
        x = _swapped_if(is_batch_first, x)
        return x, np.ones((*x.shape[:2], 1), bool)
    x = x.reshape(len(batch_sizes), -1, x.shape[-1])
    return x, (np.arange(x.shape[1]) < batch_sizes[:, None])[..., None]


@reference
def lstm(x: Array, params: list[Array], hx: list[Array], *options: Any) -> tuple[Any, ...]:
    batch_sizes, has_biases, _, _, is_training, is_bidirectional, is_batch_first = options
    count = 4 if has_biases else 2
    x, active = _time_first(x, batch_sizes, is_batch_first)
    size = finite_size(x).max(initial=1)  # the errors of a gate's sum grow with the input
    passes: list[list[Array]] = []
    finals = []
    for at, (hidden, cell) in enumerate(zip(*hx, strict=True)):
        of_input, of_hidden, *biases = params[at * count : (at + 1) * count]
        order, steps = -1 if is_bidirectional and at % 2 else 1, []
        for row, moves in zip(x[::order], active[::order], strict=True):
            *states, gates = _cell(row @ of_input.T + hidden @ of_hidden.T + sum(biases), cell)
            hidden, cell = np.where(moves, states, [hidden, cell])
            i, f, j, o = np.split(np.where(moves, gates, 0), 4, -1)
            steps.append([i, j, f, o, hidden, cell, np.tanh(cell)])
        passes.append(list(np.array(steps[::order]).swapaxes(0, 1)))
        finals.append([hidden, cell])
        if not is_bidirectional or at % 2:
            x = np.concatenate([kept[4] for kept in passes[-1 - is_bidirectional :]], -1)
    outputs = _swapped_if(is_batch_first, np.where(active, x, 0)), *np.array(finals).swapaxes(0, 1)
    lists = [
        [Result(each, scale=size) for each in kind] if is_training else None
        for kind in zip(*passes, strict=True)
    ]
    return *(Result(each, scale=size) for each in outputs), *lists


@reference
def lstm_backward(x: Array, hx: list[Array], params: list[Array], *rest: Any) -> tuple[Any, ...]:
    grad, of_hy, of_cy, i, j, f, o, h, c, _, sizes, has_biases, layers, *_, is_batch_first, _ = rest
    sequence, active = _time_first(x, sizes, is_batch_first)
    count, directions = 4 if has_biases else 2, len(h) // layers
    of_hx, of_cx = (np.zeros_like(hx[0]) if each is None else each for each in (of_hy, of_cy))
    top = np.concatenate(h[-directions:], -1)
    grad = np.zeros_like(top) if grad is None else _swapped_if(is_batch_first, grad)
    of_params, size = [np.zeros_like(each) for each in params], finite_size(grad).max(initial=1)
    for first in reversed(range(0, len(h), directions)):
        below = h[first - directions : first]
        source = np.concatenate(below, -1) if first else np.where(active, sequence, 0)
        shares, grad = np.split(grad, directions, -1), np.zeros_like(source)
        for at, share in enumerate(shares, first):
            times = list(range(len(source)))[:: 1 if at > first else -1]
            for time, before in itertools.zip_longest(times, times[1:]):
                states = (
                    (hx[0][at], hx[1][at]) if before is None else (h[at][before], c[at][before])
                )
                gates = np.concatenate([kind[at][time] for kind in (i, f, j, o)], -1)
                of_gates, of_cell = _cell_gradients(
                    of_hx[at] + share[time], of_cx[at], states[1], c[at][time], gates
                )
                of_gates = np.where(active[time], of_gates, 0)
                grad[time] += of_gates @ params[at * count]
                moved = [of_gates @ params[at * count + 1], of_cell]
                of_hx[at], of_cx[at] = np.where(active[time], moved, [of_hx[at], of_cx[at]])
                terms = [of_gates.T @ source[time], of_gates.T @ states[0], *[of_gates.sum(0)] * 2]
                for kind in range(count):
                    of_params[at * count + kind] += terms[kind]
    of_x = _swapped_if(is_batch_first, grad).reshape(x.shape)
    # Errors grow with the incoming gradient, and those of the weights with the input too.
    of_states = [Result(each, scale=size) for each in (of_x, of_hx, of_cx)]
    size *= finite_size(x).max(initial=1)
    return *of_states, [Result(each, scale=size) for each in of_params]
