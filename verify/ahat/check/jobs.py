"""One job: one claim at one size, from its statement to its verdict."""

import pickle
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby, islice, product
from math import prod
from operator import ne
from typing import Literal, NamedTuple

import numpy as np

from ahat.check import every_length
from ahat.check.costs import Profile
from ahat.check.membership import is_member, members
from ahat.check.results import Counterexample, LengthResult, Margin
from ahat.check.spans import span
from ahat.check.transcripts import is_about_labels, wrong_labels
from ahat.check.workers import observe, secure
from ahat.claims.claim import Claim, Instance, Statement
from ahat.claims.findings import as_float
from ahat.claims.inner import calls_python
from ahat.claims.judge import judge
from ahat.claims.outputs import Function
from ahat.derive.shared import shared_derivation
from ahat.errors import InputError, Mismatch, Undecided
from ahat.execute.engine import Engine
from ahat.kernel.exact import by_value
from ahat.kernel.reference import Memory
from ahat.kernel.weights import Word
from ahat.prove.afresh import start_afresh
from ahat.prove.bounded.prover import Outcome, judge_all, letter_domains, prove, spell
from ahat.prove.bounded.solver import BackendName
from ahat.transformer.model import Transformer
from ahat.transformer.words import show_word

MOST_CALLS = 1 << 17  # of a Python function at one length
TOO_MANY_CALLS = f"a Python function is called on at most {MOST_CALLS:,} words of a length; test this one instead"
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
    mode: Literal["prove", "every", "test", "replay", "trace", "words", "steps"]  # the last two are for the kernel
    loops: str | None = None
    padding: str | None = None
    word: Word = ()


class Done(NamedTuple):
    result: LengthResult
    obligations: Sequence[str] = ()
    proofs: Sequence[str] = ()  # that the kernel accepted, as a certificate has them


class Checker:
    """Does the jobs of some claims. Each worker has its own."""

    def __init__(self, claims: Sequence[Claim], options: Options) -> None:
        self.claims, self.options = claims, options
        self._statements: dict[tuple[int, str | None, str | None], Statement] = {}
        self._memory = Memory()
        self._latest: int | None = None  # the claim of the job before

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
        return job.claim

    def alone(self, job: Job) -> bool:
        """Z3 and pysmt keep every term that they have seen, and their search depends on those."""
        return job.mode == "every"

    def profile(self, job: Job) -> Profile:
        return Profile(self.claims[job.claim], every_length=job.mode in ("every", "steps"))

    def __call__(self, job: Job) -> Done:
        if self._latest != job.claim:
            self._latest = job.claim
            start_afresh()
        start, profile = time.perf_counter(), self.profile(job)
        # A glance from another thread can free what a frame held, which Z3 does not survive while it runs.
        if job.mode not in ("every", "steps") and self.options.backend != "z3":
            observe(profile.sample)
        try:
            done = self._do(job)
        except Undecided as undecided:
            done = Done(LengthResult(job.size, "unknown", reason=str(undecided), cost=profile.of_failure(undecided)))
        seconds = round(time.perf_counter() - start, 3)
        return done._replace(result=replace(done.result, loops=job.loops, padding=job.padding, seconds=seconds))

    def _do(self, job: Job) -> Done:
        statement, size = self.statement(job), job.size
        if job.mode in ("every", "steps"):
            return _for_every_length(job, statement)
        if job.mode == "words":
            from ahat.check.document import by_words, certify

            result, proofs = certify(LengthResult(size, "proved"), statement, lambda: by_words(statement, size))
            return Done(result, proofs=proofs)
        if job.mode == "replay":
            return Done(_try_input(statement, job.word, statement.claim.sizes("n")))
        if job.mode == "trace":
            return Done(_traced(statement, size, job.word))
        if job.mode == "test":
            from ahat.check.testing import test

            samples, word = test(statement, size, self.options.samples, self.options.seed)
            result = LengthResult(size, "tested", "sampling", samples=samples)
            return Done(result if word is None else _refuted(result, statement, word, False))
        done: list[Outcome] = []
        for outcome in self._outcomes(statement, size):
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
            result = _refuted(result, statement, word, done[-1].minimal)
        return Done(result, [script for outcome in done for script in outcome.obligations])

    def _outcomes(self, statement: Statement, size: int) -> Iterable[Outcome]:
        """For each length of a size, shortest first."""
        family, model = statement.claim.over, statement.model
        if family.members is not None:
            words = sorted(members(statement, size), key=lambda word: (len(word), model.letters(word)))
            return (_enumerate(Instance(statement, size, n), own) for n, own in groupby(words, len))
        instances = statement.instances(size)
        if not (isinstance(statement.against, Function) or calls_python(statement.claim.says)):
            backend = statement.claim.backend if self.options.backend == "auto" else self.options.backend
            return (prove(instance, backend, self.options.export) for instance in instances)
        domains = [letter_domains(instance) for instance in instances]
        if sum(prod(map(len, own)) for own in domains) > MOST_CALLS:
            raise Undecided(TOO_MANY_CALLS)
        tokens = ([spell(model, domain) for domain in own] for own in domains)
        return (_enumerate(instance, product(*own)) for instance, own in zip(instances, tokens, strict=True))


