"""The operators, each under its aclnn name in snake case: `aclnn ops` lists them."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from _aclnn_native import ops as _generated
from _aclnn_native.ops import *  # noqa: F403

from aclnn_py._spec import catalog as _catalog

if not _TYPE_CHECKING:
    __all__ = _generated.__all__

    def __getattr__(name: str) -> object:
        """Other spellings work too, such as logaddexp and LogAddExp for log_add_exp."""
        known = {_catalog.fold(listed): getattr(_generated, listed) for listed in __all__}
        key = name if name.startswith("_") else _catalog.fold(name).removeprefix("aclnn")
        try:
            return _catalog.look_up("operator", name, key, known, __all__)
        except _catalog.SpecError as error:
            reason = _catalog.installed_catalog().why_absent(name)
            raise AttributeError(reason or f"{error} {_catalog.SEE_OMITTED}") from None
