"""Ways to prove something, taken in turns. Turns are measured in Z3's steps, so every run takes the same ones."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from ahat.prove.every.smt import steps_taken

PROVED = -1
# Before each turn a method says what the turn may cost. Then it says PROVED, or it just ends.
Method = Iterator[int]


def succeeds(method: Method, budget: int) -> bool:
    end = steps_taken() + budget
    return PROVED in takewhile(lambda cost: cost == PROVED or steps_taken() < end, method)


def one_of(methods: Iterable[Method]) -> Method:
    """The next turn goes to the method that will then have cost the least."""
    spent = dict.fromkeys(methods, 0)
    ahead = spent.copy()
    while spent:
        method = min(spent, key=lambda own: spent[own] + ahead[own])
        yield ahead[method]
        start = steps_taken()
        cost = next(method, None)
        if cost == PROVED:
            yield PROVED
            return
        if cost is None:
            del spent[method]
        else:
            spent[method], ahead[method] = spent[method] + steps_taken() - start, cost


def all_of(methods: Iterable[Method]) -> Method:
    for method in methods:
        for cost in method:
            if cost == PROVED:
                break
            yield cost
        else:
            return
    yield PROVED
