"""What an invariant may speak of, and where to use it. These are guesses from a flat goal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ahat.logic import build
from ahat.logic.terms import Op, Term
from ahat.prove.every import flat
from ahat.prove.every.rules import MEMBER, K, Prefix
from ahat.prove.every.separation import Separation

MOST_VALUES = 64  # of a term that tells positions apart
MOST_WITNESSES = 16
WIDEST = 12  # window of letters, to either side


class Template(NamedTuple):
    """Terms in K. Positions are sorted into classes by the values of the `tests`. In each class an invariant has linear
    equations between the `numbers`, and the possible signs of the `forms`."""

    tests: Sequence[Term]
    numbers: Sequence[Term] = ()
    forms: Sequence[Term] = ()
    then_witnesses: bool = False  # the next template costs more than they do


class Templates:
    def __init__(self, goal: Term, prefixes: Sequence[Prefix], separation: Separation) -> None:
        self.goal, self.prefixes, self.at = goal, prefixes, separation.term
        self.replaced = separation.flattening.replaced
        self.summands = [self.at(own.summand, {MEMBER.data[0]: K}) for own in prefixes]
        self.fixed = [term for term in flat.inside(self.summands, lambda term: term.free) if not term.free]
        self.places = list(dict.fromkeys([build.LENGTH, *_places([goal])]))

    def templates(self) -> Iterator[Template]:
        """From the coarsest to the finest."""
        # The goal is about the last position or about a variable, and an invariant says the same of any position.
        ends = [build.LENGTH, *(term for term in flat.inside([self.goal]) if term.op is Op.VAR and term.lo >= 0)]
        views = [*flat.inside(self.replaced(self.goal, {end: K}) for end in ends)]
        inner = [term for term in flat.inside(self.summands) if term.free]
        inner = [self.at(term, {K.data[0]: build.add(K, build.const(d))}) for term in inner for d in _delays(term)]
        moving = [*inner, *(term for term in views if term.free == K.free)]
        atoms = [atom for term in self.fixed if term.whole for atom in build.parts(term)[1]]
        divisions = [term.args for term in moving if term.op in (Op.DIV, Op.MOD)]
        counts = [own.count for own in self.prefixes]

        numbers = [K, *counts, *(atom for atom in atoms if not _is_finite(atom))]
        numbers += [
            x for a, b in divisions if b.op is not Op.CONST and not b.free for x in (build.floor_divide(a, b), b)
        ]
        tests = [build.less(build.LENGTH, K), *(term for term in inner if _is_test(term) and not term.dynamic)]
        yield Template([*tests], numbers)

        tests += [term for term in moving if term.op is Op.STATE or (_is_test(term) and term.args[0] in counts)]
        tests += filter(_is_finite, [*(build.modulo(*pair) for pair in divisions), *atoms])
        tests += _window(moving)
        tests += [term for term in (*inner, *views) if term.op is Op.LETTER and _is_remembered(term.args[0])]
        logical = Template([*tests, *filter(_is_test, moving)])

        # Of a count that is only ever searched, what matters is whether it has found something.
        compared = [x for term in flat.inside([self.goal, *self.summands]) if term.op is not Op.POS for x in term.args]
        searched = [own.count for own in self.prefixes if not any(_is_count_of(own, term) for term in compared)]
        numbers = [number for number in numbers if number not in searched]
        tests += map(build.positive, searched)
        forms = [term.args[0] for term in moving if _is_test(term) and term.args[0].whole]
        counting = Template([*tests], numbers, forms, then_witnesses=True)
        # An automaton that is set against a count most likely holds that count in its state.
        mirrored = len(searched) < len(counts) and any(term.op is Op.STATE for term in moving)
        yield from (counting, logical) if mirrored else (logical, counting)

        tests += map(build.sign_of, forms)
        tests += [term for term in moving if _is_finite(term) and term.op in (Op.LETTER, Op.AT, Op.BIT)]
        yield Template([*tests], numbers)

        tests += [build.letter(K, term.data) for term in flat.inside(self.summands) if term.op is Op.LETTER]
        tests += [*(own for own in self.summands if own.boolean), *map(build.positive, counts)]
        yield Template(tests, [*numbers, *searched], [build.subtract(a, b) for a, b in combinations(numbers, 2)])

    def witnesses(self) -> Iterator[list[Term]]:
        """Growing lists of positions: the goal's, the last member of each count there, and so on."""
        shifts = [build.const(-d) for d in dict.fromkeys([0, *_offsets(flat.inside(self.summands))])]
        points, terms = dict.fromkeys(self.places), [self.goal]
        while len(points) < MOST_WITNESSES:
            size, met, terms = len(points), [*flat.inside(terms)], []
            points |= dict.fromkeys(_places(met))
            for term in met:
                if (found := flat.as_prefix_count(term)) and found[0].summand.boolean:
                    last = self.at(found[0].nth(term))
                    points |= dict.fromkeys(build.add(last, shift) for shift in shifts)
                    terms.append(self.at(found[0].summand, {MEMBER.data[0]: last}))
            if len(points) == size:
                return
            yield [*points][:MOST_WITNESSES]


def _is_test(term: Term) -> bool:
    return term.op in (Op.POS, Op.ZERO)


def _is_finite(term: Term) -> bool:
    return term.whole and term.hi - term.lo < MOST_VALUES


def _is_count_of(counted: Prefix, term: Term) -> bool:
    found = flat.as_prefix_count(term)
    return found is not None and found[0] == counted


def _is_remembered(position: Term) -> bool:
    """Whether a finite memory is enough for the letter there: the position is a constant, or near a search's result."""
    return all(atom.op is Op.AT and atom.args[0].op is Op.FIND for atom in build.parts(position)[1])


def _places(terms: Iterable[Term]) -> Iterator[Term]:
    return (place for term in flat.inside(terms) if (place := flat.position(term)))


def _offsets(terms: Iterable[Term]) -> list[int]:
    """From K, of the positions that terms speak of."""
    distances = (build.subtract(place, K) for place in map(flat.position, terms) if place)
    return [distance.data for distance in distances if distance.op is Op.CONST and abs(distance.data) < WIDEST]


def _delays(term: Term) -> range:
    """What a summand reads some positions back is remembered until then, and what it reads ahead is foreseen."""
    latest = max(_offsets(flat.inside([term])), default=0)
    if term.op is Op.LETTER and _offsets([term]) == [0]:
        return range(0)
    return range(1, 1 - latest) if latest < 0 else range(1 - latest, 1) if latest else range(1)


def _window(terms: Sequence[Term]) -> list[Term]:
    letters = [term for term in terms if term.op is Op.LETTER and _offsets([term])]
    offsets = [0, *_offsets(letters)]
    window = range(min(offsets), max(offsets) + 1) if letters else ()
    return [build.letter(build.add(K, build.const(d)), letters[0].data) for d in window]
