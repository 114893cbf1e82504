"""What the audit pages say about a statement in a paper. Every verdict on those pages comes from the claims named here.

A spec file lists its entries in `LEDGER`, and names claims as `ahat check --claim` does, such as "circuit.output".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Defect:
    title: str
    # A typo has an obvious local fix, a gap leaves something unsaid, an error is a false step, and a convention is a
    # choice that the text may make but does not state.
    kind: Literal["typo", "gap", "error", "convention"]
    printed: str
    repair: str
    shown_by: str  # a claim that is expected to be refuted


@dataclass(frozen=True)
class Entry:
    statement: str  # such as "Lemma 7"
    says: str
    proved_by: Sequence[str] = ()  # claims, or groups of them, about the repaired construction
    defects: Sequence[Defect] = ()
    remark: str = ""  # assumptions, suspicions that the checker overturned, and what no finite check decides
