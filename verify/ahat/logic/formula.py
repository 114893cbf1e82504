"""From the text of a formula, term or definition to a `Term`."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from flint import fmpq
from lark import Token

from ahat.errors import InputError, suggest
from ahat.logic import build
from ahat.logic.syntax import Node, error_at, parse
from ahat.logic.terms import Op, Recurrence, Term

MAX_DIGITS = 1000
MAX_FACTORS = 100  # of a product, with its definitions written out
MAX_VARIABLES = 100  # of a quantifier or a definition
ROUND = build.var("t")  # no binder's variable is this term, even if it has the same name


class Typed(NamedTuple):
    term: Term
    is_formula: bool


# A state that a term refers to, and whether it does so only at the round `t` itself.
Use = tuple[Recurrence, bool]


@dataclass(frozen=True)
class Definition:
    parameters: tuple[str, ...]
    value: Typed
    timed: bool = False  # written name[round](...)
    uses: frozenset[Use] = frozenset()


@dataclass(frozen=True)
class Scope:
    """The alphabet, and the names that a text may use."""

    alphabet: tuple[str, ...]
    names: Mapping[str, Definition] = field(default_factory=dict)
    steps: Mapping[Recurrence, frozenset[Use]] = field(default_factory=dict)

    def read(self, text: str, place: str, variables: Mapping[str, Term] | None = None) -> Typed:
        return Reader(self, text, place).value(parse(text, "whole", place).children[0], variables or {})

    def formula(self, text: str, place: str, variables: Mapping[str, Term] | None = None) -> Term:
        return Reader(self, text, place).formula(parse(text, "whole", place).children[0], variables or {})

    def number(self, text: str, place: str, variables: Mapping[str, Term] | None = None) -> Term:
        return Reader(self, text, place).number(parse(text, "whole", place).children[0], variables or {})

    def define(self, texts: Iterable[str], place: str) -> Scope:
        scope = self
        for k, text in enumerate(texts):
            scope = Reader(scope, text, f"{place}[{k}]").definition()
        for definition in scope.names.values():
            for recurrence, _ in definition.uses:
                if recurrence not in scope.steps:
                    raise InputError(f"{place}: {recurrence.name}[0] is defined, but {recurrence.name}[t+1] is not")
        return scope

    def complete(self, recurrence: Recurrence) -> bool:
        """Whether every step that evaluating the state can reach is already defined."""
        reached, pending = set(), [recurrence]
        while pending:
            if (current := pending.pop()) not in self.steps:
                return False
            reached.add(current)
            pending += [used for used, _ in self.steps[current] if used not in reached]
        return True


def in_word(position: Term) -> Term:
    return build.all_of((build.positive(position), build.at_most(position, build.LENGTH)))


_COMPARISONS: dict[str, Callable[[Term, Term], Term]] = {
    "=": build.equal,
    "!=": lambda a, b: build.negate(build.equal(a, b)),
    "<": build.less,
    "<=": build.at_most,
    ">": lambda a, b: build.less(b, a),
    ">=": lambda a, b: build.at_most(b, a),
}
_PRODUCTS = {"*": build.multiply, "/": build.divide, "//": build.floor_divide, "%": build.modulo}
_CONSTANTS = {"true": Typed(build.TRUE, True), "false": Typed(build.FALSE, True), "n": Typed(build.LENGTH, False)}
_BINDERS = ("count", "sum", "first", "last")
_ARITY = {"bit": 2, "min": 2, "max": 2, "letter": 1}
RESERVED = frozenset((*_CONSTANTS, *_BINDERS, *_ARITY))

Variables = Mapping[str, Term]


class Reader:
    def __init__(self, scope: Scope, text: str, place: str) -> None:
        self.scope, self.text, self.place = scope, text, place
        self.uses: set[Use] = set()

    def error(self, where: Any, problem: str) -> InputError:
        offset = where.start_pos if isinstance(where, Token) else where.meta.start_pos
        return error_at(self.place, self.text, offset or 0, problem)

    def formula(self, node: Any, variables: Variables) -> Term:
        term, is_formula = self.value(node, variables)
        if not is_formula:
            raise self.error(node, "this is a number where a formula is needed; compare it with something, as in x > 0")
        return term

    def number(self, node: Any, variables: Variables) -> Term:
        term, is_formula = self.value(node, variables)
        if is_formula:
            mend = "compare formulas with <->, or write (if F then 1 else 0)"
            raise self.error(node, f"this is a formula where a number is needed; {mend}")
        return term

    def whole(self, node: Any, variables: Variables) -> Term:
        if not (term := self.number(node, variables)).whole:
            raise self.error(node, "a whole number is needed here; divide with //")
        return term

    def value(self, node: Any, variables: Variables) -> Typed:
        parts = node.children
        match node.data:
            case "iff" | "implies" | "or_" | "and_" | "not_":
                return Typed(_connect(node.data, [self.formula(part, variables) for part in parts]), True)
            case "quantified":
                return Typed(self.quantified(node, variables), True)
            case "if_":
                then, is_formula = self.value(parts[1], variables)
                otherwise = (self.formula if is_formula else self.number)(parts[2], variables)
                return Typed(build.choose(self.formula(parts[0], variables), then, otherwise), is_formula)
            case "compare":
                left, right = self.number(parts[0], variables), self.number(parts[2], variables)
                return Typed(_COMPARISONS[parts[1]](left, right), True)
            case "sum":
                signs = [1, *(1 if symbol == "+" else -1 for symbol in parts[1::2])]
                summands = [self.number(part, variables) for part in parts[::2]]
                return Typed(build.linear(zip(signs, summands, strict=True)), False)
            case "product":
                return Typed(self.product(parts, variables), False)
            case "negative":
                return Typed(build.scale(-1, self.number(parts[1], variables)), False)
            case "number":
                if len(parts[0]) > MAX_DIGITS:
                    raise self.error(node, f"a number is limited to {MAX_DIGITS} digits")
                return Typed(build.const(int(parts[0])), False)
            case "token_test":
                return Typed(self.token_test(parts[0], self.whole(parts[1], variables)), True)
            case "binder":
                return Typed(self.binder(node, variables), False)
        return self.call(parts[0], parts[1], parts[2:], variables)

    def product(self, parts: list[Any], variables: Variables) -> Term:
        result = self.number(parts[0], variables)
        for symbol, part in zip(parts[1::2], parts[2::2], strict=True):
            factor = self.number(part, variables)
            if symbol in ("//", "%") and not (result.whole and factor.whole):
                raise self.error(symbol, f"{symbol} needs whole numbers on both sides")
            result = _PRODUCTS[symbol](result, factor)
            constant, atoms = build.parts(result)
            numbers = [x for x in (constant, *atoms.values()) if isinstance(x, int | fmpq)]
            if any(fmpq(x).height_bits() > 4 * MAX_DIGITS for x in numbers):
                raise self.error(symbol, f"a number is limited to {MAX_DIGITS} digits, and this product is larger")
            if any(atom.op is Op.MUL and len(atom.args) > MAX_FACTORS for atom in atoms):
                raise self.error(symbol, f"a product is limited to {MAX_FACTORS} factors")
        return result

    def token_index(self, test: Token) -> int:
        token = test[2:]
        if not test.startswith("Q_"):
            quoted = test[test.index("[") + 1 : -1].strip()
            try:
                token = json.loads(quoted) if quoted[0] == '"' else quoted[1:-1]
            except ValueError:
                raise self.error(test, r'this is not a valid string; write \\ for \ and \" for "') from None
        alphabet = self.scope.alphabet
        same = [k for k, known in enumerate(alphabet) if known == token] or [
            k for k, known in enumerate(alphabet) if _composed(known) == _composed(token)
        ]
        if len(same) != 1:
            raise self.error(test, f"{token!r} is not in the alphabet; {suggest(token, alphabet)}")
        return same[0]

    def token_test(self, test: Token, position: Term) -> Term:
        alphabet, index = self.scope.alphabet, self.token_index(test)
        branches = [build.const(int(k == index)) for k in range(len(alphabet))]
        return build.all_of((in_word(position), build.switch(build.letter(position, len(alphabet)), branches)))

    def new_variables(self, names: list[Token]) -> list[str]:
        if len(names) > MAX_VARIABLES:
            raise self.error(names[MAX_VARIABLES], f"the limit is {MAX_VARIABLES} variables")
        for k, name in enumerate(names):
            if name in _CONSTANTS or name in names[:k]:
                raise self.error(name, f"{name.value!r} already has a meaning; choose another name")
        return [name.value for name in names]

    def quantified(self, node: Any, variables: Variables) -> Term:
        quantifier, names = node.children[0].children[0], self.new_variables(node.children[1].children)
        body = self.formula(node.children[2], {**variables, **{name: build.var(name, 1) for name in names}})
        if quantifier == "most":
            size = build.ONE
            for name in reversed(names):
                body, size = build.sum_over(name, build.ONE, build.LENGTH, body), build.multiply(size, build.LENGTH)
            return build.less(size, build.scale(2, body))
        flip = build.negate if quantifier == "forall" else lambda term: term
        for name in reversed(names):
            body = flip(build.positive(build.sum_over(name, build.ONE, build.LENGTH, flip(body))))
        return body

    def binder(self, node: Any, variables: Variables) -> Term:
        kind, round_, variable, lo, hi, body = node.children
        if kind not in _BINDERS or round_ is not None:
            raise self.error(kind, f"{kind.value!r} cannot bind a variable; {suggest(kind, _BINDERS)}")
        (name,) = self.new_variables([variable])
        lo, hi = (build.ONE, build.LENGTH) if lo is None else (self.whole(lo, variables), self.whole(hi, variables))
        if lo.dynamic or hi.dynamic:
            raise self.error(variable, "a range cannot depend on the word; put that condition after the ':'")
        inner = {**variables, name: build.var(name, lo.lo)}
        if inner[name] is ROUND:
            raise self.error(variable, "t is the round; choose another name")
        if kind == "sum":
            return build.sum_over(name, lo, hi, self.number(body, inner))
        if kind == "count":
            return build.sum_over(name, lo, hi, self.formula(body, inner))
        return build.find(name, lo, hi, self.formula(body, inner), last=kind == "last")

    def call(self, name: Token, round_: Any, arguments: list[Any], variables: Variables) -> Typed:
        if round_ is None and not arguments and (name in variables or name in _CONSTANTS):
            return Typed(variables[name], False) if name in variables else _CONSTANTS[name]
        if name in self.scope.names:
            return self.defined(name, round_, [self.whole(argument, variables) for argument in arguments], variables)
        if round_ is None and len(arguments) == _ARITY.get(name):
            return self.builtin(name, arguments, variables)
        if name in _ARITY:
            raise self.error(name, f"{name} takes {_ARITY[name]} argument(s)")
        if name in _BINDERS:
            raise self.error(name, f"{name} binds a variable, as in {name}(i: Q_a(i))")
        if not arguments and round_ is None and len(name) <= 2:
            raise self.error(name, f"the variable {name.value!r} is not bound; begin with 'exists {name}.' or the like")
        known = [*variables, *self.scope.names, *_CONSTANTS, *_ARITY, *(f"Q_{token}" for token in self.scope.alphabet)]
        raise self.error(name, f"unknown name {name.value!r}; {suggest(name, known)}")

    def builtin(self, name: str, arguments: list[Any], variables: Variables) -> Typed:
        if name in ("min", "max"):
            a, b = (self.number(argument, variables) for argument in arguments)
            return Typed(build.minimum(a, b) if name == "min" else build.maximum(a, b), False)
        wholes = [self.whole(argument, variables) for argument in arguments]
        if name == "bit":
            return Typed(build.pointwise(Op.BIT, wholes), True)
        letter = build.letter(wholes[0], len(self.scope.alphabet))
        return Typed(build.choose(in_word(wholes[0]), letter, build.const(-1)), False)

    def defined(self, name: Token, round_: Any, arguments: list[Term], variables: Variables) -> Typed:
        definition = self.scope.names[name]
        if len(arguments) != len(definition.parameters) or definition.timed != (round_ is not None):
            brackets = f"({', '.join(definition.parameters)})" if definition.parameters else ""
            raise self.error(name, f"write this as {name}{'[t]' * definition.timed}{brackets}")
        values = dict(zip(definition.parameters, arguments, strict=True))
        if definition.timed:
            values["t"] = self.whole(round_, variables)
        now = values.get("t") is ROUND
        self.uses |= {(recurrence, timely and now) for recurrence, timely in definition.uses}
        return Typed(build.bind(definition.value.term, values), definition.value.is_formula)

    def definition(self) -> Scope:
        name, round_, names, body = parse(self.text, "definition", self.place).children
        assert isinstance(name, Token)
        parameters = tuple(self.new_variables(names.children)) if names else ()  # type: ignore[union-attr,arg-type]
        when = None if round_ is None else self.whole(round_, {"t": ROUND})
        variables = {parameter: build.var(parameter) for parameter in parameters}
        if when is not None and when is not build.ZERO:
            if "t" in parameters:
                raise self.error(name, "t is the round; give the parameter another name")
            variables["t"] = ROUND
        if when is build.add(ROUND, build.ONE):
            return self.step(name, parameters, body, variables)
        if name in self.scope.names or name in RESERVED:
            raise self.error(name, f"{name.value!r} already has a meaning; choose another name")
        value = self.value(body, variables)
        if when is build.ZERO:
            definition = self.start(name, parameters, value)
        elif when is None or when is ROUND:
            definition = Definition(parameters, value, when is ROUND, frozenset(self.uses))
        else:
            raise self.error(round_, "define name[0] and name[t+1] for a state, or name[t] for a term that uses states")
        return replace(self.scope, names={**self.scope.names, name.value: definition})

    def start(self, name: Token, parameters: tuple[str, ...], value: Typed) -> Definition:
        if "t" in parameters or not value.term.whole:
            raise self.error(name, "a state is a formula or a whole number, and t is not one of its parameters")
        self.require_complete(name, [recurrence for recurrence, _ in self.uses])
        recurrence = Recurrence(name.value, parameters, value.is_formula)
        recurrence.start = value.term
        term = build.state(recurrence, map(build.var, parameters), ROUND)
        return Definition(parameters, Typed(term, value.is_formula), True, frozenset({(recurrence, True)}))

    def step(self, name: Token, parameters: tuple[str, ...], body: Node | Token, variables: Variables) -> Scope:
        known = self.scope.names.get(name)
        recurrence = known.value.term.data if known and known.value.term.op is Op.STATE else None
        if recurrence is None or recurrence in self.scope.steps or parameters != recurrence.parameters:
            raise self.error(name, f"define {name}[0] first, with the same parameters, and {name}[t+1] once")
        recurrence.step = (self.formula if recurrence.boolean else self.whole)(body, variables)
        self.require_complete(name, [used for used, timely in self.uses if not timely])
        return replace(self.scope, steps={**self.scope.steps, recurrence: frozenset(self.uses)})

    def require_complete(self, name: Token, recurrences: list[Recurrence]) -> None:
        """Keeps states well founded: one that is still being defined is read only a round earlier."""
        for recurrence in recurrences:
            if not self.scope.complete(recurrence):
                raise self.error(name, f"{recurrence.name} can be used here only as {recurrence.name}[t], in a step")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _connect(connective: str, formulas: list[Term]) -> Term:
    match connective:
        case "iff":
            result = formulas[0]
            for formula in formulas[1:]:
                result = build.choose(result, formula, build.negate(formula))
            return result
        case "implies":
            return build.implies(build.all_of(formulas[:-1]), formulas[-1])
        case "or_":
            return build.any_of(formulas)
        case "and_":
            return build.all_of(formulas)
    return build.negate(formulas[0])
