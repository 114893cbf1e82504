"""Which positions a gadget looks at, and the scores that make a head attend to exactly those."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypedDict

from ahat.errors import suggest
from ahat.kernel.expression import Expression
from ahat.kernel.weights import Mask, Ties
from ahat.language.diagram import Label
from ahat.language.graph import RAW_BESIDE_KEY, Graph, Pattern, Shape
from ahat.language.linear import Linear, total
from ahat.language.rounding import Pairs, levelled
from ahat.language.values import Finite, Flag, Hash, Raw, Value, as_flag, as_value
from ahat.transformer.hints import Start

ORDERS: dict[str, Callable[[Hash, Hash], Flag]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Order(NamedTuple):
    """A member's key stands to the query as the symbol says."""

    query: Hash
    key: Hash
    symbol: str


class Where(TypedDict, total=False):
    """The group of position i: the visible j that have `among`, and whose `key` equals the `query` at i."""

    query: object  # a value or a tuple of values; by default the key
    key: object  # by default the position
    among: Flag | bool
    match: Callable[[Any, Any], bool]  # of the query's and the key's label, in place of equality
    order: Literal["<", "<=", ">", ">="]  # key < query and so on, in place of equality, for the key's last hash
    mask: Mask
    window: str | int  # only the j with |i - j| < window; an expression in n


