"""Questions about a flat goal, with ever finer invariants of its prefix counts. Each is used once it is proved."""

from collections.abc import Iterator, Sequence

from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.prove.every import flat, rules
from ahat.prove.every.invariants import infer
from ahat.prove.every.rules import K
from ahat.prove.every.separation import Separation
from ahat.prove.every.smt import Question, Theory
from ahat.prove.every.templates import Templates

# Of Z3's steps.
GLANCE, STEADY, PATIENT = 200_000, 2_000_000, 15_000_000
_BEFORE = build.subtract(K, build.ONE)


def _at(fact: Term, points: Sequence[Term]) -> Term:
    return build.all_of(build.bind(fact, {K.data[0]: point}) for point in points)


def questions(
    goal: Term, hypotheses: Term, rounds: Sequence[Term], separation: Separation
) -> Iterator[Question | None]:
    """None is a pause."""
    final = Theory(hypotheses, rounds)
    denied = build.all_of((hypotheses, build.negate(goal), flat.about_quotients(goal)))
    yield from (final.question(denied, depth, GLANCE) for depth in (0, 1))
    prefixes, states = list(final.prefixes), any(term.op is Op.STATE for term in flat.inside([goal]))
    if any(term.op is Op.MUL for term in flat.inside([goal])):
        yield final.question(denied, 0, STEADY)
    if not prefixes and not states:
        return
    stepping, guesses = Theory(hypotheses, [K] if states else (), light=True), Templates(goal, prefixes, separation)
    stepping.formula(goal)
    steps, equations = build.all_of(map(rules.step, prefixes)), build.TRUE
    for template in guesses.templates():
        given = build.all_of((stepping.steps(), _at(equations, (K, _BEFORE))))
        if (invariant := (yield from infer(stepping, template, given))) is None:
            break
        premise, conclusion = rules.induction(invariant)
        if not stepping.question(build.all_of((given, build.negate(premise))), 1, PATIENT).ask().proved:
            break
        facts = _at(build.all_of((steps, equations, conclusion)), guesses.places)
        yield final.question(build.all_of((denied, facts)), 0, STEADY)
        equations = conclusion if equations is build.TRUE else equations
        for points in guesses.witnesses() if template.then_witnesses else ():
            yield final.question(build.all_of((denied, _at(build.all_of((steps, equations)), points))), 0, STEADY)
