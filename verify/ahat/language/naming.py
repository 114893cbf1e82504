"""Names for values, channels, heads and sublayers, all derived from the author's variables."""

from collections.abc import Iterable, Sequence

from ahat.language.graph import Graph, Step
from ahat.language.linear import Cell, Channel, channels_of
from ahat.language.schedule import Plan, steps_in
from ahat.language.tracing import Call
from ahat.language.values import Value


class Namespace:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def claim(self, name: str) -> str:
        """The name, or if it is taken then name_2, name_3, ..."""
        chosen, k = name, 1
        while chosen in self._taken:
            k += 1
            chosen = f"{name}_{k}"
        self._taken.add(chosen)
        return chosen


class Names:
    def __init__(self, graph: Graph, plan: Plan, values: Sequence[Value], readout: Sequence[Channel]) -> None:
        # An explicit name comes first, and then the variables of the outermost function.
        space = Namespace(loop.name for loop in graph.loops if loop.name)
        chosen = {id(v): space.claim(v._name or "value") for v in sorted(values, key=lambda value: value._depth)}
        self.values = {chosen[id(value)]: value for value in values}
        self.steps: dict[Step, str] = {}
        self.sources: dict[Step, str] = {}
        self.cells = {cell: cell.name for cell in plan.live if cell.name}
        self._live = dict.fromkeys(steps_in(plan.items))
        self._labels, self._channels = Namespace(), Namespace(self.cells.values())

        for name, value in self.values.items():
            self._name_own_channels(name, value)
        for name, value in self.values.items():
            if value._call is not None:
                self._name_call(name, value._call)
        for name, call in graph.tracer.standard.items():
            self._name_call(name, call)
        for step in self._live:
            if step.lasting and step not in self.steps:
                self._name_write(step)
        for name, value in self.values.items():
            self._name_producers(name, channels_of(value._forms()))
        for state, form in (update for loop in graph.loops for update in loop.updates.items()):
            self._name_producers(self._stem(state.cell) + ".next", form.channels)
        self._name_producers("output", readout)
        for step in [step for step in graph.steps if step in self.steps]:
            self._name_upstream(step)
        for step in self._live:
            for channel in (channel for channel in step.outputs if channel.cell in plan.live):
                self._name_cell(channel.cell, self.steps[step], channel.cell.suffix)
        for cell in plan.live:
            self._name_cell(cell, cell.suffix)
        for cell in plan.live:
            original = cell
            while original.alias_of is not None:
                original = original.alias_of
            self.cells[cell] = self.cells[original]

    def _stem(self, cell: Cell) -> str:
        return self.cells.get(cell, cell.suffix or "state").split(".")[0]

    def _name_cell(self, cell: Cell, *parts: str) -> None:
        if cell not in self.cells and cell.alias_of is None:
            self.cells[cell] = self._channels.claim(".".join(filter(None, parts)))

    def _name_own_channels(self, name: str, value: Value) -> None:
        forms = value._forms()
        suffixes = value._shape(forms).suffixes or (("",) if len(forms) == 1 else ("0", "1"))
        for form, suffix in zip(forms, suffixes, strict=True):
            if form.channel is not None:
                self._name_cell(form.channel.cell, name, suffix)

    def _label(self, step: Step, label: str, source: str) -> None:
        if step in self._live and step not in self.steps:
            self.steps[step], self.sources[step] = self._labels.claim(label), source

    def _name_call(self, name: str, call: Call) -> None:
        """The last head of a call is named as its result is, and every other step by its role."""
        for step in [step for step in call.steps if step.attends and step in self._live][-1:]:
            self._label(step, name, call.source)
        for step in call.steps:
            self._label(step, f"{name}.{step.role}", call.source)

    def _name_write(self, step: Step) -> None:
        target = next(iter(step.parts[0].writes), None)
        label = "commit" if step.role == "commit" or target is None else f"{self._stem(target.cell)}.{step.role}"
        self._label(step, step.parts[0].name or label, step.call.source)

    def _name_producers(self, name: str, channels: Iterable[Channel]) -> list[Step]:
        steps = dict.fromkeys(channel.step for channel in sorted(channels, key=lambda channel: channel.serial))
        unnamed = [step for step in steps if step is not None and step in self._live and step not in self.steps]
        for step in unnamed:
            self._label(step, f"{name}.{step.role}", step.call.source)
        return unnamed

    def _name_upstream(self, step: Step) -> None:
        """A step that no variable names is named after the first named one that needs it."""
        name, pending = self.steps[step].split(".")[0], [step]
        while pending:
            pending += self._name_producers(name, pending.pop().inputs())
