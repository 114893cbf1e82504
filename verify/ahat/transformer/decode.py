"""From the JSON of a weights file to a `Transformer`. Only shapes are checked here; `validate` checks the rest."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, get_args

from ahat.kernel.expression import Expression
from ahat.kernel.weights import (
    Attention,
    FeedForward,
    Form,
    Generation,
    GridKind,
    Head,
    Item,
    Kind,
    Layer,
    Mask,
    Norm,
    ReadoutAt,
    Repeat,
    Rounding,
    Ties,
    Value,
)
from ahat.transformer.document import Node
from ahat.transformer.hints import Comparison, Hint, Hints, Need, Order, Search, Start
from ahat.transformer.model import Transformer

FORMAT = "ahat/1"

Readers = Mapping[str, Callable[[Node], object]]


def decode(data: object, default_name: str) -> Transformer:
    root = Node(data)
    entries = root.entries()
    # Another version may have other keys, so this comes before any complaint about them.
    if "format" not in entries:
        raise root.error(f'the key \'format\' is missing; a weights file has "format": "{FORMAT}"')
    if entries["format"].value != FORMAT:
        raise entries["format"].expected(f'"{FORMAT}"')
    hints = entries.get("hints", Node(None))
    notes = {} if hints.value is None else _record(hints, (), _HINTS)
    # Sources and head names are looked up by place, so those that an edit has left without one do no harm.
    sources, head_names = notes.pop("sources", {}), notes.pop("head_names", {})

    def block(node: Node) -> tuple[Item, ...]:
        return tuple(map(item, node.items()))

    def item(node: Node) -> Item:
        if node.entries().keys().isdisjoint(("repeat", "body")):
            return _sublayer(node, sources.get(node.place), head_names)
        own: Readers = {"repeat": _expression, "body": block, "name": Node.text_or_null}
        fields = _record(node, ("repeat", "body"), own)
        return Repeat(count=fields.pop("repeat"), **fields, source=sources.get(node.place))

    readers: Readers = {
        "format": Node.text,
        "name": Node.text,
        "alphabet": Node.texts,
        "bos": Node.text_or_null,
        "eos": Node.text_or_null,
        "pad": Node.text_or_null,
        "embedding": _forms,
        "position": lambda node: {
            channel: _expression(own, ("i", "N", "n")) for channel, own in node.entries().items()
        },
        "padding": _expression,
        "loops": _expression,
        "setup": block,
        "loop": block,
        "final": block,
        "readout": _forms,
        "readout_at": partial(Node.choice, choices=get_args(ReadoutAt)),
        "round": lambda node: Rounding(**_record(node, ("bits",), _ROUNDING)),
        "generate": lambda node: Generation(**_record(node, ("steps", "stop"), _GENERATION)),
        "hints": lambda _: Hints(**notes, padding_source=sources.get("padding")),
    }
    fields = _record(root, ("format", "alphabet", "embedding", "readout"), readers)
    del fields["format"]
    return Transformer(**{"name": default_name, **fields})


def _record(node: Node, required: Collection[str], readers: Readers) -> dict[str, Any]:
    """The keys that are present, read. The others are left to the defaults of the class that they are meant for."""
    optional = [key for key in readers if key not in required]
    return {key: readers[key](item) for key, item in node.fields(required, optional).items()}


def _form(node: Node) -> Form:
    return {name: item.rational() for name, item in node.entries().items()}


def _forms(node: Node) -> dict[str, Form]:
    return {name: _form(item) for name, item in node.entries().items()}


def _form_list(node: Node) -> tuple[Form, ...]:
    return tuple(_form(item) for item in node.items())


def _by_place(node: Node) -> dict[str, str]:
    return {place: item.text() for place, item in node.entries().items()}


def _expression(node: Node, variables: tuple[str, ...] = ("n",)) -> Expression:
    if node.is_number:
        return Expression(str(node.rational()), variables, node.place)
    if not isinstance(node.value, str):
        raise node.expected(f'an expression in {", ".join(variables)}, such as "{variables[0]} + 1"')
    return Expression(node.text(), variables, node.place)


def _norm(node: Node) -> Norm:
    if isinstance(node.value, list | tuple):
        return tuple(group.texts() for group in node.items())
    if node.value == "unit":
        return "unit"
    if node.value == "none":
        return "none"
    raise node.expected('"unit", "none" or a list of lists of names')


def _sublayer(node: Node, source: str | None, head_names: Mapping[str, str]) -> Layer:
    def heads(node: Node) -> tuple[Head, ...]:
        return tuple(Head(**_record(item, ("write",), _HEAD), name=head_names.get(item.place)) for item in node.items())

    keys = node.fields((), [*_SUBLAYER, "heads", "hidden", "write"])
    if ("heads" in keys) == ("hidden" in keys or "write" in keys):
        raise node.error("a sublayer has either 'heads' (attention) or 'hidden' and 'write' (feed-forward)")
    if "heads" in keys:
        return Attention(**_record(node, ("read", "heads"), {**_SUBLAYER, "heads": heads}), source=source)
    readers: Readers = {**_SUBLAYER, "hidden": _forms, "write": _forms}
    return FeedForward(**_record(node, ("read", "hidden", "write"), readers), source=source)


_SUBLAYER: Readers = {"name": Node.text_or_null, "read": _forms, "norm": _norm, "square_length": Node.rational}
_HEAD: Readers = {
    "query": _form_list,
    "key": _form_list,
    "write": _forms,
    "mask": partial(Node.choice, choices=get_args(Mask)),
    "ties": partial(Node.choice, choices=get_args(Ties)),
    "temperature": _expression,
    "window": _expression,
    "rotary": lambda node: tuple(map(_expression, node.items())),
}
_ROUNDING: Readers = {"bits": _expression, "grid": partial(Node.choice, choices=get_args(GridKind))}
_GENERATION: Readers = {"steps": _expression, "stop": Node.texts}
_HINT: Readers = {
    "kind": partial(Node.choice, choices=get_args(Kind)),
    "forms": _form_list,
    "labels": Node.texts,
    "after": Node.text_or_null,
    "state": Node.flag,
    "loop": Node.text_or_null,
    "means": Node.text_or_null,
    "source": Node.text_or_null,
}


def _value(node: Node) -> Value:
    return Value(**_record(node, ("kind", "forms"), {key: _HINT[key] for key in ("kind", "forms", "labels")}))


_SEARCH: Readers = {
    "heads": Node.texts,
    "gadget": Node.text,
    "source": Node.text_or_null,
    **dict.fromkeys(("query", "key", "agreed"), lambda node: tuple(map(_value, node.items()))),
    **dict.fromkeys(("asks", "offers"), _form_list),
    "among": _form,
    "takes": partial(Node.choice, choices=get_args(Ties)),
    "start": partial(Node.choice, choices=get_args(Start)),
    "needs": partial(Node.choice, choices=get_args(Need)),
}
_COMPARISON: Readers = {
    **dict.fromkeys(("left", "right"), _value),
    **dict.fromkeys(("greater", "less", "source"), Node.text_or_null),
    "tie": partial(Node.choice, choices=get_args(Order)),
}
_HINTS: Readers = {
    "values": lambda node: {
        name: Hint(**_record(item, ("kind", "forms"), _HINT)) for name, item in node.entries().items()
    },
    "definitions": Node.texts,
    "preconditions": Node.texts,
    "searches": lambda node: tuple(Search(**_record(item, ("heads",), _SEARCH)) for item in node.items()),
    "comparisons": lambda node: tuple(Comparison(**_record(x, ("left", "right"), _COMPARISON)) for x in node.items()),
    "costs": Node.texts,
    "sources": _by_place,
    "head_names": _by_place,
}
