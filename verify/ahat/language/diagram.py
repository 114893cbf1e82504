"""Finite values as ordered decision trees over finitely-valued channels.

A tree that asks one question is a linear form, and costs nothing. Any other is one feed-forward step, with a hidden
unit for each path.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TypeAlias

from flint import fmpq

from ahat.kernel import exact
from ahat.language import rounding
from ahat.language.graph import Graph, Shape
from ahat.language.linear import ZERO, Linear, Read, relu, total
from ahat.logic import trees

Label = Hashable
# An operand with more paths is computed by itself first, so that trees grow additively.
LARGEST_FUSED = 12


@dataclass(frozen=True)
class Choice:
    """0/1 forms of which exactly one is 1 at every position."""

    indicators: tuple[Linear, ...]

    @cached_property
    def order(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(channel.serial for channel in form.channels) for form in self.indicators)


Node: TypeAlias = trees.Split
Tree = Node[Label] | Label


def one_hot(indicators: Mapping[Label, Linear]) -> Tree:
    possible = {label: form for label, form in indicators.items() if form}
    return trees.split(Choice(tuple(possible.values())), list(possible))


def apply(function: Callable[..., Label], *operands: Tree) -> Tree:
    return trees.apply(function, operands, attrgetter("question.order"))  # type: ignore[no-any-return]


def paths(tree: Tree) -> Iterator[tuple[Label, tuple[Linear, ...]]]:
    """Each leaf with the conditions that lead to it. At every position exactly one path is taken."""
    return trees.paths(tree, lambda choice, answers: total([choice.indicators[k] for k in answers]))


def at_start(tree: Tree) -> set[Label]:
    """The labels that the tree can have at the start token."""
    return {label for label, conditions in paths(tree) if all(form.at_start != 0 for form in conditions)}


def hidden_units(graph: Graph, tree: Tree) -> dict[Label, Linear]:
    """Each label's indicator, as a sum of hidden units."""
    units: dict[Label, list[Linear]] = {}
    for label, conditions in paths(tree):
        units.setdefault(label, []).append(relu(total(conditions) + graph.one * (1 - len(conditions))))
    return {label: total(forms) for label, forms in units.items()}


def materialise(graph: Graph, tree: Tree, flag: bool) -> Tree:
    """An equal tree that is linear."""
    if trees.is_shallow(tree):
        return tree
    units = hidden_units(graph, tree)
    labels: list[Label] = [True] if flag else list(units)
    forms = tuple(units[label] for label in labels)
    shape = Shape("flag", forms) if flag else Shape("symbol", forms, tuple(map(str, labels)))
    channels = dict(zip(labels, graph.compute("table", [shape])[0], strict=True))
    if len(first := at_start(tree)) == 1:
        for label, channel in channels.items():
            channel.at_start = fmpq(int(label in first))
    return truth(graph, channels[True].form) if flag else one_hot({label: c.form for label, c in channels.items()})


def indicators(graph: Graph, tree: Tree) -> dict[Label, Linear]:
    """Of a linear tree."""
    return {label: conditions[0] if conditions else graph.one for label, conditions in paths(tree)}


def truth(graph: Graph, form: Linear) -> Tree:
    """The flag that a 0/1 form is."""
    return one_hot({False: graph.one - form, True: form})


def sign(graph: Graph, form: Linear, *, survives_rounding: bool = False) -> Tree:
    """With the labels -1, 0 and 1. Unless the sign `survives_rounding` as it is, it is made to."""
    if (constant := form.multiple_of(graph.one)) is not None:
        return exact.sign(constant)
    # x and its multiples share one step.
    scale = form.terms[max(form.channels, key=lambda channel: channel.serial)]
    form *= 1 / scale
    first = form.at_start
    if graph.builder.robust and not survives_rounding:
        form = rounding.whole_weights(form)
        form = form if rounding.is_exact(form) else rounding.denoised(graph, form)
    (z,) = Read.unit(form).entries
    (above,), (below,) = graph.compute(
        "sign", [Shape("flag", (relu(z),), ("above",)), Shape("flag", (relu(-z),), ("below",))]
    )
    if first is not None:
        above.at_start, below.at_start = fmpq(int(first > 0)), fmpq(int(first < 0))
    choice = Choice((below.form, graph.one - below.form - above.form, above.form))
    return Node(choice, (-exact.sign(scale), 0, exact.sign(scale)))


def without_start(graph: Graph, tree: Tree, start: Linear, flag: bool) -> dict[Label, Linear]:
    """Indicators that are all zero at the start token. For a flag, only that of True."""
    if len(first := at_start(tree)) == 1:
        forms = indicators(graph, materialise(graph, tree, flag))
        forms = {label: form - start if label in first else form for label, form in forms.items()}
    else:
        blank: Label = False if flag else _Blank()
        masked = apply(lambda label, there: blank if there else label, tree, truth(graph, start))
        forms = indicators(graph, materialise(graph, masked, flag))
        forms.pop(blank, None)
    return {True: forms.get(True, ZERO)} if flag else forms


@dataclass(frozen=True)
class _Blank:
    def __str__(self) -> str:
        return "none"
