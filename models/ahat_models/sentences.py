"""Lemma 2 and Theorem 1 of Merrill and Sabharwal (arXiv 2505.18948v1): from a sentence to a padded transformer."""

import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from ahat import Builder, FirstOrder, Flag, Hash, InputError, Masking, Raw, Syntax, Transformer
from ahat_models.assignments import Assignments, Causal, Ready, Tally, Unmasked, ceiling
from ahat_models.defects import require_known, with_defects
from ahat_models.normal_form import is_long, normal_form, width

# Each puts one step back as it is printed, or takes the reading of it that fails.
DEFECTS = (
    "digits_from_zero",
    "every_token_counts",
    "half_is_most",
    "truth_is_a_sign",
    "second_axis",
    "no_empty_word",
    "exact_only",  # every step is repaired, but ties and zeros hold only in real numbers, as under any other defect
)

_CONNECTIVES = {"and": operator.and_, "or": operator.or_, "iff": operator.eq}
_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
Places = Mapping[str, int]  # of the variables in scope


@dataclass(frozen=True)
class Counted:
    """A flag, where it is right for all values of its variables, and those of them to count over."""

    flag: Flag
    bound: tuple[int, ...]
    body: Ready


class Evaluation:
    """The value of each formula in normal form, under every assignment at once."""

    def __init__(self, assignments: Assignments, defects: Collection[str] = ()) -> None:
        self.assignments, self.m, self.defects = assignments, assignments.m, defects
        self._known: dict[tuple[Syntax, tuple[int, ...]], tuple[Flag, Ready]] = {}

    def formula(self, node: Syntax, places: Places) -> tuple[Flag, Ready]:
        key = node, tuple(places[name] for name in sorted(node.free))
        if key not in self._known:
            self._known[key] = self._formula(node, places)
        return self._known[key]

    def _formula(self, node: Syntax, places: Places) -> tuple[Flag, Ready]:
        m = self.m
        match node.kind:
            case "true" | "false":
                return m.constant(node.kind == "true"), Ready()
            case "not":
                flag, ready = self.formula(node.parts[0], places)
                return ~flag, ready
            case "and" | "or" | "iff":
                flags, readies = zip(*(self.formula(part, places) for part in node.parts), strict=True)
                return reduce(_CONNECTIVES[node.kind], flags), Ready.latest(readies)
            case "exists" | "forall" | "most":
                counted = self._counted(node, places)
                return self._quantify(node.kind, counted), self.assignments.after(counted.body, counted.bound)
            case "compare":
                return self._compare(node, places)
        number, ready = self._quotient(node, places)
        if node.kind == "token":
            # An index outside the input finds the start token or a blank.
            return m.at(number, m.token == node.text), ready
        if node.kind == "divides":
            return m.at(number, m.position) == number, ready
        return self._bit(number, node, places, ready)

    # Quantifiers

    def _counted(self, node: Syntax, places: Places) -> Counted:
        """A bound variable takes the first place that no free one has."""
        taken = {places[name] for name in node.free}
        vacant = [place for place in range(len(self.assignments.variables)) if place not in taken]
        bound = tuple(vacant[: len(node.bound)])
        inner = {**places, **dict(zip(node.bound, bound, strict=True))}
        flag, ready = self.formula(node.parts[0], inner)
        body = ready.for_all(taken.union(bound))
        return Counted(self._noted(flag, node, inner, body), bound, body)

    def _noted(self, flag: Flag, binder: Syntax, places: Places, body: Ready) -> Flag:
        return flag

    def _tally(self, counted: Counted, needed: Ready | None = None) -> Tally:
        return self.assignments.tally(counted.flag, counted.bound, counted.body, needed)

    def _quantify(self, kind: str, counted: Counted) -> Flag:
        """Thresholds c/n against 1/2n or (2n - 1)/2n, and c/n or c/n² against 1/2."""
        tally, whole = self._tally(counted), self.assignments.whole(counted.bound, counted.body)
        share = tally.count * 2 - whole if "truth_is_a_sign" in self.defects else tally.count
        if kind == "most":
            return share >= whole / 2 if "half_is_most" in self.defects else share > whole / 2
        return self.m.is_positive(share - (tally.one / 2 if kind == "exists" else whole - tally.one / 2))

    # Numbers

    def _hash(self, node: Syntax, places: Places) -> tuple[Hash, Ready]:
        if node.kind == "length":
            return self.assignments.length, Ready()
        if node.kind == "variable":
            return self.assignments.variables[places[node.text]] - int("digits_from_zero" in self.defects), Ready()
        counted = self._counted(node, places)
        tally = self._tally(counted)
        return self.m.ratio(tally.count, tally.one, unit=tally.one), self.assignments.after(counted.body, counted.bound)

    def _on_one_scale(self, sums: Iterable[Syntax], places: Places) -> tuple[list[Raw], Raw, Ready]:
        """Hashes cannot be added, but counts over one variable can. This gives the sums, and 1 on their scale."""
        sums = list(sums)
        counts = {part: self._counted(_as_count(part), places) for sum_ in sums for part in sum_.parts}
        ready = Ready.latest(self.assignments.after(counted.body, counted.bound) for counted in counts.values())
        tallies = {part: self._tally(counted, ready) for part, counted in counts.items()}
        one = next(iter(tallies.values())).one
        return (
            [
                sum(
                    (tallies[part].count * weight for part, weight in zip(s.parts, s.weights, strict=True)),
                    one * s.constant,
                )
                for s in sums
            ],
            one,
            ready,
        )

    def _quotient(self, node: Syntax, places: Places) -> tuple[Hash, Ready]:
        """The hash of the node's first sum, divided by the second if there is one."""
        sums = node.parts[:2]
        top, bottom = sums if sums[1:] else (sums[0], Syntax.sum(constant=1))
        if is_long(node):
            (x, y), one, ready = self._on_one_scale((top, bottom), places)
            return self.m.ratio(x, y, unit=one), ready
        number, ready = self._hash(top.parts[0], places) if top.parts else (self.m.constant(0), Ready())
        return (number * sum(top.weights) + top.constant) / bottom.constant, ready

    def _compare(self, node: Syntax, places: Places) -> tuple[Flag, Ready]:
        (difference,), test = node.parts, _COMPARISONS[node.text]
        if is_long(node):
            (x,), _, ready = self._on_one_scale([difference], places)
            return test(x, 0), ready
        hashed = [self._hash(part, places) for part in difference.parts]
        left, right = self.m.constant(0), self.m.constant(0)
        for k, (weight, (number, _)) in enumerate(zip(difference.weights, hashed, strict=True)):
            if (weight > 0) != (k == 1 and weight * difference.weights[0] > 0):
                left = number * weight
            else:
                right = number * -weight
        sides: tuple[Any, Any] = left + difference.constant, right
        if "second_axis" in self.defects:
            sides = sides[0].coordinates[1], sides[1].coordinates[1]
        return test(*sides), Ready.latest(ready for _, ready in hashed)

    def _bit(self, x: Hash, node: Syntax, places: Places, ready: Ready) -> tuple[Flag, Ready]:
        """Long division of ⌈x⌉ - 1 by 2, from the highest of the bits that the node may ask for to the lowest."""
        m, asked = self.m, [self.formula(part, places) for part in node.parts[2:]]
        reached = (ceiling(m, x / 2 ** len(asked)) - 1) * 2 ** len(asked)
        result = m.constant(False)
        for e in reversed(range(len(asked))):
            bit = x > reached + 2**e
            result |= bit & asked[e][0]
            reached = m.select(bit, reached + 2**e, reached)
            if e > 1 and e % 2 == 0:
                # A head that fetches its own value changes nothing, but the checker's cases stop doubling there.
                reached = m.at(m.position, reached)
        return result, Ready.latest([ready, *(own for _, own in asked)])


