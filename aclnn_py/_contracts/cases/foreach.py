"""References for the Foreach operators that have no plain form."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, reference
from aclnn_py._contracts.cases.elementwise import fraction

ROUNDINGS: dict[int, Any] = {1: np.rint, 2: np.floor, 3: np.ceil, 5: np.trunc, 7: fraction}

reference.add({"zeros_like": np.zeros_like})
reference.add({"copy_member": np.copy}, promote=False)


@reference(promote=("x",), choices={"roundMode": list(ROUNDINGS)})
def round_off(x: Array, mode: Any) -> Any:
    return ROUNDINGS[mode.item()](x)
