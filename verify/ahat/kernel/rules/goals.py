"""A claim about all the words of some lengths, as formulas in the logic that have to become facts."""

from dataclasses import replace

from pysmt.typing import INT

from ahat.kernel import conditions as kinds
from ahat.kernel.claims import Automaton, Labelling, Proposition
from ahat.kernel.errors import Undecided
from ahat.kernel.expression import Expression
from ahat.kernel.formulas import Expr
from ahat.kernel.moments import counters, loops_at
from ahat.kernel.rules.logic import Logic, M, Node, between, choose, equal, less, linear, shifted, variable
from ahat.kernel.rules.runs import I, J, Run, round_of
from ahat.kernel.rules.words import Words, form_at
from ahat.kernel.weights import END, Attention, Weights


class Goals:
    def __init__(
        self, logic: Logic, claim: Proposition, shortest: int, longest: int | None, size: int | None, tokens: str = ""
    ) -> None:
        """The lengths are from 1 on, so that the sequence is not empty. Without a `size`, that is the length."""
        assert shortest > 0
        self.logic, self.words = logic, (words := Words(logic, claim.model.alphabet))
        self.run, decodes = self._decoding(claim, tokens) if tokens else (Run(words, claim.model, "model"), {})
        self.other = Run(words, claim.against, "other") if isinstance(claim.against, Weights) else None
        words.last, at = words.last if decodes else self.run.last, {"size": words.n if size is None else M.Int(size)}
        logic.assume("lengths", [], between(shortest, words.n, words.n if longest is None else longest))
        for definition in claim.definitions:
            words.definition(definition)
        for k, formula in enumerate(claim.assumptions):
            logic.assume(f"assumption {k}", [], words.term(formula, at, {}))
        self.formulas = {"the model has a run": M.And(words.needs), **decodes}
        self.formulas |= {f"condition {k}": self._condition(own) for k, own in enumerate(claim.conditions)}
        if claim.against is not None:
            listed = between(1, I, words.n) if claim.model.outputs_list else M.TRUE()
            self.formulas["the output"] = M.Implies(listed, self._output(claim.against))

    def _decoding(self, claim: Proposition, tokens: str) -> tuple[Run, dict[str, Node]]:
        """Rule of decoding: if no position learns of later ones, a run on so many tokens is the last run, provided that
        they are within the budget, each is the label before it and does not stop, and the last label does."""
        model, words = claim.model, self.words
        if not model.generate or model.looks_ahead or model.padding.constant != 0 or claim.conditions:
            raise Undecided("the rule of decoding is for the output of a model that neither looks ahead nor pads")
        words.last = shifted(words.n, int(model.eos is not None))
        for definition in claim.definitions:
            words.definition(definition)
        run = Run(words, replace(model, generate=None, padding=Expression(tokens, ("n",), "steps")), "model", True)
        got, stop, budget = self.labels(run, I), model.generate.stop, run.count(model.generate.steps)
        going = M.Or(M.And(got[x], run.chose(I, k)) for k, x in enumerate(got) if x not in stop)
        right = M.Ite(less(I, run.last), going, M.Or(got[x] for x in got if x in stop))
        words.needs.append(M.LE(run.last, M.Plus(words.last, budget)))
        return run, {"decoding": M.Implies(between(words.last, I, run.last), right)}

    def labels(self, run: Run, p: Node = None) -> dict[str, Node]:
        """Whether each label is the output, or the one at a position p; of a list, the i-th."""
        tail = linear([(1, run.last), (-1, self.words.n), (1, I)])
        p = {"last": run.last, "first": run.first, "each": I, "tail": tail}[run.model.readout_at] if p is None else p
        scores = {label: form_at(form, run.streams[END.place], p) for label, form in run.model.readout.items()}
        return {own: M.And(less(y, x) for label, y in scores.items() if label != own) for own, x in scores.items()}

    def _output(self, against: object) -> Node:
        got, no = self.labels(self.run), M.FALSE()
        if self.other is not None:
            theirs, alike = self.labels(self.other), self.other.model.outputs_list == self.run.model.outputs_list
            return M.And(M.Bool(alike), *(M.Iff(got.get(x, no), theirs.get(x, no)) for x in {**got, **theirs}))
        if isinstance(against, Labelling):
            value = self.words.term(against.term, {"i": I}, {})
            numbers = [int(x) for x in got if x.isascii() and x.removeprefix("-").isdigit()]
            named = ((x, against.name(x)) for x in (range(len(against.labels)) if against.labels else numbers))
            return M.Or(M.And(equal(value, x), got.get(label, no)) for x, label in named)
        if not isinstance(against, Automaton) or self.run.model.outputs_list:
            raise Undecided("the kernel has no rule for this kind of claim")
        # The automaton's state after k letters.
        k = variable("k")
        state, before = self.logic.declare("automaton", [k], INT), self.logic.apply("automaton", shifted(k, -1))
        following = before
        for source, row in enumerate(against.transitions):
            for token, target in zip(against.alphabet, row, strict=True):
                following = choose(M.And(equal(before, source), self.words.is_token(token, k)), target, following)
        self.logic.assume("automaton", [k], equal(state, choose(less(0, k), following, against.start)))
        accepts = M.Or(equal(self.logic.apply("automaton", self.words.n), x) for x in sorted(against.accepting))
        return M.Ite(accepts, got.get("1", no), got.get("0", no))

    def term(self, e: Expr, place: str, i: Node = I) -> Node:
        """As a claim reads it at a place."""
        run, inside = self.run, loops_at(self.run.model, place)
        begun = run.counts | {loop: round_of(loop) for loop in inside}
        rounds = {name: begun[loop] if loop else M.Int(0) for name, loop in counters(run.model, place).items()}
        return self.words.term(e, {**rounds, "i": i, "j": J}, run.streams[place])

    def _condition(self, own: kinds.Condition) -> Node:
        run, due = self.run, []
        for loop in loops_at(run.model, own.place):
            least = {"all": 0, "each": 1, "last": run.counts[loop]}[own.rounds] if loop == own.place else 1
            due.append(between(least, round_of(loop), run.counts[loop]))
        return M.Implies(M.And(*due, run.has(I), self.term(own.where, own.place)), self._demand(own))

    def _demand(self, own: kinds.Condition) -> Node:
        run, place = self.run, own.place
        match own:
            case kinds.IsTrue():
                return self.term(own.formula, place)
            case kinds.Encodes():
                x, kind = self.term(own.meaning, place), own.value.kind
                wanted = [choose(x, 1, -1)] if kind == "flag" else self.words.unit([x, 1]) if kind == "hash" else [x]
                wanted = [equal(x, k) for k in range(len(own.value.labels))] if kind == "symbol" else wanted
                held = (form_at(form, run.streams[place], I) for form in own.value.forms)
                return M.And(equal(*pair) for pair in zip(held, wanted, strict=True))
            case kinds.Unchanged():
                now, then = (run.at(place, f"channel {own.channel}", shifted(round_of(place), d), I) for d in (0, -1))
                return equal(now, then)
            case kinds.ReadIsNonzero() | kinds.ReadHasLength():
                group = run.model.sublayers[place].groups[own.group]
                vectors = ([run.at(place, f"read {x}", p) for x in group] for p in (I, run.first))
                here, there = map(self.words.square, vectors)
                if isinstance(own, kinds.ReadIsNonzero):
                    return less(0, here)
                return equal(here, there if own.square is None else self.term(own.square, place, run.first))
        sublayer = run.model.sublayers[place]
        assert isinstance(own, kinds.OfHead | kinds.NewKey) and isinstance(sublayer, Attention)
        head, name = sublayer.heads[own.head], f"heads[{own.head}]"
        wins = run.at(place, f"{name} wins", I, J)
        match own:
            case kinds.NewKey():
                same = (equal(*(run.at(place, f"{name} key {d}", p) for p in (I, J))) for d in range(len(head.key)))
                return M.Not(M.And(run.has(J), less(J, I), self.term(own.where, place, J), *same))
            case kinds.WinnersAre():
                return M.Implies(run.has(J), M.Iff(wins, self.term(own.formula, place)))
            case kinds.WinnerIs():
                return M.Iff(wins, equal(J, self.term(own.position, place)))
        assert isinstance(own, kinds.HasWinner)
        count = self.logic.total(run.name(place, f"{name} wins"), [*run.rounds(place), I], *run.visible(head))
        if own.anchored:
            return M.And(run.at(place, f"{name} wins", I, run.first), less(count, 3))
        return equal(count, 1) if own.alone else less(0, count)
