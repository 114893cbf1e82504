"""Padding tokens as assignments to k variables (Lemma 2 of arXiv 2505.18948v1), with unmasked or causal heads.

Assignments are in lexicographic order, and variables are known by their places 0..k-1 in it.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import and_

from ahat import Builder, Flag, Hash, Raw


@dataclass(frozen=True)
class Ready:
    """Where a value is right: in all later blocks, and in `block` where the variables in `waits` have reached n."""

    block: int = 1
    waits: frozenset[int] = frozenset()

    @staticmethod
    def latest(all_of: Iterable["Ready"]) -> "Ready":
        readies = [Ready(), *all_of]
        block = max(ready.block for ready in readies)
        return Ready(block, frozenset().union(*(ready.waits for ready in readies if ready.block == block)))

    def for_all(self, variables: Collection[int]) -> "Ready":
        """The first place where it is right for every value of these variables."""
        return self if self.waits.isdisjoint(variables) else Ready(self.block + 1)


@dataclass(frozen=True)
class Tally:
    """A count of assignments, and the number 1, on one scale. It is the same for all counts over one variable."""

    count: Raw
    one: Raw


class Assignments(ABC):
    m: Builder
    variables: list[Hash]

    @cached_property
    def length(self) -> Hash:
        return self.m.length

    def others(self, variables: Collection[int]) -> tuple[Hash, ...]:
        return tuple(x for place, x in enumerate(self.variables) if place not in variables)

    def after(self, body: Ready, bound: Collection[int]) -> Ready:
        """Where a tally is right."""
        return body

    @abstractmethod
    def members(self, body: Ready) -> Flag | bool:
        """The positions that tallies count, of a flag that is right at `body`."""

    @abstractmethod
    def tally(self, flag: Flag, bound: Collection[int], body: Ready, needed: Ready | None = None) -> Tally:
        """Counts the flag over the assignments that differ from this one only in the `bound` variables.

        The flag is right at `body`. Tallies that are to be added up say where the sum is `needed`.
        """

    @abstractmethod
    def whole(self, bound: Collection[int], body: Ready) -> Raw:
        """The count of a flag that is always true."""


def ceiling(m: Builder, x: Hash) -> Hash:
    """The least whole number from 1 up that is at least x, for x up to the last visible position."""
    nearest, following, below_one = m.at(x, (m.position, m.position + 1, m.is_start))
    return m.select((nearest < x) | below_one, following, nearest)


class Unmasked(Assignments):
    """One block of nᵏ blanks, told apart by the embedding i/N. Other tokens hold the first assignment."""

    def __init__(self, m: Builder, k: int, every_token: bool = False) -> None:
        self.m, self.among = m, True if every_token else m.is_padding
        position, unit = m.position.fraction

        # These are all on the scale 1/N. The empty word has only the start token, which makes each of them 1.
        n = m.average(~m.is_padding, among=~m.is_start)
        powers, ratio = [unit, n], partial(m.ratio, unit=unit)
        while len(powers) < k:
            powers.append(m.average(ratio(position, n) <= ratio(powers[-1], unit), among=~m.is_start))

        # A variable is the rest of the blank's number, divided by a power of n and rounded up. Taking it off the rest
        # needs a product, which is counted: as N = n(1 + nᵏ⁻¹), a count c among the nᵏ⁻¹ blanks that share the first
        # variable, with the start token, is cn/N. The blanks whose first variable is x hold c = (x - 1)nᵉ⁻¹ flags.
        number = rest = position - n
        self.variables = []
        for e in reversed(range(k)):
            x = ceiling(m, ratio(rest, powers[e]))
            self.variables.append(x)
            if e:
                first, step = self.variables[0], powers[k - 1] + powers[e - 1]
                flag = ratio(number + step, step) <= first
                rest -= m.total(flag, query=x, key=first, among=m.is_padding).fraction[0]

    def members(self, body: Ready) -> Flag | bool:
        return self.among

    @cached_property
    def _one(self) -> Raw:
        return self.m.average(self.m.position <= 1, among=self.m.is_input)

    def tally(self, flag: Flag, bound: Collection[int], body: Ready, needed: Ready | None = None) -> Tally:
        return Tally(self.m.average(flag, key=self.others(bound), among=self.among), self._one)

    def whole(self, bound: Collection[int], body: Ready) -> Raw:
        return self.m.constant(True).raw


class Causal(Assignments):
    """Blocks of nᵏ assignments on the positions of a `region` that runs to the end, each on `copies` tokens in a row.

    An assignment sees only earlier ones. So a quantifier's value is first known where its variable has reached n, and
    what needs it elsewhere is evaluated in the next block.
    """

    def __init__(self, m: Builder, k: int, region: Flag, copies: int = 1) -> None:
        self.m = m
        length, unit = self.length.fraction
        n: Raw = length + m.is_start  # positive everywhere

        def every(step: Raw, marks: Flag) -> Flag:
            """The first mark and every step-th after it: those whose number less 1, over the step, is a position."""
            return marks & m.exists(query=m.ratio(m.count(marks).fraction[0] - unit + step, step), mask="causal")

        self.opens = marks = region if copies == 1 else every(unit * copies, region)
        self.variables = []
        for _ in range(k):
            slower = every(n, marks)
            self.variables.insert(0, m.count(marks, key=m.count(slower)))
            marks = slower
        self.block = m.count(marks)

    @cached_property
    def length(self) -> Hash:
        return self.m.count(self.m.is_input)

    @cached_property
    def copy(self) -> Hash:
        """Which of its assignment's tokens this is, from 1."""
        return self.m.count(key=self.m.count(self.opens))

    def at_the_end(self, variables: Iterable[int], block: int) -> Flag:
        return reduce(and_, (self.variables[place] == self.length for place in sorted(variables)), self.block == block)

    def after(self, body: Ready, bound: Collection[int]) -> Ready:
        return Ready(body.block, body.waits.union(bound))

    def members(self, body: Ready) -> Flag:
        return self.opens & self.at_the_end(body.waits, body.block)

    def tally(self, flag: Flag, bound: Collection[int], body: Ready, needed: Ready | None = None) -> Tally:
        m, key, among = self.m, self.others(body.waits.union(bound)), self.members(body)
        if needed is None:
            return Tally(*m.count(flag, key=key, among=among).fraction)
        # Elsewhere some groups are unfinished. Leaving them all empty there keeps the scales equal at every position.
        here = (self.block > needed.block) | self.at_the_end(needed.waits, needed.block)
        count = m.count(flag, query=(*key, here), key=(*key, among), match=and_, among=among)
        return Tally(*count.fraction)

    def whole(self, bound: Collection[int], body: Ready) -> Raw:
        return self.tally(self.m.constant(True), bound, body).count
