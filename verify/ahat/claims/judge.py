"""A claim on one word, decided in the reference interpreter; and what a counterexample shows."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ahat import reference
from ahat.claims.claim import Instance
from ahat.claims.inner import Condition, hinted
from ahat.claims.outputs import evaluator_for, expected_output
from ahat.claims.vocabulary import Probe, round_of
from ahat.exact import Real, approximate, by_value, sign, total
from ahat.logic.evaluate import Assignment
from ahat.logic.terms import Term
from ahat.reference import Cell, Pattern
from ahat.transformer.decoding import show_number, show_value
from ahat.transformer.model import Attention, Output, Step, Word, written

MOST_KEYS = 40  # in a head's table


@dataclass(frozen=True)
class Key:
    position: int
    token: str | None
    score: float
    exact: str
    wins: bool
    intended: bool | None


@dataclass(frozen=True)
class HeadView:
    """The keys that one position sees. Of a long sequence only the best, and the wrongly placed."""

    name: str
    keys: list[Key]
    omitted: int
    gap: float | None  # between the best score and the next


@dataclass(frozen=True)
class Finding:
    """A wrong value."""

    what: str
    expected: str
    got: str
    position: int | None = None
    token: str | None = None
    round: int | None = None
    sublayer: str | None = None
    step: Step | None = None
    source: str | None = None
    channels: list[str] = field(default_factory=list)
    head: HeadView | None = None


@dataclass(frozen=True)
class Judgement:
    output: Output
    expected: Output  # for a claim about the output
    violation: Finding | None  # the claim's first
    first_wrong: Finding | None  # the first value that is not as a hint, a related claim or the claim itself says
    applies: bool  # some position meets the claim's `where`
    notes: list[str]


class Moment:
    """One step of a run, as probes see it."""

    def __init__(self, instance: Instance, word: Word, step: Step | None, streams: Sequence[Sequence[Cell]]) -> None:
        self.instance, self.word, self.step, self.extent = instance, word, step, instance.extent
        self.round_start, self.before, self.after = streams
        self.evaluator = evaluator_for(instance.model, word)
        self.evaluator.probe = self.probe
        self.pattern, self.winners = cache(self._pattern), cache(self._winners)

    @property
    def sublayer(self) -> Any:
        assert self.step is not None
        return self.instance.model.sublayer(self.step)

    def _pattern(self, head: int) -> Pattern:
        return Pattern(self.sublayer.heads[head], *reference.read(self.sublayer, self.before))

    def _winners(self, head: int, i: int) -> set[int]:
        return set((self.pattern(head).winners(i - self.extent.first) + self.extent.first).tolist())

    def probe(self, probe: Probe, at: Assignment) -> Real:
        index = at["i"] - self.extent.first
        match probe.kind:
            case "channel" | "start":
                return (self.after if probe.kind == "channel" else self.round_start)[index].get(probe.name, 0)
            case "square":
                read = reference.project(self.sublayer.read, self.before[index])
                return total(read[name] * read[name] for name in self.sublayer.groups[probe.index])
            case "key":
                pattern = self.pattern(probe.head)
                return pattern.scores.keys[pattern.key_at[index]][probe.index]  # type: ignore[no-any-return]
        return int(at["j"] in self.winners(probe.head, at["i"]))

    def value(self, term: Term, i: int, j: int = 0) -> Any:
        return self.evaluator.value(term, {"i": i, "j": j, "t": round_of(self.step, self.extent)})

    def applies(self, condition: Condition) -> Iterator[int]:
        return (i for i in self.extent.positions if self.value(condition.where, i))

    def violation(self, condition: Condition) -> Finding | None:
        i = next((i for i in self.applies(condition) if not self.value(condition.holds, i)), None)
        return None if i is None else self.finding(condition, i)

    def token(self, i: int) -> str | None:
        return reference.sequence(self.instance.model, self.word, self.extent)[i - self.extent.first]

    def finding(self, condition: Condition, i: int) -> Finding:
        expected, got, hint, head, step = condition.expected, "false", condition.value, condition.head, self.step
        if condition.meaning is not None:
            expected = show_number(self.value(condition.meaning, i), hint)
        if condition.shown is not None:
            got = show_number(self.value(condition.shown, i))
        channels = list(dict.fromkeys(next(iter(form)) for form in hint.forms if form)) if hint else []
        cell = self.after[i - self.extent.first]
        if named := [
            f"{name}({i}) = {show_value(self.instance.vocabulary.value(name), cell)}" for name in condition.mentioned
        ]:
            got = f"false, with {', '.join(named)}"
        if hint is not None:
            got = show_value(hint, cell)
            if condition.unchanged:
                expected = f"{show_value(hint, self.round_start[i - self.extent.first])} as before"
            if (
                step is not None
                and isinstance(self.sublayer, Attention)
                and set(channels) & set(written(self.sublayer))
            ):
                head = next(k for k, own in enumerate(self.sublayer.heads) if set(channels) & set(own.write))
        intended = None
        if condition.intended is not None:
            intended = {j for j in self.extent.positions if self.value(condition.intended, i, j)}
            expected = _show_winners(intended)
        if condition.head is not None:
            got = _show_winners(self.winners(condition.head, i))
        own_head = None if head is None else self.sublayer.heads[head]
        return Finding(
            what=condition.subject,
            expected=expected,
            got=got,
            position=i,
            token=self.token(i),
            round=step.round if step and step.block == "loop" else None,
            sublayer="the embedding" if step is None else self.sublayer.name or step.place,
            step=step,
            source=(hint and hint.source)
            or (own_head and self.head_source(own_head.name))
            or (step and self.sublayer.source),
            channels=channels,
            head=None if head is None else self.head_view(head, i, intended),
        )

    def head_source(self, name: str | None) -> str | None:
        hint = self.instance.model.hints.values.get(name or "")
        return hint.source if hint else None

    def head_view(self, head: int, i: int, intended: set[int] | None) -> HeadView:
        pattern, first, winners = self.pattern(head), self.extent.first, self.winners(head, i)
        seen = self.extent.positions[reference.visible(pattern.head.mask, i - first, len(self.after))]
        scores = {j: pattern.score(i - first, j - first) for j in seen}
        ranked = sorted(seen, key=lambda j: by_value(-scores[j]))
        behind = next((j for j in ranked if sign(scores[ranked[0]] - scores[j])), None)
        misplaced = set() if intended is None else intended ^ winners
        shown = sorted(sorted(ranked, key=lambda j: j not in misplaced)[:MOST_KEYS])
        keys = [
            Key(
                j,
                self.token(j),
                as_float(scores[j]),
                str(scores[j]),
                j in winners,
                None if intended is None else j in intended,
            )
            for j in shown
        ]
        gap = None if behind is None else as_float(scores[ranked[0]] - scores[behind])
        return HeadView(pattern.head.name or f"heads[{head}]", keys, len(seen) - len(keys), gap)


def as_float(x: Real) -> float:
    """For the results, since JSON has no infinity."""
    return min(max(approximate(x), -sys.float_info.max), sys.float_info.max)


def _show_winners(positions: set[int]) -> str:
    listed = ", ".join(map(str, sorted(positions)[:12])) + (", …" if len(positions) > 12 else "")
    return f"winners {{{listed}}}" if positions else "no winner"


def agenda(instance: Instance, explain: bool) -> tuple[dict[Step | None, list[tuple[Condition, str]]], list[str]]:
    """For each step, the conditions to try in turn, each with its role; and notes on hints that cannot be read."""
    extent = instance.extent
    hints, notes = hinted(instance.vocabulary, extent) if explain else ([], [])
    related = [c for p in instance.claim.explained_by if explain for c in p.conditions(instance.vocabulary, extent)]
    by_step: dict[Step | None, list[tuple[Condition, str]]] = {}
    # Where a head attends wrongly, that is the cause of the wrong value beside it.
    roles = [
        *((c, "own") for c in instance.conditions),
        *((c, "related") for c in related),
        *((c, "hint") for c in hints),
    ]
    for condition, role in sorted(roles, key=lambda pair: pair[0].head is None):
        for step in condition.steps:
            by_step.setdefault(step, []).append((condition, role))
    return by_step, notes


def judge(instance: Instance, word: Word, explain: bool = False) -> Judgement:
    """`explain` also tries the model's hints and the related claims."""
    model, extent = instance.model, instance.extent
    by_step, notes = agenda(instance, explain)
    violation = first_wrong = None
    applies = instance.against is not None
    round_start: Sequence[Cell] = ()
    stream: Sequence[Cell] = ()
    for step, after in reference.stages(model, word, instance.memory):
        if step is not None and step.opens_round:
            round_start = stream
        moment = Moment(instance, word, step, (round_start, stream, after)) if step in by_step else None
        stream = after
        for condition, role in by_step.get(step, ()):
            assert moment is not None
            if role == "own":
                applies = applies or any(True for _ in moment.applies(condition))
            if (role == "own" or first_wrong is None) and violation is None and (found := moment.violation(condition)):
                first_wrong = first_wrong or found
                violation = found if role == "own" else None
                if role == "hint":
                    notes.append(f"the hint for {condition.subject} is false, and was not used")
    output, expected = reference.read_out(model, extent, stream), None
    if instance.against is not None:
        expected = expected_output(instance.against, model, word)
        if output != expected:
            violation = wrong_output(instance, output, expected, stream)
    return Judgement(output, expected, violation, first_wrong or violation, applies, notes)


def show_output(output: Output) -> str:
    if isinstance(output, list):
        return f"[{' '.join(map(show_output, output))}]"
    return "null" if output is None else output


def wrong_output(instance: Instance, output: Output, expected: Output, stream: Sequence[Cell] = ()) -> Finding:
    """With the final stream, a missing output is explained."""
    what, positions = "the output", instance.model.read_positions(instance.extent)
    position = positions[-1] if positions else None
    if isinstance(output, list) and isinstance(expected, list) and len(output) == len(expected):
        k = next(k for k in range(len(output)) if output[k] != expected[k])
        what, position, output, expected = f"output {k + 1}", positions[k], output[k], expected[k]
    got = show_output(output)
    if output is None and position is not None and stream:
        scores = reference.project(instance.model.readout, stream[position - instance.extent.first])
        best = max(scores.values(), key=by_value)
        got += f", since the labels {' and '.join(label for label, x in scores.items() if not sign(x - best))} tie"
    return Finding(what, show_output(expected), got, position)
