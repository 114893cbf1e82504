"""Random trees of loops whose channels have closed forms. So hints and claims can be true, or false where we choose."""

from typing import NamedTuple

from flint import fmpq

import small
import weights
from ahat import Equals, Hint, Holds, Invariant
from ahat.kernel.weights import END, START


def _adding(name, **writes):
    """A sublayer that adds forms over channels that are never negative."""
    copy = {channel: {channel: 1} for form in writes.values() for channel in form}
    return {"name": name, "read": copy, "norm": "none", "hidden": copy, "write": writes}


def _hashing(name, channel, sign):
    read, write = {"x": {channel: 1}, "y": {"one": 1}}, {f"{channel}_{axis}": {axis: sign} for axis in "xy"}
    return {"name": name, "read": read, "hidden": {"x": {"x": 1}, "y": {"y": 1}}, "write": write}


_HEADS = [
    {"write": {"moved": {"x": s}}, "mask": mask, "ties": "rightmost"} for mask, s in (("strict", 1), ("causal", -1))
]
# The parts of a model. A sublayer's name is that of the channel that it changes.
PARTS = [
    [_adding("ticks", ticks={"one": 1})],
    [_adding("flipped", flipped={"one": 1, "flipped": -2})],
    [_adding("summed", summed={"a": 1})],
    [{"name": "moved", "read": {"x": {"moved": 1}}, "norm": "none", "heads": _HEADS}],
    [_hashing("unhash", "k", -1), _adding("k", k={"one": 1}), _hashing("k_x", "k", 1)],
]
# What a channel holds once its sublayer has run so many times. One with a formula holds 1 or 0.
FORMULAS = {"a": "Q_a(i)", "flipped": "Q_a(i) <-> {} % 2 = 0", "moved": "Q_a(i - {})"}
TERMS = {"ticks": "{}", "summed": "if Q_a(i) then {} else 0", "k": "{}"}


class Lie(NamedTuple):
    """Where a text departs from the truth."""

    word: str = "false"
    round: str = "true"

    def __str__(self):
        return f"({self.word}) and ({self.round})"


NONE, ALWAYS = Lie(), Lie("true")


def rare(n):
    """One word, and the formula that is true of it alone."""
    return tuple("ba"[k % 3 == 1] for k in range(1, n + 1)), f"n = {n} and forall p. Q_a(p) <-> p % 3 = 1"


class Clockwork:
    def __init__(self, rng):
        self.rng, self.output = rng, rng.choice(["a", *FORMULAS])
        counts = iter([*rng.sample(["2", "2", "3", "n", "n % 3 + 1", rng.choice("019")], 6), *["1"] * 20])
        blocks = weights.tree(rng, rng.choices(PARTS, [3, 3, 2, 2, 1], k=rng.randint(1, 3)), counts.__next__, 1)
        common = {"one": 1, "k_y": 1} | dict.fromkeys([*FORMULAS, *TERMS, "k_x", "nil"], 0)
        self.model = small.raw(
            embedding={"$": common, "a": common | dict.fromkeys(FORMULAS, 1), "b": common},
            readout={"0": {"one": "1/2"}, "1": {self.output: 1}},
            **blocks | {"setup": [_hashing("a_x", "a", 1), *blocks["setup"]]},
        )
        changed = {sublayer.name for sublayer in self.model.sublayers.values()}
        self.channels = [name for name in (*FORMULAS, *TERMS) if name in changed or name in (self.output, "a")]
        # Between the sublayers that renew it, the hash of k has no closed form.
        self.places = [place for place, own in self.model.nodes.items() if own.item.name not in ("unhash", "k")]

    # Closed forms

    def _whole(self, nodes, name):
        """How often sublayers of a name run in some nodes."""
        parts = (
            f"({own.item.count.text}) * {self._whole(own.body, name)}" if own.body else str(int(own.item.name == name))
            for own in nodes
        )
        return f"({' + '.join(['0', *parts])})"

    def _runs(self, nodes, name, place):
        """The same, up to a point at a place, in the variables that count rounds there."""
        path = [*self.model.nodes[place].around, place]
        k, node = next((k, node) for k, node in enumerate(nodes) if node.place in path)
        if not node.body:
            return self._whole(nodes[: k + 1], name)
        before, each = self._whole(nodes[:k], name), self._whole(node.body, name)
        if node.place == place:
            return f"({before} + t * {each})"
        innermost = node.place == path[-2] and place in self.model.sublayers
        counter = "t" if innermost else node.item.name or "loop"
        return f"({before} + ({counter} - 1) * {each} + {self._runs(node.body, name, place)})"

    def text(self, channel, place, lie=NONE):
        tree = self.model.tree
        if place in self.model.nodes:
            runs = self._runs(tree, channel, place)
        else:
            runs = self._whole(() if place == START.place else tree, channel)
        truth = (FORMULAS | TERMS)[channel].format(runs)
        return f"(({truth}) <-> not ({lie}))" if channel in FORMULAS else f"(({truth}) + (if {lie} then 1 else 0))"

    def number(self, channel, place, lie=NONE):
        text = self.text(channel, place, lie)
        return f"(if {text} then 1 else 0)" if channel in FORMULAS else text

    # Hints and claims

    def hint(self, channel, place, lie):
        """Of a random kind. The channels of each form come in a random order."""
        rng, other = self.rng, self.rng.choice([own for own in self.channels if own != channel] or ["ticks"])
        number = self.number(channel, place, lie)
        options = [
            ("raw", [{channel: 1}], number),
            ("raw", [{channel: 1, other: 2}], f"{number} + 2 * {self.number(other, place)}"),
        ]
        if channel in FORMULAS:
            options.append(("flag", [{channel: 2, "one": -1}], self.text(channel, place, lie)))
            options.append(("symbol", [{"one": 1, channel: -1}, {channel: 1}], number))
        if channel in ("a", "k"):
            options += [("hash", [{f"{channel}_x": 1, "nil": rng.randrange(2)}, {f"{channel}_y": 1}], number)] * 2
        kind, forms, means = rng.choice(options)
        forms = tuple({x: fmpq(form[x]) for x in rng.sample(list(form), len(form))} for form in forms)
        at = {"state": True, "loop": place} if place in self.model.repeats else {"after": place}
        return Hint(kind=kind, forms=forms, labels=("no", "yes") * (kind == "symbol"), means=means, **at)

    def true_states(self):
        """The hints with which an induction over the rounds goes through."""
        own = [(name, loop) for loop in self.model.repeats for name in self.channels if name != "a"]
        return [self.hint(name, loop, NONE) for name, loop in own]

    def of_output(self, lie=NONE):
        return f"exists i. i = n and {self.text(self.output, END.place, lie)}"

    def of_inside(self, channel, place, lie=NONE):
        number = self.number(channel, place, lie)
        if place in self.model.repeats:
            return Invariant(f"{channel}(i) = {number}", loop=place)
        after = None if place == END.place else place
        return self.rng.choice([Equals(channel, number, after=after), Holds(f"{channel}(i) = {number}", after=after)])
