"""Report 5: masked_fill(x, isinf(x) | mask, -10000) was right on the device, and could not be
tested without one: the vendor's simulator mishandled a float view of integer data."""

import numpy as np

import aclnn_py as aclnn

for dtype in (np.float32, np.float16):
    values = np.random.default_rng(0).standard_normal((128, 50)).astype(dtype)
    values[[0, 10, 1, 20], [0, 10, 1, 20]] = np.inf, np.inf, -np.inf, -np.inf
    mask = np.zeros(values.shape, bool)
    mask[5, 5] = True

    with aclnn.Stream() as stream:
        x = aclnn.tensor(values)
        hidden = aclnn.ops.logical_or(aclnn.ops.is_inf(x, stream=stream), mask, stream=stream)
        aclnn.ops.inplace_masked_fill_scalar(x, hidden, -10000, stream=stream)
    wrong = np.sum(x.numpy() != np.where(np.isinf(values) | mask, -10000, values))
    print(f"{values.dtype}: right, and on the device: 0 mismatches; here: {wrong} of {values.size}")

# The fused kernel clears sign bits by running the float Abs over an integer buffer.
bits = aclnn.tensor(np.array([0xFF800000, 0xFF800001, 0x80000001], np.uint32))
aclnn.ops.abs(bits.view(np.float32), out=bits.view(np.float32))
print("Abs through a float view: right: 7f800000 7f800001 00000001; here:", end=" ")
print(*(f"{word:08x}" for word in bits.numpy()))
