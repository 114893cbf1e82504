"""Finds the few instances of lemmas that refute a question, among the thousands that Z3 made on its way."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import z3

from ahat.kernel.rules.logic import M, Node, variable
from ahat.prove.certify.book import Gap
from ahat.prove.certify.translation import Translation
from ahat.prove.every.rules import Lemma
from ahat.prove.every.smt import Question, Theory

# Z3's engine for arithmetic, how it picks its cases, and its steps. The time varies widely, so fresh starts pay.
TRIES = [(*own, steps) for steps in (6_000_000, 30_000_000, 200_000_000) for own in ((2, 3), (6, 1), (2, 1))]
FEW = 30  # instances, which are not worth choosing from


def instances(title: str, question: Question, own: Translation) -> Iterator[tuple[Lemma, dict[Node, Node]]]:
    """Lemmas of a refuted question's theory, each with values for its variables. All those without variables come."""
    theory, converted = question.theory, _Conversion(own, question.theory)
    ground = {k: axiom for k, axiom in enumerate(theory.axioms) if not z3.is_quantifier(axiom)}
    made = list({x.arg(1).get_id(): x for x in question.made if x.arg(0).qid().isdigit()}.values())
    for instance in made if len(made) <= FEW else _needed(title, [question.denied, *ground.values()], made):
        axiom, _, values, _ = instance.children()
        names = (axiom.var_name(k).removeprefix("variable ") for k in range(axiom.num_vars()))
        pairs = zip(map(variable, names), map(converted.node, values.children()), strict=True)
        yield theory.origins[int(axiom.qid())], dict(pairs)
    yield from ((theory.origins[k], {}) for k in ground)


def _needed(title: str, formulas: Sequence[Any], made: Sequence[Any]) -> list[Any]:
    """Those of the instances that a solver without quantifiers needs to refute the formulas."""
    switches = [z3.Bool(f"instance {k}") for k in range(len(made))]
    premises = [z3.Not(z3.And(on, own.arg(1))) for on, own in zip(switches, made, strict=True)]
    for engine, cases, steps in TRIES:
        z3.reset_params()
        z3.set_param("auto_config", False, "smt.arith.solver", engine, "smt.case_split", cases)
        solver = z3.SimpleSolver()
        solver.set(rlimit=steps, timeout=steps // 1000)
        solver.add(*formulas, *premises)
        answer = solver.check(*switches)
        z3.reset_params()
        if answer == z3.unsat:
            return [made[k] for k in sorted(int(on.decl().name().split()[1]) for on in solver.unsat_core())]
    raise Gap(f"{title}, where Z3 did not find its proof again")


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