class Hinted(Evaluation):
    """Also says what each variable is, and what each quantifier counts in the sentence's own words.

    A proof then goes one quantifier at a time. Otherwise it has to compare two counters whose summands are equal but
    are spelt differently, which is hard for a solver.
    """

    def __init__(self, assignments: Assignments, names: Sequence[str]) -> None:
        super().__init__(assignments)
        self.names = names
        causal = isinstance(assignments, Causal)
        for place, variable in enumerate(assignments.variables):
            variable.means(f"if i > n then {self._digit(place)} % n + 1 else {0 if causal else 1}")
        if isinstance(assignments, Causal):
            assignments.block.named("block").means(f"if i > n then {self._digit(-1)} + 1 else 0")
        self._hinted: dict[tuple[Syntax, tuple[str, ...], Ready], Flag] = {}

    def _digit(self, place: int) -> str:
        """The number of the blank at i, divided by what a variable's step is worth. Before the first is the block."""
        return "(i - n - 1)" + " // n" * (len(self.assignments.variables) - 1 - place)

    def _noted(self, flag: Flag, binder: Syntax, places: Places, body: Ready) -> Flag:
        (formula,) = binder.parts
        if not binder.source or not _reads_the_word(formula):
            return flag
        values = tuple(f"{self._digit(places[x])} % n + 1" if x in formula.free else "1" for x in self.names)
        if (key := (formula, values, body)) not in self._hinted:
            name = f"counted{len(self._hinted) + 1}"
            self.m.define(f"{name}_at({', '.join(self.names)}) := {binder.source}")
            conditions = ["i > n", f"{self._digit(-1)} = {body.block - 1}"]
            conditions += [f"{self._digit(place)} % n = n - 1" for place in sorted(body.waits)]
            meaning = " and ".join([*conditions, f"{name}_at({', '.join(values)})"])
            self._hinted[key] = (flag & self.assignments.members(body)).named(name).means(meaning)
        return self._hinted[key]


