"""The language in which constructions are written."""

from ahat.language.builder import Builder, Masking
from ahat.language.constructions import Construction, construction
from ahat.language.groups import Where
from ahat.language.rounding import ballast
from ahat.language.sublayers import RawHead
from ahat.language.values import Flag, Hash, Raw, Symbol, Value

__all__ = [
    "Builder",
    "Construction",
    "Flag",
    "Hash",
    "Masking",
    "Raw",
    "RawHead",
    "Symbol",
    "Value",
    "Where",
    "ballast",
    "construction",
]
