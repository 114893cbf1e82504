"""Writes the steps of a certificate, from what the search for a proof at every length has found."""

from collections.abc import Iterator
from typing import Any

from ahat.claims.claim import Statement
from ahat.derive.piecewise import combine
from ahat.kernel.certificate import Proof, goals_of
from ahat.kernel.claims import Labelling, Proposition
from ahat.kernel.rules.logic import Logic, M, Node, between, equal, less, linear
from ahat.kernel.rules.runs import I
from ahat.kernel.rules.solvers import by_z3
from ahat.kernel.rules.words import form_at
from ahat.kernel.weights import END
from ahat.logic import build
from ahat.prove.certify.book import Book, Instance, Proved, Reasons
from ahat.prove.certify.facts import Certified
from ahat.prove.certify.reals import Reals, RealTranslation
from ahat.prove.certify.setting import combined
from ahat.prove.certify.sublayers import needs
from ahat.prove.certify.walk import Walk
from ahat.prove.every.prover import Found
from ahat.prove.every.transcripts import Guess


def steps(statement: Statement, claim: Proposition, proof: Proof, found: Found) -> list[Any]:
    """Those that prove all the kernel's goals for a claim, as it read that from the certificate. Or else a `Gap`."""
    goals = goals_of(claim, proof, Logic(by_z3))
    book = Book(goals.logic)
    translation = RealTranslation(book, goals, found.facts.hypotheses, [run.extent for run in found.runs])
    translation.definitions = statement.vocabulary.scope.definitions
    if found.guess:
        translation.definitions = {**translation.definitions, **found.guess.scope.definitions}
    certified = Certified(translation, found.facts, found.runs[0].plain, claim, build.LENGTH)
    if found.unmet is not None:
        absurd = [certified.fact("that no input meets the assumption", build.negate(found.unmet))()]
        absurd.append(certified.assumption(found.unmet)())
        return book.steps({name: (formula, absurd) for name, formula in goals.formulas.items()})
    conditions = {
        ours: (own, goals.formulas[f"condition {k}"])
        for k, (ours, own) in enumerate(zip(statement.conditions, claim.conditions, strict=True))
    }
    runs = zip(found.runs, filter(None, (goals.run, goals.other)), strict=True)
    walks = [Walk(Reals(translation, certified, ours), theirs, conditions) for ours, theirs in runs]
    reasons: dict[str, Reasons] = {"the model has a run": [x for walk in walks for x in needs(walk.setting)]}
    reasons |= {f"condition {k}": walks[0].shown[own] for k, own in enumerate(statement.conditions)}
    if found.guess:
        reasons["decoding"] = list(_decodes(walks[0], found.guess))
    if found.output is not None:
        output = [certified.fact("the output", found.output)(), *(_label(walk)({I: _read(walk)}) for walk in walks)]
        if isinstance(claim.against, Labelling):
            output += certified.written.agrees(claim.against.term, {"i": (I, build.var("i", 1))})
        reasons["the output"] = output + certified.stock.bounds([found.output], {"i": I})
    return book.steps({name: (formula, reasons[name]) for name, formula in goals.formulas.items()})


def _decodes(walk: Walk, guess: Guess) -> Iterator[Instance]:
    reals = walk.setting.reals
    right = guess.is_right(reals.run.derivation.label(reals.run.stream))
    yield from (walk.setting.fact("the guessed transcript", right), _label(walk)())
    yield from reals.certified.written.agrees(guess.chosen, {"i": (I, build.POSITION)})


def _read(walk: Walk) -> Node:
    """Where the output is read."""
    run = walk.setting.run
    tail = linear([(1, run.last), (-1, run.words.n), (1, I)])
    return {"last": run.last, "first": run.first, "each": I, "tail": tail}[run.model.readout_at]


def _label(walk: Walk) -> Proved:
    """A label has the highest score alone exactly if derive has its index there."""
    setting, reals, run = walk.setting, walk.setting.reals, walk.setting.run
    known = {name: walk.known(name, value) for name, value in reals.run.stream.items()}
    label, forms = reals.run.derivation.label(reals.run.stream), run.model.readout.values()
    nodes = [form_at(form, run.streams[END.place], I) for form in forms]

    def proof() -> Iterator[Instance]:
        scores = [combined(form, known) for form in forms]
        for own in scores:
            yield from own.reasons
            for other in scores:
                yield from reals.signs(combine([(1, own.value), (-1, other.value)])) if other is not own else ()

    wins = [M.And(less(y, x) for m, y in enumerate(nodes) if m != k) for k, x in enumerate(nodes)]
    index = reals.node(label)
    claim = M.And(*(M.Iff(own, equal(index, k)) for k, own in enumerate(wins)), between(0, index, len(nodes)))
    return setting.claim("the label", claim, proof)
