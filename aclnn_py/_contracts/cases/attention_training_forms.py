"""The later versions of flash attention, by way of the references of the first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    Gen,
    Refused,
    Result,
    Samples,
    Undefined,
    family,
    reference,
)
from aclnn_py._contracts.cases import attention_training as first
from aclnn_py._contracts.cases.attention_math import (
    from_heads,
    random_mask,
    shape_in,
    spans,
    to_heads,
)
from aclnn_py._spec.operators import installed_operators

FORWARD, BACKWARD = "FlashAttentionScoreV4", "FlashAttentionScoreGradV4"
HEADS, QUERIES, KEYS = 4, 6, 9

Arguments = dict[str, Any]


def _operand(g: Gen, shape: tuple[int, ...]) -> Any:
    """A gradient's family runs the forward reference, on values that every dtype holds exactly."""
    return g.tensor(shape) if g.root == FORWARD else g.rng.integers(-16, 17, shape) / 8


def _arguments(g: Gen, layout: str, *options: str) -> Arguments:
    def operand(heads: int, positions: int, channels: int) -> Any:
        return _operand(g, shape_in(layout, 2, heads, positions, channels))

    drawn: Arguments = {"headNum": HEADS, "scaleValue": 0.25, "inputLayout": layout}
    drawn |= {"query": operand(HEADS, QUERIES, 8), "key": operand(2, KEYS, 8)}
    drawn["value"] = operand(2, KEYS, 5)
    if layout == "TND":
        drawn |= {"actualSeqQLen": [2, 2, QUERIES], "actualSeqKvLen": [4, 5, KEYS]}
    choices: dict[str, Arguments] = {
        "sink": {"sink": _operand(g, (HEADS,))},
        "queryRope": {"queryRope": operand(HEADS, QUERIES, 2), "keyRope": operand(2, KEYS, 2)},
        "softmaxLayout": {"softmaxLayout": "same_as_input"},
        "attenMask": {"attenMask": random_mask(g, (QUERIES, KEYS))},
        "dropMask": {"dropMask": g.rng.integers(0, 256, 64), "keepProb": 0.5},
    }
    for option in options:
        drawn |= choices[option]
    return drawn


def _valid_arguments(g: Gen, layouts: list[str]) -> Iterator[Arguments]:
    for layout in layouts:
        options = ["attenMask", "dropMask", "sink", "softmaxLayout"]
        options += ["queryRope"] if "D" in layout else []
        options = [option for option in options if g.fixed(option, True)]
        for chosen in [[], *([option] for option in options), options]:
            yield _arguments(g, layout, *chosen)


def _faults(g: Gen, layout: str) -> Iterator[tuple[Arguments, str]]:
    yield {"headNum": 3}, "head-count"
    yield {"inputLayout": "NSD"}, "attribute-range"
    yield {"softmaxLayout": "NTD"}, "attribute-range"
    yield {"sink": np.ones(3)}, "shape-mismatch"
    rope = _arguments(g, layout, "queryRope")
    yield {"queryRope": rope["queryRope"]}, "null-argument"
    yield {"queryRope": rope["queryRope"], "keyRope": rope["key"]}, "shape-mismatch"
    yield {"dScaleQ": np.ones(1)}, "option-unsupported"
    yield {"outDtype": 1}, "option-unsupported"


@family(lead="query")
def extended_attention_cases(g: Gen) -> Samples:
    padded = ["BNSD", "BSND", "BSH", "SBH"]
    layouts = {0: padded, 1: ["TND"]}.get(g.constants["is_packed"], [*padded, "TND"])

    def completed(arguments: Arguments) -> Arguments:
        if g.root == FORWARD:
            return arguments
        peak, total, _, out = extended_attention(*_in_order(FORWARD, arguments))
        saved = {"softmaxMax": peak.values, "softmaxSum": total.values, "attentionIn": out.values}
        return arguments | saved | {"dy": g.tensor(out.values.shape)}

    for arguments in _valid_arguments(g, layouts):
        yield g.call(**completed(arguments))
    valid = completed(_arguments(g, layouts[0]))
    for change, rule in _faults(g, layouts[0]):
        call = g.call(**valid | change).refused(rule)
        yield call.shim_only() if rule == "option-unsupported" else call


def _in_order(name: str, arguments: Arguments) -> list[Any]:
    op = installed_operators()[name]
    given = {**op.defaults, **arguments}
    return [given.get(param.name) for param in op.params if param.direction == "in"]


