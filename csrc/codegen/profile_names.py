"""The names that settings may use, for the runtime, which knows no operator otherwise."""

from collections.abc import Mapping

from aclnn_py._spec.catalog import Catalog, fold
from aclnn_py._spec.operators import HAS_DTYPE, Operator


def render(catalog: Catalog, operators: Mapping[str, Operator]) -> str:
    """Operators are one string, since a table of pointers would be relocated at every start."""
    lines = [
        f'    "\\n{fold(op.name)} '
        + "".join(f"{fold(param.name)} " for param in op.params if param.kind in HAS_DTYPE)
        + '"'
        for op in operators.values()
    ]
    dtypes = [
        f'{{"{fold(spelling)}", {dtype.code}}}'
        for dtype in catalog.dtypes.values()
        for spelling in f"{dtype.name} {dtype.numpy} {dtype.aliases}".split()
    ]
    return (
        "#pragma once\n#define OPERATOR_LINES \\\n"
        + " \\\n".join(lines)
        + f' "\\n"\n#define DTYPE_SPELLING_ROWS {", ".join(dtypes)}\n'
    )
