"""One job: one claim at one size, from its statement to its verdict."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from math import prod
from typing import Literal, NamedTuple

from ahat.check import every_length
from ahat.check.batch import Batch
from ahat.check.results import Counterexample, LengthResult, Margin
from ahat.claims.claim import Claim, Instance, Statement
from ahat.claims.findings import as_float
from ahat.claims.judge import judge
from ahat.claims.memory import Memory
from ahat.claims.outputs import Function
from ahat.errors import Mismatch, Undecided, authors_code
from ahat.exact import by_value
from ahat.prove.bounded import Outcome, letter_domains, prove, spell
from ahat.prove.enumeration import all_words
from ahat.prove.solver import BackendName
from ahat.transformer.model import Word
from ahat.transformer.words import show_word

MOST_CALLS = 1 << 17  # of a Python function at one length; beyond that it is tested
WORDS_PER_BATCH = 1 << 13


@dataclass(frozen=True)
class Options:
    backend: BackendName = "auto"
    samples: int | None = None
    seed: int = 0
    export: bool = False


class Job(NamedTuple):
    claim: int
    size: int
    mode: Literal["prove", "every", "test", "replay"]
    loops: str | None = None
    padding: str | None = None
    word: Word = ()


class Done(NamedTuple):
    result: LengthResult
    obligations: Sequence[str] = ()


class Checker:
    """Does the jobs of some claims. Each worker has its own."""

    def __init__(self, claims: Sequence[Claim], options: Options) -> None:
        self.claims, self.options = claims, options
        self._statements: dict[tuple[int, str | None, str | None], Statement] = {}
        self._memory = Memory()

    def __reduce__(self) -> tuple[object, ...]:
        import cloudpickle

        return _restore, (cloudpickle.dumps((self.claims, self.options)),)

    def statement(self, job: Job) -> Statement:
        key = job.claim, job.loops, job.padding
        if key not in self._statements:
            self._statements[key] = Statement(self.claims[job.claim], job.loops, job.padding, self._memory)
        return self._statements[key]

    def kind(self, job: Job) -> int:
        """Jobs of one kind share their derivation."""
        return id(self.claims[job.claim].model)

    def __call__(self, job: Job) -> Done:
        start = time.perf_counter()
        try:
            done = self._do(job)
        except Undecided as undecided:
            done = Done(LengthResult(job.size, "unknown", reason=str(undecided)))
        seconds = round(time.perf_counter() - start, 3)
        return done._replace(result=replace(done.result, loops=job.loops, padding=job.padding, seconds=seconds))

    def _do(self, job: Job) -> Done:
        statement, size = self.statement(job), job.size
        if job.mode == "every":
            return Done(every_length.attempt(statement))
        if job.mode == "replay":
            return Done(_replay(Instance(statement, size, len(job.word)), job.word))
        outcomes = None if job.mode == "test" else self._outcomes(statement, size)
        if outcomes is None:
            from ahat.check.testing import test

            samples, word = test(statement, size, self.options.samples, self.options.seed)
            result = LengthResult(size, "tested", "sampling", samples=samples)
            return Done(result if word is None else _refuted(result, Instance(statement, size, len(word)), word, False))
        done: list[Outcome] = []
        for outcome in outcomes:
            done.append(outcome)
            if outcome.counterexample is not None:
                break
        margin = min((outcome.margin for outcome in done if outcome.margin is not None), key=by_value, default=None)
        result = LengthResult(
            size,
            "vacuous" if all(outcome.vacuous for outcome in done) else "proved",
            ", ".join(dict.fromkeys(part for outcome in done for part in outcome.method.split(", "))) or None,
            margin=None if margin is None else Margin(str(margin), as_float(margin)),
            notes=list(dict.fromkeys(note for outcome in done for note in outcome.notes)),
        )
        if done and (word := done[-1].counterexample) is not None:
            result = _refuted(result, Instance(statement, size, len(word)), word, done[-1].minimal)
        return Done(result, [script for outcome in done for script in outcome.obligations])

    def _outcomes(self, statement: Statement, size: int) -> Iterable[Outcome] | None:
        """For each length of a size, shortest first. None if a Python function has too many words to enumerate."""
        family, model = statement.claim.over, statement.model
        with authors_code():
            members = None if family.members is None else list(family.members(size))
            lengths = family.lengths_at(size)
        if members is not None:
            batch = Batch(statement, size)
            return [_enumerate(batch, sorted(map(batch.word, members), key=lambda w: (len(w), model.letters(w))))]
        instances = [Instance(statement, size, n) for n in lengths]
        if not isinstance(statement.against, Function):
            backend = statement.claim.backend if self.options.backend == "auto" else self.options.backend
            return (prove(instance, backend, self.options.export) for instance in instances)
        domains = [letter_domains(instance) for instance in instances]
        if sum(prod(map(len, own)) for own in domains) > MOST_CALLS:
            return None
        rows = (row for batch in chain.from_iterable(map(all_words, domains)) for row in batch.tolist())
        return [_enumerate(Batch(statement, size), (spell(model, row) for row in rows))]


def _restore(data: bytes) -> Checker:
    import cloudpickle

    return Checker(*cloudpickle.loads(data))


def _chunks(words: Iterable[Word]) -> Iterator[list[Word]]:
    remaining = iter(words)
    while chunk := list(islice(remaining, WORDS_PER_BATCH)):
        yield chunk


def _enumerate(batch: Batch, words: Iterable[Word]) -> Outcome:
    seen: list[Word] = []
    for chunk in map(batch.admitted, _chunks(words)):
        if (wrong := next(iter(batch.violations(chunk, batch.outputs(chunk))), None)) is not None:
            return Outcome(counterexample=wrong, method="enumeration")
        seen += chunk[len(chunk) // 3 :: WORDS_PER_BATCH]
    for word in seen[:: len(seen) // 3 + 1]:
        if judge(batch.instance(len(word)), word).violation:
            raise Mismatch(f"the reference contradicts the batch engine on {' '.join(word)!r}")
    return Outcome(vacuous=not seen or not batch.applied, method="enumeration")


def _refuted(result: LengthResult, instance: Instance, word: Word, minimal: bool) -> LengthResult:
    replayed = _replay(instance, word)
    if replayed.counterexample is None:
        raise Mismatch(f"the counterexample {' '.join(word)!r} does not replay in the reference")
    notes = list(dict.fromkeys([*result.notes, *replayed.notes]))
    return replace(
        result, verdict="refuted", counterexample=replace(replayed.counterexample, minimal=minimal), notes=notes
    )


def _replay(instance: Instance, word: Word) -> LengthResult:
    judgement = judge(instance, word, explain=True)
    if not instance.admits(word) or not judgement.applies:
        return LengthResult(instance.size, "vacuous", "reference")
    if judgement.violation is None or judgement.first_wrong is None:
        return LengthResult(instance.size, "tested", "reference", notes=judgement.notes)
    text = show_word(word, instance.model.alphabet)
    found = Counterexample(
        [*word], False, judgement.output, judgement.expected, judgement.violation, judgement.first_wrong, text
    )
    return LengthResult(instance.size, "refuted", "reference", counterexample=found, notes=judgement.notes)
