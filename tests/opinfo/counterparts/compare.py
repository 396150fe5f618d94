import torch
from harness import counterpart
from pointwise import binary, forms, scalar_second, two_tensors

from aclnn_py import ops

for name in ("eq", "ne", "lt", "le", "gt", "ge"):
    binary(name, f"{name}_tensor", f"{name}_scalar")
for name in ("logical_and", "logical_or", "logical_xor"):
    binary(name, name)
for name in ("is_finite", "is_inf", "is_neg_inf", "is_pos_inf"):
    forms(name.replace("_", ""), name)
forms("signbit", "signbit")
forms("logical_not", "logical_not")
counterpart("equal", lambda a, b: ops.equal(a, b), view=bool)


@counterpart("isclose")
def is_close(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    return two_tensors(ops.is_close, a, b, rtol, atol, equal_nan)


# PyTorch's samples of isin have no single element, but those of eq do.
@counterpart("eq")
def is_in_tensor_scalar(a, b):
    return scalar_second(ops.is_in_tensor_scalar, a, b)


@counterpart("isin")
def is_in_scalar_tensor(elements, tests):
    return torch.tensor([bool(ops.is_in_scalar_tensor(each, tests)) for each in elements.tolist()])
