"""A condition on the inside of a run, as terms in the position i and the variables that count rounds."""

from ahat.kernel import conditions as kinds
from ahat.kernel.conditions import Condition
from ahat.kernel.formulas import Expr
from ahat.kernel.weights import Attention, Weights
from ahat.logic import build
from ahat.logic.build import LAST, ONE, POSITION
from ahat.logic.formula import term_of
from ahat.logic.probes import OTHER, Probe, encoding, form_term, in_sequence
from ahat.logic.terms import Term


def inner_term(e: Expr) -> Term:
    return term_of(e, {name: build.var(name) for name in e.free} | {"i": POSITION, "j": OTHER})


def whole_condition(condition: Condition, model: Weights) -> Term:
    """True at the positions that do not break the condition."""
    return build.implies(inner_term(condition.where), demand(condition, model))


def demand(condition: Condition, model: Weights) -> Term:
    """What a condition asks of a position that meets its `where`."""
    first = build.const(int(model.bos is None))

    def count(key: Term) -> Term:
        return build.sum_over("j", first, LAST, key)

    def winners_are(head: int, intended: Term) -> Term:
        wins = Probe("wins", head=head).term
        return build.is_zero(count(build.choose(intended, build.negate(wins), wins)))

    match condition:
        case kinds.IsTrue():
            return inner_term(condition.formula)
        case kinds.Encodes():
            return _encodes(condition)
        case kinds.Unchanged():
            return build.equal(Probe("channel", condition.channel).term, Probe("start", condition.channel).term)
        case kinds.WinnersAre():
            return winners_are(condition.head, inner_term(condition.formula))
        case kinds.WinnerIs():
            own = inner_term(condition.position)
            return build.all_of((in_sequence(own, first), winners_are(condition.head, build.equal(OTHER, own))))
        case kinds.HasWinner():
            winners = count(Probe("wins", head=condition.head).term)
            if condition.anchored:
                start = build.bind(Probe("wins", head=condition.head).term, {"j": first})
                return build.all_of((start, build.at_most(winners, build.const(2))))
            return build.equal(winners, ONE) if condition.alone else build.positive(winners)
        case kinds.NewKey():
            sublayer = model.sublayers[condition.place]
            assert isinstance(sublayer, Attention)
            key = [
                Probe("key", head=condition.head, index=d).term for d in range(len(sublayer.heads[condition.head].key))
            ]
            clash = [build.less(OTHER, POSITION), build.at(inner_term(condition.where), OTHER)]
            return build.is_zero(count(build.all_of([*clash, *(build.equal(x, build.at(x, OTHER)) for x in key)])))
        case kinds.ReadIsNonzero():
            return build.positive(Probe("square", index=condition.group).term)
    assert isinstance(condition, kinds.ReadHasLength)
    square = Probe("square", index=condition.group).term
    return build.equal(square, build.at(square, first) if condition.square is None else inner_term(condition.square))


def _encodes(condition: kinds.Encodes) -> Term:
    held = [form_term(form) for form in condition.value.forms]
    equations = list(map(build.equal, held, encoding(condition.value, inner_term(condition.meaning))))
    if condition.value.kind == "hash":
        # The same as equal second coordinates, and decided without comparing the two numbers again.
        square = build.add(*(build.multiply(x, x) for x in held))
        equations[1:] = build.positive(held[1]), build.equal(square, ONE)
    return build.all_of(equations)
