"""Families and references, under the names that specs call them by."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, TypeVar, overload

from aclnn_py._contracts import cases
from aclnn_py._spec.catalog import SpecError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Entry:
    function: Callable[..., Any]
    options: Mapping[str, Any]
    module: str

    @cached_property
    def keywords(self) -> list[str]:
        """The keyword-only parameters, through which it asks for `call` and for constants."""
        if not inspect.isfunction(self.function):
            return []
        return inspect.getfullargspec(self.function).kwonlyargs


class Table:
    """Use it as a decorator, bare or with options, or give it several functions through `add`."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._entries: dict[str, dict[str, Entry]] = {}  # by name, then by module

    def _put(self, name: str, entry: Entry) -> None:
        self._entries.setdefault(name, {})[entry.module] = entry

    @overload
    def __call__(self, function: Function, /) -> Function: ...
    @overload
    def __call__(self, /, **options: Any) -> Callable[[Function], Function]: ...
    def __call__(self, function: Any = None, /, **options: Any) -> Any:
        def register(function: Function) -> Function:
            name = function.__name__.removesuffix("_").removesuffix("_cases")
            self._put(name, Entry(function, options, function.__module__))
            return function

        return register(function) if function else register

    def add(self, functions: Mapping[str, Callable[..., Any]], /, **options: Any) -> None:
        module = sys._getframe(1).f_globals["__name__"]
        for name, function in functions.items():
            self._put(name, Entry(function, options, module))

    def _sole(self, name: str, matches: list[Entry]) -> Entry | None:
        if len(matches) > 1:
            modules = " and ".join(entry.module for entry in matches)
            raise SpecError(f"The {self._what} {name!r} is in both {modules}.")
        return matches[0] if matches else None

    def find_foreign(self, name: str) -> Entry | None:
        """One from a user's own module."""
        entries = self._entries.get(name, {}).items()
        ours = f"{cases.__name__}."
        return self._sole(name, [entry for module, entry in entries if not module.startswith(ours)])

    def find(self, name: str, folder: str) -> Entry:
        """A user's own module comes first, then those of the operator's folder, then any."""
        import_cases()
        entries = self._entries.get(name, {})
        prefix = f"{cases.__name__}.{folder}_"
        near = [entry for module, entry in entries.items() if f"{module}_".startswith(prefix)]
        found = self.find_foreign(name) or self._sole(name, near or list(entries.values()))
        if found:
            return found
        if name.startswith("numpy.") and hasattr(import_module("numpy"), name[6:]):
            return Entry(getattr(import_module("numpy"), name[6:]), {}, "numpy")
        raise SpecError(f"There is no {self._what} {name!r}.")


family = Table("case family")
reference = Table("reference")


@cache
def import_cases() -> None:
    for module in pkgutil.iter_modules(cases.__path__):
        import_module(f"{cases.__name__}.{module.name}")
