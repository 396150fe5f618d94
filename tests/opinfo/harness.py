"""Runs PyTorch's own sample and error inputs (OpInfo) through our operators.

A counterpart takes a sample's arguments, as PyTorch would, and calls an operator.
"""

import inspect
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.testing._internal import common_methods_invocations as opinfo
from torch.testing._internal.common_utils import SEED
from torch.utils._pytree import tree_leaves, tree_map_only

import aclnn_py as acl

DTYPES = "float32 float64 float16 bfloat16 int8 uint8 int32 int64 bool complex64"
INFOS = {
    info.full_name: info
    for name, database in vars(opinfo).items()
    if name == "op_db" or (name.startswith("foreach_") and name.endswith("_db"))
    for info in database
}
AGREED, REFUSED = "agree", "error inputs refused"
NO_FORM, NOT_LISTED = "have no aclnn form", "are outside the whitelist"


class NoForm(Exception):
    """The sample cannot be said in this operator's parameters."""


def require(condition):
    if not condition:
        raise NoForm


@dataclass
class Counterpart:
    info: str  # the OpInfo's name, with ".variant" if it has one
    call: Callable
    # "function"; "inplace"; or "gradient", where the call gets the output's gradient and the output
    # first, and returns the gradients of the leading floating-point tensors.
    form: str = "function"
    # Deliberate differences: a reason, and a test that is given the SampleInput.
    known: dict[str, Callable] = field(default_factory=dict)
    # Applied to both results where they are not unique, or are random.
    view: Callable = lambda result: result
    # Applied to each valid sample, for PyTorch and for us alike.
    prepare: Callable = lambda sample: sample
    cases: Counter = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)
    excused: int = 0  # valid samples that differ for a known reason


COUNTERPARTS = []


def counterpart(info, call=None, **options):
    """Registers `call`. Without one, it is a decorator."""
    if call is None:
        return lambda call: counterpart(info, call, **options)
    COUNTERPARTS.append(Counterpart(info, call, **options))
    return call


def dtype_name(dtype):
    """A torch dtype, as a dtype argument of ours."""
    return str(dtype).removeprefix("torch.")


def _as_torch(result):
    return [
        leaf if isinstance(leaf, torch.Tensor) else torch.from_dlpack(acl.tensor(leaf))
        for leaf in tree_leaves(result)
    ]


def _copied(tensor):
    """Keeps the layout, so that an in-place call meets the sample's strides."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    return tensor.new_empty(0).set_(
        tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def _widened(tensor):
    wide = torch.complex128 if tensor.is_complex() else torch.float64
    return tensor.to(wide) if tensor.is_complex() or tensor.is_floating_point() else tensor


def _arguments(sample, convert):
    return tree_map_only(torch.Tensor, convert, ((sample.input, *sample.args), dict(sample.kwargs)))


def _in_torch(pair, sample, convert=_copied):
    """The result, and what our call gets before the sample's own arguments."""
    info = INFOS[pair.info]
    args, kwargs = _arguments(sample, convert)
    if pair.form == "function":
        return info.op(*args, **kwargs), ()
    if pair.form == "inplace":
        info.inplace_variant(*args, **kwargs)
        return args[0], ()
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    leaves = [tensor.requires_grad_() for tensor in tensors if tensor.is_floating_point()]
    out = tree_leaves(info.op(*args, **kwargs))[0]
    grad = ((torch.arange(out.numel()) % 7 - 3) / 4).reshape(out.shape).to(out.dtype)  # exact
    return torch.autograd.grad(out, leaves, grad, allow_unused=True), (grad, out.detach())


def _in_aclnn(pair, sample, leading=()):
    args, kwargs = _arguments(sample, _copied)
    try:
        inspect.signature(pair.call).bind(*leading, *args, **kwargs)
    except TypeError:
        raise NoForm from None
    try:
        return pair.call(*leading, *args, **kwargs)
    except acl.DeviceFault:
        acl.reset_device()
        raise


def _compare(pair, sample, actual, expected):
    """PyTorch rounds more often than we do, so its float64 result counts as well as its own."""
    actual = _as_torch(pair.view(actual))
    count = len(actual) if pair.form == "gradient" else None
    expected = _as_torch(tree_leaves(pair.view(expected))[:count])
    try:
        torch.testing.assert_close(actual, expected, equal_nan=True)
    except AssertionError:
        wide = _in_torch(pair, sample, lambda tensor: _widened(_copied(tensor)))[0]
        wide = _as_torch(tree_leaves(pair.view(wide))[:count])
        narrowed = [exact.to(own.dtype) for exact, own in zip(wide, expected, strict=True)]
        torch.testing.assert_close(actual, narrowed, equal_nan=True)


def _try_sample(pair, sample):
    try:
        expected, leading = _in_torch(pair, sample)
    except (RuntimeError, TypeError, ValueError):  # such as an in-place call that would broadcast
        return _try_error(pair, sample) if pair.form == "inplace" else NO_FORM
    try:
        actual = _in_aclnn(pair, sample, leading)
    except acl.ArgumentError as error:
        if error.rule in ("dtype-unsupported", "rank-limit") or "not built this:" in error.message:
            return NOT_LISTED
        raise
    _compare(pair, sample, actual, expected)
    return AGREED


def _try_error(pair, sample):
    try:
        _in_aclnn(pair, sample)
    except (acl.ArgumentError, acl.DeviceFault):
        return REFUSED
    except (TypeError, OverflowError):  # no C type could hold the argument
        return NO_FORM
    raise AssertionError("PyTorch raises an error, and we do not.")


def _seeded(make, *arguments):
    """As OpInfo.sample_inputs does it, but without walking the stack for each sample."""

    def reseed():
        for seed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
            seed(SEED)

    reseed()
    for sample in make(*arguments):
        yield sample
        reseed()


def _trials(pair):
    info = INFOS[pair.info]
    for dtype in (getattr(torch, name) for name in DTYPES.split()):
        if info.supports_dtype(dtype, "cpu") and (
            pair.form != "gradient" or dtype.is_floating_point
        ):
            for sample in _seeded(info.sample_inputs_func, info, "cpu", dtype, False):
                yield _try_sample, pair.prepare(sample)
    if info.error_inputs_func and pair.form == "function":
        for error in _seeded(info.error_inputs_func, info, "cpu"):
            yield _try_error, error.sample_input


def run(pair):
    for trial, sample in _trials(pair):
        try:
            pair.cases[trial(pair, sample)] += 1
        except NoForm:
            pair.cases[NO_FORM] += 1
        except Exception as error:
            reason = next((reason for reason, holds in pair.known.items() if holds(sample)), None)
            if reason:
                pair.cases[f"differ: {reason}"] += 1
                pair.excused += trial is _try_sample
            else:
                pair.disagreements.append(f"{sample.summary()}\n    {str(error)[:400]}")
    if not pair.cases[AGREED]:
        pair.disagreements.append("No sample agreed.")
    for reason in pair.known:
        if not pair.cases[f"differ: {reason}"]:
            pair.disagreements.append(f"No sample differs for the reason: {reason}")
