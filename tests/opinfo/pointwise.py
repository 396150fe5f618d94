"""Registers the forms that an elementwise operator comes in."""

from functools import partial

import torch
from harness import INFOS, counterpart, require

from aclnn_py import ops


def is_tensor(value):
    return isinstance(value, torch.Tensor)


def forms(info, name, call=lambda op, x: op(x), **options):
    """Registers an operator and its in-place form. `call` gets either before the arguments."""
    counterpart(info, partial(call, getattr(ops, name)), **options)
    if hasattr(ops, f"inplace_{name}") and INFOS[info].inplace_variant:
        counterpart(info, partial(call, getattr(ops, f"inplace_{name}")), form="inplace", **options)


def two_tensors(op, a, b, *rest):
    require(is_tensor(a) and is_tensor(b))
    return op(a, b, *rest)


def number(value):
    """Few samples have a number, so a tensor of rank 0 stands for one."""
    require(not is_tensor(value) or value.ndim == 0)
    return value.item() if is_tensor(value) else value


def scalar_second(op, a, b, *rest):
    require(is_tensor(a) and (a.ndim > 0 or not is_tensor(b)))
    return op(a, number(b), *rest)


def scalar_first(op, a, b):
    require(is_tensor(b) and (b.ndim > 0 or not is_tensor(a) or a.dtype == b.dtype))
    return op(number(a), b)


def binary(info, *names, **options):
    """The names are those for two tensors, for a scalar second, and for a scalar first."""
    for name, passing in zip(names, (two_tensors, scalar_second, scalar_first), strict=False):
        forms(info, name, partial(lambda passing, op, a, b: passing(op, a, b), passing), **options)
