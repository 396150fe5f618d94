"""What a recipe is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from benchmarks.data import Data

Inputs = Sequence[Any] | Mapping[str, Any]


@dataclass(frozen=True)
class Recipe:
    # The root's first inputs in order, or any by name. The others get usual values.
    inputs: Callable[[Data], Inputs] = lambda _: ()
    # How many of them PyTorch gets. Or a function that gets `f` and all of them, and returns
    # what is to be timed. `f(...)` is PyTorch's function of the same name, bound to arguments.
    pytorch: int | Callable[..., Callable[[], Any]] | None = None
    function: str = ""  # PyTorch's name, if it is another
    forms: Sequence[str] = ()  # by default both axes, if the operator takes an axis
    # Makes the two results comparable: it gets our outputs, or PyTorch's results.
    compared: Callable[..., Any] = lambda first, *_: first


RECIPES: dict[str, Recipe] = {}  # by the name of an operator, a root or a family
OMITTED: dict[str, str] = {}  # the same names, each with its reason


def recipe(names: str, *ordered: Any, **named: Any) -> None:
    RECIPES.update(dict.fromkeys(names.split(), Recipe(*ordered, **named)))


def total(found: Tensor, *_: Tensor) -> Tensor:
    """For an output of which only the start is written, as much as the data demand."""
    return found.double().abs().sum()


def omit(names: str, reason: str) -> None:
    OMITTED.update(dict.fromkeys(names.split(), reason))