class Plain:
    """A call with its rope channels joined to the others, and its result without the sinks."""

    def __init__(self, root: str, values: tuple[Any, ...]) -> None:
        names = [param.name for param in installed_operators()[root].params]
        self.given = dict(zip(names, values, strict=False))
        self.arguments = dict(self.given)
        if (self.given["queryRope"] is None) != (self.given["keyRope"] is None):
            raise Refused("null-argument")
        for name in ("query", "key") if self.given["queryRope"] is not None else ():
            self.arguments[name] = np.concatenate([self.given[name], self.given[name + "Rope"]], -1)
        if self.given["keepProb"] < 1 and self.given["dropMask"] is None:
            raise Undefined("The mask is the library's own draw, or is missing.")
        self.layout, self.heads = self.given["inputLayout"], self.given["headNum"]
        self.peak, self.total, _, self.out = first.flash_attention(
            *_in_order(first.FORWARD, self.arguments)
        )
        self.rows = self._places(is_by_token=False)
        sinks = self.given["sink"]
        self.sinks = -np.inf if sinks is None else sinks[:, None]
        peak, total = self.in_rows(self.peak.values), self.in_rows(self.total.values)
        self.joint_peak = np.maximum(peak, self.sinks)
        base = np.where(self.joint_peak == -np.inf, 0, self.joint_peak)
        own = total * np.exp(peak - base)
        self.joint_total = own + np.exp(self.sinks - base)
        self.kept = own / np.where(self.joint_total == 0, 1, self.joint_total)

    def _places(self, is_by_token: bool) -> Array:
        """For each batch, head and position, its row of the statistics."""
        places = np.arange(self.peak.values.size // 8).reshape(self.peak.values.shape[:-1])
        if self.layout != "TND":
            return places
        if is_by_token:
            return np.asarray(places.T[None])
        parts = spans(self.given["actualSeqQLen"], 0, len(places), True)
        return np.hstack([places[part].reshape(self.heads, -1) for part in parts])[None]

    def in_rows(self, statistics: Any) -> Array:
        return np.asarray(statistics.reshape(-1, 8)[self.rows, 0])

    def statistics(self, rows: Array) -> Array:
        stored = np.empty(self.peak.values.shape)
        stored.reshape(-1, 8)[self._places(bool(self.given["softmaxLayout"]))] = rows[..., None]
        return stored

    def shrunk(self, out: Any) -> Array:
        """Each row, less the share that its sink takes."""
        return from_heads(
            to_heads(out, self.layout, self.heads) * self.kept[..., None], self.layout
        )


@reference
def extended_attention(*values: Any) -> tuple[Result, Result, None, Result]:
    p = Plain(FORWARD, values)
    reach = p.statistics(np.maximum(p.in_rows(p.peak.scale), 1))
    peak, total = p.statistics(p.joint_peak), p.statistics(p.joint_total)
    undefined = p.statistics(p.in_rows(p.total.ignore)) > 0
    return (
        Result(peak, dtype="f32", scale=reach, ignore=undefined | np.isnan(peak)),
        Result(total, dtype="f32", scale=total * reach, ignore=undefined),
        None,
        replace(p.out, values=p.shrunk(p.out.values)),
    )


def _channels(whole: Result, part: slice) -> Result:
    names = ("values", "scale", "ignore", "any_nonfinite")
    return replace(whole, **{name: getattr(whole, name)[..., part] for name in names})


@reference
def extended_attention_grad(*values: Any) -> tuple[Result | None, ...]:
    """A sink scales each row's shares, which comes to the same as scaling that row of dy."""
    p = Plain(BACKWARD, values)
    saved = p.given["softmaxMax"], p.given["softmaxSum"]
    if saved[0] is None or saved[1] is None:
        raise Refused("null-argument")
    if not np.allclose(
        saved, (p.statistics(p.joint_peak), p.statistics(p.joint_total)), 1e-5, 1e-5
    ):
        raise Undefined("The statistics are not those of these inputs.")
    plain = {"softmaxMax": p.peak.values, "softmaxSum": p.total.values}
    plain["dy"] = p.shrunk(p.given["dy"])
    dq, dk, dv, dpse = first.flash_attention_grad(*_in_order(first.BACKWARD, p.arguments | plain))
    ropes: list[Result | None] = [None, None]
    if p.given["queryRope"] is not None:
        depth = p.given["query"].shape[-1]
        ropes = [_channels(grad, slice(depth, None)) for grad in (dq, dk)]
        dq, dk = (_channels(grad, slice(depth)) for grad in (dq, dk))
    dsink = None
    if p.given["sink"] is not None:
        terms = to_heads(p.given["dy"] * p.given["attentionIn"], p.layout, p.heads)
        terms = terms * (np.exp(p.sinks - p.joint_peak) / p.joint_total)[..., None]
        dsink = Result(-terms.sum((0, 2, 3)), dtype="f32", scale=4 * np.abs(terms).sum((0, 2, 3)))
    return dq, dk, dv, *ropes, dpse, dsink
