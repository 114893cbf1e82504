"""Formulas, terms and definitions as they are written, with every name resolved. Nothing is simplified."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from unicodedata import normalize

from lark import Token

from ahat.kernel.errors import InputError, worded
from ahat.kernel.syntax import parse
from ahat.kernel.weights import Value

MAX_DIGITS = 1000
MAX_FACTORS = 100  # of a product, with its definitions written out
MAX_VARIABLES = 100  # of a quantifier or a definition

Sort = Literal["formula", "whole", "real"]


class Expr:
    """A formula or a term.

    | op                            | args                          | data                              |
    | number, truth                 |                               | the number; 1 or 0                |
    | variable                      |                               | its name                          |
    | n, N                          |                               |                                   |
    | not, and, or, implies, iff    | formulas                      |                                   |
    | if                            | condition, then, else         |                                   |
    | compare                       | two terms                     | the symbol                        |
    | add                           | terms                         | 1 or -1 for each                  |
    | *, /, //, %, min, max, bit    | two terms                     |                                   |
    | letter, token                 | a position                    | the alphabet's size, and an index |
    | exists, forall, most          | a formula                     | the names that it binds           |
    | count, sum, first, last       | the range's ends, and a body  | the one name that it binds        |
    | call                          | arguments, then any round     | a `Definition`                    |
    | value                         | a position                    | a `Value`, and the first position |
    """

    def __init__(self, op: str, sort: Sort, args: Sequence[Expr] = (), data: Any = None) -> None:
        self.op, self.sort, self.args, self.data = op, sort, tuple(args), data
        free = {data} if op == "variable" else {name for arg in args for name in arg.free}
        if op in QUANTIFIERS or op in BINDERS:
            free = set(args[-1].free).difference(data).union(*(arg.free for arg in args[:-1]))
        self.free: tuple[str, ...] = tuple(sorted(free))
        parts: Sequence[Expr] = (*args, data.body) if op == "call" else args
        self.reads_run: bool = op == "value" or any(part.reads_run for part in parts)
        own = op in ("letter", "token", "value") or (op == "call" and data.is_state)
        self.reads_word: bool = own or any(part.reads_word for part in parts)
        # The factors and the bits of its largest product. Definitions could otherwise square a number again and again.
        self.size: tuple[int, int] = (0, data.bit_length()) if op == "number" else (1, 0)
        if op in ("*", "/", "add", "call"):
            combine = sum if op in ("*", "/") else max
            self.size = combine(part.size[0] for part in parts), combine(part.size[1] for part in parts)


@dataclass(eq=False)
class Definition:
    """For a state, `body` is its value in round 0, and `step` that in round t + 1."""

    name: str
    parameters: tuple[str, ...]
    body: Expr
    timed: bool = False  # written name[round](...); the round is its last argument, t
    is_state: bool = False
    step: Expr | None = None
    # The states that the body or the step reads, each with whether it does so at the round t itself.
    uses: frozenset[tuple[Definition, bool]] = frozenset()

    def unfinished(self) -> Definition | None:
        """A state without a step that evaluating this can reach."""
        reached, pending = {self}, [self]
        while pending:
            if (current := pending.pop()).is_state and current.step is None:
                return current
            pending += (new := {used for used, _ in current.uses} - reached)
            reached |= new
        return None


QUANTIFIERS, BINDERS = ("exists", "forall", "most"), ("count", "sum", "first", "last")
TRUE, LENGTH, LAST = Expr("truth", "formula", data=1), Expr("n", "whole"), Expr("N", "whole")
ZERO, ONE = Expr("number", "whole", data=0), Expr("number", "whole", data=1)
CONSTANTS = {"true": TRUE, "false": Expr("truth", "formula", data=0), "n": LENGTH}
ARITY = {"bit": 2, "min": 2, "max": 2, "letter": 1}


@dataclass(frozen=True)
class Scope:
    """The names that a text may use. One that stands for a string cannot be used, and the string says why."""

    alphabet: tuple[str, ...]
    definitions: Mapping[str, Definition | str] = field(default_factory=dict)
    values: Mapping[str, Value | str] = field(default_factory=dict)
    first: int = 0  # the sequence's first position

    def read(self, text: str, place: str, variables: Sequence[str] = (), sort: Sort | None = None) -> Expr:
        """With the sort "real" it takes any number."""
        return Reader(self, text, place, variables).read(parse(text, "whole", place).children[0], frozenset(), sort)

    def define(self, text: str, place: str) -> Scope:
        return Reader(self, text, place, ()).definition()


Bound = frozenset[str]  # the variables that the text itself has bound so far


class Reader:
    def __init__(self, scope: Scope, text: str, place: str, given: Sequence[str]) -> None:
        """The `given` variables get their values from outside the text."""
        self.scope, self.text, self.place, self.given = scope, text, place, given
        self.uses: set[tuple[Definition, bool]] = set()

    def error(self, where: Any, problem: str) -> InputError:
        offset = where.start_pos if isinstance(where, Token) else where.meta.start_pos
        return InputError(worded("a formula is faulty", self.place, self.text, offset or 0, problem))

    def read(self, node: Any, bound: Bound, sort: Sort | None) -> Expr:
        found = self._read(node, bound)
        if sort == "formula" and found.sort != "formula":
            raise self.error(node, "this is a number where a formula is needed; compare it with something, as in x > 0")
        if sort in ("whole", "real") and found.sort == "formula":
            mend = "compare formulas with <->, or write (if F then 1 else 0)"
            raise self.error(node, f"this is a formula where a number is needed; {mend}")
        if sort == "whole" and found.sort == "real":
            raise self.error(node, "a whole number is needed here; divide with //")
        return found

    def _read(self, node: Any, bound: Bound) -> Expr:
        parts = node.children
        match node.data:
            case "iff" | "implies" | "or_" | "and_" | "not_":
                return Expr(node.data.rstrip("_"), "formula", [self.read(part, bound, "formula") for part in parts])
            case "quantified":
                names = self._new_variables(parts[1].children)
                body = self.read(parts[2], bound.union(names), "formula")
                return Expr(parts[0].children[0].value, "formula", [body], names)
            case "if_":
                then = self.read(parts[1], bound, None)
                otherwise = self.read(parts[2], bound, "formula" if then.sort == "formula" else "real")
                return Expr("if", _sort(then, otherwise), (self.read(parts[0], bound, "formula"), then, otherwise))
            case "compare":
                return Expr("compare", "formula", [self.read(x, bound, "real") for x in parts[::2]], parts[1].value)
            case "sum" | "negative":
                parts = ["+", *parts] if node.data == "sum" else parts
                summands = [self.read(part, bound, "real") for part in parts[1::2]]
                return Expr("add", _sort(*summands), summands, tuple(1 if x == "+" else -1 for x in parts[::2]))
            case "product":
                return self._product(parts, bound)
            case "number":
                if len(parts[0]) > MAX_DIGITS:
                    raise self.error(node, f"a number is limited to {MAX_DIGITS} digits")
                return Expr("number", "whole", data=int(parts[0]))
            case "token_test":
                data = len(self.scope.alphabet), self.token_index(parts[0])
                return Expr("token", "formula", [self.read(parts[1], bound, "whole")], data)
            case "binder":
                return self._binder(*parts, bound=bound)
        return self._name(parts[0], parts[1], parts[2:], bound)

    def _product(self, parts: list[Any], bound: Bound) -> Expr:
        result = self.read(parts[0], bound, "real")
        for symbol, part in zip(parts[1::2], parts[2::2], strict=True):
            sort = _sort(result, factor := self.read(part, bound, "real"))
            if symbol in ("//", "%") and sort != "whole":
                raise self.error(symbol, f"{symbol} needs whole numbers on both sides")
            result = Expr(symbol.value, "real" if symbol == "/" else sort, (result, factor))
            if result.size[1] > 4 * MAX_DIGITS:
                raise self.error(symbol, f"a number is limited to {MAX_DIGITS} digits, and this product is larger")
            if result.size[0] > MAX_FACTORS:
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
        elif test in self.scope.values:
            raise self.error(test, f'{test} is also a value of the model; for the token write Q["{token}"]')
        alphabet = self.scope.alphabet
        same = [k for k, known in enumerate(alphabet) if known == token] or [
            k for k, known in enumerate(alphabet) if normalize("NFC", known) == normalize("NFC", token)
        ]
        if len(same) != 1:
            raise self.error(test, worded("a token is not in the alphabet", token, alphabet))
        return same[0]

    def _new_variables(self, names: list[Token]) -> tuple[str, ...]:
        if len(names) > MAX_VARIABLES:
            raise self.error(names[MAX_VARIABLES], f"the limit is {MAX_VARIABLES} variables")
        for k, name in enumerate(names):
            if name in CONSTANTS or name in names[:k]:
                raise self.error(name, f"{name.value!r} already has a meaning; choose another name")
        return tuple(name.value for name in names)

    def _binder(self, *parts: Any, bound: Bound) -> Expr:
        kind, round_, variable, lo, hi, body = parts
        if kind not in BINDERS or round_ is not None:
            raise self.error(kind, worded("this cannot bind a variable", kind.value, BINDERS))
        names = self._new_variables([variable])
        ends = (ONE, LENGTH) if lo is None else (self.read(lo, bound, "whole"), self.read(hi, bound, "whole"))
        if any(end.reads_word for end in ends):
            raise self.error(variable, "a range cannot depend on the word; put that condition after the ':'")
        body = self.read(body, bound.union(names), "real" if kind == "sum" else "formula")
        return Expr(kind.value, body.sort if kind == "sum" else "whole", (*ends, body), names)

    def _name(self, name: Token, round_: Any, arguments: list[Any], bound: Bound) -> Expr:
        """Only a variable that the text binds hides another meaning. Any other name must have just one."""
        scope, bare = self.scope, round_ is None and not arguments
        if bare and name in bound:
            return Expr("variable", "whole", data=name.value)
        definition = scope.definitions.get(name)
        value = scope.values.get(name) if round_ is None and len(arguments) == 1 else None
        takes = isinstance(definition, Definition) and bool(definition.parameters or definition.timed)
        meanings = {
            "a variable": bare and name in self.given,
            "a definition": definition is not None and not (bare and takes and name in self.given),
            "a value of the model": value is not None,
            "part of the syntax": round_ is None and len(arguments) == ARITY.get(name),
        }
        if len(found := [meaning for meaning, applies in meanings.items() if applies]) > 1:
            raise self.error(name, f"{name.value!r} is both {found[0]} and {found[1]}; rename one of them")
        if meanings["a variable"]:
            return Expr("variable", "whole", data=name.value)
        if isinstance(unusable := value or definition, str):
            raise self.error(name, unusable)
        if isinstance(definition, Definition):
            return self._call(name, definition, round_, arguments, bound)
        if isinstance(value, Value):
            position = self.read(arguments[0], bound, "whole")
            return Expr("value", "formula" if value.kind == "flag" else "real", [position], (value, scope.first))
        if found:
            args = [self.read(argument, bound, "real" if name in ("min", "max") else "whole") for argument in arguments]
            return Expr(name.value, "formula" if name == "bit" else _sort(*args), args, (len(scope.alphabet),))
        if bare and name in CONSTANTS:
            return CONSTANTS[name]
        raise self.error(name, worded("a name is unknown", name.value, bare, [*self.given, *bound], scope))

    def _call(self, name: Token, definition: Definition, round_: Any, arguments: list[Any], bound: Bound) -> Expr:
        if len(arguments) != len(definition.parameters) or definition.timed != (round_ is not None):
            brackets = f"({', '.join(definition.parameters)})" if definition.parameters else ""
            raise self.error(name, f"write this as {name}{'[t]' * definition.timed}{brackets}")
        args = [self.read(argument, bound, "whole") for argument in [*arguments, *[round_] * definition.timed]]
        now = definition.timed and (args[-1].op, args[-1].data) == ("variable", "t") and "t" not in bound
        used = [(definition, True)] if definition.is_state else definition.uses
        self.uses |= {(state, timely and now) for state, timely in used}
        return Expr("call", definition.body.sort, args, definition)

    def definition(self) -> Scope:
        """States stay well founded: a start reads only finished states, and a step reads others only in round t."""
        parts: list[Any] = parse(self.text, "definition", self.place).children
        name, round_, names, body = parts
        parameters = self._new_variables(names.children) if names else ()
        when = round_ and "".join(round_.scan_values(lambda token: isinstance(token, Token)))
        if when is not None and (when not in ("0", "t", "t+1", "1+t") or round_.data not in ("number", "name", "sum")):
            raise self.error(round_, "define name[0] and name[t+1] for a state, or name[t] for a term that uses states")
        if when and "t" in parameters:
            raise self.error(name, "t is the round; give the parameter another name")
        self.given = ("t",) if when and when != "0" else ()
        known = self.scope.definitions.get(name)
        if when in ("t+1", "1+t"):
            if not (isinstance(known, Definition) and known.is_state) or known.step or known.parameters != parameters:
                raise self.error(name, f"define {name}[0] first, with the same parameters, and {name}[t+1] once")
            step = self.read(body, frozenset(parameters), known.body.sort)
            self._require_finished(name, [state for state, timely in self.uses if not timely])
            known.step, known.uses = step, frozenset(self.uses)
            return self.scope
        if isinstance(known, Definition) or name in (*CONSTANTS, *BINDERS, *ARITY):
            raise self.error(name, f"{name.value!r} already has a meaning; choose another name")
        value = self.read(body, frozenset(parameters), None)
        if when == "0":
            if value.sort == "real":
                raise self.error(name, "a state is a formula or a whole number")
            self._require_finished(name, [state for state, _ in self.uses])
        new = Definition(name.value, parameters, value, when is not None, when == "0", uses=frozenset(self.uses))
        return replace(self.scope, definitions={**self.scope.definitions, name.value: new})

    def _require_finished(self, name: Token, states: list[Definition]) -> None:
        for state in sorted(states, key=lambda own: own.name):
            if state.unfinished():
                raise self.error(name, f"{state.name} can be used here only as {state.name}[t], in a step")


def _sort(*parts: Expr) -> Sort:
    return "real" if any(part.sort == "real" for part in parts) else parts[0].sort
