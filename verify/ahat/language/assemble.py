"""From a construction's result to its weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ahat.errors import InputError
from ahat.kernel.weights import Repeat
from ahat.language.counting import Scalar
from ahat.language.emit import Emitter
from ahat.language.graph import Graph
from ahat.language.linear import Linear, channels_of
from ahat.language.loops import compute_named, implied_values, name_loops
from ahat.language.naming import Names
from ahat.language.schedule import schedule
from ahat.language.tracing import gadget
from ahat.language.values import Flag, Raw, Symbol, as_form, as_value
from ahat.transformer.hints import Hints
from ahat.transformer.model import Transformer
from ahat.transformer.validate import validate

if TYPE_CHECKING:
    from ahat.language.builder import Builder

Result = Flag | Symbol | bool | Mapping[str, Scalar]


@gadget
def build(m: Builder, result: Result) -> Transformer:
    """A flag makes a recogniser, a symbol outputs its label, and a dict gives each label's score."""
    graph = m._graph
    if graph.loop is not None:
        raise graph.error("the loop has not ended; build after the `with` block")
    readout = _readout(graph, result)
    read_out = channels_of(readout.values())
    graph.check_available(read_out)
    name_loops(graph.loops)
    # Entries and hidden units are not in the stream, so they get no hint.
    values = [value for value in compute_named(m) if not isinstance(value, Raw) or value._form.in_stream]
    plan = schedule(graph, [*read_out, *channels_of(form for value in values for form in value._forms())])
    names = Names(graph, plan, [*values, *implied_values(m, plan.live)], read_out)
    emitter = Emitter(graph, names)
    setup = emitter.items(plan.items)
    # A model's only loop is the block `loop`, unless it has a name to keep.
    only, final = Repeat(count=m._expression(0, "loops", "n"), body=()), setup[:0]
    for k, item in enumerate(setup):
        if isinstance(item, Repeat) and item.name is None:
            setup, only, final = setup[:k], item, setup[k + 1 :]
    used = {cell: weights for cell, weights in graph.embedding.items() if cell in plan.live}
    # A token that no label names is never generated.
    tokens = [t for t in m._tokens if t in readout or t in m.alphabet or t not in m.generates]
    model = Transformer(
        name=m.name,
        alphabet=m.alphabet,
        bos=m.bos,
        eos=m.eos,
        pad=m.pad,
        embedding={t: {names.cells[c]: w[t] for c, w in used.items() if t in w} for t in tokens},
        position={names.cells[cell]: feature for cell, feature in graph.features.items() if cell in plan.live},
        padding=m._padding,
        loops=only.count if graph.loops or m._loops is None else m._loops,
        setup=setup,
        loop=only.body,
        final=final,
        readout={label: emitter.form(form) for label, form in readout.items()},
        readout_at=m.readout_at,
        round=m._round,
        generate=m._generation(readout),
        hints=Hints(
            values=emitter.hints(),
            definitions=tuple(m._definitions),
            preconditions=tuple(m._preconditions),
            searches=tuple(emitter.searches()),
            padding_source=m._padding_source,
            comparisons=tuple(emitter.comparisons()),
            costs=tuple(dict.fromkeys(cost for cell, cost in graph.costs.items() if cell in plan.live)),
        ),
    )
    try:
        validate(model)
    except InputError as error:
        raise graph.error(str(error)) from None
    return model


def _readout(graph: Graph, result: object) -> dict[str, Linear]:
    if isinstance(result, Mapping):
        scores = {str(label): as_form(graph, score) for label, score in result.items()}
        if not all(form.in_stream for form in scores.values()):
            raise graph.error("a score is still inside a sublayer; write it out with m.feed_forward(...)")
        return scores
    if not isinstance(result, Flag | Symbol | bool):
        raise graph.error(
            f"a construction returns a flag, a symbol or a dict of scores, not {result!r}; "
            "compare a number, as in `return x > 0`"
        )
    value = as_value(graph, result)
    assert isinstance(value, Flag | Symbol)
    if value._name is None and value._call is not None:
        value._name = "output"
    forms = value._indicators()
    if isinstance(value, Flag):
        return {"1": forms[True], "0": forms[False]}
    return {str(label): form for label, form in forms.items()}
