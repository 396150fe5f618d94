"""All that a module of case families and references imports."""

from aclnn_py._contracts.case import Fault, Refused, Result, Undefined
from aclnn_py._contracts.dtypes import Array, Shape, convert, float_info, integer_range, spacing
from aclnn_py._contracts.evaluate import CallFacts
from aclnn_py._contracts.registry import family, reference
from aclnn_py._contracts.samples import TAIL_SIZES, Draw, Gen, Sample, Samples

__all__ = [
    "TAIL_SIZES",
    "Array",
    "CallFacts",
    "Draw",
    "Fault",
    "Gen",
    "Refused",
    "Result",
    "Sample",
    "Samples",
    "Shape",
    "Undefined",
    "convert",
    "family",
    "float_info",
    "integer_range",
    "reference",
    "spacing",
]