def _for_every_length(job: Job, statement: Statement) -> Done:
    """The searches of a sweep share their time, so they leave the kernel to jobs that come after them all."""
    result, found = every_length.attempt(statement)
    if found is None or (job.mode == "every" and statement.claim.sweep[1:]):
        return Done(result)
    secure(replace(result, loops=job.loops, padding=job.padding))
    from ahat.check.document import by_steps, certify

    result, proofs = certify(result, statement, lambda: [by_steps(statement, found)])
    return Done(result, proofs=proofs)


def _restore(data: bytes) -> Checker:
    return Checker(*pickle.loads(data))


def _enumerate(instance: Instance, words: Iterable[Word]) -> Outcome:
    """An output comes from the batch engine, and an inner property is left to the reference."""
    if (against := instance.against) is None and not is_about_labels(instance):
        return judge_all(instance, words)
    engine = Engine(instance.model, derivation=shared_derivation(instance.model))
    other = Engine(against, derivation=shared_derivation(against)) if isinstance(against, Transformer) else None
    remaining, seen = filter(instance.admits, words), list[Word]()
    while chunk := list(islice(remaining, WORDS_PER_BATCH)):
        wrong: Iterable[object]
        if against is None:
            wrong = wrong_labels(instance, engine, np.array(list(map(instance.model.letters, chunk)), dtype=np.int32))
        else:
            wrong = map(ne, engine.run(chunk), other.run(chunk) if other else map(instance.expected, chunk))
        for word in compress(chunk, wrong):
            return Outcome(counterexample=word, method="enumeration")
        seen.append(chunk[len(chunk) // 3])
    for word in seen[:: len(seen) // 3 + 1]:
        if judge(instance, word).violation:
            raise Mismatch(f"the reference contradicts the batch engine on {' '.join(word)!r}")
    return Outcome(vacuous=not seen, method="enumeration")


def _refuted(result: LengthResult, statement: Statement, word: Word, minimal: bool) -> LengthResult:
    replayed, family = _try_input(statement, word, [result.n]), statement.claim.over
    if replayed.counterexample is None:
        if family.members and family.strategy and not is_member(statement, result.n, word):
            raise InputError(f"the family's strategy draws {' '.join(word)!r}, which is not among its members")
        raise Mismatch(f"the counterexample {' '.join(word)!r} does not replay in the reference")
    notes = list(dict.fromkeys([*result.notes, *replayed.notes]))
    return replace(
        result, verdict="refuted", counterexample=replace(replayed.counterexample, minimal=minimal), notes=notes
    )


def _traced(statement: Statement, size: int, word: Word) -> LengthResult:
    from ahat.check.causes.tracer import Tracer

    result = _replay(Instance(statement, size, len(word)), word)
    for found in Tracer(statement, size, word).traced(result.counterexample) if result.counterexample else ():
        secure(result := replace(result, counterexample=found))
    return result


def _try_input(statement: Statement, word: Word, sizes: Sequence[int]) -> LengthResult:
    """At the first of the sizes at which the claim speaks of the word."""
    outside = LengthResult(sizes[0] if len(sizes) == 1 else len(word), "vacuous", "reference")
    why = f"the family {statement.claim.over.name!r} does not have it at n = {span(sizes)}"
    for size in sizes:
        if is_member(statement, size, word):
            if (instance := Instance(statement, size, len(word))).admits(word):
                return _replay(instance, word)
            outside, why = replace(outside, n=size), "it does not meet the assumptions"
    return replace(outside, reason=f"the input is outside the claim: {why}")


def _replay(instance: Instance, word: Word) -> LengthResult:
    judgement = judge(instance, word, explain=True)
    if not judgement.applies:
        return LengthResult(instance.size, "vacuous", "reference", "no position meets `where`")
    if judgement.violation is None or judgement.first_wrong is None:
        return LengthResult(instance.size, "tested", "reference", notes=judgement.notes)
    text = show_word(word, instance.model.alphabet)
    found = Counterexample(
        [*word], False, judgement.output, judgement.expected, judgement.violation, judgement.first_wrong, text
    )
    return LengthResult(instance.size, "refuted", "reference", counterexample=found, notes=judgement.notes)
