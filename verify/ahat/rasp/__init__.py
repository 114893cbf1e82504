"""RASP and C-RASP programs, compiled to weights that are the same for every length."""

from ahat.rasp.compiler import Compiled, compile
from ahat.rasp.counting import count, maximum, minimum, where
from ahat.rasp.evaluation import evaluate
from ahat.rasp.program import (
    Aggregate,
    Comparison,
    Elementwise,
    Full,
    LinearSequenceMap,
    Map,
    Select,
    Selector,
    SelectorWidth,
    SequenceMap,
    SOp,
    categorical,
    indices,
    length,
    numerical,
    tokens,
)

__all__ = [
    "Aggregate",
    "Comparison",
    "Compiled",
    "Elementwise",
    "Full",
    "LinearSequenceMap",
    "Map",
    "SOp",
    "Select",
    "Selector",
    "SelectorWidth",
    "SequenceMap",
    "categorical",
    "compile",
    "count",
    "evaluate",
    "indices",
    "length",
    "maximum",
    "minimum",
    "numerical",
    "tokens",
    "where",
]
