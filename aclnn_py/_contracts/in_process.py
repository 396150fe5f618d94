"""Cases for tests that run them in their own process, on the shim as it is configured."""

from functools import cache

from aclnn_py._contracts import variations
from aclnn_py._contracts.case import Case
from aclnn_py._contracts.failure import Failure
from aclnn_py._contracts.generator import Generator
from aclnn_py._contracts.inspection import quiet_arithmetic, run_case
from aclnn_py._contracts.library import Library
from aclnn_py._contracts.subject import Subject
from aclnn_py._contracts.summary import failures_text
from aclnn_py._home import home
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import find_operator, installed_operators


@cache
def _library() -> Library:
    return Library(home())


def _random_case(generator: Generator) -> Case | None:
    rng = generator.random
    dtype = rng.choice(generator.dtypes)
    if rng.random() < 0.15 or not generator.samples(dtype):
        return generator.mixed()
    case = generator.case(rng.choice(generator.samples(dtype)), dtype)
    if case.expectation != "runs" or rng.random() < 0.3:
        return case
    if rng.random() < 0.5:
        return rng.choice(list(variations.corruptions(case)))
    return rng.choice(list(variations.equivalents(case, rng)))


def seeded_cases(name: str, count: int, seed: int) -> list[Case]:
    """Valid and invalid cases, of every kind. None, if the SoC lacks the operator."""
    operators = installed_operators()
    soc = installed_catalog().soc(_library().chip()).name
    generator = Generator(Subject(find_operator(name, operators), operators, soc, True), seed)
    cases: list[Case] = []
    with quiet_arithmetic():
        while generator.dtypes and len(cases) < count:
            cases += filter(None, [_random_case(generator)])
    return cases


def assert_case_holds(case: Case) -> None:
    with quiet_arithmetic():
        outcome, violation = run_case(case, _library().run)
        if violation:
            raise AssertionError(failures_text([Failure.of(case, outcome, violation)]))
