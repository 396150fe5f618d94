"""The extension module, built from csrc/python."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _aclnn_native import calls as calls
else:
    import_module("aclnn_py._library")  # first, so that it binds to no other toolkit's libraries
    calls = import_module("_aclnn_native.calls")
