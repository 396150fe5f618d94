"""References for csrc/ops/compare."""

import numpy as np

from aclnn_py._contracts.api import reference

reference.add({"isinf": np.isinf, "logical_or": np.logical_or})
