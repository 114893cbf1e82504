"""Regular languages in logarithmic depth, after Merrill and Sabharwal, "A Little Depth Goes a Long Way" (2025).

Each position holds the map on states that a stretch of letters makes, and each round doubles the stretch. A map is
spelt in flags: as its number in the transition monoid, or as the image of each state, whichever takes fewer weights.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ahat import Automaton, Builder, Flag, InputError, Raw, Transformer, compile_regex

MOST_ELEMENTS, MOST_STATES = 512, 128  # an automaton has to be within one of these

Map = tuple[int, ...]  # the state that each state is sent to
Bits = tuple[Flag, ...]


def then(first: Map, second: Map) -> Map:
    return tuple(map(second.__getitem__, first))


def monoid(letters: Collection[Map], most: int) -> list[Map] | None:
    """The maps that words make, the identity first; or None if there are more than `most`."""
    elements = [tuple(range(len(next(iter(letters)))))]
    known = set(elements)
    for element in elements:
        for product in (then(element, letter) for letter in letters):
            if product not in known:
                known.add(product)
                elements.append(product)
        if len(elements) > most:
            return None
    return elements


def _width(size: int) -> int:
    return max(size - 1, 1).bit_length()


def _total(summands: Iterable[Raw]) -> Raw:
    first, *others = summands
    return sum(others, first)


@dataclass(frozen=True)
class Binary:
    """Numbers below `size`, as flags."""

    m: Builder
    size: int

    def number(self, *bits: bool) -> int:
        return min(sum(bit << k for k, bit in enumerate(bits)), self.size - 1)

    def of_token(self, function: Callable[[Hashable], int]) -> Bits:
        def bit(k: int, token: Hashable) -> bool:
            return bool(function(token) >> k & 1)

        return tuple(self.m.table(partial(bit, k), self.m.token) for k in range(_width(self.size)))

    def among(self, bits: Bits, numbers: Collection[int]) -> Flag:
        def test(*labels: bool) -> bool:
            return self.number(*labels) in numbers

        return self.m.table(test, *bits)

    def choose(self, address: Bits, options: Sequence[Bits]) -> list[Raw]:
        """The option at an address, in hidden units: one for each option and bit."""
        misses = [
            _total(1 - bit.raw if number >> k & 1 else bit.raw for k, bit in enumerate(address))
            for number in range(self.size)
        ]
        return [
            _total(self.m.relu(bit.raw - missed) for bit, missed in zip(column, misses, strict=True))
            for column in zip(*options, strict=True)
        ]


def _scan(m: Builder, first: Bits, multiply: Callable[[Bits, Bits], list[Raw]]) -> Bits:
    """The product of everything up to here. The start token must hold the identity."""
    product = tuple(m.state(bit).named(f"product_{k}") for k, bit in enumerate(first))
    back = m.state(m.at(m.position - 1, m.position)).named("back")
    with m.loop("clog2(n)"):
        earlier, further = m.at(back, product), m.at(back, back).named("further")
        for state, bit in zip(product, m.feed_forward(tuple(multiply(earlier, product))), strict=True):
            state.set(m.as_flag(bit))
        back.set(further)
    return product


def _by_table(m: Builder, automaton: Automaton, letters: dict[Hashable, Map], elements: list[Map]) -> Flag:
    code, index = Binary(m, len(elements)), {element: k for k, element in enumerate(elements)}

    def multiply(earlier: Bits, own: Bits) -> list[Raw]:
        second = m.table(code.number, *own, labels=range(code.size))
        rows = ([index[then(first, element)] for element in elements] for first in elements)
        options = [[[k for k, x in enumerate(row) if x >> bit & 1] for bit in range(len(own))] for row in rows]
        return code.choose(earlier, [tuple(map(second.isin, option)) for option in options])

    product = _scan(m, code.of_token(lambda token: index[letters.get(token, elements[0])]), multiply)
    return code.among(product, {index[x] for x in elements if x[automaton.start] in automaton.accepting})


def _state_by_state(m: Builder, automaton: Automaton, letters: dict[Hashable, Map]) -> Flag:
    states = range(len(automaton.transitions))
    code, width = Binary(m, len(states)), _width(len(states))

    def images(bits: Bits) -> list[Bits]:
        return [bits[state * width : (state + 1) * width] for state in states]

    def multiply(earlier: Bits, own: Bits) -> list[Raw]:
        return [bit for middle in images(earlier) for bit in code.choose(middle, images(own))]

    def sent(state: int, token: Hashable) -> int:
        return letters[token][state] if token in letters else state

    product = _scan(m, tuple(bit for state in states for bit in code.of_token(partial(sent, state))), multiply)
    return code.among(images(product)[automaton.start], automaton.accepting)


def from_automaton(
    automaton: Automaton, name: str = "regular", spelling: Literal["smaller", "states"] = "smaller"
) -> Transformer:
    """A causal recogniser without padding, whose loop runs ⌈log₂ n⌉ times."""
    automaton = automaton.minimal()
    m = Builder.for_compiler(automaton.alphabet, name, name=name, name_variables=False)
    letters: dict[Hashable, Map] = dict(zip(automaton.alphabet, zip(*automaton.transitions, strict=True), strict=True))
    states = len(automaton.transitions)
    elements = monoid(dict.fromkeys(letters.values()), MOST_ELEMENTS) if spelling == "smaller" else None
    by_states = states**2 * _width(states) * (_width(states) + 3)
    if elements and (len(elements) ** 2 * _width(len(elements)) // 2 <= by_states or states > MOST_STATES):
        return m.build(_by_table(m, automaton, letters, elements))
    if states > MOST_STATES:
        raise InputError(
            f"{name}: the minimal automaton has {states:,} states, and the limit is {MOST_STATES} states or a "
            f"transition monoid of {MOST_ELEMENTS} elements; shorten the bounded repeats"
        )
    return m.build(_state_by_state(m, automaton, letters))


def from_regex(pattern: str, alphabet: Sequence[str]) -> Transformer:
    return from_automaton(compile_regex(pattern, alphabet), name=f"regex {pattern}")


def word_problem(generators: dict[str, Map]) -> Automaton:
    """Accepts the words whose permutations, applied from left to right, come to the identity."""
    identity = tuple(sorted(next(iter(generators.values()))))
    return Automaton.from_table(list(generators), identity, lambda g, token: then(g, generators[token]), [identity])


S3 = word_problem({"a": (1, 0, 2), "b": (1, 2, 0)})
A5 = word_problem({"a": (1, 2, 0, 3, 4), "b": (1, 2, 3, 4, 0)})
