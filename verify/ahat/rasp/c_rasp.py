"""The operations of C-RASP (Yang and Chiang, 2024). Comparisons, sums and connectives are the sequences' operators."""

from typing import Any

from ahat.rasp.program import Comparison, Elementwise, Full, Select, SelectorWidth, SOp, indices


def _sop(value: Any) -> SOp:
    return value if isinstance(value, SOp) else Full(value)


def count(test: SOp | bool, offset: int | None = None) -> SOp:
    """#[j ≤ i] test(j). With an offset, #[j = i - offset] test(j)."""
    near = Comparison.LEQ if offset is None else lambda key, query: key == query - offset
    passes = Select(_sop(test), indices, lambda key, _: key)
    return SelectorWidth(Select(indices, indices, near) & passes).named("count")


def where(test: SOp | bool, then: Any, otherwise: Any) -> SOp:
    return Elementwise(lambda holds, x, y: x if holds else y, *map(_sop, (test, then, otherwise))).named("where")


def minimum(x: Any, y: Any) -> SOp:
    return Elementwise(min, _sop(x), _sop(y)).named("minimum")


def maximum(x: Any, y: Any) -> SOp:
    return Elementwise(max, _sop(x), _sop(y)).named("maximum")
