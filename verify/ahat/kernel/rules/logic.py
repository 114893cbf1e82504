"""A logic without quantifiers. A fact is a formula that is true for all values of its variables.

There are three ways to a new fact: `define`, `derived` and `lemma`. The first two only name a function that exists,
so they can bring no contradiction. Terms are pysmt's, which checks their sorts.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from pysmt.environment import get_env
from pysmt.operators import op_to_str
from pysmt.smtlib.printers import to_smtlib
from pysmt.typing import BOOL, INT, REAL, FunctionType

Node = Any
M = get_env().formula_manager
sort_of, symbols_of = cache(get_env().stc.get_type), cache(get_env().fvo.get_free_variables)
_HEADS = {"NOT": "not", "AND": "and", "OR": "or", "IMPLIES": "=>", "IFF": "=", "ITE": "ite", "TOREAL": "to_real"}
_HEADS |= {"PLUS": "+", "MINUS": "-", "TIMES": "*", "EQUALS": "=", "LT": "<", "LE": "<="}  # in SMT-LIB


class Rejected(Exception):
    """A step does not follow."""


@cache
def variable(name: str, sort: Any = INT) -> Node:
    return M.Symbol(f"{'x' if sort == INT else 'r'}.{name.encode(errors='surrogatepass').hex()}", sort)


def variables_of(*nodes: Node) -> list[Node]:
    symbols = {symbol for node in nodes for symbol in symbols_of(node)}
    return sorted((x for x in symbols if x.symbol_name()[:2] in ("x.", "r.")), key=lambda x: x.symbol_name())


def number(x: Any) -> Node:
    """A term of a numeric sort, for a term or a rational. Truth is 1 and falsehood is 0."""
    if hasattr(x, "denominator"):
        return M.Int(int(x.numerator)) if x.denominator == 1 else M.Real(Fraction(int(x.numerator), int(x.denominator)))
    return M.Ite(x, M.Int(1), M.Int(0)) if sort_of(x) == BOOL else x


def real(x: Any) -> Node:
    return M.ToReal(number(x))


def alike(*xs: Any) -> list[Node]:
    """As integers if all are, and else as reals."""
    nodes = list(map(number, xs))
    return nodes if all(sort_of(x) == INT for x in nodes) else list(map(M.ToReal, nodes))


def linear(summands: Iterable[tuple[Any, Any]]) -> Node:
    terms = [number(x) if c == 1 else M.Times(*alike(c, x)) for c, x in summands]
    return M.Plus(alike(*terms)) if terms else M.Int(0)


def shifted(x: Node, by: int) -> Node:
    return M.Plus(x, M.Int(by))


def equal(a: Any, b: Any) -> Node:
    return M.Equals(*alike(a, b))


def less(a: Any, b: Any) -> Node:
    return M.LT(*alike(a, b))


def between(lo: Any, x: Any, hi: Any) -> Node:
    return M.And(M.LE(*alike(lo, x)), M.LE(*alike(x, hi)))


def choose(condition: Node, a: Any, b: Any) -> Node:
    return M.Ite(condition, *alike(a, b))


class Fact(NamedTuple):
    parameters: Sequence[Node]
    formula: Node
    symbol: Node  # stands for the formula, as a function of the parameters


@cache
def _symbol(_kind: str, _name: str, sort: Any, *parameters: Any) -> Node:
    """All logics in a process use the same, so a term is made and written only once."""
    return M.FreshSymbol(FunctionType(sort, parameters) if parameters else sort, "s%d")


class Logic:
    def __init__(self, refutes: Callable[[str], bool]) -> None:
        """`refutes` says whether an SMT-LIB script is unsatisfiable."""
        self.refutes, self.apply = refutes, cache(self._apply)
        self.functions: dict[str, Node] = {}
        self.facts: dict[str, Fact] = {}  # that of a function has its name

    def declare(self, name: str, parameters: Sequence[Node], sort: Any) -> Node:
        """A new function, applied to the parameters. Only the kernel's own code may then `assume` what it is."""
        if name in self.functions or name in self.facts:
            raise Rejected(f"{name!r} has a meaning already")
        self.functions[name] = _symbol("function", name, sort, *map(sort_of, parameters))
        return self.apply(name, *parameters)

    def assume(self, name: str, parameters: Sequence[Node], formula: Node) -> None:
        if name in self.facts:
            raise Rejected(f"{name!r} has a meaning already")
        listed = variables_of(*parameters)
        if set(listed) != set(parameters) or len(listed) < len(parameters) or set(variables_of(formula)) - set(listed):
            raise Rejected("the parameters must be different variables, and include all that occur")
        self.facts[name] = Fact(parameters, formula, _symbol("fact", name, BOOL, *map(sort_of, parameters)))

    def _apply(self, name: str, *arguments: Any) -> Node:
        symbol = self.functions[self.derived(name)]
        sorts = getattr(symbol.symbol_type(), "param_types", ())
        return M.Function(symbol, [real(x) if s == REAL else number(x) for x, s in zip(arguments, sorts, strict=True)])

    def define(self, name: str, parameters: Sequence[Node], body: Node) -> Node:
        """Rule of definition: a new function equals a term, in which it cannot occur."""
        applied = self.declare(name, parameters, body.get_type())
        self.assume(name, parameters, M.EqualsOrIff(applied, body))
        return applied

    def derived(self, name: str) -> str:
        """For a function f(x, k) whose k is an integer, there are also `sum f`, `first f` and `last f`.

        Rule of sums: sum f(x, k) = sum f(x, k - 1) + f(x, k), for every integer k.
        Rule of searches: if f(x, k) holds at some k >= s, it holds at first f(x, s), which lies from s to k. Likewise
        downwards for last f. Induction is a search for the first counterexample.
        """
        kind, _, of = name.partition(" ")
        if name in self.functions or kind not in ("sum", "first", "last"):
            return name
        *xs, k = (variable(str(p), x) for p, x in enumerate(self.functions[self.derived(of)].symbol_type().param_types))
        own, s = self.apply(of, *xs, k), variable("start")
        if kind == "sum":
            total = self.declare(name, [*xs, k], number(own).get_type())
            self.assume(name, [*xs, k], equal(total, M.Plus(self.apply(name, *xs, shifted(k, -1)), number(own))))
        else:
            found = self.declare(name, [*xs, s], INT)
            lo, hi = (s, k) if kind == "first" else (k, s)
            hit = M.And(between(lo, found, hi), self.apply(of, *xs, found))
            self.assume(name, [*xs, s, k], M.Implies(M.And(M.LE(lo, hi), own), hit))
        return name

    def total(self, name: str, xs: Sequence[Node], lo: Node, hi: Node) -> Node:
        """Of a function, from lo to hi."""
        ends = (self.apply(f"sum {name}", *xs, k) for k in (hi, shifted(lo, -1)))
        return choose(M.LE(lo, hi), M.Minus(*ends), 0)

    def search(self, name: str, xs: Sequence[Node], lo: Node, hi: Node, end: str = "first") -> tuple[Node, Node]:
        """Whether a function holds somewhere from lo to hi, and if so the first or last such place."""
        found = self.apply(f"{end} {name}", *xs, lo if end == "first" else hi)
        return M.And(between(lo, found, hi), self.apply(name, *xs, found)), found

    def lemma(self, name: str, parameters: Sequence[Node], formula: Node, by: Sequence[Sequence[Any]]) -> None:
        """Rule of lemmas: a formula is a fact if it follows from instances of facts, each a name and its arguments."""
        cited = [self.facts[self.derived(own[0])] for own in by]
        if [len(fact.parameters) for fact in cited] != [len(own) - 1 for own in by]:
            raise Rejected("a fact is cited with the wrong number of arguments")
        premises = [M.Function(fact.symbol, own[1:]) for fact, own in zip(cited, by, strict=True)]
        if not self.refutes(script(M.And(*premises, M.Not(formula)), cited)):
            raise Rejected("it does not follow from what it cites")
        self.assume(name, parameters, formula)


