"""The lines with which an operator's planner reports what catalog/known_failures.toml knows."""

import json
import re

from aclnn_py._spec.catalog import Catalog, KnownFailure
from aclnn_py._spec.operators import Operator


def _over_args(code: str, root: Operator) -> str:
    names = "|".join(param.name for param in root.params)
    return re.sub(rf"(?<![\w.'])(?<!->)({names})\b(?!\()", r"args.\1", code)


def _line(catalog: Catalog, failure: KnownFailure, op: Operator, root: Operator) -> str:
    source = catalog.title_of(failure.source)
    if failure.watch:
        message = json.dumps(f"{failure.summary} Source: {source}.")
        return f"TRY({_over_args(failure.watch, root).replace('message', message)});"
    socs = sum(1 << at for at, soc in enumerate(catalog.socs) if soc in (failure.socs or [soc]))
    name, tensor = "NULL", "NULL"
    for param, own_name in zip(root.params, op.arguments, strict=True):
        if param.name == failure.argument:
            name = json.dumps(own_name if isinstance(own_name, str) else param.name)
            tensor = f"args.{param.name}" if param.kind == "tensor" else tensor
    return (
        f"if ({socs:#x}U >> shim_settings()->soc & 1U && ({_over_args(failure.when, root)})) "
        f"TRY(plan_known_failure(plan, {name}, {tensor}, "
        f"{json.dumps(failure.summary)}, {json.dumps(source)}));"
    )


def lines(catalog: Catalog, op: Operator, root: Operator) -> list[str]:
    """They follow the plan function, and see its `args`."""
    return [_line(catalog, failure, op, root) for failure in catalog.failures_of(op.name)]
