"""The steps of a certificate, while they are being found."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from typing import Any

import z3
from pysmt import operators
from pysmt.typing import BOOL, INT

from ahat.errors import Undecided
from ahat.kernel.rules.logic import Logic, M, Node, script, symbols_of, variables_of
from ahat.kernel.rules.solvers import TRIES, ask_z3

Instance = tuple[Any, ...]  # a fact's name, and a term for each of its parameters
Reasons = Iterable[Instance]
STEPS, GLANCE = 10_000_000, 500_000  # of Z3's: for one lemma, and for a try that is not the last

_OPERATORS = {
    getattr(operators, own): name
    for own, name in {"NOT": "not", "AND": "and", "OR": "or", "IMPLIES": "implies", "IFF": "iff", "ITE": "if"}.items()
    | {"TOREAL": "real", "PLUS": "+", "MINUS": "-", "TIMES": "*", "EQUALS": "=", "LT": "<", "LE": "<="}.items()
}
# The built-in functions whose fact is linear and small, each with the name of that fact.
_CITED_UNASKED = {"letter": "letter", "//": "//", "%": "//", "clog2": "clog2", "isqrt": "isqrt", "**": "**"}


class Gap(Undecided):
    """No certificate was found for a step. The message names it."""


@dataclass(frozen=True)
class Proved:
    """A lemma. Calling it gives an instance, in which the variables that are not named stand for themselves."""

    name: str
    parameters: Sequence[Node]
    formula: Node

    def __call__(self, values: Mapping[Node, Node] = {}) -> Instance:
        return self.name, *(values.get(x, x) for x in self.parameters)


def nodes_in(roots: Iterable[Node], below: Callable[[Node], Iterable[Node]] = lambda x: x.args()) -> Iterator[Node]:
    """Each node once, after those below it."""
    seen: set[Node] = set()
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, finished = pending.pop()
        if finished:
            yield node
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((x, False) for x in reversed(list(below(node))))]


def rebuilding(done: dict[Node, Node], keeps: Callable[[Node], object] = lambda _: False) -> Callable[[Node], Node]:
    """Replaces the terms in `done`, to which it adds, and does not look into those that it keeps."""

    def changed(node: Node) -> Node:
        if (own := done.get(node)) is None:
            if keeps(node):
                return node
            own = done[node] = M.create_node(node.node_type(), tuple(map(changed, node.args())), node._content.payload)
        return own

    return changed


def _substitution(values: Mapping[Node, Node]) -> Callable[[Node], Node]:
    """pysmt's own walks the whole term each time."""
    done = {x: y for x, y in values.items() if x is not y}
    changing = {symbol for x in done for symbol in symbols_of(x)}
    return rebuilding(done, lambda node: changing.isdisjoint(symbols_of(node)))


def substituted(node: Node, values: Mapping[Node, Node]) -> Node:
    return _substitution(values)(node)


def at(reasons: Reasons, values: Mapping[Node, Node]) -> list[Instance]:
    """The same reasons, with values for some of their variables."""
    changed = _substitution(values)
    return [(name, *map(changed, arguments)) for name, *arguments in reasons]


@cache
def _switch(k: int, context: Any) -> Any:
    return z3.Bool(f"on{k}", context)


