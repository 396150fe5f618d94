"""aclopCompileAndExecute, called as a framework calls it."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import torch

import aclnn_py as acl
from aclnn_py import ffi, lib
from aclnn_py._dtypes import code_of


@dataclass
class Described:
    """A tensor that is not simply on the device as it is."""

    values: object
    place: str = "device"  # or host, or const
    shape: tuple | None = None
    format: int = lib.ACL_FORMAT_ND


def host(values, dtype=None):
    return Described(np.asarray(values, dtype), "host")


def _describe(given, owner):
    given = given if isinstance(given, Described) else Described(given)
    values, address, size = given.values, ffi.NULL, 0
    if values is None:
        desc = lib.aclCreateTensorDesc(lib.ACL_DT_UNDEFINED, 0, ffi.NULL, lib.ACL_FORMAT_UNDEFINED)
    else:
        if isinstance(values, torch.Tensor):
            values = values.detach().contiguous().numpy()
        if given.place != "device":
            values = values.copy()
            address = ffi.cast("void *", values.ctypes.data)
            owner.callback(values.fill, 99)  # a call must keep no pointer into it
        else:
            values = values if isinstance(values, acl.Tensor) else acl.tensor(values)
            address = ffi.cast("void *", values.address)
            owner.callback(lambda: values)
        size = int(np.prod(values.shape)) * values.dtype.itemsize
        shape = given.shape or values.shape
        desc = lib.aclCreateTensorDesc(code_of(values.dtype), len(shape), shape, given.format)
        acl.check(lib.aclSetTensorFormat(desc, lib.ACL_FORMAT_FRACTAL_NZ))
    if given.place == "host":
        acl.check(lib.aclSetTensorPlaceMent(desc, lib.ACL_MEMTYPE_HOST))
    if given.place == "const":
        acl.check(lib.aclSetTensorConst(desc, address, size))
        address, size = ffi.NULL, 0
    buffer = lib.aclCreateDataBuffer(address, size)
    owner.callback(lib.aclDestroyTensorDesc, desc)
    owner.callback(lib.aclDestroyDataBuffer, buffer)
    return desc, buffer


def _set(attr, name, value):
    if isinstance(value, list):
        return lib.aclopSetAttrListInt(attr, name, len(value), value)
    if isinstance(value, str):
        return lib.aclopSetAttrString(attr, name, value.encode())
    kind = {bool: "Bool", int: "Int", float: "Float"}[type(value)]
    return getattr(lib, f"aclopSetAttr{kind}")(attr, name, value)


def execute(
    name, inputs, outputs, /, stream=ffi.NULL, entry="aclopCompileAndExecute", **attributes
):
    """Only submits it. The outputs are tensors on the device."""
    with ExitStack() as owner:
        attr = lib.aclopCreateAttr()
        owner.callback(lib.aclopDestroyAttr, attr)
        for key, value in attributes.items():
            acl.check(_set(attr, key.encode(), value))
        arguments = []
        for side in (inputs, outputs):
            pairs = [_describe(each, owner) for each in side]
            arguments += [len(side), [pair[0] for pair in pairs], [pair[1] for pair in pairs]]
        acl.check(getattr(lib, entry)(name.encode(), *arguments, attr, 0, 0, ffi.NULL, stream))


def results(name, inputs, models, /, **attributes):
    """The outputs, which have the shapes and dtypes of the models."""
    outputs = [acl.empty(tuple(each.shape), each.detach().numpy().dtype) for each in models]
    execute(name, inputs, outputs, **attributes)
    acl.synchronize()
    return [torch.from_numpy(each.numpy()) for each in outputs]
