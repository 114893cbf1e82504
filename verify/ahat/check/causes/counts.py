"""Whether other numbers of rounds or of blanks mend a word."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ahat.check.causes.experiments import Experiment, Experiments
from ahat.claims.claim import Statement, with_counts
from ahat.claims.findings import Cause
from ahat.errors import InputError, brief
from ahat.transformer.readable import show_value
from ahat.transformer.rounds import loop_name


class Choice(NamedTuple):
    cause: Cause  # if they mend
    loops: str | None = None
    padding: str | None = None


class Counts:
    def __init__(self, lab: Experiments) -> None:
        self.lab = lab

    def _with_counts(self, loops: str | None, padding: str | None) -> Experiment | None:
        try:
            model = with_counts(self.lab.model, loops, padding)
            return Experiment(
                Statement(replace(self.lab.statement.claim, model=model), memory=self.lab.statement.memory)
            )
        except InputError:
            return None

    def choices(self) -> Iterator[list[Choice]]:
        """For each loop, for the padding, and for several together: other counts, the nearest first."""
        model, extent = self.lab.model, self.lab.extent
        more: list[list[Choice]] = []
        for place, repeat in model.repeats.items():
            loop = "the loop" if len(model.repeats) == 1 else f"the loop {loop_name(model, place)}"
            # The block `loop` has no line of its own, but the sublayer that ends its round has that line.
            source = repeat.source or next((own.source for own in reversed(repeat.body)), None)
            count = f"{extent.rounds[place]} round{'s' * (extent.rounds[place] != 1)}"
            few = Cause("rounds", f"{loop} had not settled after {count}", source)
            more.append([Choice(replace(few, mend=x), f"{place}={y}") for x, y in _more(repeat.count.text, "round")])
            yield more[-1]
            many = Cause("excess", f"{loop} runs too long with {count}", source, mend="one round fewer")
            yield [Choice(many, f"{place}=max(({repeat.count.text}) - 1, 0)")]
        every = [(row[0].cause, "; ".join(own.loops or "" for own in row)) for row in zip(*more, strict=True)]
        if more[1:]:
            yield [Choice(replace(own, mend=f"{own.mend}, and likewise in the other loops,"), x) for own, x in every]
        if model.padding.constant != 0:
            yield (blanks := self.blanks())
            yield [
                own._replace(cause=replace(own.cause, mend=f"{own.cause.mend}, with more rounds too,"), loops=loops)
                for own, (_, loops) in zip(blanks, every, strict=False)
            ]

    def blanks(self) -> list[Choice]:
        padding, count = self.lab.model.padding.text, self.lab.extent.padding
        text = f"there are too few blanks: the padding {brief(padding)} gives {count}"
        few = Cause("padding", text, self.lab.model.hints.padding_source)
        return [Choice(replace(few, mend=mend), padding=x) for mend, x in _more(padding, "blank")]

    def causes(self, choices: Iterable[list[Choice]]) -> Iterator[Cause]:
        """The least change that mends the word, and if other words need it, a wider one."""
        for options in choices:
            least = None
            for cause, loops, padding in options:
                experiment = self._with_counts(loops, padding)
                if not experiment or self.lab.cells(experiment, self.lab.case) > self.lab.left / 2:
                    continue
                if not self.lab.holds(experiment, self.lab.case):
                    continue
                wider: str | None = cause.mend if least else None
                least = least or (self._unsettled(cause, experiment) if cause.kind == "rounds" else cause)
                # A count that is still too small may break a word that was right by luck.
                tested = self.lab.tested(experiment, replace(least, wider=wider))
                if tested and not (wider and tested.unmended):
                    yield tested
                    if not tested.unmended:
                        return
                elif not wider:
                    yield replace(least, mend=None)

    def _unsettled(self, cause: Cause, experiment: Experiment) -> Cause:
        """With a state that the further rounds change."""
        ends = self.lab.ends[self.lab.case.word].end, self.lab.run(experiment, self.lab.case).end
        for name, hint in self.lab.statement.vocabulary.named.items():
            for i, *pair in (
                zip(ends[0].extent.positions, *(end.after for end in ends), strict=False) if hint.state else ()
            ):
                if (old := show_value(hint, pair[0])) != (new := show_value(hint, pair[1])):
                    return replace(
                        cause, text=f"{cause.text}: {name} at position {i} is {old}, and becomes {new}", position=i
                    )
        return cause


def _more(count: str, unit: str) -> list[tuple[str, str]]:
    """Each as a report says it, and as an expression."""
    more = [
        f"2 * ({count}) + 2",
        f"({count}) + n + 2",
        f"({count}) * n",
        f"max({count}, n**2)",
        f"({count} + 1) * (n + 1)",
    ]
    few = [(f"one more {unit}", f"({count}) + 1"), (f"adding two {unit}s", f"({count}) + 2")]
    return few + [(f"the count {x}", x) for x in more]
