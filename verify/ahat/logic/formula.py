"""From a formula as it is written to a simplified `Term`."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce

from ahat.kernel.formulas import Definition, Expr
from ahat.logic import build
from ahat.logic.probes import decoding
from ahat.logic.terms import Op, Recurrence, Term, made_for
from ahat.race import uninterrupted

ROUND = build.var("t")

_BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "=": build.equal,
    "!=": lambda a, b: build.negate(build.equal(a, b)),
    "<": build.less,
    "<=": build.at_most,
    ">": lambda a, b: build.less(b, a),
    ">=": lambda a, b: build.at_most(b, a),
    "*": build.multiply,
    "/": build.divide,
    "//": build.floor_divide,
    "%": build.modulo,
    "min": build.minimum,
    "max": build.maximum,
    "bit": lambda a, b: build.pointwise(Op.BIT, (a, b)),
}


def in_word(position: Term) -> Term:
    return build.all_of((build.positive(position), build.at_most(position, build.LENGTH)))


def assumption_term(assumptions: Iterable[Expr], size: Term) -> Term:
    """`size` has no variable."""
    return build.all_of(term_of(formula, {"size": size}) for formula in assumptions)


def term_of(e: Expr, variables: Mapping[str, Term]) -> Term:
    """Each of the `variables` is a term without variables, or a variable of the same name. So none is captured."""
    op = e.op
    if op in ("exists", "forall", "most"):
        return _quantified(op, e.data, term_of(e.args[0], {**variables, **{x: build.var(x, 1) for x in e.data}}))
    if op in ("count", "sum", "first", "last"):
        (name,), (lo, hi) = e.data, (term_of(end, variables) for end in e.args[:2])
        body = term_of(e.args[2], {**variables, name: build.var(name, lo.lo)})
        return (
            build.sum_over(name, lo, hi, body)
            if op in ("count", "sum")
            else build.find(name, lo, hi, body, op == "last")
        )
    args = [term_of(arg, variables) for arg in e.args]
    match op:
        case "number" | "truth":
            return build.const(e.data)
        case "variable":
            return variables[e.data]
        case "n" | "N":
            return build.LENGTH if op == "n" else build.LAST
        case "not":
            return build.negate(args[0])
        case "and" | "or":
            return build.all_of(args) if op == "and" else build.any_of(args)
        case "implies":
            return build.implies(build.all_of(args[:-1]), args[-1])
        case "iff":
            return reduce(lambda a, b: build.choose(a, b, build.negate(b)), args)
        case "if":
            return build.choose(*args)
        case "add":
            return build.linear(zip(e.data, args, strict=True))
        case "letter":
            return build.choose(in_word(args[0]), build.letter(args[0], e.data[0]), build.const(-1))
        case "token":
            branches = [build.const(int(k == e.data[1])) for k in range(e.data[0])]
            return build.all_of((in_word(args[0]), build.switch(build.letter(args[0], e.data[0]), branches)))
        case "call":
            with made_for(e.data):
                return build.bind(_defined(e.data), dict(zip((*e.data.parameters, "t"), args, strict=False)))
        case "value":
            return decoding(e.data[0], args[0], build.const(e.data[1]))
    return _BINARY[e.data if op == "compare" else op](*args)


def _quantified(quantifier: str, names: tuple[str, ...], body: Term) -> Term:
    if quantifier == "most":
        size = build.ONE
        for name in reversed(names):
            body, size = build.sum_over(name, build.ONE, build.LENGTH, body), build.multiply(size, build.LENGTH)
        return build.less(size, build.scale(2, body))
    flip = build.negate if quantifier == "forall" else lambda term: term
    for name in reversed(names):
        body = flip(build.positive(build.sum_over(name, build.ONE, build.LENGTH, flip(body))))
    return body


@cache
def _recurrence(state: Definition) -> Recurrence:
    return Recurrence(state.name, state.parameters, state.body.sort == "formula")


@cache
def _defined(definition: Definition) -> Term:
    """A term in the definition's parameters, and in t if it is timed."""
    variables = {"t": ROUND} | {name: build.var(name) for name in definition.parameters}
    if definition.step is None:
        return term_of(definition.body, variables)
    recurrence = _recurrence(definition)
    # The step may read the state itself, and then finds its start already there.
    if not hasattr(recurrence, "start"):
        with uninterrupted():
            recurrence.start = term_of(definition.body, variables)
            recurrence.step = term_of(definition.step, variables)
    return build.state(recurrence, map(build.var, definition.parameters), ROUND)
