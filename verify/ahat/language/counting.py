"""Counts, positions and quantifiers."""

from typing import Any, Unpack, overload

from ahat.language.graph import Pattern, Shape
from ahat.language.groups import Group, Where
from ahat.language.linear import Constant, Linear
from ahat.language.tables import Tables
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Hash, Raw, as_flag, as_form

# The paper's i/N. On the empty word N is 0.
FRACTION = "i / max(N, 1)"
Scalar = Raw | Flag | Constant


class Counting(Tables):
    def _mean(self, role: str, form: Linear, pattern: Pattern) -> Linear:
        return self._graph.compute(role, [Shape("raw", (form,), ("mean",))], pattern)[0][0].form

    def _counter(self, group: Group) -> tuple[Pattern, Linear]:
        """A head that sees the group, and what one position weighs in it."""
        group.check_start_is_visible()
        graph, start = self._graph, self._start()
        if group.keyed:
            pattern = group.anchored()
            return pattern, self._mean("scale", start, pattern)
        with graph.tracer.within(graph.tracer.named_call("prefix_scale" if group.mask == "causal" else "total_scale")):
            if self.mask != "none":
                pattern = Pattern((), group.mask)
                return pattern, self._mean("scale", start, pattern)
            # Leaving out the start token makes the scale 1/N, which the position embedding has too.
            pattern = Pattern(((graph.one, graph.one - start),), "none")
            return pattern, self._mean("scale", (self.feature(FRACTION) >= 1)._forms()[0] + start, pattern)

    def _count(self, flag: Flag | bool, group: Group) -> Hash:
        counted = as_flag(self._graph, flag)
        pattern, scale = self._counter(group)
        form = (counted if group.keyed else counted & group.among)._without_start()[True]
        return Hash(self._graph, self._mean("count", form, pattern), scale)

    @gadget
    def count(self, flag: Flag | bool = True, **where: Unpack[Where]) -> Hash:
        """How many positions of the group, from 1 up to this one, have the flag."""
        return self._count(flag, Group.of(self._graph, where, "causal"))

    @gadget
    def total(self, flag: Flag | bool = True, **where: Unpack[Where]) -> Hash:
        """How many positions of the group, from 1 to N, have the flag."""
        return self._count(flag, Group.of(self._graph, where, "none"))

    @property
    @gadget
    def position(self) -> Hash:
        """i, which is 0 at the start token."""
        graph = self._graph
        with graph.tracer.within(graph.tracer.named_call("position")):
            if self.mask == "none":
                position = Hash(graph, self.feature(FRACTION)._form, self._counter(Group.of(graph, {}))[1])
            else:
                position = self.count()
            position._call = graph.tracer.call
            position._forms()
        return position

    @property
    @gadget
    def length(self) -> Hash:
        """n. In a causal model it is known only after the input, and is i before that."""
        if self.mask != "causal":
            return self.total(self.is_input)
        if self.readout_at == "each" or (self._padding.constant == 0 and self.eos is None):
            raise self._graph.error(
                "the length looks ahead, and the model is causal; m.position is n at the last input token, padding "
                'positions know the length, and mask="mixed" makes it known everywhere'
            )
        return self.count(self.is_input)

    @gadget
    def exists(self, flag: Flag | bool = True, **where: Unpack[Where]) -> Flag:
        """Whether some position of the group has the flag. Without a flag: whether a lookup would find anything."""
        return self._count(flag, Group.of(self._graph, where)) > 0

    @gadget
    def forall(self, flag: Flag | bool, **where: Unpack[Where]) -> Flag:
        return ~self.exists(~as_flag(self._graph, flag), **where)

    @gadget
    def most(self, flag: Flag | bool, **where: Unpack[Where]) -> Flag:
        """Whether strictly more than half of the group has the flag."""
        group = Group.of(self._graph, where)
        return self._count(flag, group) * 2 > self._count(True, group)

    @overload
    def average(self, value: Scalar, **where: Unpack[Where]) -> Raw: ...
    @overload
    def average(self, value: tuple[Scalar, ...], **where: Unpack[Where]) -> tuple[Raw, ...]: ...
    @gadget
    def average(self, value: Scalar | tuple[Scalar, ...], **where: Unpack[Where]) -> Any:
        """The mean over the group, by one head. The group must not be empty, and the start token can be in it."""
        return self._raw_step("average", value, Group.of(self._graph, where).plain())

    def _raw_step(self, role: str, value: object, pattern: Pattern | None) -> Any:
        graph = self._graph
        items = value if isinstance(value, tuple) else (value,)
        (channels,) = graph.compute(role, [Shape("raw", tuple(as_form(graph, item) for item in items))], pattern)
        results = tuple(Raw(graph, channel.form) for channel in channels)
        return results if isinstance(value, tuple) else results[0]
