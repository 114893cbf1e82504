"""Proves a claim for every length, on the same derived terms as the prover for one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ahat.automata.automaton import Automaton
from ahat.claims.claim import Statement
from ahat.claims.inner import Hinted, InnerProperty, Settled, hinted
from ahat.claims.outputs import Function
from ahat.claims.vocabulary import Vocabulary
from ahat.errors import Undecided
from ahat.kernel.claims import Labelling
from ahat.kernel.weights import Word
from ahat.logic import build
from ahat.logic.build import LENGTH, ONE, POSITION, TRUE
from ahat.logic.formula import ROUND as T
from ahat.logic.formula import assumption_term, in_word, term_of
from ahat.logic.terms import Recurrence, Term
from ahat.prove.every.extent import SHORTEST
from ahat.prove.every.facts import Facts
from ahat.prove.every.run import Run, Stuck
from ahat.prove.every.samples import Samples
from ahat.prove.every.transcripts import Guess, guess
from ahat.transformer.model import Transformer

MOST_STATES = 300


class Found(NamedTuple):
    notes: list[str]
    met_at: int  # if there was no sample, a length at which some word may meet the assumption
    runs: Sequence[Run]  # of the model, and of one that it is compared with
    facts: Facts
    output: Term | None  # the goal that says that the output is as claimed
    unmet: Term | None = None  # the assumption, if `facts` show that no word from `SHORTEST` on meets it
    guess: Guess | None = None  # the transcript of a model that decodes


def prove_every(statement: Statement, samples: Sequence[Word]) -> Found:
    """Proves the claim from `SHORTEST` on, or raises. The samples are such words, and meet the assumption."""
    claim, model = statement.claim, statement.model
    if any(own.generate for own in claim.models[1:]) or (model.generate and statement.against is None):
        raise Stuck("with `generate`, only a claim's own model and its output are proved for every length")
    if isinstance(claim.claimed, Settled):
        raise Stuck("how many rounds a loop takes to settle is beyond the rules")
    if not statement.is_uniform or isinstance(statement.against, Function):
        raise Stuck("Python code has a say in this claim, and only terms can be proved for every length")
    models = [(model, Hinted([], []) if model.generate else statement.hints)]
    if isinstance(other := statement.against, Transformer):
        if other.alphabet != model.alphabet:
            raise Stuck("the two models list their alphabets in different orders")
        models.append((other, hinted(Vocabulary(other))))
    notes = [note for _, hints in models for note in hints.notes]
    try:
        return _prove(statement, models, samples, notes)
    except Undecided as stuck:
        if not any(hints.conditions for _, hints in models):
            raise
        # Hints, even true ones, can lead away from a proof that would be found without them.
        try:
            return _prove(statement, [(own, Hinted([], [])) for own, _ in models], samples, notes)
        except Undecided:
            raise stuck from None


def _prove(
    statement: Statement, models: Sequence[tuple[Transformer, Hinted]], samples: Sequence[Word], notes: list[str]
) -> Found:
    claim, model = statement.claim, statement.model
    guessed = _guessed(statement) if model.generate else None
    runs = [Run(own, hints.conditions, str(k), None if k else guessed) for k, (own, hints) in enumerate(models)]
    hypotheses = build.all_of(
        [
            build.at_most(build.const(SHORTEST), LENGTH),
            build.equal(build.LAST, runs[0].extent.last),  # states keep their N
            *(term for run in runs for term in run.extent.hypotheses),
        ]
    )

    words = [model.letters(word) for word in samples]
    refuted = Samples(words, [run.extent for run in runs]).refute
    sizes = {size: term for run in runs for size, term in run.extent.sizes.items()}
    facts = Facts(hypotheses, sizes, runs[0].plain.term(assumption_term(statement.assumptions, LENGTH)), refuted)
    for run in runs:
        run.start(facts)
    unassuming = Facts(hypotheses, sizes)
    if not samples and unassuming.proves(build.negate(facts.assumption)):
        return Found([], 0, runs, unassuming, None, facts.assumption, guessed)
    output = None
    if isinstance(claim.claimed, InnerProperty):
        runs[0].finish(statement.conditions)
    else:
        output = _output_goal(statement, runs)
        if guessed:
            runs[0].require_transcript()
        runs[0].require(output, "the output")
    notes = notes + [note for run in runs for note in run.notes]
    return Found(notes, unassuming.suspect(), runs, facts, output, guess=guessed)


def _guessed(statement: Statement) -> Guess:
    """The search has one N, which is that of the last run, so the claim must not speak of the prompt's."""
    vocabulary = statement.vocabulary
    if any(re.search(r"\bN\b", text) for text in (*vocabulary.texts.values(), *vocabulary.definitions)):
        raise Stuck("with `generate`, a claim that uses N is proved one length at a time")
    try:
        return guess(statement.model)
    except Undecided as undecided:
        raise Stuck(str(undecided)) from None


def _output_goal(statement: Statement, runs: Sequence[Run]) -> Term:
    model, against = statement.model, statement.against
    names = [*model.readout, None]
    got = runs[0].output()
    if isinstance(against, Transformer):
        if against.outputs_list != model.outputs_list:
            raise Stuck("one model has a list of outputs and the other has one")
        theirs, other = [*against.readout, None], runs[1].output()
        wanted = {name: build.equal(other, build.const(theirs.index(name))) for name in names if name in theirs}
    elif isinstance(against, Automaton):
        accepts = _acceptance(against, model)
        wanted = {"1": accepts, "0": build.negate(accepts)}
    else:
        assert isinstance(against, Labelling)
        term = runs[0].plain.term(term_of(against.term, {"i": build.var("i", 1)}))
        numbers = [*range(len(against.labels or ())), *(int(name) for name in model.readout if _is_whole(name))]
        wanted = {
            name: build.any_of(build.equal(term, build.const(x)) for x in numbers if against.name(x) == name)
            for name in model.readout
        }
    agree = build.any_of(
        build.all_of((build.equal(got, build.const(names.index(name))), test)) for name, test in wanted.items()
    )
    runs[0].unproved += [text for run in runs[1:] for text in run.unproved]
    return build.implies(in_word(POSITION) if model.outputs_list else TRUE, agree)


def _is_whole(name: str) -> bool:
    return name.isascii() and name.removeprefix("-").isdigit() and len(name) < 100


def _acceptance(automaton: Automaton, model: Transformer) -> Term:
    """The automaton's run is a state whose rounds are the word's positions."""
    if len(automaton.transitions) > MOST_STATES:
        raise Stuck(f"the automaton has more than {MOST_STATES} states")
    run = Recurrence("@automaton", (), False)
    now, following = build.state(run, (), T), build.add(T, ONE)
    columns = [automaton.alphabet.index(token) for token in model.alphabet]
    step = now
    for state, row in enumerate(automaton.transitions):
        targets = [build.const(row[column]) for column in columns]
        moved = build.switch(build.letter(following, len(columns)), targets)
        step = build.choose(build.equal(now, build.const(state)), moved, step)
    run.start, run.step = build.const(automaton.start), build.choose(in_word(following), step, now)
    return build.any_of(build.equal(build.state(run, (), LENGTH), build.const(state)) for state in automaton.accepting)
