"""Hints, and conditions on the inside of a run: the search's terms for them say what the kernel's formulas do."""

from collections.abc import Iterator, Sequence
from typing import Any

from ahat.derive.piecewise import Value, leaves
from ahat.derive.probes import Inspection
from ahat.derive.signs import without_scale
from ahat.derive.walk import Stage
from ahat.kernel import conditions as kinds
from ahat.kernel.conditions import Condition, Encodes
from ahat.kernel.formulas import BINDERS, QUANTIFIERS, Expr
from ahat.kernel.moments import counters, loops_at
from ahat.kernel.rules.logic import M, Node, equal, real
from ahat.kernel.rules.runs import I, J, round_of
from ahat.kernel.rules.words import form_at
from ahat.logic import build
from ahat.logic.conditions import demand, inner_term, whole_condition
from ahat.logic.formula import term_of
from ahat.logic.probes import OTHER, Probe, form_term
from ahat.logic.terms import Op, Term, subterms
from ahat.prove.certify.book import Instance, at, nodes_in
from ahat.prove.certify.geometry import all_equal
from ahat.prove.certify.reals import HERE, found, ranges_in
from ahat.prove.certify.setting import Channels, Replay, Setting
from ahat.prove.certify.sublayers import Sublayer
from ahat.prove.certify.sums import termwise
from ahat.prove.certify.written import Variables, Written
from ahat.prove.every.smt import Scope


def _outside_binders(term: Term) -> Sequence[Term]:
    if term.op in (Op.AT, Op.FETCH):
        return term.args[1:]
    return term.args[:2] if term.op in (Op.SUM, Op.FIND) else term.args


class Inner:
    """One stage of a run, as a hint or a condition sees it."""

    def __init__(self, setting: Setting, stage: Stage[Any], channels: Channels, sublayer: Sublayer | None) -> None:
        self.setting, self.channels, self.sublayer = setting, channels, sublayer
        self.reals, self.geometry, self.place = setting.reals, setting.reals.geometry, stage.point.place
        self.seen = Inspection(self.reals.run.derivation, stage._replace(frame=Replay(setting, self.place)))
        self.scope = {**HERE, **{name: self.reals.node(t) for name, t in stage.rounds.items()}}

    def probed(self, term: Term, scope: Scope) -> Iterator[Instance]:
        """A term with probes has the value of the inspection's, but for what is inside its counts and searches."""
        reals, seen = self.reals, self.seen

        for own in subterms([term], _outside_binders):
            match own.op:
                case Op.PROBE:
                    yield from at(self._probe(own.data), {I: scope["i"]})
                case Op.AT | Op.FETCH:
                    values = dict(zip(own.data, map(seen.term, own.args[1:]), strict=True))
                    yield from self.probed(
                        own.args[0], {**scope, **{x: reals.node(y, scope) for x, y in values.items()}}
                    )
                    if not own.whole:
                        yield from reals.moved(seen.value(own.args[0]), values, own.op, scope)
                        yield from reals.constant_hashes(seen.value(own))
                case Op.POS | Op.ZERO | Op.SIGN if own.mentions(Op.PROBE) or not own.args[0].whole:
                    yield from reals.signs(seen.value(own.args[0]), scope)
                case Op.MUL if len(own.args) == 2 and own.args[0] is own.args[1] and not own.whole:
                    yield from reals.squares([seen.value(own.args[0])], scope)
                case Op.MUL if len(own.args) == 2 and own.mentions(Op.PROBE) and not own.whole:
                    a, b = map(seen.value, own.args)
                    yield from reals.products(a, b, scope)
                    yield from (("times", reals.value(a, scope), real(c)) for c in (-1, 0, 1))
                case Op.QUOT if own.mentions(Op.PROBE):
                    yield from reals.quotients(seen.value(own.args[0]), seen.value(own.args[1]), scope)
                case Op.UNIT if not own.args[0].whole:
                    yield from (
                        x for leaf in leaves(seen.value(own.args[0])) for x in reals.direction([leaf, build.ONE], scope)
                    )
                    constants = [leaf for leaf in leaves(seen.value(own.args[0])) if leaf.op is Op.CONST]
                    yield from (reals.constant_unit(without_scale([leaf, build.ONE])) for leaf in constants)
                case Op.UNIT:
                    yield self.geometry.signs(*reals.nodes(map(seen.term, own.args), scope))

    def _probe(self, probe: Probe) -> Iterator[Instance]:
        if probe.kind == "channel":
            yield from self.channels[probe.name].known[self.seen.after[probe.name]].reasons
            return
        assert self.sublayer is not None
        if probe.kind == "square":
            entries = [self.sublayer.read[name] for name in self.sublayer.layer.groups[probe.index]]
            yield from (
                *(x for own in entries for x in own.reasons),
                *self.reals.squares([own.value for own in entries]),
            )
        elif probe.kind == "key":
            yield from self.sublayer.heads[probe.head].key[probe.index].reasons

    def _encoded(self, own: Encodes) -> Iterator[Instance]:
        """From the search's `demand` to the value's forms being the encoding."""
        reals, seen, scope = self.reals, self.seen, self.scope
        yield from self.probed(demand(own, reals.run.model), scope)
        if own.value.kind == "hash":
            held, meaning = [seen.value(form_term(form)) for form in own.value.forms], inner_term(own.meaning)
            yield from reals.squares(held, scope)
            number = reals.node(seen.term(meaning), scope), M.Int(1)
            yield self.geometry.completed(*(reals.value(x, scope) for x in held), *number)
            if meaning.op is Op.CONST:
                yield reals.constant_unit([meaning, build.ONE])

    def hinted(self, hint: Encodes, value: Value) -> Iterator[Instance]:
        fact = self.seen.now(demand(hint, self.reals.run.model))
        yield from (self.setting.fact(f"the hint for {hint.subject}", fact), *self._encoded(hint))
        yield from (*self.reals.bounds([value]), *self.reals.whole_bounds([fact]))

    def condition(self, ours: Condition) -> Term:
        """The search's term for it."""
        return self.seen.now(whole_condition(ours, self.reals.run.model))

    def agrees(self, ours: Condition, own: Condition) -> Iterator[Instance]:
        """That term says what the kernel's reading of the condition does."""
        reals, seen, scope, run = self.reals, self.seen, self.scope, self.setting.run
        yield from reals.whole_bounds([self.condition(ours)])
        yield from self.probed(whole_condition(ours, reals.run.model), scope)
        written = _Reading(self)
        yield from written.at(own.where)
        match own:
            case kinds.IsTrue():
                yield from written.at(own.formula)
            case kinds.Encodes():
                assert isinstance(ours, Encodes)
                yield from (*written.at(own.meaning), *self._encoded(ours))
                if own.value.kind == "hash":
                    yield from self._hash(
                        written.node(own.meaning, written.variables),
                        reals.node(seen.term(inner_term(ours.meaning)), scope),
                    )
            case kinds.ReadHasLength():
                yield from at(self._probe(Probe("square", index=own.group)), {I: run.first})
                yield from () if own.square is None else written.at(own.square)
            case kinds.OfHead() | kinds.NewKey():
                yield from self._of_head(ours, own, written)

    def _hash(self, meaning: Node, number: Node) -> Iterator[Instance]:
        """The kernel's unit vector along (meaning, 1) is the hash."""
        geometry, pair = self.geometry, (number, M.Int(1))
        ours = [geometry.times(x, geometry.inverse_root(geometry.dot(pair, pair))) for x in pair]
        theirs = self.setting.run.words.unit([meaning, 1])
        yield from geometry.unfolded(pair)
        yield geometry.fact(
            all_equal(theirs, ours), equal(meaning, number), whole=[x for x in (meaning, number) if not x.is_constant()]
        )

    def _of_head(self, ours: Condition, own: kinds.OfHead | kinds.NewKey, written: "_Reading") -> Iterator[Instance]:
        """The search counts positions j, and the kernel speaks of any one."""
        assert self.sublayer is not None
        reals, head, scope = self.reals, self.sublayer.heads[own.head], self.scope
        term = demand(ours, reals.run.model)
        counts = [
            x for x in subterms([term], lambda x: () if x.op is Op.SUM else x.args) if x.op is Op.SUM and x.data == "j"
        ]
        counts = [x for x in counts if x.mentions(Op.PROBE)]
        if isinstance(own, kinds.HasWinner):
            for count in counts:
                w, reasons = termwise(
                    reals.book, head.total(head.series("wins")), reals.node(self.seen.term(count), scope)
                )
                yield from (*reasons, *head.attended(w))
            yield from head.some_winner()[1]
            yield from head.attended(reals.node(reals.run.derivation.layout.first)) if own.anchored else ()
            return
        for count in counts:
            yield from self.probed(count.args[2], scope)
            plain = reals.plain(self.seen.term(count))
            yield from reals.whole_bounds([self.seen.term(count.args[2])], scope)
            yield from (found(reals, *members, J) for members in ranges_in(reals, plain, scope))
        if isinstance(own, kinds.NewKey):
            yield from at(written.at(own.where), {I: J})
            return
        yield from head.attended(J)
        assert isinstance(own, kinds.WinnersAre | kinds.WinnerIs)
        yield from written.at(own.formula if isinstance(own, kinds.WinnersAre) else own.position)


