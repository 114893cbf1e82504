"""What the explorer shows: a model, perhaps a claim about it, one input, and perhaps a second model beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from ahat.check.evidence import parent_of, restored, source_lines
from ahat.check.membership import is_member
from ahat.check.results import ClaimResult, LengthResult
from ahat.claims.claim import Claim, Instance, Statement, with_counts
from ahat.claims.inner import Holds
from ahat.claims.outputs import Function
from ahat.derive.stream import Derivation
from ahat.errors import InputError
from ahat.kernel.weights import Word
from ahat.report.explorer.marks import Marks, mark
from ahat.report.explorer.trace import Trace, check_size
from ahat.transformer.file import loads
from ahat.transformer.model import Model, Transformer, weights
from ahat.transformer.words import read_input


def _nothing_claimed(model: Model) -> Claim:
    return Claim(model, Holds("true"))


@dataclass(frozen=True)
class Subject:
    claim: Claim  # about plain weights
    statement: str | None  # None if nothing is claimed
    sources: Mapping[str, str]
    beside: Transformer | None = None
    assumptions: Sequence[str] = ()
    # Derived terms are kept from one input to the next, by the identity of the weights.
    derivations: dict[int, Derivation] = field(default_factory=dict)

    @staticmethod
    def of(given: Claim | Model, beside: Model | None = None) -> "Subject":
        claim = given if isinstance(given, Claim) else _nothing_claimed(given)
        other = parent_of(claim.model) if beside is None else weights(beside)
        if other and (missing := [token for token in weights(claim.model).alphabet if token not in other.alphabet]):
            if beside is not None:
                raise InputError(f"{other.name} cannot run the same inputs: its alphabet lacks {missing[0]!r}")
            other = None
        sources = source_lines(beside or getattr(claim.model, "parent", None) or claim.model) if other else {}
        statement = claim.statement if claim is given else None
        return Subject(claim.frozen(), statement, sources | source_lines(claim.model), other, claim.assumptions)

    @property
    def model(self) -> Transformer:
        return weights(self.claim.model)

    def word(self, given: str | Sequence[str]) -> Word:
        return read_input(given if isinstance(given, str) else " ".join(given), self.model.alphabet)


@dataclass(frozen=True)
class Run:
    trace: Trace
    marks: Marks
    judged: bool  # whether the marks say if the claim holds here


@dataclass(frozen=True)
class Case:
    subject: Subject
    word: Word
    # In place of the model's own.
    loops: str | None = None
    padding: str | None = None
    replay: str | None = None

    def instance(self, claim: Claim, loops: str | None, padding: str | None) -> Instance:
        n = len(self.word)
        size = next((size for size in (n, *claim.sizes("n")) if n in claim.over.lengths_at(size)), n)
        statement = Statement(claim, loops, padding)
        check_size(statement.model, statement.model.extent(n))
        return Instance(statement, size, n)

    def admitted(self) -> bool:
        """Whether the input is in the claim's family, and meets its assumptions."""
        own = self.instance(self.subject.claim, self.loops, self.padding)
        sizes = dict.fromkeys((own.size, *own.claim.sizes("n")) if own.claim.over.members else (own.size,))
        return own.admits(self.word) and any(is_member(own.statement, size, self.word) for size in sizes)

    def run(self) -> Run:
        return self._run(self.subject.claim, self.loops, self.padding, self.subject.statement is not None)

    def run_beside(self) -> Run | None:
        """The second model; or, where only the counts were changed, the model with its own."""
        subject, stated = self.subject, self.subject.statement is not None
        if subject.beside is None:
            changed = with_counts(subject.model, self.loops, self.padding).extent(len(self.word))
            same = changed == subject.model.extent(len(self.word))
            return None if same else self._run(subject.claim, None, None, stated)
        other, loops = replace(subject.claim, model=subject.beside), self.loops
        try:
            with_counts(subject.beside, loops, None)
        except InputError:  # it has other loops, and keeps their counts
            loops = None
        # A claim may name values that the other model does not have.
        for claim in (other, replace(other, explained_by=())):
            try:
                return self._run(claim, loops, self.padding, stated)
            except InputError:
                continue
        return self._run(_nothing_claimed(subject.beside), loops, self.padding, False)

    def _run(self, claim: Claim, loops: str | None, padding: str | None, stated: bool) -> Run:
        instance = self.instance(claim, loops, padding)
        derivation = None
        if padding is None:  # terms do not depend on the number of rounds
            model, known = weights(claim.model), self.subject.derivations
            derivation = known.get(id(model)) or known.setdefault(id(model), Derivation(model))
        steps = None
        if stated and instance.model.generate and instance.against is None:
            breach = instance.proposition.tried_on(self.word, instance.statement.memory).breach
            steps = len(breach.moment.extent.generated) if breach else None
        trace = Trace(instance.model, self.word, derivation, steps)
        return Run(trace, mark(instance, trace, stated), stated)


def stored_cases(result: ClaimResult) -> list[tuple[LengthResult, Case]]:
    """Each counterexample of a claim in a results file that has its evidence."""
    if (evidence := result.evidence) is None:
        return []
    refuted = [(length, length.counterexample) for length in result.lengths if length.counterexample]
    if evidence.says is None and any(found.violation.sublayer for _, found in refuted):
        raise InputError("the claim is Python code, which is not stored; use `ahat explore` on its spec")
    model = loads(evidence.weights, "the evidence")
    related = list(map(restored, evidence.explained_by))
    parent = None if evidence.parent is None else loads(evidence.parent, "the evidence")
    usable = parent if parent and set(model.alphabet) <= set(parent.alphabet) else None
    derivations: dict[int, Derivation] = {}

    @cache
    def subject(index: int | None) -> Subject:
        # The file holds the output that the claim expected, so the claim's own code is not needed.
        says = restored(evidence.says or {}) if index is None else Function(lambda _: refuted[index][1].expected)
        claim = Claim(
            model,
            says,
            name=result.name,
            cite=result.cite,
            expect=result.expect,
            definitions=evidence.definitions,
            explained_by=related,
        )
        return Subject(claim, result.statement, evidence.sources, usable, result.assumptions, derivations)

    cases = []
    for index, (length, found) in enumerate(refuted):
        own = subject(None if evidence.says else index)
        cases.append((length, Case(own, own.word(found.input), length.loops, length.padding, found.replay)))
    return cases
