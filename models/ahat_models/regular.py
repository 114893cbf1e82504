"""Regular languages in logarithmic depth, after Merrill and Sabharwal, "A Little Depth Goes a Long Way" (2025).

Each position holds the map on states that a stretch of letters makes, and each round doubles the stretch.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from ahat import Automaton, Builder, Flag, InputError, Symbol, Transformer, compile_regex

MOST_ELEMENTS = 256  # of a monoid that is multiplied by one table
MOST_STATES = 128  # of an automaton whose monoid is larger

Map = tuple[int, ...]  # the state that each state is sent to
Bits = tuple[Flag, ...]


def then(first: Map, second: Map) -> Map:
    return tuple(second[state] for state in first)


def monoid(letters: Sequence[Map], most: int) -> list[Map] | None:
    """The maps that words make, the identity first; or None if there are more than `most`."""
    elements = [tuple(range(len(letters[0])))]
    known = set(elements)
    for element in elements:
        for product in (then(element, letter) for letter in letters):
            if product not in known:
                known.add(product)
                elements.append(product)
        if len(elements) > most:
            return None
    return elements


@dataclass(frozen=True)
class Binary:
    """Numbers below `size`, as flags. A product table then has size·log(size) hidden units, not size²."""

    m: Builder
    size: int

    def number(self, *bits: bool) -> int:
        return min(sum(bit << k for k, bit in enumerate(bits)), self.size - 1)

    def write(self, function: Callable[..., int], *values: Flag | Symbol) -> Bits:
        def bit(k: int, *labels: Hashable) -> bool:
            return bool(function(*labels) >> k & 1)

        return tuple(self.m.table(partial(bit, k), *values) for k in range(max(self.size - 1, 1).bit_length()))

    def among(self, bits: Bits, numbers: Collection[int]) -> Flag:
        def test(*labels: bool) -> bool:
            return self.number(*labels) in numbers

        return self.m.table(test, *bits)

    def one_hot(self, bits: Bits) -> Symbol:
        return self.m.table(self.number, *bits, labels=range(self.size))


def _scan(m: Builder, first: Bits, multiply: Callable[[Bits, Bits], Bits]) -> Bits:
    """The product of everything up to here. The start token must hold the identity."""
    product = tuple(m.state(_bit) for _bit in first)
    back = m.state(m.at(m.position - 1, m.position))
    with m.loop("clog2(n)"):
        *_earlier, further = m.at(back, (*product, back))
        for _state, _bit in zip(product, multiply(tuple(_earlier), product), strict=True):  # type: ignore[arg-type]
            _state.set(_bit)
        back.set(further)
    return product


def _by_table(m: Builder, automaton: Automaton, letters: dict[str, Map], elements: list[Map]) -> Flag:
    code, index = Binary(m, len(elements)), {element: k for k, element in enumerate(elements)}
    table = [[index[then(first, second)] for second in elements] for first in elements]

    def multiply(_earlier: Bits, _own: Bits) -> Bits:
        return code.write(lambda first, *own: table[first][code.number(*own)], code.one_hot(_earlier), *_own)

    _product = _scan(m, code.write(lambda token: index[letters.get(token, elements[0])], m.token), multiply)
    return code.among(
        _product, {index[element] for element in elements if element[automaton.start] in automaton.accepting}
    )


def _state_by_state(m: Builder, automaton: Automaton, letters: dict[str, Map]) -> Flag:
    states = range(len(automaton.transitions))
    code, width = Binary(m, len(states)), states[-1].bit_length()

    def image(bits: Bits, state: int) -> Bits:
        return bits[state * width : (state + 1) * width]

    def multiply(_earlier: Bits, _own: Bits) -> Bits:
        _sums = []
        for state in states:
            _middle = code.one_hot(image(_earlier, state))
            _there = [(_middle == k).raw for k in states]
            for bit in range(width):
                _units = [m.relu(_there[k] + _own[k * width + bit].raw - 1) for k in states]
                _sums.append(sum(_units[1:], _units[0]))
        return tuple(map(m.as_flag, m.feed_forward(tuple(_sums))))

    def sent(state: int, token: str) -> int:
        return letters[token][state] if token in letters else state

    _product = _scan(m, sum((code.write(partial(sent, state), m.token) for state in states), ()), multiply)
    return code.among(image(_product, automaton.start), automaton.accepting)


def from_automaton(automaton: Automaton, name: str = "regular", most_elements: int = MOST_ELEMENTS) -> Transformer:
    """A causal recogniser without padding, whose loop runs ⌈log₂ n⌉ times."""
    automaton = automaton.minimal()
    m = Builder.for_compiler(automaton.alphabet, name, name=name)
    letters = dict(zip(automaton.alphabet, zip(*automaton.transitions, strict=True), strict=True))
    if elements := monoid(list(dict.fromkeys(letters.values())), most_elements):
        return m.build(_by_table(m, automaton, letters, elements))
    if len(automaton.transitions) > MOST_STATES:
        raise InputError(
            f"{name}: the minimal automaton has {len(automaton.transitions):,} states and its monoid more than "
            f"{most_elements} elements; the limit is then {MOST_STATES} states, so shorten the bounded repeats"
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