class _Reading(Written):
    """For texts that may read the run's values."""

    def __init__(self, inner: Inner) -> None:
        super().__init__(inner.reals.certified.stock, lambda term: inner.reals.plain(inner.seen.term(term)))
        self.inner, run = inner, inner.setting.run
        inside = loops_at(run.model, inner.place)
        begun = {**run.counts, **{loop: round_of(loop) for loop in inside}}
        rounds = {
            name: (M.Int(0) if loop is None else begun[loop], build.var(name))
            for name, loop in counters(run.model, inner.place).items()
        }
        self.variables: Variables = {**rounds, "i": (I, build.POSITION), "j": (J, OTHER)}
        self.stream, self.guard = run.streams[inner.place], inner.setting.guard

    def at(self, e: Expr) -> list[Instance]:
        return self.agrees(e, self.variables)

    def agrees(self, e: Expr, variables: Variables) -> list[Instance]:
        inner, terms, scope = self.inner, {name: own for name, (_, own) in variables.items()}, self.scope(variables)
        reasons = super().agrees(e, variables)
        for part in nodes_in([e], lambda x: () if x.op in (*BINDERS, *QUANTIFIERS) else x.args):
            if part.op in ("value", "/") or (part.op in ("compare", "*") and any(x.sort == "real" for x in part.args)):
                reasons += inner.probed(term_of(part, terms), scope)
            if part.op == "value" and part.data[0].kind == "hash":
                p = self.node(part.args[0], variables)
                reasons.append(inner.geometry.negated(*(form_at(x, self.stream, p) for x in part.data[0].forms)))
            if part.op in ("*", "/") and part.sort == "real":
                a, b = (inner.seen.value(term_of(x, terms)) for x in part.args)
                reasons += inner.reals.products(a, b, scope) if part.op == "*" else inner.reals.quotients(a, b, scope)
        return reasons
