"""Report 3: LogAddExp of two equal infinities was NaN, in the 16-bit dtypes alone."""

import ml_dtypes
import numpy as np

import aclnn_py as aclnn

print(f"{'dtype':<10}{'device':<12}{'right':<12}{'here':<12}with the quirk")
for dtype, on_device in [
    (np.float32, "inf -inf"),
    (np.float16, "nan nan"),
    (ml_dtypes.bfloat16, "nan nan"),
]:
    x = np.array([np.inf, -np.inf], dtype)
    here = " ".join(map(str, aclnn.ops.logaddexp(x, x)))
    with aclnn.configure(quirks="logaddexp-same-sign-inf"):
        replayed = " ".join(map(str, aclnn.ops.logaddexp(x, x)))
    print(f"{x.dtype.name:<10}{on_device:<12}{'inf -inf':<12}{here:<12}{replayed}")
