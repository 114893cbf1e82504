"""Finds the few instances of lemmas that refute a question, among the thousands that Z3 makes on its way.

Z3 is ten times slower when it builds a proof. So it only reports its instances, and a second solver, which has no
quantifiers, says which of them it needs.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import z3

from ahat.kernel.rules.logic import M, Node, variable
from ahat.prove.certify.book import Gap
from ahat.prove.certify.translation import Translation
from ahat.prove.every.rules import Lemma
from ahat.prove.every.smt import NONLINEAR, Question, Theory

# Z3's search turns on the order of its terms, so it may not go as it did. Each try has the lemmas in another order,
# so much further depth, and so many times the steps.
TRIES = ((0, 2), (1, 2), (0, 3), (1, 3), (2, 3), (0, 8), (1, 8), (2, 20))
STEPS = 50_000_000  # of Z3's, for choosing among the instances


def instances(title: str, question: Question, own: Translation) -> Iterator[tuple[Lemma, dict[Node, Node]]]:
    """Lemmas of the question's theory, each with values for its variables. Those without variables all come."""
    theory = question.theory
    for order, (deeper, times) in enumerate(TRIES):
        solver = theory.solver(question.depth + deeper, question.resources * times, order=order)
        if (made := _made(solver, question.denied)) is not None and (needed := _needed(question, made)) is not None:
            break
    else:
        raise Gap(f"{title}, where Z3 did not find its proof again")
    converted = _Conversion(own, theory)
    for axiom, _, values, _ in (hint.children() for hint in needed):
        if axiom.qid().isdigit():
            names = (axiom.var_name(k).removeprefix("variable ") for k in range(axiom.num_vars()))
            pairs = zip(map(variable, names), map(converted.node, values.children()), strict=True)
            yield theory.origins[int(axiom.qid())], dict(pairs)
    yield from ((lemma, {}) for lemma, x in zip(theory.origins, theory.axioms, strict=True) if not z3.is_quantifier(x))


def _made(solver: Any, denied: Any) -> list[Any] | None:
    """If Z3 refutes the formula: each instance on its way, as inst(axiom, its denial there, bind(values), depth)."""
    context, hints = solver.ctx.ref(), dict[int, Any]()

    def note(_: object, address: int, *__: object) -> None:
        # Every clause comes by, so z3.OnClause, which wraps each in objects, would take most of the time.
        if z3.Z3_get_app_num_args(context, pointer := z3.to_Ast(address)) == 4:
            if (hint := z3.ExprRef(pointer, solver.ctx)).decl().name() == "inst":
                hints.setdefault(hint.arg(1).get_id(), hint)

    z3.Z3_solver_register_on_clause(context, solver.solver, None, callback := z3.Z3_on_clause_eh(note))
    solver.push()
    solver.add(denied)
    refuted = solver.check() == z3.unsat
    solver.reset()  # while the callback is still there
    del callback
    return list(hints.values()) if refuted else None


def _needed(question: Question, hints: Sequence[Any]) -> list[Any] | None:
    z3.reset_params()
    z3.set_param("auto_config", False, "smt.arith.nl", question.resources >= NONLINEAR)
    solver, switches = z3.SimpleSolver(), [z3.Bool(f"instance {k}") for k in range(len(hints))]
    solver.set(rlimit=STEPS, timeout=60_000)
    solver.add(question.denied, *(x for x in question.theory.axioms if not z3.is_quantifier(x)))
    solver.add(*(z3.Not(z3.And(on, hint.arg(1))) for on, hint in zip(switches, hints, strict=True)))
    if solver.check(*switches) != z3.unsat:
        return None
    return [hints[k] for k in sorted(int(on.decl().name().split()[1]) for on in solver.unsat_core())]


class _Conversion:
    """From Z3's terms in one of the search's theories to the kernel's."""

    def __init__(self, translation: Translation, theory: Theory) -> None:
        self.own, self.keys = translation, {symbol.symbol_name(): key for key, symbol in theory.functions.items()}
        self._known: dict[int, Node] = {}

    def node(self, term: Any) -> Node:
        if term.get_id() not in self._known:
            self._known[term.get_id()] = self._node(term, list(map(self.node, term.children())))
        return self._known[term.get_id()]

    def _node(self, term: Any, args: Sequence[Node]) -> Node:
        if term.decl().kind() == z3.Z3_OP_ANUM:
            return M.Int(z3.IntNumRef(term.ast, term.ctx).as_long())
        name = term.decl().name()
        if name in self.keys:
            return self.own.interpret(self.keys[name], args)
        if name.startswith("constant "):
            return variable(name.removeprefix("constant "))
        if name in ("div", "mod") and args[1].is_constant() and args[1].constant_value() > 0:
            return self.own.logic.apply("//" if name == "div" else "%", *args)
        if name == "-":
            return M.Times(M.Int(-1), *args) if len(args) == 1 else reduce(M.Minus, args)
        if name not in _OPERATORS:
            raise Gap(f"a term of Z3's with {name}")
        return _OPERATORS[name](*args)


_OPERATORS = {
    "true": M.TRUE,
    "false": M.FALSE,
    "not": M.Not,
    "and": M.And,
    "or": M.Or,
    "=>": M.Implies,
    "if": M.Ite,
    "+": M.Plus,
    "*": M.Times,
    "=": M.EqualsOrIff,
    "<=": M.LE,
    "<": M.LT,
    ">=": M.GE,
    ">": M.GT,
}
