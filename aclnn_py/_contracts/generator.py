"""Runs an operator's family, and chooses among its samples."""

import math
import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aclnn_py._contracts.binding import Binder, as_draw, fits
from aclnn_py._contracts.case import Case
from aclnn_py._contracts.samples import Draw, Gen, Sample
from aclnn_py._contracts.structures import STRUCTURES, structured
from aclnn_py._contracts.subject import Subject

LONG_LIST = 70  # a device was seen to stop after 50 members


class Level(NamedTuple):
    first: int  # valid calls in the first dtype
    others: int  # in each other dtype
    varied: int  # calls in the first dtype that get every variation
    mixed: int  # calls with dtypes chosen at random
    structured: int  # calls in the first dtype that get each kind of structured data
    rounds: int = 1


LEVELS = {
    "quick": Level(first=24, others=3, varied=1, mixed=6, structured=1),
    "default": Level(first=100, others=8, varied=3, mixed=24, structured=4),
    "deep": Level(first=10_000, others=10_000, varied=40, mixed=400, structured=40, rounds=3),
}


class Generator:
    """The same seed, operator and SoC give the same cases."""

    def __init__(self, subject: Subject, seed: int, deep: bool = False) -> None:
        self.subject = subject
        self.rng = np.random.default_rng([seed, zlib.crc32(subject.op.name.encode())])
        self.random = random.Random(int(self.rng.integers(1 << 62)))
        self._structure_rng = self.rng.spawn(1)[0]
        self.dtypes = subject.accepted[subject.lead.name]
        self._deep = deep
        self._samples: dict[str, list[Sample]] = {}

    def samples(self, dtype: str) -> list[Sample]:
        if dtype not in self._samples:
            subject = self.subject
            made = subject.family.function(Gen(subject, dtype, self.rng, self._deep))
            fitting = [sample for sample in made if fits(subject, sample)]
            if subject.op.foreach:
                fitting = [s for s in fitting if s.expectation != "runs" or self._is_uniform(s)]
            if not subject.is_ours:  # a device need not survive them
                fitting = [sample for sample in fitting if self._may_run(sample)]
            self._samples[dtype] = fitting
        return self._samples[dtype]

    def _may_run(self, sample: Sample) -> bool:
        return sample.expectation != "faults" or self._deep

    def _member_shapes(self, sample: Sample) -> set[tuple[int, ...]]:
        return {
            as_draw(value).shape
            for name, value in sample.arguments.items()
            if value is not None and name in self.subject.sources
            if (param := self.subject.target(name)) and param.kind == "tensor_list"
        }

    def _is_uniform(self, sample: Sample) -> bool:
        """The members of a Foreach call do not broadcast."""
        return len(self._member_shapes(sample)) <= 1

    def valid(self, dtype: str) -> list[Sample]:
        return [sample for sample in self.samples(dtype) if sample.expectation == "runs"]

    def choose(self, samples: Sequence[Sample], count: int) -> list[Sample]:
        """Those that always run, and `count` of the others, in the family's order."""
        others = [at for at, sample in enumerate(samples) if not sample.is_always_run]
        left_out = set(self.random.sample(others, max(len(others) - count, 0)))
        return [sample for at, sample in enumerate(samples) if at not in left_out]

    def _companions(self, sample: Sample, dtype: str, count: int) -> list[Sample]:
        small = [
            replace(other, arguments=other.arguments | self._shared(sample))
            for other in self.valid(dtype)
            if all(0 < math.prod(shape) <= 64 for shape in self._member_shapes(other))
        ]
        return self.random.choices(small or [sample], k=count)

    def _shared(self, sample: Sample) -> dict[str, Draw]:
        return {
            name: value
            for name, value in sample.arguments.items()
            if name in self.subject.sources
            and (param := self.subject.target(name))
            and param.kind != "tensor_list"
            and not (type(value) is Draw and value.values is None)
        }

    def case(
        self, sample: Sample, dtype: str, chosen: Mapping[str, str] | None = None, members: int = 0
    ) -> Case:
        samples = [sample]
        if self.subject.op.foreach and sample.expectation == "runs":
            members = members or self.random.choice((1, 1, 2, 3))
            samples += self._companions(sample, dtype, members - 1) if members > 1 else []
        return Binder(self.subject, dtype, self.rng, chosen).bind(samples)

    def plain(self, dtype: str, count: int) -> Iterator[Case]:
        """Up to `count` valid calls, and as many of the family's other calls."""
        valid = self.valid(dtype)
        others = [sample for sample in self.samples(dtype) if sample.expectation != "runs"]
        is_first = dtype == self.dtypes[0]
        for sample in self.choose(valid, count):
            yield self.case(sample, dtype)
        # Refusals that only some dtypes meet would otherwise be rare.
        known = set() if is_first else {sample.rules for sample in self.samples(self.dtypes[0])}
        new = [sample for sample in others if sample.rules not in known]
        for sample in new + self.choose([s for s in others if s.rules in known], count // 4):
            yield self.case(sample, dtype)
        if self.subject.op.foreach and is_first and valid:
            first = self._companions(valid[0], dtype, 1)[0]
            case = self.case(first, dtype, members=LONG_LIST)
            if case.expectation == "runs" and not self.subject.is_ours:
                case.expectation = "either"  # a library may have a limit, if it says so
            yield case

    def structured(self, cases: Sequence[Case], count: int) -> Iterator[Case]:
        """Every kind of structured data in `count` of these calls. With 0, two kinds in one."""
        rng = self._structure_rng
        some = [STRUCTURES[at] for at in rng.choice(len(STRUCTURES), 2, replace=False)]
        return structured(cases, STRUCTURES if count else some, max(count, 1), rng)

    def retyped(self, sample: Sample, dtype: str, chosen: Mapping[str, str]) -> Case | None:
        """The call with other dtypes. Only promotion on the shim says whether it must run."""
        subject = self.subject
        try:
            case = self.case(sample, dtype, chosen, members=1)
        except TypeError:
            if subject.reference.module != "numpy":
                raise
            return None  # a spec names a bare ufunc, which has no loop for these dtypes
        operands = {subject.sources[name] for name in subject.promoted}
        operands |= {param.name for param in subject.op.params if param.castable}
        is_known = subject.is_ours and subject.promoted and chosen.keys() <= operands
        if not is_known and case.expectation != "faults":
            case.results = {} if case.expectation == "refused" else case.results
            case.expectation, case.rules = "either", ()
        case.label = "mixed dtypes"
        return case if subject.is_ours or case.expectation != "faults" else None

    def mixed(self) -> Case | None:
        """A valid call in which one or two parameters have a dtype of their own."""
        subject = self.subject
        dtype = self.random.choice(self.dtypes)
        names = [n for n, dtypes in subject.accepted.items() if dtypes and n != subject.lead.name]
        # Special values would leave the range of a narrower dtype.
        samples = [sample for sample in self.valid(dtype) if not sample.is_always_run]
        if not names or not samples:
            return None
        picked = self.random.choices(names, k=2)
        chosen = {name: self.random.choice(subject.accepted[name]) for name in picked}
        return self.retyped(self.random.choice(samples), dtype, chosen)