@cache
def _written(node: Node) -> tuple[str, str]:
    """A short text for a term, and the `let` that it needs. pysmt's printer would take ten times as long."""
    if not node.args():
        return node.symbol_name() if node.is_symbol() else to_smtlib(node, False), ""
    head = _HEADS.get(op_to_str(node.node_type())) or node.function_name().symbol_name()
    text = f"({head} {' '.join(_written(x)[0] for x in node.args())})"
    return (text, "") if len(text) < 60 else (f"t{node.node_id()}", f"(let ((t{node.node_id()} {text})) ")


@cache
def _text(formula: Node) -> str:
    sort_of(formula)  # pysmt keeps a term that it has refused, and makes it without a check the next time
    terms = level = {formula}
    while level := {x for node in level for x in node.args()} - terms:
        terms |= level
    lets = [let for _, let in map(_written, sorted(terms, key=lambda x: x.node_id())) if let]  # arguments first
    return "".join(lets) + _written(formula)[0] + ")" * len(lets)


def script(formula: Node, facts: Iterable[Fact]) -> str:
    """The SMT-LIB that asserts a formula, in which some facts stand for their own formulas."""
    defined = {fact.symbol: fact for fact in facts}
    symbols = symbols_of(formula).union(*(symbols_of(x.formula).difference(x.parameters) for x in defined.values()))
    lines = sorted(f"(declare-fun {x.symbol_name()} {x.symbol_type().as_smtlib()})" for x in symbols - set(defined))
    for symbol, fact in defined.items():
        parameters = " ".join(f"({x.symbol_name()} {sort_of(x)})" for x in fact.parameters)
        lines.append(f"(define-fun {symbol.symbol_name()} ({parameters}) Bool {_text(fact.formula)})")
    # Solvers have a complete method for polynomials over the reals, which they use only if there is nothing else.
    logic = "QF_NRA" if all(x.symbol_type() == REAL for x in symbols) else "ALL"
    return "\n".join([f"(set-logic {logic})", *lines, f"(assert {_text(formula)})", "(check-sat)\n"])
