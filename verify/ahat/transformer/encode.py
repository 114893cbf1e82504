"""From a `Transformer` to the JSON of its weights file. Names keep their order, and zero weights stay."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from flint import fmpq

from ahat.kernel.weights import Attention, Form, Head, Item, Layer, Repeat, Value
from ahat.transformer.decode import FORMAT
from ahat.transformer.hints import Comparison, Hint, Search
from ahat.transformer.model import Transformer


def encode(model: Transformer) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "name": model.name,
        "alphabet": list(model.alphabet),
        "bos": model.bos,
        "eos": model.eos,
        "pad": model.pad,
        "embedding": _forms(model.embedding),
        "position": {channel: expression.text for channel, expression in model.position.items()},
        "padding": model.padding.text,
        "loops": model.loops.text,
        **{block: list(map(_item, getattr(model, block))) for block in ("setup", "loop", "final")},
        "readout": _forms(model.readout),
        "readout_at": model.readout_at,
        **_present(round=model.round and {"bits": model.round.bits.text, "grid": model.round.grid}),
        **_present(generate=model.generate and {"steps": model.generate.steps.text, "stop": [*model.generate.stop]}),
        **_present(hints=_hints(model) or None),
    }


def _present(**entries: object) -> dict[str, object]:
    return {key: value for key, value in entries.items() if value is not None}


def _weight(weight: fmpq) -> int | str:
    # Many JSON readers round integers beyond 2**53.
    return int(weight.p) if weight.q == 1 and abs(weight) <= 2**53 else str(weight)


def _form(form: Form) -> dict[str, int | str]:
    return {name: _weight(weight) for name, weight in form.items()}


def _forms(forms: Mapping[str, Form]) -> dict[str, object]:
    return {name: _form(form) for name, form in forms.items()}


def _item(item: Item) -> dict[str, object]:
    if isinstance(item, Repeat):
        return _present(name=item.name, repeat=item.count.text, body=list(map(_item, item.body)))
    return _sublayer(item)


def _sublayer(sublayer: Layer) -> dict[str, object]:
    shared = _present(
        name=sublayer.name,
        read=_forms(sublayer.read),
        norm=sublayer.norm if isinstance(sublayer.norm, str) else [list(group) for group in sublayer.norm],
        square_length=None if sublayer.square_length == 1 else _weight(sublayer.square_length),
    )
    if isinstance(sublayer, Attention):
        return {**shared, "heads": [_head(head) for head in sublayer.heads]}
    return {**shared, "hidden": _forms(sublayer.hidden), "write": _forms(sublayer.write)}


def _head(head: Head) -> dict[str, object]:
    return {
        "mask": head.mask,
        "ties": head.ties,
        "query": [_form(form) for form in head.query],
        "key": [_form(form) for form in head.key],
        "write": _forms(head.write),
        **_present(
            temperature=head.temperature and head.temperature.text,
            window=head.window and head.window.text,
            rotary=[angle.text for angle in head.rotary] or None,
        ),
    }


def _hints(model: Transformer) -> dict[str, object]:
    return _present(
        values={name: _hint(hint) for name, hint in model.hints.values.items()} or None,
        definitions=list(model.hints.definitions) or None,
        preconditions=list(model.hints.preconditions) or None,
        searches=list(map(_record, model.hints.searches)) or None,
        comparisons=list(map(_record, model.hints.comparisons)) or None,
        costs=list(model.hints.costs) or None,
        sources=_present(
            padding=model.hints.padding_source, **{place: node.item.source for place, node in model.nodes.items()}
        )
        or None,
        head_names=_present(**{place: head.name for place, head in model.heads.items()}) or None,
    )


def _record(record: Search | Comparison) -> dict[str, object]:
    """Without its defaults."""

    def written(x: object) -> object:
        if isinstance(x, tuple):
            return list(map(written, x))
        return encode_value(x) if isinstance(x, Value) else _form(x) if isinstance(x, Mapping) else x

    return {own.name: written(x) for own in fields(record) if (x := getattr(record, own.name)) != own.default}


def encode_value(value: Value) -> dict[str, object]:
    return _present(kind=value.kind, forms=[_form(form) for form in value.forms], labels=list(value.labels) or None)


def _hint(hint: Hint) -> dict[str, object]:
    return encode_value(hint) | _present(
        after=hint.after,
        state=hint.state or None,
        loop=hint.loop,
        means=hint.means,
        source=hint.source,
    )
