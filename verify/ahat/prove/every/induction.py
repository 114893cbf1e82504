"""Questions about a flat goal, with ever finer invariants of its prefix counts. Each is used once it is proved."""

from collections.abc import Iterator, Sequence

from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.prove.every import flat, rules
from ahat.prove.every.invariants import infer
from ahat.prove.every.rules import K, Lemma
from ahat.prove.every.separation import Separation
from ahat.prove.every.smt import Question, Theory
from ahat.prove.every.templates import Templates

# Of Z3's steps.
GLANCE, STEADY, PATIENT = 200_000, 2_000_000, 15_000_000
_BEFORE = build.subtract(K, build.ONE)


def _at(lemmas: Sequence[Lemma], points: Sequence[Term]) -> list[Lemma]:
    return [own._replace(points=points) for own in lemmas]


def questions(
    goal: Term, hypotheses: Term, rounds: Sequence[Term], separation: Separation
) -> Iterator[Question | None]:
    """None is a pause."""
    final = Theory(hypotheses, rounds)
    denied = build.all_of((hypotheses, build.negate(goal), flat.about_quotients(goal)))
    yield from (final.question(denied, depth, GLANCE) for depth in (0, 1))
    prefixes, states = list(final.prefixes), any(term.op is Op.STATE for term in flat.inside([goal]))
    if multiplies := any(term.op is Op.MUL for term in flat.inside([goal])):
        yield final.question(denied, 0, STEADY)
    if not prefixes and not states:
        return
    stepping, guesses = Theory(hypotheses, [K] if states else (), light=True), Templates(goal, prefixes, separation)
    stepping.formula(goal)
    steps, equations = list(map(rules.step, prefixes)), list[Lemma]()
    asked: list[Question] = []
    for template in guesses.templates():
        given = _at(stepping.steps(), [K]) + _at(equations, (K, _BEFORE))
        invariant = yield from infer(stepping, template, build.all_of((hypotheses, rules.at_points(given))))
        if invariant is None:
            break
        premise, conclusion = rules.induction(invariant)
        inductive = stepping.granting(given, build.all_of((hypotheses, build.negate(premise))), 1, PATIENT)
        if not (answer := inductive.ask()).proved:
            break
        proved = Lemma(conclusion, rule="induction", of=(invariant, inductive._replace(made=answer.made)))
        asked.append(final.granting(_at([*steps, *equations, proved], guesses.places), denied, 0, STEADY))
        yield asked[-1]
        equations = equations or [proved] * (conclusion is not build.TRUE)
        for points in guesses.witnesses() if template.then_witnesses else ():
            yield final.granting(_at([*steps, *equations], points), denied, 0, STEADY)
    # With products, the steps that a question takes vary widely with the order of its terms.
    yield from (question._replace(resources=PATIENT) for question in asked[-1:] if multiplies)
