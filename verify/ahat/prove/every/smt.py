"""Plain terms as formulas for Z3. A count, search or state is a function, and the rules say all that is known of it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import count as numbers
from time import monotonic
from typing import Any, NamedTuple

import z3
from pysmt.environment import get_env
from pysmt.solvers.z3 import Z3Converter
from pysmt.typing import BOOL, INT, REAL, FunctionType

from ahat.kernel.exact import Surd
from ahat.logic import build
from ahat.logic.terms import TESTS, Bound, Op, Recurrence, Term
from ahat.prove.every import rules
from ahat.prove.every.points import guesses
from ahat.prove.every.rules import Lemma, Prefix, Range

Formula = Any  # pysmt's
Scope = Mapping[str, Formula]
_M = get_env().formula_manager
_CONVERTER = Z3Converter(get_env(), z3.main_ctx())
# Some of Z3's nonlinear arithmetic counts no steps, so a generous clock stands behind the limit on them.
STEPS_PER_MS = 1000
NONLINEAR = 2_000_000  # a question with fewer steps takes a product for an unknown of its own
STEPS_PER_INSTANCE = 40  # matching counts no steps either
STEPS_PER_CHECK, STEPS_PER_NODE = 5_000, 500  # about what Python spends around a check, and on a node of a formula
CHECKS_PER_TIMEOUT = 500
WEIGHT = 2  # of one step of depth. Z3 charges 1, once, even for instances that weigh nothing.
_IDLE = z3.SimpleSolver()
_IDLE.check()
_checks = 0
_names = numbers()
_POINT = _M.Symbol("point", FunctionType(BOOL, [INT]))


class Answer(NamedTuple):
    proved: bool
    # Values under which the goal fails as far as the solver looked. They may belong to no word.
    model: Any = None
    # If it is proved: each instance that Z3 made, as inst(axiom, its denial there, bind(values), depth).
    made: Sequence[Any] = ()


def _variable(name: str) -> Formula:
    return _M.Symbol(f"variable {name}", INT)


def _constants(terms: Iterable[Term]) -> Scope:
    return {name: _M.Symbol(f"constant {name}", INT) for term in terms for name in term.free}


@cache
def _symbol(_: Hashable, signature: Any) -> Formula:
    return _M.Symbol(f"f{next(_names)}", signature)


@cache
def _equivalent(hypotheses: Formula, a: Formula, b: Formula) -> bool:
    """Whatever their functions are."""
    solver = z3.SimpleSolver()
    solver.set(rlimit=200_000)
    return bool(solver.check(*map(_CONVERTER.convert, (hypotheses, _M.Not(_M.Equals(a, b))))) == z3.unsat)


def _least(terms: Iterable[Term]) -> dict[str, Bound]:
    least: dict[str, Bound] = {}
    for term in terms:
        least |= {name: max(lo, least.get(name, lo)) for name, lo in rules.least_values(term).items()}
    return least


def granted(terms: Iterable[Term], scope: Scope) -> Formula:
    """What some terms take for granted of their variables."""
    return _M.And(_M.LE(_M.Int(lo), scope[name]) for name, lo in _least(terms).items() if isinstance(lo, int))


def _is_moving_prefix(count: Term) -> bool:
    """Whether such a count is positive is best left to the count: a search would bring a witness at every point."""
    return bool(count.free) and rules.as_prefixes(Range(count.data, *count.args)) is not None


def _is_search(count: Term) -> bool:
    plain = count.op is Op.SUM and count.args[2].boolean and not rules.is_prefix_count(count)
    return plain and not _is_moving_prefix(count)


class Theory:
    """The functions that some goals use, with the lemmas about them."""

    def __init__(self, hypotheses: Term, rounds: Sequence[Term] = (), light: bool = False) -> None:
        """States are unfolded in these rounds. A `light` theory knows less of prefix counts, and is quicker."""
        self.hypotheses, self.rounds, self.light = hypotheses, rounds, light
        self.axioms: list[Any] = []
        self.prefixes: list[Prefix] = []
        self.opaque: list[Term] = []
        self.divides = False  # by something other than a constant
        self.letters = 1  # in the alphabet, if any has come up
        self.functions: dict[Hashable, Formula] = {}
        self._known: dict[tuple[Any, ...], Formula] = {}
        self._pending: list[Callable[[], object]] = []
        self._by_condition: dict[Formula, Prefix] = {}
        self._letters: dict[Formula, Formula] = {}  # each with its bounds
        self._anchors: dict[str, tuple[Any, Any, Any]] = {}
        self._counted: list[Range] = []
        self.origins: list[Lemma] = []  # of the axioms, each of which has its index as its name

    # Lemmas

    def assume(self, lemmas: Iterable[Lemma]) -> None:
        for lemma in lemmas:
            self._pending.append(lambda lemma=lemma: self._quantify(lemma))  # type: ignore[misc]

    def _quantify(self, lemma: Lemma) -> None:
        scope = {name: _variable(name) for name in _least(lemma.terms)}
        points = [_M.Function(_POINT, [self.number(point, scope)]) for point in lemma.points]
        marked = _M.Implies(self.truth(lemma.when, scope), _M.And(points))
        body = _M.And(self.truth(lemma.term, scope), marked, *self.about(lemma, scope))
        axiom = _CONVERTER.convert(_M.Implies(granted(lemma.terms, scope), body))
        if scope:
            triggers = [_CONVERTER.convert(self._trigger(term, scope)) for term in lemma.triggers if term.free]
            if lemma.anchored:
                (argument,) = triggers[0].children()
                anchor = z3.Function(f"anchor of {triggers[0].decl().name()}", z3.IntSort(), z3.BoolSort())(argument)
                self._anchors[anchor.decl().name()], triggers[0] = (argument, anchor, triggers[0]), anchor
            pattern = z3.MultiPattern(*triggers) if triggers[1:] else triggers[0]
            axiom = z3.ForAll(
                [*map(_CONVERTER.convert, scope.values())],
                axiom,
                lemma.cost * WEIGHT,
                str(len(self.axioms)),
                patterns=[pattern],
            )
        self.axioms.append(axiom)
        self.origins.append(lemma)

    def about(self, lemma: Lemma, scope: Scope) -> list[Formula]:
        """What a lemma says of its trigger that no term can, since the constructors would simplify it away."""
        if lemma.rule not in ("bounds", "count", "letter"):
            return []
        (term,) = lemma.triggers
        own, constant = self.number(term, scope), _M.Int if term.whole else _M.Real
        if lemma.rule == "letter":
            return [self._letters[own]]
        if lemma.rule == "count":
            exists = self.truth(Range(term.data, *term.args).exists, scope)
            return [_M.And(_M.LE(_M.Int(0), own), _M.Iff(exists, _M.LT(_M.Int(0), own)))]
        ends = [(constant(term.lo), own)] if isinstance(term.lo, int) else []
        ends += [(own, constant(term.hi))] if isinstance(term.hi, int) else []
        return [_M.And(_M.LE(*pair) for pair in ends)]

    def _trigger(self, term: Term, scope: Scope) -> Formula:
        if term.op is Op.POS and _is_moving_prefix(count := term.args[0]):
            term = Range(count.data, *count.args).end(False)
        own = self._natural(term, scope)
        return _M.Function(_POINT, [own]) if term.op is Op.VAR else own

    def close(self) -> None:
        """Adds the lemmas about every function that has come up, and about those that they bring up."""
        while self._pending:
            self._pending.pop(0)()

    def _function(self, key: Hashable, sort: Any, arguments: Sequence[Formula], new: Callable[[], object]) -> Formula:
        if key not in self.functions:
            self.functions[key] = _symbol(key, FunctionType(sort, [INT] * len(arguments)) if arguments else sort)
            self._pending.append(new)
        return _M.Function(self.functions[key], arguments) if arguments else self.functions[key]

    def _of_range(self, members: Range, use: str, scope: Scope) -> Formula:
        def new() -> None:
            if use == "count":
                self._new_count(members)
            elif use == "exists":
                self.assume([*rules.search(members, False), Lemma(build.TRUE, [members.exists], guesses(members))])
            else:
                end, step = members.end(use == "last"), build.const(1 if use == "last" else -1)
                self._bound(end)
                if use == "last" or _is_moving_prefix(members.count):  # otherwise `exists` brings these
                    self.assume(rules.search(members, use == "last"))
                self.assume([*rules.found(members, use == "last"), Lemma(build.TRUE, [end], [build.add(end, step)])])

        arguments = [scope[name] for name in members.count.free]
        return self._function((members, use), BOOL if use == "exists" else INT, arguments, new)

    def _new_count(self, members: Range) -> None:
        self._quantify(Lemma(build.TRUE, [members.count], rule="count"))
        self.assume(rules.counting(members))
        for other in self._counted:
            self.assume([*rules.comparison(members, other), *rules.comparison(other, members)])
        # It pairs every two uses of a count, which swamps a shallow search.
        self.assume(own._replace(cost=3) for own in rules.comparison(members, members) if members.count.free)
        self._counted.append(members)

    def canonical(self, counted: Prefix) -> Prefix:
        """Counts of equivalent conditions are one function."""
        condition = self.number(counted.has(rules.A), {"@a": _variable("@a")})
        if condition not in self._by_condition:
            own_letters = [bounds for x, bounds in self._letters.items() if _variable("@a") in x.get_free_variables()]
            hypotheses = _M.And(self.truth(self.hypotheses, {}), *own_letters)
            alike = [pair for pair in self._by_condition.items() if pair[1].summand.boolean == counted.summand.boolean]
            same = (own for known, own in alike if _equivalent(hypotheses, condition, known))
            self._by_condition[condition] = next(same, counted)
        return self._by_condition[condition]

    def _prefix(self, counted: Prefix, end: Formula) -> Formula:
        counted = self.canonical(counted)

        def new() -> None:
            self.prefixes.append(counted)
            if counted.summand.boolean:
                self.assume(
                    [*rules.prefix_bounds(counted), *(rules.monotony if self.light else rules.prefix_order)(counted)]
                )

        return self._function(counted, INT, [end], new)

    def _letter(self, position: Formula, letters: int) -> Formula:
        def new() -> None:
            self._quantify(Lemma(build.TRUE, [build.letter(rules.A, letters)], [rules.A], rule="letter"))

        self.letters = letters
        letter, zero = self._function("letter", INT, [position], new), _M.Int(0)
        inside = _M.And(_M.LT(zero, position), _M.LE(position, self.number(build.LENGTH, {})))
        self._letters[letter] = _M.And(_M.LE(zero, letter), _M.LT(letter, _M.Ite(inside, _M.Int(letters), _M.Int(1))))
        return letter

    def _bound(self, term: Term) -> None:
        """Terms are simplified by their bounds, so the solver must know those too."""
        self._quantify(Lemma(build.TRUE, [term], rule="bounds"))

    def _unknown(self, term: Term, scope: Scope) -> Formula:
        """Some function of the term's variables, within its bounds."""

        def new() -> None:
            self.opaque += [] if term.op in (Op.SIZE, Op.FIND) else [term]
            self._bound(term)

        sort = BOOL if term.op in TESTS else INT if term.whole else REAL
        return self._function(term, sort, [scope[name] for name in term.free], new)

    # Terms

    def truth(self, term: Term, scope: Scope) -> Formula:
        if term.op is Op.CONST:
            return _M.Bool(bool(term.data))
        own = self._natural(term, scope)
        return own if own.get_type() == BOOL else _M.LT(_M.Int(0), own)

    def number(self, term: Term, scope: Scope) -> Formula:
        own = self._natural(term, scope)
        return _M.Ite(own, _M.Int(1), _M.Int(0)) if own.get_type() == BOOL else own

    def real(self, term: Term, scope: Scope) -> Formula:
        own = self.number(term, scope)
        return own if own.get_type() == REAL else _M.ToReal(own)

    def inside(self, binding: Term, scope: Scope) -> Scope:
        return {**scope, **{x: self.number(y, scope) for x, y in zip(binding.data, binding.args[1:], strict=True)}}

    def _natural(self, term: Term, scope: Scope) -> Formula:
        key = (term, *[scope[name] for name in term.free])
        if key not in self._known:
            self._known[key] = self._translate(term, scope)
        return self._known[key]

    def _translate(self, term: Term, scope: Scope) -> Formula:
        op, args = term.op, term.args
        value = self.number if term.whole else self.real
        constant = _M.Int if term.whole else lambda x: _M.Real(Fraction(int(x.numerator), int(x.denominator)))
        match op:
            case Op.CONST if not isinstance(term.data, Surd):
                return constant(term.data)
            case Op.VAR:
                return scope[term.data[0]]
            case Op.ADD if term is rules.COS:
                return self._function(term, REAL, [scope["x"], scope["y"]], lambda: self.assume(rules.cos()))
            case Op.ADD:
                offset, *weights = (value(build.const(c), {}) for c in term.data)
                return _M.Plus(offset, *(_M.Times(c, value(arg, scope)) for c, arg in zip(weights, args, strict=True)))
            case Op.MUL:
                return reduce(_M.Times, [value(arg, scope) for arg in args])
            case Op.DIV | Op.MOD if args[1].op is not Op.CONST:
                self.divides, operands = True, [self.number(arg, scope) for arg in args]
                return self._function(op, INT, operands, lambda: self.assume(rules.division(op)))
            case Op.DIV | Op.MOD if args[1] is build.ZERO:
                return _M.Int(0)
            case Op.DIV | Op.MOD:
                a, b = (self.number(arg, scope) for arg in args)
                # SMT-LIB rounds down only for a positive divisor.
                floor = _M.Div(a if args[1].data > 0 else _M.Minus(_M.Int(0), a), _M.Int(abs(args[1].data)))
                return floor if op is Op.DIV else _M.Minus(a, _M.Times(b, floor))
            case Op.RELU:
                return _M.Max(value(args[0], scope), constant(0))
            case Op.POS if _is_search(args[0]):
                return self._of_range(Range(args[0].data, *args[0].args), "exists", scope)
            case Op.POS | Op.ZERO | Op.SIGN:
                x = self.number(args[0], scope)
                zero = _M.Int(0) if x.get_type() == INT else _M.Real(0)
                if op is Op.SIGN:
                    return _M.Ite(_M.LT(zero, x), _M.Int(1), _M.Ite(_M.LT(x, zero), _M.Int(-1), _M.Int(0)))
                return _M.LT(zero, x) if op is Op.POS else _M.Equals(x, zero)
            case Op.NOT:
                return _M.Not(self.truth(args[0], scope))
            case Op.AND:
                return _M.And(self.truth(arg, scope) for arg in args)
            case Op.SWITCH:
                branches = [(self.truth if term.boolean else value)(arg, scope) for arg in args[1:]]
                if args[0].boolean:
                    return _M.Ite(self.truth(args[0], scope), branches[1], branches[0])
                scrutinee, result = self.number(args[0], scope), branches[0]
                if term.boolean:
                    cases = enumerate(zip(args[1:], branches, strict=True), int(args[0].lo))
                    return _M.Or(
                        _M.And(_M.Equals(scrutinee, _M.Int(k)), own) for k, (arg, own) in cases if arg is not build.ZERO
                    )
                for k, branch in enumerate(branches[1:], int(args[0].lo) + 1):
                    result = (
                        result if branch is branches[0] else _M.Ite(_M.Equals(scrutinee, _M.Int(k)), branch, result)
                    )
                return result
            case Op.LETTER:
                return self._letter(self.number(args[0], scope), term.data)
            case Op.AT | Op.FETCH:
                return self._natural(args[0], self.inside(term, scope))
            case Op.SUM if rules.is_prefix_count(term):
                return self._prefix(Prefix(args[2]), scope[rules.K.data[0]])
            case Op.SUM if args[2].boolean:
                members = Range(term.data, *args)
                if found := rules.as_prefixes(members):
                    return self.number(found[0].between(*found[1:]), scope)
                return self._of_range(members, "count", scope)
            case Op.FIND if term.data[0] != rules.WITNESS.data[0]:
                return self._of_range(Range(term.data[0], *args), "last" if term.data[1] else "first", scope)
            case Op.FIND if (ranked := rules.as_nth(term)) and (counted := self.canonical(ranked)) != ranked:
                return self._natural(counted.nth(rules.B), scope)
            case Op.BIT:
                return self._function(op, BOOL, [self.number(arg, scope) for arg in args], lambda: None)
            case Op.STATE:
                arguments = [self.number(arg, scope) for arg in args]
                sort = BOOL if term.data.boolean else INT
                return self._function(term.data, sort, arguments, lambda: self._new_state(term.data))
        return self._unknown(term, scope)

    def _new_state(self, recurrence: Recurrence) -> None:
        self.assume(rules.state_bounds(recurrence))
        for round_ in self.rounds:
            self.assume(rules.unfolding(recurrence, round_))

    # Questions

    def formula(self, term: Term, points: Iterable[Term] = ()) -> Any:
        """For Z3. Free variables become constants, the same in every formula."""
        scope = _constants((term, *points))
        marks = [_M.Function(_POINT, [self.number(point, scope)]) for point in points]
        return _CONVERTER.convert(_M.And(self.truth(term, scope), *marks, granted([term], scope)))

    def integer(self, term: Term) -> Any:
        return _CONVERTER.convert(self.number(term, _constants([term])))

    def steps(self) -> list[Lemma]:
        """What the rules say of every prefix count between K - 1 and K."""
        self.close()
        ranked = [own for own in self.prefixes if own.summand.boolean and own.nth(rules.B) in self.functions]
        return [*map(rules.step, self.prefixes), *map(rules.arrival, ranked)]

    def question(self, denied: Term, depth: int, resources: int, points: Sequence[Term] = ()) -> "Question":
        return Question(self, denied, self.formula(denied, points), depth, resources)

    def granting(self, lemmas: Sequence[Lemma], denied: Term, depth: int, resources: int) -> "Question":
        question = self.question(build.all_of((denied, rules.at_points(lemmas))), depth, resources)
        return question._replace(granting=lemmas)

    def solver(self, depth: int, resources: int, questions: int = 1) -> Any:
        """`depth` limits how far instances may lead from the question. `resources` are in Z3's own steps."""
        self.close()
        # A solver ignores these as its own settings, and reads the global ones when it is made.
        z3.set_param("smt.qi.eager_threshold", depth * WEIGHT + 1.0, "smt.qi.lazy_threshold", depth * WEIGHT + 1.0)
        z3.set_param("smt.qi.max_instances", resources * questions // STEPS_PER_INSTANCE)
        z3.set_param("auto_config", False, "smt.case_split", 1 if self.light else 3)  # 3 splits on the goal first
        z3.set_param("smt.arith.nl", resources >= NONLINEAR)
        solver = z3.SimpleSolver()
        solver.set(
            auto_config=False,
            mbqi=False,
            rlimit=resources,
            timeout=1000 + 5 * resources // STEPS_PER_MS,
            relevancy=0 if self.light else 2,
        )
        # An instance that costs the whole depth is made only for terms that cost nothing.
        anchors = [
            z3.ForAll([x], anchor, depth * WEIGHT, patterns=[term]) for x, anchor, term in self._anchors.values()
        ]
        solver.add(*self.axioms, *anchors)
        return solver


class Question(NamedTuple):
    """Whether a formula contradicts a theory."""

    theory: Theory
    term: Term
    denied: Any  # the term, for Z3
    depth: int
    resources: int
    # The term has these lemmas in K among its conjuncts, each at its points.
    granting: Sequence[Lemma] = ()
    made: Sequence[Any] = ()  # as in its `Answer`, once it is proved

    def ask(self, *more: Any) -> Answer:
        """Z3 may never find the same proof again, and building proofs makes it ten times slower. So it logs clauses."""
        solver, reasons = self.theory.solver(self.depth, self.resources), dict[int, Any]()

        def note(_: object, address: int, *__: object) -> None:
            # Most reasons come again and again, and z3.OnClause would wrap each in objects every time.
            if address not in reasons:
                reasons[address] = z3.ExprRef(z3.to_Ast(address), solver.ctx)

        z3.Z3_solver_register_on_clause(solver.ctx.ref(), solver.solver, None, callback := z3.Z3_on_clause_eh(note))
        solver.push()
        solver.add(self.denied, *more)
        model = model_of(solver, result := check(solver))
        solver.reset()
        del callback  # only now that nothing can call it
        if result != z3.unsat:
            return Answer(False, model)
        return Answer(True, made=[x for x in reasons.values() if x.num_args() == 4 and x.decl().name() == "inst"])

    def shortest(self, least: int) -> int:
        """About the least n in a model, or `least` if that is larger."""

        def length(most: int | None) -> int | None:
            bound = build.TRUE if most is None else build.at_most(build.LENGTH, build.const(most))
            model, n = self.ask(self.theory.formula(bound)).model, self.theory.integer(build.LENGTH)
            return None if model is None else int(model.eval(n, model_completion=True).as_long())

        most = (least and length(least)) or length(None) or 0
        while least < most:
            middle = (least + most) // 2
            least, most = (middle + 1, most) if (n := length(middle)) is None else (least, n)
        return least


def model_of(solver: Any, result: Any) -> Any:
    """If the solver found no contradiction among all the instances that it may try."""
    saturated = result == z3.sat or (result == z3.unknown and "incomplete" in solver.reason_unknown())
    try:
        return solver.model() if saturated else None
    except z3.Z3Exception:
        return None


class _Unsearching(Theory):
    def _of_range(self, members: Range, use: str, scope: Scope) -> Formula:
        """Of a count or a search it knows the bounds alone. The lemmas that relate them grow with every pair."""
        own = self._unknown(members.count if use in ("count", "exists") else members.end(use == "last"), scope)
        return _M.LT(_M.Int(0), own) if use == "exists" else own


class Arithmetic:
    """Proves the many small facts by which terms are simplified, from the bounds and the order of counts alone."""

    def __init__(self, hypotheses: Term) -> None:
        self.theory = _Unsearching(hypotheses, light=True)
        formula = self.theory.formula(hypotheses)
        self.solver = self.theory.solver(0, 30_000, 100_000)
        self.solver.add(formula)
        self.told = len(self.theory.axioms)

    def question(self, term: Term) -> Question:
        """What `holds` asks, with no lemmas about other terms."""
        hypotheses = self.theory.hypotheses
        return _Unsearching(hypotheses, light=True).question(build.all_of((hypotheses, build.negate(term))), 0, 200_000)

    def holds(self, term: Term) -> bool:
        if term.op is Op.CONST:
            return term is build.TRUE
        denied = self.theory.formula(build.negate(term))
        self.theory.close()
        self.solver.assert_exprs(self.theory.axioms[self.told :])
        self.told = len(self.theory.axioms)
        self.solver.push()
        self.solver.assert_exprs(denied)
        result = check(self.solver)
        self.solver.pop()
        return bool(result == z3.unsat)


def check(solver: Any, *assumptions: Any) -> Any:
    """Z3 says `canceled` both at its limit on steps, which are counted already, and when its clock runs out."""
    global _checks
    steps, start = steps_taken(), monotonic()
    result = solver.check(*assumptions)
    stopped = result == z3.unknown and solver.reason_unknown() in ("canceled", "timeout")
    # Only the clock lets a check take longer than `Theory.solver` allows for the steps that it made.
    late = stopped and 1000 * (monotonic() - start) >= 1000 + 5 * (steps_taken() - steps) // STEPS_PER_MS
    _checks += CHECKS_PER_TIMEOUT if late else 1
    return result


def steps_taken() -> int:
    """By all solvers so far, and for putting the questions."""
    return (
        int(_IDLE.statistics().get_key_value("rlimit count"))
        + _checks * STEPS_PER_CHECK
        + len(_M.formulae) * STEPS_PER_NODE
    )