class Book:
    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self.always: list[Instance] = []  # tried for every lemma
        self._definitions: dict[str, Node] = {}  # the bodies of those that the certificate adds
        self._defined: dict[tuple[Node, tuple[Node, ...]], str] = {}
        self._lemmas: dict[Node, Proved] = {}
        self._proofs: dict[str, list[Instance]] = {}
        self._owed: dict[str, tuple[str, Sequence[Callable[[], Reasons]]]] = {}
        self._serials = count()
        self._names: dict[Node, str] = {}
        self._unasked, self._premise = cache(self._unasked_in), cache(self._premise_of)

    # Functions

    def name_of(self, node: Node) -> str:
        """Of the function that a node applies, or else the empty string."""
        if new := len(self.logic.functions) - len(self._names):
            self._names.update((x, name) for name, x in islice(reversed(self.logic.functions.items()), new))
        return self._names.get(node.function_name() if node.is_function_application() else node, "")

    def define(self, body: Node, *last: Node) -> tuple[str, list[Node]]:
        """A function for a term. Its parameters are the other variables, which are returned, and then `last`."""
        xs = [x for x in variables_of(body) if x not in last]
        if (body, last) not in self._defined:
            self._defined[body, last] = name = f"d{len(self._defined)}"
            self.logic.define(name, [*xs, *last], body)
            self._definitions[name] = body
        return self._defined[body, last], xs

    def meaning(self, applied: Node) -> Instance:
        """The fact that defines a function, where it is applied. That of a search has one more parameter."""
        return self.name_of(applied), *applied.args()

    def expanded(self, instance: Instance) -> Node:
        fact = self.logic.facts[self.logic.derived(instance[0])]
        return substituted(fact.formula, dict(zip(fact.parameters, instance[1:], strict=True)))

    def unfolded(self, nodes: Iterable[Node], wanted: Callable[[str], object]) -> list[Instance]:
        """The definitions of the functions with `wanted` names in some terms, and of those that they bring up."""

        def below(node: Node) -> Iterable[Node]:
            if (name := self.name_of(node)) and wanted(name):
                found.append(self.meaning(node))
                return (self.expanded(found[-1]),)
            return node.args()  # type: ignore[no-any-return]

        found: list[Instance] = []
        list(nodes_in(nodes, below))
        return found

    # Lemmas

    def lemma(self, title: str, formula: Node, by: Reasons = (), steps: int = STEPS) -> Proved:
        """Proves a formula for all values of its variables, or raises a `Gap` with the title."""
        # A promise will not do, since its proof may be the one that is asking.
        if formula not in self._lemmas or self._lemmas[formula].name not in self._proofs:
            proof = self._needed(title, formula, by, steps)
            self._proofs[self._stated(formula).name] = proof
        return self._lemmas[formula]

    def promise(self, title: str, formula: Node, *by: Callable[[], Reasons]) -> Proved:
        """A lemma that is proved only if the finished certificate cites it, by the first reasons that suffice."""
        if formula not in self._lemmas:
            self._owed[self._stated(formula).name] = title, by
        return self._lemmas[formula]

    def _stated(self, formula: Node) -> Proved:
        own = self._lemmas[formula] = Proved(f"l{next(self._serials)}", variables_of(formula), formula)
        self.logic.assume(own.name, own.parameters, formula)
        return own

    def _pay(self, name: str) -> None:
        """Proves a promised lemma. Meanwhile one with the same formula is another lemma, so that none cites itself."""
        formula, (title, (*first, final)) = self.logic.facts[name].formula, self._owed[name]
        self._lemmas.pop(formula, None)
        for by in first:
            with suppress(Gap):
                self._proofs[name] = self._needed(title, formula, by(), GLANCE)
                return
        self._proofs[name] = self._needed(title, formula, final())

    def _unasked_in(self, node: Node) -> tuple[Node, ...]:
        """The applications of `_CITED_UNASKED` in a term."""
        found = [x for argument in node.args() for x in self._unasked(argument)]
        name = self.name_of(node) if node.is_function_application() else ""
        if name in _CITED_UNASKED and (name not in ("//", "%") or node.arg(1).simplify().is_constant()):
            found.append(node)
        return tuple(dict.fromkeys(found))

    def _premise_of(self, reason: Instance) -> tuple[Node, list[Instance]]:
        """With what is cited unasked for it."""
        fact = self.logic.facts[self.logic.derived(reason[0])]
        applied = [x for argument in reason[1:] for x in self._unasked(argument)]
        if inside := self._unasked(fact.formula):
            applied[:0] = map(_substitution(dict(zip(fact.parameters, reason[1:], strict=True))), inside)
        return M.Function(fact.symbol, reason[1:]), self._cited(applied)

    def _cited(self, applied: Iterable[Node]) -> list[Instance]:
        return [(_CITED_UNASKED[self.name_of(x)], *x.args()) for x in applied]

    def _needed(self, title: str, formula: Node, by: Reasons, steps: int = STEPS) -> list[Instance]:
        """Those of the reasons that Z3 needs."""
        logic, reasons = self.logic, dict.fromkeys(by)
        if reasons or any(x.symbol_type() == INT or self.name_of(x) for x in symbols_of(formula)):
            reasons |= dict.fromkeys(self.always)
        unasked = self._cited(self._unasked(formula)) + [x for own in reasons for x in self._premise(own)[1]]
        reasons |= dict.fromkeys(unasked)
        premises = [M.Implies(M.Symbol(f"on{k}", BOOL), self._premise(own)[0]) for k, own in enumerate(reasons)]
        text = script(M.And(*premises, M.Not(formula)), [logic.facts[reason[0]] for reason in reasons])
        core: set[int] = set()

        def check(solver: Any) -> Any:
            # `solver.check` is slow to convert many switches.
            on = (z3.Ast * len(reasons))(*(_switch(k, solver.ctx).ast for k in range(len(reasons))))
            answer = z3.CheckSatResult(z3.Z3_solver_check_assumptions(solver.ctx.ref(), solver.solver, len(on), on))
            if reasons and answer == z3.unsat:
                core.update(map(int, re.findall(r"on(\d+)", solver.unsat_core().sexpr())))
            return answer

        if (answer := ask_z3(text, steps, check, TRIES[:3] if steps == GLANCE else TRIES)) != "unsat":
            raise Gap(title if answer == "sat" else f"{title}, where Z3 gave up")
        return [reason for k, reason in enumerate(reasons) if k in core]

    # The certificate

    def steps(self, goals: Mapping[str, tuple[Node, Reasons]]) -> list[Any]:
        """Only those that the goals need. Each goal has its formula and its reasons."""
        steps: list[Any] = []
        made: dict[Node, int] = {}
        written: set[str] = set()
        begun: set[str] = set()  # the lemmas whose proofs are being written

        def term(node: Node) -> int:
            if node not in made:
                step: list[Any] = [*self._head(node), *map(term, node.args())]
                if step[0] == "apply":
                    write(step[1])
                if node not in made:
                    made[node] = len(made)
                    steps.append(step)
            return made[node]

        def cited(reasons: Iterable[Instance]) -> list[list[Any]]:
            return [[write(name), *map(term, arguments)] for name, *arguments in reasons]

        def write(name: str) -> str:
            if name in begun:
                raise Gap("a lemma whose proof rests on itself")
            if name in written:
                return name
            written.add(name)
            if name.partition(" ")[0] in ("sum", "first", "last"):
                write(name.partition(" ")[2])
            elif name in self._definitions or name in self._owed or name in self._proofs:
                fact = self.logic.facts[name]
                own: dict[str, Any] = {"parameters": list(map(term, fact.parameters))}
                if name in self._owed and name not in self._proofs:
                    self._pay(name)
                if name in self._definitions:
                    steps.append({"define": name, **own, "as": term(self._definitions[name])})
                else:
                    begun.add(name)
                    steps.append({"lemma": name, **own, "states": term(fact.formula), "by": cited(self._proofs[name])})
                    begun.remove(name)
                    self._lemmas[fact.formula] = Proved(name, fact.parameters, fact.formula)
            return name

        for name, (formula, reasons) in goals.items():
            steps.append({"goal": name, "by": cited(self._needed(name, formula, reasons))})
        return steps

    def adopt(self, name: str) -> None:
        """The certificate has to define this function, which was made by the kernel's code but not for the claim."""
        self._definitions[name] = self.logic.facts[name].formula.arg(1)

    def _head(self, node: Node) -> list[str]:
        if name := self.name_of(node):
            return ["apply", name]
        sort = "" if node.get_type() in (INT, BOOL) else "real "
        if node.is_symbol():
            return [f"{sort}variable", bytes.fromhex(node.symbol_name()[2:]).decode()]
        if node.is_bool_constant():
            return ["and" if node.is_true() else "or"]
        return [f"{sort}number", str(node.constant_value())] if node.is_constant() else [_OPERATORS[node.node_type()]]
