"""Finds an invariant of the prefix counts, by joining each counterexample to induction into its class of positions.

The result is only a guess, and goes through the induction rule.
"""

import re
from collections.abc import Generator, Iterable, Sequence
from math import gcd
from typing import Any

import z3
from flint import fmpz_mat

from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.prove.every.rules import K
from ahat.prove.every.smt import Theory, check, model_of, steps_taken
from ahat.prove.every.templates import Template

RESOURCES = 1_000_000  # of Z3's steps, for one question
BUDGET = 30_000_000  # and for all
Key = tuple[int, ...]
_VALUE = re.compile(r"\(define-fun now(\d+) \(\) Int\s+(?:\(- (\d+)|(\d+))")
# By the least and the greatest sign: a comparison with 0.
_RELATIONS = {(-1, -1): "<", (-1, 0): "<=", (0, 0): "=", (0, 1): ">=", (1, 1): ">"}


class _Class:
    """The affine hull of some points, and the signs that the forms have had there."""

    def __init__(self, forms: int) -> None:
        self.points: list[list[int]] = []
        self.equations: list[list[int]] = []  # a constant, then a coefficient for each number
        self.signs = [(1, -1)] * forms

    def join(self, point: Sequence[int], forms: Sequence[int]) -> None:
        self.points.append([1, *point])
        basis, size = fmpz_mat(self.points).nullspace()
        rows = [[int(x) for x in row] for row in basis.transpose().tolist()[:size]]
        self.equations = [[x // gcd(*row) for x in row] for row in rows]
        signs = [(x > 0) - (x < 0) for x in forms]
        self.signs = [(min(lo, x), max(hi, x)) for (lo, hi), x in zip(self.signs, signs, strict=True)]


def _numeral(x: int) -> str:
    return str(x) if x >= 0 else f"(- {-x})"


class _Search:
    """Z3 has a constant for each term of the template at K and at K - 1. Classes are told to it as text, for speed."""

    def __init__(self, theory: Theory, template: Template, given: Term) -> None:
        def distinct(terms: Iterable[Term]) -> list[Term]:
            return [*{theory.integer(term).get_id(): term for term in terms if term.op is not Op.CONST}.values()]

        self.tests, self.numbers, self.forms = map(distinct, template[:3])
        terms = [*self.tests, *self.numbers, *self.forms]
        names = {"now": K, "before": build.subtract(K, build.ONE)}
        facts = [
            z3.Int(f"{name}{k}") == theory.integer(build.bind(term, {K.data[0]: place}))
            for name, place in names.items()
            for k, term in enumerate(terms)
        ]
        facts += [z3.Bool("first") == theory.formula(build.is_zero(K))]
        facts.append(theory.formula(build.all_of((given, build.at_most(build.ZERO, K), build.at_most(K, build.LAST)))))
        self.solver = theory.solver(1, RESOURCES, BUDGET // RESOURCES)
        self.solver.add(*facts)
        self.solver.from_string("".join(f"(declare-const {name}{k} Int)" for name in names for k in range(len(terms))))
        self.classes: dict[Key, _Class] = {}

    def run(self) -> Generator[None, None, bool]:
        """The invariant only grows, so a class that leads nowhere new is finished until it grows itself."""
        pending: dict[Key | None, Any] = {None: [z3.Bool("first")]}
        start, spent, joins = steps_taken(), 0, 0
        while pending:
            source = next(reversed(pending))
            result = check(self.solver, *pending[source])
            if result == z3.unsat:
                del pending[source]
                continue
            joins += 1
            if (model := model_of(self.solver, result)) is None or spent > BUDGET:
                return False
            if joins % 16 == 0:
                spent += steps_taken() - start
                yield
                start = steps_taken()
            key = self._join(model.sexpr())
            self.solver.from_string(
                f"(declare-const from{joins} Bool)(assert (not {self._text(key, 'now')}))"
                f"(assert (=> from{joins} {self._text(key, 'before')}))"
            )
            pending.pop(key, None)
            pending = {key: [z3.Bool(f"from{joins}"), z3.Not(z3.Bool("first"))], **pending}
        return True

    def _join(self, model: str) -> Key:
        found = {int(k): -int(negative) if negative else int(x) for k, negative, x in _VALUE.findall(model)}
        values = iter(found.get(k, 0) for k in range(len(self.tests) + len(self.numbers) + len(self.forms)))
        key, point, forms = (tuple(next(values) for _ in own) for own in (self.tests, self.numbers, self.forms))
        self.classes.setdefault(key, _Class(len(forms))).join(point, forms)
        return key

    def _text(self, key: Key, name: str) -> str:
        own, numbers, forms = self.classes[key], len(key), len(key) + len(self.numbers)
        parts = [f"(= {name}{k} {_numeral(x)})" for k, x in enumerate(key)]
        for constant, *row in own.equations:
            summands = " ".join(f"(* {_numeral(c)} {name}{k})" for k, c in enumerate(row, numbers) if c)
            parts.append(f"(= (+ {_numeral(constant)} {summands}) 0)")
        parts += [f"({_RELATIONS[x]} {name}{k} 0)" for k, x in enumerate(own.signs, forms) if x in _RELATIONS]
        return f"(and true {' '.join(parts)})"

    def term(self, key: Key) -> Term:
        own = self.classes[key]
        parts = [build.equal(test, build.const(x)) for test, x in zip(self.tests, key, strict=True)]
        parts += [build.is_zero(build.linear(zip(row, self.numbers, strict=True), c)) for c, *row in own.equations]
        for form, (lo, hi) in zip(self.forms, own.signs, strict=True):
            parts += [build.at_most(build.const(lo), form)] if lo >= 0 else []
            parts += [build.at_most(form, build.const(hi))] if hi <= 0 else []
        return build.all_of(parts)


def infer(theory: Theory, template: Template, given: Term) -> Generator[None, None, Term | None]:
    """An invariant in K that seems inductive, and says nothing of the positions after N. It pauses now and then."""
    search = _Search(theory, template, given)
    found = yield from search.run()
    return build.any_of([build.less(build.LAST, K), *map(search.term, search.classes)]) if found else None
