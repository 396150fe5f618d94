"""Families and references of the permutations of tokens, their inverses and their gradients."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Fault,
    Gen,
    Refused,
    Result,
    Samples,
    family,
    reference,
)

_SIZES = ((3, 4, 2), (7, 33, 3), (2, 600, 1), (0, 3, 2))  # tokens, columns, copies of each
_EXPERTS = 4


def _summed(count: int, targets: Array, terms: Array, dtype: str = "") -> Result:
    sums = np.zeros((2, count, *terms.shape[1:]))
    np.add.at(sums[0], targets, terms)
    np.add.at(sums[1], targets, np.abs(terms))
    return Result(sums[0], scale=sums[1], dtype=dtype)


@family(lead="tokens")
def token_permute_cases(g: Gen) -> Samples:
    for tokens, width, k in _SIZES:
        for kept in (0, 2, -1, 99):
            experts = g.index((tokens, k)[: 1 + (k > 1)], _EXPERTS, dtype=("i32", "i64")[kept % 2])
            yield g.call(g.tensor((tokens, width)), experts, kept)
    x = g.tensor((2, 3))
    yield g.call(x, g.index((3, 1), 2)).refused("shape-mismatch")
    yield g.call(x, g.index((2, 1, 1), 2)).refused("rank-mismatch")
    yield g.call(x, g.index((2, 1), 2), paddedMode=True).refused("option-unsupported").shim_only()


@reference
def token_permute(tokens: Array, experts: Array, kept: int, _: bool) -> tuple[Array, Array]:
    order = np.argsort(experts, None, kind="stable")
    copies = np.repeat(tokens, experts.shape[1] if experts.ndim == 2 else 1, 0)
    return copies[order][: kept or None], np.argsort(order)


@family
def token_permute_grad_cases(g: Gen) -> Samples:
    for tokens, width, k in _SIZES:
        for rows in (tokens * k, tokens * k // 2):
            yield g.call(g.tensor((rows, width)), g.rng.permutation(tokens * k), k)
    grad = g.tensor((2, 3))
    yield g.call(grad, np.array([0, 2]), 1).faults()
    yield g.call(grad, np.arange(2), 3).refused("shape-mismatch")
    yield g.call(grad, np.arange(2), 0).refused("attribute-range")
    yield g.call(grad, np.arange(2), 1, True).refused("option-unsupported").shim_only()


def _kept(places: Array, rows: int) -> Array:
    return np.flatnonzero((places >= 0) & (places < rows))


@reference
def token_permute_grad(grad: Array, places: Array, k: int, _: bool) -> Result:
    kept = _kept(places, len(grad))
    return _summed(len(places) // k, kept // k, grad[places[kept]])


@family(lead="permutedTokens")
def token_unpermute_cases(g: Gen) -> Samples:
    for tokens, width, k in _SIZES:
        for rows in (tokens * k, tokens * k // 2):
            for probs in (g.tensor((tokens, k)), g.tensor((tokens, k), dtype="f32"), None):
                yield g.call(g.tensor((rows, width)), g.rng.permutation(tokens * k), probs)
    copies = g.tensor((2, 3))
    yield g.call(copies, np.array([-1, 0]))
    yield g.call(copies, np.array([-2, 0])).faults()
    yield g.call(copies, np.arange(2), g.tensor((2, 2))).refused("shape-mismatch")
    yield g.call(copies, np.arange(2), None, True).refused("option-unsupported").shim_only()


@reference
def token_unpermute(rows: Array, places: Array, probs: Array | None, *_: Any) -> Result:
    probs = np.ones((len(places), 1)) if probs is None else probs
    kept = _kept(places, len(rows))
    terms = rows[places[kept]] * probs.ravel()[kept, None]
    return _summed(len(probs), kept // probs.shape[1], terms)


@family(lead="unpermutedTokensGrad")
def token_unpermute_grad_cases(g: Gen) -> Samples:
    for tokens, width, k in _SIZES:
        places = g.rng.permutation(tokens * k)
        for rows in (tokens * k, tokens * k // 2):
            inputs = g.tensor((rows, width)), g.tensor((tokens, width)), places
            yield g.call(*inputs, g.tensor((tokens, k)))
            yield g.call(*inputs, g.tensor((tokens, k), dtype="f32"))
        yield g.call(None, g.tensor((tokens * k, width)), places)
    grad, probs = g.tensor((2, 3)), g.tensor((2, 1))
    yield g.call(grad, grad, np.array([0, 2])).faults()
    yield g.call(grad, g.tensor((3, 3)), np.arange(2)).refused("shape-mismatch")
    yield g.call(grad, grad, np.arange(2), None, True).refused("option-unsupported").shim_only()
    outputs = {"permutedTokensGradOut": (2, 3), "probsGradOut": (2, 1)}
    yield g.call(None, grad, np.arange(2), probs, **outputs).refused("null-argument")


@reference
def token_unpermute_grad(
    rows: Array | None, grad: Array, places: Array, probs: Array | None, *_: Any, call: CallFacts
) -> tuple[Result, Result | None]:
    weights = np.ones((len(places), 1)) if probs is None else probs
    count = len(places if rows is None else rows)
    if len(weights) != len(grad) or (rows is None and probs is not None and probs.size):
        raise Refused
    kept = _kept(places, count)
    spread = grad[kept // weights.shape[1]]
    rows_grad = _summed(count, places[kept], spread * weights.ravel()[kept, None])
    if probs is None or rows is None or not probs.size:
        return rows_grad, None
    terms = np.zeros((len(places), grad.shape[1]))
    terms[kept] = spread * rows[places[kept]]
    dots, sizes = (each.sum(1).reshape(probs.shape) for each in (terms, np.abs(terms)))
    return rows_grad, Result(dots, scale=sizes, dtype=call.dtypes["probsOptional"])


def _cells(chosen: Array, count: int, is_padded: bool) -> tuple[Array, Array]:
    """The token and the expert of each row."""
    if not is_padded:
        experts, tokens = np.nonzero(chosen.T)
        return tokens, experts
    capacity = count // chosen.shape[1]
    tokens = np.argsort(chosen.T == 0, kind="stable")[:, :capacity].ravel()
    return tokens, np.repeat(np.arange(chosen.shape[1]), capacity)


def _maps(g: Gen) -> Any:
    """A map, whether it is padded, the number of columns, and the indices that go with them."""
    for tokens, width, k in _SIZES:
        chosen = g.rng.permuted(np.tile(np.arange(_EXPERTS) < k, (tokens, 1)), axis=1)
        for is_padded in (False, True):
            owners, _ = _cells(chosen, min(tokens, 3) * _EXPERTS, is_padded)
            indices = owners if is_padded else np.argsort(owners, kind="stable")
            yield g.values(chosen, g.random.choice(("bool", "i8"))), is_padded, width, indices


_UNEVEN = np.array([[1, 1], [0, 0]])


def _check_probs_dtype(call: CallFacts, name: str) -> str:
    dtype = call.dtypes[name]
    if dtype != call.dtype and (call.dtype, dtype) != ("BFLOAT16", "FLOAT"):
        raise Refused("dtype-mismatch")
    return dtype


@family(lead="tokens")
def map_permute_cases(g: Gen) -> Samples:
    for chosen, is_padded, width, indices in _maps(g):
        tokens = g.tensor((chosen.shape[0], width))
        for probs in (g.tensor(chosen.shape), None):
            yield g.call(tokens, chosen, probs, len(indices), is_padded)
    tokens = g.tensor((2, 3))
    yield g.call(tokens, _UNEVEN, None, 3, True)
    yield g.call(tokens, _UNEVEN, None, 2, sortedIndicesOut=(2,)).faults()
    yield g.call(tokens, _UNEVEN, None, 5).refused("attribute-range")
    yield g.call(tokens, _UNEVEN[:1], None, 2).refused("shape-mismatch")


@reference
def map_permute(
    tokens: Array, chosen: Array, probs: Any, count: int, is_padded: bool, *, call: CallFacts
) -> tuple[Array, Result | None, Array]:
    owners, experts = _cells(chosen, count, is_padded)
    moved = None
    if probs is not None and probs.size:
        moved = Result(probs[owners, experts], dtype=_check_probs_dtype(call, "probsOptional"))
    return tokens[owners], moved, owners if is_padded else np.argsort(owners, kind="stable")


def _owners(indices: Array, chosen: Any, tokens: int, experts: int, is_padded: bool) -> Any:
    """The row, the token and the expert of each index but -1."""
    links = np.arange(len(indices))
    if is_padded:
        return links, indices, links // max(len(indices) // experts, 1)
    links = links[indices >= 0]
    owners = links // (len(indices) // max(tokens, 1) or 1)
    return indices[links], owners, None if chosen is None else np.nonzero(chosen)[1]


@family(lead="permutedTokenOutputGrad")
def map_permute_grad_cases(g: Gen) -> Samples:
    for chosen, is_padded, width, indices in _maps(g):
        grad = g.tensor((len(indices), width))
        for probs in (g.tensor(indices.shape), None):
            yield g.call(grad, probs, indices, chosen, _EXPERTS, chosen.shape[0], is_padded)
    grad, indices = g.tensor((2, 3)), np.arange(2)
    yield g.call(grad, None, indices + 1, None, 2, 2, True).faults()
    yield g.call(grad, g.tensor((2,)), indices, _UNEVEN, 2, 2, probsGradOutOptional=(2, 2)).faults()
    yield g.call(grad, None, indices, None, 2, 3).refused("shape-mismatch")
    yield g.call(grad, None, indices, None, 2, -1).refused("attribute-range")


def _in_cells(shape: Any, owners: Array, experts: Any, terms: Array, dtype: str) -> Result:
    """`terms` has a row to add up for each link."""
    if experts is None:
        raise Refused("null-argument")
    sums = _summed(int(np.prod(shape)), owners * shape[1] + experts, terms)
    values, scale = (np.sum(each, 1).reshape(shape) for each in (sums.values, sums.scale))
    return Result(values, scale=scale, dtype=dtype)


@reference
def map_permute_grad(
    grad: Array, probs: Array | None, indices: Array, chosen: Any, *rest: Any, call: CallFacts
) -> tuple[Result, Result | None]:
    expert_count, token_count, is_padded = rest
    rows, owners, experts = _owners(indices, chosen, token_count, expert_count, is_padded)
    tokens_grad = _summed(token_count, owners, grad[rows])
    if probs is None or not probs.size:
        return tokens_grad, None
    dtype = _check_probs_dtype(call, "permutedProbsOutputGradOptional")
    shape = token_count, expert_count
    return tokens_grad, _in_cells(shape, owners, experts, probs[rows, None], dtype)


@family(lead="permutedTokens")
def map_unpermute_cases(g: Gen) -> Samples:
    for chosen, is_padded, width, indices in _maps(g):
        inputs, shape = (g.tensor((len(indices), width)), indices), [chosen.shape[0], width]
        yield g.call(*inputs, chosen, g.tensor(chosen.shape), is_padded, shape)
        yield g.call(*inputs, None, None, is_padded, shape)
    rows, probs, indices = g.tensor((2, 3)), g.tensor((2, 2)), np.arange(2)
    yield g.call(rows, np.array([1, -1]), np.array([[0, 1], [0, 0]]), probs, False, [2, 3])
    yield g.call(rows, indices, _UNEVEN, probs, False, [2, 3], permuteProbs=(2,)).faults()
    yield g.call(rows, indices + 1, None, None, False, [2, 3]).faults()
    yield g.call(rows, indices, None, probs, False, [2, 3]).refused("null-argument")
    yield g.call(rows, indices, None, None, False, [2, 4]).refused("shape-mismatch")
    yield g.call(rows, indices, None, None, False, [2]).refused("array-length")


@reference
def map_unpermute(
    copies: Array, indices: Array, chosen: Any, probs: Any, *rest: Any, call: CallFacts
) -> tuple[Any, ...]:
    is_padded, (token_count, _) = rest
    expert_count = 1 if probs is None else probs.shape[1]
    rows, owners, experts = _owners(indices, chosen, token_count, expert_count, is_padded)
    weights, listed = np.ones(len(rows)), None
    if probs is not None and probs.size:
        if experts is None:
            raise Refused("null-argument")
        weights, spread = probs[owners, experts], np.zeros(len(indices))
        spread[indices >= 0] = weights
        dtype = _check_probs_dtype(call, "probsOptional")
        listed = Result(spread, dtype=dtype, ignore=indices < 0)
    tokens = _summed(token_count, owners, copies[rows] * weights[:, None])
    if not is_padded:
        return tokens, None, None, listed
    return tokens, np.argsort(indices, kind="stable"), np.sort(indices), listed


@family(lead="unpermutedTokensGrad")
def map_unpermute_grad_cases(g: Gen) -> Samples:
    for chosen, is_padded, width, indices in _maps(g):
        pair = (
            (np.argsort(indices, kind="stable"), np.sort(indices)) if is_padded else [indices] * 2
        )
        grad, copies = g.tensor((chosen.shape[0], width)), g.tensor((len(indices), width))
        yield g.call(grad, *pair, chosen, copies, g.tensor(chosen.shape), is_padded)
        yield g.call(grad, *pair, dropAndPad=is_padded)
    grad, indices = g.tensor((2, 3)), np.arange(2)
    yield g.call(grad, indices, indices + 1, dropAndPad=True).faults()
    yield g.call(grad, indices, indices[:1]).refused("shape-mismatch")
    yield g.call(grad, indices, indices, None, grad, g.tensor((2, 2))).refused("null-argument")


@reference
def map_unpermute_grad(
    grad: Array, rows: Array, owners: Array, *rest: Any, call: CallFacts
) -> tuple[Result, Result | None]:
    chosen, copies, probs, is_padded, _ = rest
    count, expert_count = len(rows), 1 if probs is None else probs.shape[1]
    if is_padded:
        experts = rows // max(count // expert_count, 1)
    else:
        rows, owners, experts = _owners(rows, chosen, len(grad), expert_count, False)
    if probs is not None and experts is not None and len(experts) != len(rows):
        raise Fault
    if probs is None or not probs.size:
        return _summed(count, rows, grad[owners]), None
    dtype = _check_probs_dtype(call, "probsOptional")
    if experts is None or copies is None:
        raise Refused("null-argument")
    copies_grad = _summed(count, rows, grad[owners] * probs[owners, experts, None])
    return copies_grad, _in_cells(probs.shape, owners, experts, grad[owners] * copies[rows], dtype)