@dataclass(frozen=True)
class Group:
    graph: Graph
    hashes: tuple[tuple[Hash, Hash], ...]  # (query, key)
    labels: tuple[tuple[Finite, Finite], ...]
    among: Flag
    match: Callable[[Any, Any], bool]
    mask: Mask
    window: Expression | None = None
    order: Order | None = None

    @staticmethod
    def of(graph: Graph, where: Where, mask: Mask | None = None) -> "Group":
        for option in where:
            if option not in Where.__annotations__:
                raise graph.error(f"there is no option {option!r}; {suggest(option, Where.__annotations__)}")
        key = where.get("key", ())
        if "query" in where and "key" not in where:
            key = graph.builder.position
        keys, queries = (x if isinstance(x, tuple) else (x,) for x in (key, where.get("query", key)))
        if len(keys) != len(queries):
            raise graph.error(f"the query has {len(queries)} parts and the key has {len(keys)}; give them as many")
        hashes: list[tuple[Hash, Hash]] = []
        labels: list[tuple[Finite, Finite]] = []
        for query, key in zip(queries, keys, strict=True):
            k = as_value(graph, key)
            q = as_value(graph, query, like=k)
            if isinstance(q, Raw) or isinstance(k, Raw):
                raise graph.error(RAW_BESIDE_KEY)
            if isinstance(q, Hash) and isinstance(k, Hash):
                hashes.append((q, k))
            elif isinstance(q, Finite) and isinstance(k, Finite):
                labels.append((q, k))
            else:
                raise graph.error(f"the query is a {q.kind} and the key a {k.kind}; make them the same kind")
        if "match" in where and not labels:
            raise graph.error('match= relates flags and symbols; hashes match only by equality, or by order="<"')
        order = None
        if "order" in where:
            graph.builder._require_one_of("order", where["order"], ORDERS)
            if not hashes:
                raise graph.error("order= compares a hash in the key with the query's; for labels, write match=")
            order = Order(*hashes.pop(), where["order"])
        among = as_flag(graph, where.get("among", True))
        mask = graph.builder._mask(where.get("mask", mask))
        window = graph.builder._window(where.get("window"))
        return Group(graph, tuple(hashes), tuple(labels), among, where.get("match", operator.eq), mask, window, order)

    @property
    def keyed(self) -> bool:
        return bool(self.hashes or self.labels or self.order)

    def by_own_key(self) -> "Group":
        """The positions up to this one that have its key."""
        hashes, labels = tuple((key, key) for _, key in self.hashes), tuple((key, key) for _, key in self.labels)
        return replace(self, hashes=hashes, labels=labels, mask="causal")

    def refuse_window(self) -> None:
        if self.window:
            raise self.graph.error("window= does not go with this search; write a condition in among= or order=")

    @property
    def by_position(self) -> bool:
        """Whether a key is the position, so that the group has one member at most."""
        position = self.graph.tracer.standard.get("position")
        return any(c.step and c.step.call is position for _, key in self.hashes for c in key._forms()[0].channels)

    def _for_ties(self) -> "Group":
        return replace(self, hashes=tuple((q._renormalised(), k._renormalised()) for q, k in self.hashes))

    def also(self, query: Hash, key: Hash) -> "Group":
        return replace(self, hashes=(*self.hashes, (query, key)))

    def within(self, flag: Flag) -> "Group":
        return replace(self, among=self.among & flag)

    def check_start_is_visible(self) -> None:
        self.graph.builder._start()
        if self.mask not in ("causal", "none"):
            raise self.graph.error(
                f"this gadget needs the start token to be visible everywhere, and mask={self.mask!r} hides it; "
                "m.fetch, m.average and m.head take every mask"
            )

    def _label_pairs(self, indicators: Callable[[Finite], Mapping[Label, Linear]]) -> Pairs:
        pairs: Pairs = []
        for query, key in self.labels:
            keys = indicators(key)
            for a, asked in query._indicators().items():
                pairs.append((asked, total(form for b, form in keys.items() if asked and self.match(a, b))))
        return pairs

    def nearest(self, ties: Ties = "average", *, tied: bool) -> Pattern:
        """The group wins if it is not empty. Otherwise the nearest keys do.

        Unless the members must stay `tied`, rounding may choose some of them.
        """
        hashes = (self._for_ties() if tied else self).hashes
        pairs = [pair for q, k in hashes for pair in zip(q._forms(), k._forms(), strict=True)]
        pairs += (tests := self._label_pairs(Finite._indicators))
        if self.among._tree is not True:
            pairs.append((self.graph.one * (2 * len(self.hashes) + len(self.labels) + 1), self.among._forms()[0]))
        return self._meant(self._pattern(pairs, ties, tied), tests, self.among._forms()[0]).meant(takes=ties)

    def anchored(self) -> Pattern:
        """The winners are the group and the start token, which is never a member and scores as a perfect match does."""
        return self._apart(self._pattern(self._for_ties()._anchored_pairs(), tied=True), "beside")

    def ordered(self, tie_breaker: Linear) -> Pattern:
        """Without hashes: the member with the largest tie-breaker in (-1, 1) wins, or else the start token."""
        pairs = [(query * 4, key) for query, key in self._anchored_pairs()]
        one = self.graph.one
        return self._apart(
            self._pattern([*pairs, (one, self.graph.builder._start() * -2), (one, tie_breaker)]), "instead"
        )

    def _apart(self, pattern: Pattern, start: Start) -> Pattern:
        """`_meant`, where the start token is no member."""
        tests = self._label_pairs(_every_label_without_start)
        return self._meant(pattern, tests, self.among._without_start()[True]).meant(start=start)

    def _meant(self, pattern: Pattern, labels: Pairs, eligible: Linear) -> Pattern:
        """A member scores 1 for each label."""
        one = self.graph.one
        tests = [*labels, (one, one * -len(self.labels))]
        hashes = tuple((query._forms(), key._forms()) for query, key in self.hashes)
        return pattern.meant(
            hashes=hashes,
            among=None if self.among._tree is True else eligible,
            tests=tuple((asked, offered) for asked, offered in tests if asked and offered),
        )

    def _anchored_pairs(self) -> Pairs:
        self.check_start_is_visible()
        eligible = self.among._without_start()[True]
        pairs = [pair for q, k in self.hashes for pair in zip(q._forms(), gate(k, eligible), strict=True)]
        pairs += self._label_pairs(_every_label_without_start)
        perfect = self.graph.builder._start() * (len(self.hashes) + len(self.labels))
        if not self.hashes:
            perfect += self.graph.builder._start() + eligible
        return [*pairs, (self.graph.one, perfect)]

    def _pattern(self, pairs: Pairs, ties: Ties = "average", tied: bool = False) -> Pattern:
        if self.order:
            raise self.graph.error("order= goes with counts, quantifiers, m.first, m.last, m.max and the like")
        pairs = [(query, key) for query, key in pairs if query and key]
        if tied:
            pairs = levelled(self.graph, pairs, len(self.hashes))
        return Pattern(tuple(pairs), self.mask, ties, self.window)


def _every_label_without_start(value: Finite) -> dict[Label, Linear]:
    forms = value._without_start()
    if isinstance(value, Flag):
        forms[False] = value._graph.one - value._graph.builder._start() - forms[True]
    return forms


def gate(value: Value, flag: Linear) -> list[Linear]:
    """A hash where the 0/1 flag is 1, and zero elsewhere."""
    graph = value._graph
    shape = Shape("vector", tuple(graph.gated(form, flag) for form in value._forms()), spare=graph.one - flag)
    return [channel.form for channel in graph.compute("gate", [shape])[0]]
