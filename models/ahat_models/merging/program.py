"""A tree of repeats as a flow chart. Each round of the merged loop runs one segment, and then takes one branch."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ahat import Expression, Form, Hint, Layer, Repeat
from ahat_models.forms import Sum
from ahat_models.trees import Item, cost, flattened

MOST_UNROLLED = 32  # sublayers in place of a loop with a constant count


def _simplified(items: Iterable[Item], unroll: bool) -> Iterator[Item]:
    for item in items:
        if not isinstance(item, Repeat):
            yield item
            continue
        body = tuple(_simplified(item.body, unroll))
        rounds = None if item.count.constant is None else item.count.whole(n=0)
        if not body:
            continue
        small = rounds is not None and not _loops(body) and rounds * len(body) <= MOST_UNROLLED
        if rounds is not None and (rounds <= 1 or (unroll and small)):
            yield from body * rounds
        elif len(body) == 1 and isinstance(inner := body[0], Repeat):
            product = "*".join(f"({ast.unparse(own.count.tree)})" for own in (item, inner))
            yield replace(inner, count=Expression(product, ("n",), "the merged loop's count"))
        else:
            yield replace(item, body=body)


def _loops(items: Iterable[Item]) -> int:
    return sum(1 + _loops(item.body) for item in items if isinstance(item, Repeat))


@dataclass
class Branch:
    """The test before each round of a loop, and after its last."""

    count: Expression | None  # None for the loop that comes last, which goes on until the merged loop ends
    sources: list[int] = field(default_factory=list)  # the segments that end with this test
    stay: int = 0  # the segment with which a round begins
    leave: int = 0  # the segment after the loop


class Program:
    """What comes before the first loop is the `setup`, and what comes after the last is the `final`."""

    def __init__(self, tree: Sequence[Item]) -> None:
        items = list(_simplified(tree, unroll=False))
        if _loops(items) > 1:
            items = list(_simplified(items, unroll=True))
        at = [k for k, item in enumerate(items) if isinstance(item, Repeat)] or [len(items)]
        self.setup, self.final = tuple(flattened(items[: at[0]])), tuple(flattened(items[at[-1] + 1 :]))
        self.middle = items[at[0] : at[-1] + 1]
        self.segments: list[list[Layer]] = []
        self.branches: list[Branch] = []  # in the order in which the loops end
        self._lay_out(self.middle)
        self.segments.pop()
        if self.branches:
            self.branches[-1].count = None

    def _lay_out(self, items: Iterable[Item]) -> None:
        self.segments.append([])
        for item in items:
            if not isinstance(item, Repeat):
                self.segments[-1].append(item)
                continue
            branch = Branch(item.count, [len(self.segments) - 1], stay=len(self.segments))
            self._lay_out(item.body)
            branch.sources.append(len(self.segments) - 1)
            branch.leave = len(self.segments)
            self.branches.append(branch)
            self.segments.append([])

    def rounds(self, waits: Sequence[str] = ()) -> Expression:
        """A segment leads up to each loop, and one ends each round. A wait before them takes one round more."""
        own = cost(self.middle, lambda item: int(isinstance(item, Repeat)), each_round=1, once=len(waits))
        rounds = Expression(" + ".join([own, *waits]), ("n",), "the merged loop's count")
        return replace(rounds, text=ast.unparse(rounds.tree).replace(" + 1 * ", " + "))


@dataclass(frozen=True, kw_only=True)
class Controller:
    """Weights that follow the flow chart, alike at every position. The sublayers of `loop` come last in a round."""

    embedding: Mapping[str, Form]
    position: Mapping[str, Expression]
    setup: Sequence[Layer]
    loop: Sequence[Layer]
    rounds: Expression
    unit: Sum  # 1, unless it has to outgrow the stream
    running: Sequence[Sum]  # for each segment: the unit in the rounds in which it runs, and else 0
    hints: Mapping[str, Hint] = field(default_factory=dict)