def _reads_the_word(node: Syntax) -> bool:
    return node.kind == "token" or any(map(_reads_the_word, node.parts))


def _as_count(number: Syntax) -> Syntax:
    """A variable is how many positions lie up to it, and n is how many there are."""
    if number.kind == "count":
        return number
    up_to = Syntax("compare", (Syntax.sum((1, Syntax("variable", text="")), (-1, number)),), "<=")
    return Syntax("count", (up_to if number.kind == "variable" else Syntax("true"),), bound=("",))


@dataclass(frozen=True)
class Compiled:
    """A sentence's transformer, which has `blocks` times n to the power `variables` blanks."""

    model: Transformer
    variables: int
    blocks: int
    nesting: int

    def build(self) -> Transformer:
        return self.model

    def __str__(self) -> str:
        return (
            f"variables: {self.variables}\n"
            f"padding: {self.model.padding.text} (the paper: {power(1, self.variables)}, and a multiple if causal)\n"
            f"depth: {len(self.model.setup)} sublayers (the paper: {self.nesting} layers, the nesting depth)"
        )


def builder(alphabet: Iterable[str], name: str, mask: Masking, robust: bool = True) -> Builder:
    """For a model with padding, whose amount is set once it is known."""
    return Builder.for_compiler(alphabet, name, mask=mask, padding="n", robust=robust, name=name, name_variables=False)


def power(factor: int, k: int) -> str:
    """The expression for factor·nᵏ."""
    return f"{factor} * " * (factor > 1) + (f"n**{k}" if k > 1 else "n") if k else str(factor)


def compile_sentence(
    text: str, alphabet: Iterable[str], *, causal: bool = False, defects: Collection[str] = ()
) -> Compiled:
    """Weights that accept the words on which a sentence is true: unmasked with the embedding i/N, or else causal."""
    require_known(defects, DEFECTS)
    if causal and defects:
        raise InputError("the defects are those of the printed construction, which is unmasked; leave out causal")
    m = builder(alphabet, with_defects(" ".join(text.split()), defects), "causal" if causal else "none", not defects)
    sentence = FirstOrder(text, m.alphabet)
    normal = normal_form(sentence.syntax)
    k = width(normal)
    assignments = Causal(m, k, m.is_padding) if causal else Unmasked(m, k, "every_token_counts" in defects)
    for place, variable in enumerate(assignments.variables):
        variable.named(f"x{place + 1}")
    printed = set(defects) - {"exact_only"}
    evaluation = Evaluation(assignments, defects) if printed else Hinted(assignments, sentence.names)
    value, ready = evaluation.formula(normal, {})
    m.padding = power(ready.block, k)
    if "no_empty_word" not in defects:
        value = m.select(m.is_start, sentence.holds(()), value)
    return Compiled(m.build(value), k, ready.block, sentence.syntax.depth)
