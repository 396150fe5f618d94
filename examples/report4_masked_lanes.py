"""Report 4: a mask selected fewer lanes than was meant, and a Cast silently did nothing."""

import numpy as np

import aclnn_py as aclnn
from aclnn_py.vector import Mask, RoundMode

mask = Mask.bits(0x820820820820820)
print(f"The mask that was meant to cover 75%:\n{mask}\n")

src = np.full(64, 42, np.float32)
dst = aclnn.vector.reciprocal(src, np.zeros(64, np.float32), mask)
print("Reciprocal of 42 into zeros")
print(f"  judged on all lanes:  {np.sum(dst != 1 / src)} of 64 lanes differ")
print(f"  judged rightly:       {mask.compare(dst, 1 / src)}\n")

print("Cast from float32 to int32 with CAST_NONE")
print("  device: no error, and nothing written")
print("  right:  a refusal in phase 1")
try:
    aclnn.vector.cast(src, np.zeros(64, np.int32), Mask.count(64), RoundMode.NONE)
    print("  here:   no error")
except aclnn.ArgumentError as error:
    print(f"  here:   {error}")
