"""One step of a run on one word: what probes read there, and what to show of a condition that fails there."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ahat import reference
from ahat.claims.claim import Instance
from ahat.claims.findings import Finding, HeadView, Key, as_float
from ahat.claims.inner import Condition
from ahat.claims.outputs import evaluator_for
from ahat.claims.vocabulary import Probe, round_of
from ahat.exact import Real, by_value, sign, total
from ahat.logic.evaluate import Assignment, Evaluator
from ahat.logic.terms import Term
from ahat.reference import Cell, Pattern
from ahat.transformer.model import Attention, Head, Layer, Step, Word
from ahat.transformer.readable import show_number, show_value

MOST_KEYS = 40  # in a head's table
MOST_WINNERS = 12  # in a list of them
Stream = Sequence[Cell]


def moments(instance: Instance, word: Word, stages: Iterable[tuple[Step | None, Stream]]) -> Iterator["Moment"]:
    """`stages` are the embedding, and then the stream after each step."""
    round_start: Stream = ()
    before: Stream = ()
    for step, after in stages:
        if step is not None and step.opens_round:
            round_start = before
        yield Moment(instance, word, step, round_start, before, after)
        before = after


class Moment:
    def __init__(
        self, instance: Instance, word: Word, step: Step | None, round_start: Stream, before: Stream, after: Stream
    ) -> None:
        self.instance, self.word, self.step, self.extent = instance, word, step, instance.extent
        self.round_start, self.before, self.after = round_start, before, after
        self._patterns: dict[int, Pattern] = {}
        self._winners: dict[tuple[int, int], set[int]] = {}

    @cached_property
    def _evaluator(self) -> Evaluator:
        return evaluator_for(self.instance.model, self.word, self._probe)

    @property
    def _sublayer(self) -> Layer:
        assert self.step is not None
        return self.instance.model.sublayer(self.step)

    @property
    def _heads(self) -> Sequence[Head]:
        return self._sublayer.heads if self.step is not None and isinstance(self._sublayer, Attention) else ()

    def _pattern(self, head: int) -> Pattern:
        if head not in self._patterns:
            self._patterns[head] = Pattern(self._heads[head], *reference.read(self._sublayer, self.before))
        return self._patterns[head]

    def winners(self, head: int, i: int) -> set[int]:
        if (head, i) not in self._winners:
            first = self.extent.first
            self._winners[head, i] = set((self._pattern(head).winners(i - first) + first).tolist())
        return self._winners[head, i]

    def _probe(self, probe: Probe, at: Assignment) -> Real:
        index = at["i"] - self.extent.first
        match probe.kind:
            case "channel" | "start":
                return (self.after if probe.kind == "channel" else self.round_start)[index].get(probe.name, 0)
            case "square":
                read = reference.project(self._sublayer.read, self.before[index])
                return total(read[name] * read[name] for name in self._sublayer.groups[probe.index])
            case "key":
                pattern = self._pattern(probe.head)
                return pattern.scores.keys[int(pattern.key_at[index])][probe.index]
        return int(at["j"] in self.winners(probe.head, at["i"]))

    def value(self, term: Term, i: int, j: int = 0) -> Real:
        value: Real = self._evaluator.value(term, {"i": i, "j": j, "t": round_of(self.step, self.extent)})
        return value

    def applies(self, condition: Condition) -> Iterator[int]:
        return (i for i in self.extent.positions if self.value(condition.where, i))

    def violation(self, condition: Condition) -> Finding | None:
        i = next((i for i in self.applies(condition) if not self.value(condition.holds, i)), None)
        return None if i is None else self.finding(condition, i)

    def intended(self, condition: Condition, i: int) -> set[int] | None:
        """The winners at i, if the condition says which they should be."""
        if condition.intended is None:
            return None
        return {j for j in self.extent.positions if self.value(condition.intended, i, j)}

    # Findings

    def finding(self, condition: Condition, i: int) -> Finding:
        """For a condition that fails at i."""
        hint, step, intended = condition.value, self.step, self.intended(condition, i)
        channels = list(dict.fromkeys(next(iter(form)) for form in hint.forms if form)) if hint else []
        writers = (k for k, head in enumerate(self._heads) if not head.write.keys().isdisjoint(channels))
        head = next(writers, condition.head)
        return Finding(
            what=condition.subject,
            expected=self._expected(condition, i) if intended is None else _show_winners(intended),
            got=self._got(condition, i),
            position=i,
            token=self._token(i),
            round=step.round if step and step.block == "loop" else None,
            sublayer="the embedding" if step is None else self._sublayer.name or step.place,
            step=step,
            source=(hint and hint.source) or self._source(head),
            channels=channels,
            head=None if head is None else self._head_view(head, i, intended),
        )

    def _expected(self, condition: Condition, i: int) -> str:
        if condition.unchanged and condition.value is not None:
            return f"{show_value(condition.value, self.round_start[i - self.extent.first])} as before"
        if condition.meaning is not None:
            return show_number(self.value(condition.meaning, i), condition.value)
        return condition.expected

    def _got(self, condition: Condition, i: int) -> str:
        cell = self.after[i - self.extent.first]
        if condition.head is not None:
            return _show_winners(self.winners(condition.head, i))
        if condition.value is not None:
            return show_value(condition.value, cell)
        if condition.shown is not None:
            return show_number(self.value(condition.shown, i))
        vocabulary = self.instance.vocabulary
        named = [f"{name}({i}) = {show_value(vocabulary.value(name), cell)}" for name in condition.mentioned]
        return f"false, with {', '.join(named)}" if named else "false"

    def _source(self, head: int | None) -> str | None:
        """The line of the value that the head is named after, or else that of the sublayer."""
        named = None if head is None else self.instance.model.hints.values.get(self._heads[head].name or "")
        return (named and named.source) or (None if self.step is None else self._sublayer.source)

    def _token(self, i: int) -> str | None:
        return reference.sequence(self.instance.model, self.word, self.extent)[i - self.extent.first]

    def _head_view(self, head: int, i: int, intended: set[int] | None) -> HeadView:
        pattern, first, winners = self._pattern(head), self.extent.first, self.winners(head, i)
        seen = self.extent.positions[reference.visible(pattern.head.mask, i - first, len(self.after))]
        scores = {j: pattern.score(i - first, j - first) for j in seen}
        ranked = sorted(seen, key=lambda j: by_value(-scores[j]))
        behind = next((j for j in ranked if sign(scores[ranked[0]] - scores[j])), None)
        gap = None if behind is None else as_float(scores[ranked[0]] - scores[behind])
        misplaced = set() if intended is None else intended ^ winners
        shown = sorted(sorted(ranked, key=lambda j: j not in misplaced)[:MOST_KEYS])

        def key(j: int) -> Key:
            meant = None if intended is None else j in intended
            return Key(j, self._token(j), as_float(scores[j]), str(scores[j]), j in winners, meant)

        return HeadView(pattern.head.name or f"heads[{head}]", list(map(key, shown)), len(seen) - len(shown), gap)


def _show_winners(positions: set[int]) -> str:
    listed = ", ".join(map(str, sorted(positions)[:MOST_WINNERS])) + (", …" if len(positions) > MOST_WINNERS else "")
    return f"winners {{{listed}}}" if positions else "no winner"
