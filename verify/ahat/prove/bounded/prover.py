"""Proves or refutes a claim for every word of one length."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf, prod

import numpy as np

from ahat.automata.automaton import Automaton
from ahat.claims.claim import Instance
from ahat.claims.inner import Hinted, hinted
from ahat.claims.judge import judge
from ahat.claims.vocabulary import Vocabulary
from ahat.derive.probes import Inspection
from ahat.errors import Mismatch, Undecided
from ahat.execute.engine import Engine, reference_seconds
from ahat.kernel.claims import Labelling
from ahat.kernel.conditions import Condition, OfLabel, WinnerIs
from ahat.kernel.exact import Real, by_value
from ahat.kernel.weights import Output, Word
from ahat.logic import build
from ahat.logic.conditions import inner_term, whole_condition
from ahat.logic.formula import assumption_term, term_of
from ahat.logic.terms import Term
from ahat.prove.bounded import smtlib
from ahat.prove.bounded.backend import Assignment
from ahat.prove.bounded.decoding import Decoded
from ahat.prove.bounded.encoder import Encoder
from ahat.prove.bounded.enumeration import all_words, enumerated_labels
from ahat.prove.bounded.graph import FALSE, TRUE, All, Graph, Guard
from ahat.prove.bounded.guarded import Cases, TooLarge, merge
from ahat.prove.bounded.margin import smallest_margin
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.bounded.smtlib import Obligation
from ahat.prove.bounded.solver import BackendName, Solver
from ahat.prove.bounded.symbolic import Labels, SymbolicRun
from ahat.prove.bounded.tables import FEW_COUNTS, MANY_COUNTS, Tables
from ahat.race import Plain, finish, race
from ahat.transformer.model import Transformer
from ahat.transformer.readable import show_output

MOST_ENUMERATED = 1 << 22  # words
MOST_JUDGED = 1 << 12  # that the reference decides one by one, where nothing else does
SAMPLED_CELLS = 300  # positions times steps up to which the reference is given more than two samples
MOST_SAMPLES = 8


@dataclass
class Outcome:
    vacuous: bool = False
    counterexample: Word | None = None
    minimal: bool = True
    method: str = ""
    margin: Real | None = None
    notes: list[str] = field(default_factory=list)
    obligations: list[str] = field(default_factory=list)  # as SMT-LIB


def prove(instance: Instance, backend: BackendName = "auto", export: bool = False) -> Outcome:
    """Where the words are few, the reference runs them meanwhile, so a verdict costs little more than that does."""
    domains = letter_domains(instance)
    words = prod(map(len, domains))
    encoded = partial(_encoded, instance, domains, backend, export)
    if words > MOST_ENUMERATED:
        return encoded()
    listed = (spell(instance.model, row) for batch in all_words(domains) for row in batch.tolist())
    models = [own for own in (instance.model, instance.against) if isinstance(own, Transformer)]
    guess = inf if export else sum(reference_seconds(own, own.extent(instance.n)) for own in models)
    return race(encoded, Plain(_judging(instance, listed), words, guess), finishes=words <= MOST_JUDGED)


def _encoded(instance: Instance, domains: Sequence[Sequence[int]], backend: BackendName, export: bool) -> Outcome:
    """Tables get about the time that running every word would take. If they need more, that is done instead."""
    words = prod(map(len, domains))
    feasible = words <= (MOST_ENUMERATED if instance.against else MOST_JUDGED)
    budget = words * (len(instance.extent.positions) + instance.extent.budget) * (1 if instance.against else 20)
    for most_counts in (FEW_COUNTS, MANY_COUNTS):
        proof = _Proof(instance, domains, backend, budget if feasible else inf)
        proof.tables.most_counts = most_counts
        try:
            return proof.run(export)
        except TooLarge:
            if not (feasible and instance.against):
                raise
            break
        except Undecided:
            if not proof.tables.approximated:
                raise
    else:
        if not (feasible and instance.against):
            raise Undecided("a softmax head is too far from hard attention, and has too many values to list")
    return _Proof(instance, domains, backend, inf, enumerating=True).run(export)


def examples(instance: Instance, most: int) -> list[Word]:
    """Some words that meet the assumption."""
    proof = _Proof(instance, letter_domains(instance), "auto", inf)
    found = proof.solver.examples(TRUE, most) if proof.solver.assume(proof.assumption) else []
    return list(dict.fromkeys(map(proof.word, found)))


def judge_all(instance: Instance, words: Iterable[Word]) -> Outcome:
    """Puts each word to the reference, in order."""
    return finish(_judging(instance, words))


def _judging(instance: Instance, words: Iterable[Word]) -> Generator[None, None, Outcome]:
    outcome = Outcome(vacuous=True, method="enumeration")
    for word in words:
        if instance.admits(word):
            judgement = judge(instance, word)
            outcome.vacuous &= not judgement.applies
            if judgement.violation:
                return replace(outcome, counterexample=word)
        yield
    return outcome


def spell(model: Transformer, letters: Iterable[int]) -> Word:
    return tuple([model.alphabet[k] for k in letters])


def assumption_of(instance: Instance) -> Term:
    return assumption_term(instance.proposition.assumptions, build.const(instance.size))


def letter_domains(instance: Instance) -> list[Sequence[int]]:
    """The letters that the assumption plainly leaves to each position. A fixed letter makes much else constant."""
    domains: list[Sequence[int]] = [range(len(instance.model.alphabet))] * instance.n
    if not assumption_of(instance).dynamic:
        return domains
    proof = _Proof(instance, domains, "bdd", inf)
    pending, seen = [proof.assumption], set()
    while pending:
        guard = pending.pop()
        if test := proof.graph.values_of(guard):
            domains[test.input] = [k for k in domains[test.input] if test.values >> k & 1] or domains[test.input]
        elif guard > 0 and guard not in seen and isinstance(node := proof.graph.nodes[guard], All):
            seen.add(guard)
            pending += node.guards
    return domains


class _Proof:
    def __init__(
        self,
        instance: Instance,
        domains: Sequence[Sequence[int]],
        backend: BackendName,
        budget: float,
        enumerating: bool = False,
    ) -> None:
        self.instance, self.domains, self.enumerating = instance, list(domains), enumerating
        self.graph = graph = Graph()
        for domain in domains:
            graph.new_input(len(domain))
        self.letters = [{k: graph.is_(p, 1 << x) for x, k in enumerate(domain)} for p, domain in enumerate(domains)]
        self.solver = Solver(graph, backend)
        self.tables = Tables(self.solver, inf)
        self.claim_side = Encoder(self.tables, self.letters, instance.extent)
        self.assumption = self.claim_side.truth(assumption_of(instance), {})
        # The batch engine would run only the words that meet the assumption, after a cheap test of each.
        share = max(self.solver.share(self.assumption), 1 / 128) if instance.against and budget < inf else 1
        self.tables.budget = 5000 + budget * share
        self.outcome = Outcome()
        self.compared: tuple[Labels, Labels] | None = None

    def run(self, export: bool) -> Outcome:
        outcome, solver = self.outcome, self.solver
        if not solver.assume(self.assumption):
            outcome.vacuous = True
            solver.obligations.append(Obligation("no word meets the assumption", [(self.assumption, FALSE)]))
        else:
            goals = self._inner_goals() if self.instance.against is None else self._output_goals()
            if not outcome.vacuous:
                self._decide(goals)
        route = "enumeration" if self.enumerating else "tables" if self.tables.used else "terms"
        outcome.method = ", ".join([route, *solver.used])
        outcome.notes = list(dict.fromkeys(outcome.notes))
        if export:
            alphabet = self.instance.model.alphabet
            legend = [
                f"x{p}_K: position {p + 1} holds the Kth of {[alphabet[k] for k in d]}"
                for p, d in enumerate(self.domains)
            ]
            outcome.obligations = [
                smtlib.script(self.graph, solver.assumption, o, legend) for o in solver.all_obligations()
            ]
        return outcome

    def word(self, assignment: Assignment) -> Word:
        return spell(self.instance.model, (domain[x] for domain, x in zip(self.domains, assignment, strict=False)))

    def _decide(self, goals: Sequence[Guard]) -> None:
        """Each goal says that the claim fails."""
        solver = self.solver
        found = next((witness for goal in goals if (witness := solver.witness(goal)) is not None), None)
        if found is None:
            self._cross_check()
        else:
            found, self.outcome.minimal = solver.first(self.graph.any(goals), self.instance.n, found)
            self.outcome.counterexample = self.word(found)

    # Outputs

    def _encoder(self, model: Transformer) -> Encoder:
        if model is self.instance.model:
            return self.claim_side
        extent, index = model.extent(self.instance.n), self._indices(model.alphabet)
        model.check_positions(extent)
        letters = [{index[k]: guard for k, guard in cases.items()} for cases in self.letters]
        return Encoder(self.tables, letters, extent)

    def _symbolic(self, model: Transformer, hints: Hinted) -> SymbolicRun:
        self.outcome.notes += hints.notes
        return SymbolicRun(model, self._encoder(model), hints.conditions)

    def _indices(self, alphabet: Sequence[str]) -> list[int]:
        """Where each of the model's letters stands in another order of the same alphabet."""
        return [alphabet.index(token) for token in self.instance.model.alphabet]

    def _labels(self, model: Transformer, hints: Hinted) -> Labels:
        if self.enumerating:
            index = self._indices(model.alphabet)
            labels = enumerated_labels(
                Engine(model), self.graph, [[index[k] for k in domain] for domain in self.domains], self.assumption
            )
        elif model.generate:
            labels = [Decoded(model, self._encoder(model)).output()]
        else:
            run = self._symbolic(model, hints)
            labels = run.labels()
            self.outcome.notes += run.notes
        return labels if labels or model.outputs_list else [{None: TRUE}]

    def _expected(self) -> Labels:
        against, instance = self.instance.against, self.instance
        if isinstance(against, Transformer):
            return self._labels(against, hinted(Vocabulary(against)))
        self.tables.budget = inf
        if isinstance(against, Automaton):
            return [self._accepted(against)]
        assert isinstance(against, Labelling)
        places = [{"i": i} for i in range(1, instance.n + 1)] if instance.model.outputs_list else [{}]
        term = term_of(against.term, {"i": build.var("i", 1)})
        values = [self.claim_side.cases(term, place) for place in places]
        return [merge(self.graph, [(against.name(x), guard) for x, guard in cases.items()]) for cases in values]

    def _accepted(self, automaton: Automaton) -> Cases[str | None]:
        graph, index = self.graph, self._indices(automaton.alphabet)
        states: Cases[int] = {automaton.start: TRUE}
        for letters in self.letters:
            steps = []
            for state, reached in states.items():
                targets = merge(
                    graph, [(automaton.transitions[state][index[k]], guard) for k, guard in letters.items()]
                )
                steps += [(target, graph.both(reached, guard)) for target, guard in targets.items()]
            states = merge(graph, steps)
        return merge(graph, [(str(int(state in automaton.accepting)), guard) for state, guard in states.items()])

    def _output_goals(self) -> list[Guard]:
        instance = self.instance
        self.compared = got, expected = self._labels(instance.model, instance.statement.hints), self._expected()
        pairs = [
            (a.get(label, FALSE), b.get(label, FALSE))
            for a, b in zip(got, expected, strict=False)
            for label in list({**a, **b})[:-1]  # the last label is what remains
        ]
        if isinstance(instance.against, Transformer) and instance.against.outputs_list != instance.model.outputs_list:
            pairs = [(TRUE, FALSE)]
        self.solver.obligations.append(Obligation("the output is as claimed", pairs))
        return [self.graph.differ(a, b) for a, b in pairs]

    # Inner claims

    def _inner_goals(self) -> list[Guard]:
        instance, conditions = self.instance, self.instance.proposition.conditions
        self.outcome.vacuous = True
        if not instance.model.generate:
            return self._goals_in(self._symbolic(instance.model, instance.statement.hints), TRUE, conditions)
        decoded = Decoded(instance.model, self.claim_side)
        goals = [goal for own in conditions if isinstance(own, OfLabel) for goal in decoded.breaches(own)]
        if goals:
            self.outcome.vacuous = False
            self.solver.obligations.append(Obligation("each label is as claimed", [(goal, FALSE) for goal in goals]))
        others = [own for own in conditions if not isinstance(own, OfLabel)]
        return goals + [goal for run in (decoded.runs() if others else ()) for goal in self._goals_in(*run, others)]

    def _goals_in(self, run: SymbolicRun, reached: Guard, conditions: Sequence[Condition]) -> list[Guard]:
        """Of one run, which takes place where a guard holds."""
        model, extent, solver, graph = run.model, run.frame.extent, self.solver, self.graph
        points = model.walk(extent.each_round) if extent.positions else ()
        due = {point: own for point in points if (own := [c for c in conditions if c.is_due(point, extent)])}
        terms = {condition: whole_condition(condition, model) for condition in conditions}
        goals: list[Guard] = []
        margins, applies = [], False
        for stage in run.stages() if due else ():
            seen, encoder, point = Inspection(run.derivation, stage), stage.frame, stage.point
            for condition in due.pop(point, ()):
                where, term = seen.now(inner_term(condition.where)), seen.now(terms[condition])
                applies = applies or solver.satisfiable(graph.both(reached, graph.any(encoder.everywhere(where))))
                title = condition.subject + (f" in round {'.'.join(map(str, point.rounds))}" if point.rounds else "")
                # At the first boundary where a word breaks an invariant, the hypothesis is true of that word.
                if not encoder.holds_in_general(term, title, run.hypothesis(condition, terms[condition], point)):
                    guards = [graph.any((-reached, guard)) for guard in encoder.everywhere(term)]
                    solver.obligations.append(Obligation(title, [(guard, TRUE) for guard in guards]))
                    goals += [-guard for guard in guards]
                if isinstance(condition, WinnerIs) and not model.generate:
                    margins.append((seen, encoder, condition.head, where, seen.now(inner_term(condition.position))))
            if not due:
                break
        self.outcome.vacuous &= not applies
        self.outcome.notes += run.notes
        if margins and not any(map(solver.satisfiable, goals)):
            found = [margin for own in margins if (margin := smallest_margin(*own)) is not None]
            self.outcome.margin = min(found, key=by_value, default=None)
        return goals

    # What model and claim share, a bug would cancel out of. So the encoding is evaluated against the reference.

    def _samples(self) -> Iterator[Assignment]:
        instance = self.instance
        steps = instance.model.depth(instance.extent) * (instance.extent.budget + 1)
        wanted = min(max(SAMPLED_CELLS // max(len(instance.extent.positions) * steps, 1), 2), MOST_SAMPLES)
        kinds = list(self.compared[0][-1].values())[:wanted] if self.compared and self.compared[0] else [TRUE]
        found = [x for guard in kinds for x in self.solver.examples(guard, max(wanted // len(kinds), 1))]
        # The assumption may rule all those outputs out, or be hard to meet.
        yield from found or self.solver.examples(TRUE, wanted) or [self.solver.witness(TRUE) or []]

    def _cross_check(self) -> None:
        instance = self.instance
        samples = {self.word(sample): sample for sample in self._samples()}
        table = np.array(list(samples.values()), dtype=np.int64).reshape(len(samples), -1)
        simulation = Simulation(self.graph, len(samples), lambda input_: table[:, input_])
        for k, word in enumerate(samples):
            judgement = judge(instance, word, explain=k == 0 and not instance.claim.explained_by)
            self.outcome.notes += judgement.notes
            shown = f"on {' '.join(word)!r}"
            if not instance.admits(word) or judgement.violation is not None:
                raise Mismatch(f"the reference contradicts a proof {shown}")
            for labels, actual in zip(self.compared or (), (judgement.output, judgement.expected), strict=False):
                held = [x for cases in labels for x, guard in cases.items() if simulation.bits(guard) >> k & 1]
                encoded: Output = held if isinstance(actual, list) or len(held) != 1 else held[0]
                if encoded != actual:
                    raise Mismatch(f"{shown} the encoding gives {show_output(encoded)}, not {show_output(actual)}")
