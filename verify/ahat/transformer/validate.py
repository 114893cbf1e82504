"""What every transformer must satisfy, whether it comes from a file or from Python."""

from collections.abc import Collection, Iterable, Mapping
from typing import get_args

from flint import fmpq

from ahat.errors import InputError, suggest
from ahat.expressions.intervals import is_rational
from ahat.kernel.expression import IRRATIONAL, Expression
from ahat.kernel.weights import FeedForward, Form, GridKind, Head, Kind, Layer, Mask, ReadoutAt, Ties, Value
from ahat.transformer.document import Node, member
from ahat.transformer.model import Transformer

MAX_LOOP_DEPTH = 10
NO_LOOP_NAMES = frozenset(("true", "false", "n", "i", "j", "t", "N", "loop"))
_UNWRITTEN = "the channel {!r} is read but nowhere written"
_UNREAD = "{!r} is not defined in this sublayer's 'read'"
_NO_UNIT = "{!r} is not defined in this sublayer's 'hidden'"


def validate(model: Transformer) -> None:
    """Raises an `InputError` that names the first faulty place."""
    _tokens(model)
    channels = dict.fromkeys(model.channels)
    _forms(model.embedding, "embedding", channels, _UNWRITTEN)
    for channel, expression in model.position.items():
        _expression(expression, member("position", channel), ("i", "N", "n"))
    validate_count(model.padding, "padding")
    validate_count(model.loops, "loops")
    if model.round:
        validate_count(model.round.bits, "round.bits")
        Node(model.round.grid, "round.grid").choice(get_args(GridKind))
    for place in model.repeats:
        _repeat(model, place)
    for place, sublayer in model.sublayers.items():
        _sublayer(sublayer, place, channels)
    if not model.readout:
        raise InputError('readout: there is no label; a recogniser has "1" and "0"')
    _forms(model.readout, "readout", channels, _UNWRITTEN)
    Node(model.readout_at, "readout_at").choice(get_args(ReadoutAt))
    _generation(model)
    for name, hint in model.hints.values.items():
        _hint(hint, member("hints.values", name))
    for k, search in enumerate(model.hints.searches):
        if len(search.query) != len(search.key) or len(search.asks) != len(search.offers):
            raise InputError(f"hints.searches[{k}]: query and key are equally long, and so are asks and offers")
        for value in (*search.query, *search.key, *search.agreed):
            _hint(value, f"hints.searches[{k}]")
    for k, comparison in enumerate(model.hints.comparisons):
        for value in (comparison.left, comparison.right):
            _hint(value, f"hints.comparisons[{k}]")


def _generation(model: Transformer) -> None:
    if model.generate is None:
        return
    validate_count(model.generate.steps, "generate.steps")
    if model.readout_at != "last":
        raise InputError(f'generate: decoding needs "readout_at": "last", not {model.readout_at!r}')
    for k, label in enumerate(model.generate.stop):
        if Node(label, f"generate.stop[{k}]").text() not in model.readout:
            raise InputError(f"generate.stop[{k}]: the readout has no label {label!r}; {suggest(label, model.readout)}")


def validate_alphabet(alphabet: Iterable[str]) -> None:
    seen: set[str] = set()
    for k, token in enumerate(alphabet):
        if Node(token, f"alphabet[{k}]").text().split() != [token]:
            raise InputError(f"alphabet[{k}]: the token {token!r} is empty or has white space; rename it")
        if token in seen:
            raise InputError(f"alphabet[{k}]: the token {token!r} is listed twice; remove one")
        seen.add(token)
    if not seen:
        raise InputError('alphabet: there is no token; list them, as in ["a", "b"]')


def _tokens(model: Transformer) -> None:
    validate_alphabet(model.alphabet)
    padded = model.padding.constant is None or model.padding.constant != 0
    if padded and model.pad is None:
        raise InputError('pad: a model with padding needs a padding token, such as "_"')
    roles = dict.fromkeys(model.alphabet, "in the alphabet")
    for key, token in (("bos", model.bos), ("eos", model.eos), ("pad", model.pad if padded else None)):
        if token is not None:
            if token in roles:
                raise InputError(f"{key}: the token {token!r} is also {roles[token]}; set {key!r} to another one")
            roles[token] = f"the {key!r} token"
    known = dict.fromkeys([*roles, *([] if model.pad is None else [model.pad])])
    known |= dict.fromkeys(model.readout if model.generate else ())
    for token in model.embedding:
        if token not in known:
            raise InputError(
                f"{member('embedding', token)}: the token {token!r} is neither in the alphabet nor "
                f"'bos', 'eos' or 'pad'{', nor a label' if model.generate else ''}; {suggest(token, known)}"
            )


def _expression(expression: Expression, place: str, variables: tuple[str, ...]) -> None:
    if not set(expression.variables) <= set(variables):
        Expression(expression.text, variables, place)


def validate_count(expression: Expression, place: str) -> None:
    _expression(expression, place, ("n",))
    if not is_rational(expression):
        raise InputError(f"{place}: a count cannot use {', '.join(IRRATIONAL)}; there are isqrt and clog2")


def _repeat(model: Transformer, place: str) -> None:
    """A loop's name is a variable in the claims about what is inside it."""
    repeat, around = model.repeats[place], model.nodes[place].around
    validate_count(repeat.count, f"{place}.repeat")
    if len(around) >= MAX_LOOP_DEPTH:
        raise InputError(f"{place}: loops are nested deeper than the limit of {MAX_LOOP_DEPTH}")
    if repeat.name and repeat.name in (*NO_LOOP_NAMES, *(model.repeats[loop].name for loop in around)):
        raise InputError(f"{place}.name: {repeat.name!r} already has a meaning inside this loop; choose another name")


def _weight(weight: object, place: str) -> None:
    if not isinstance(weight, fmpq):
        raise InputError(f"{place}: a weight must be an exact flint.fmpq, not the {type(weight).__name__} {weight!r}")


def _form(form: Form, place: str, names: Collection[str], problem: str) -> None:
    for name, weight in form.items():
        if name not in names:
            raise InputError(f"{place}: {problem.format(name)}; {suggest(name, names)}")
        if not isinstance(weight, fmpq):  # a place is slow to spell out
            _weight(weight, member(place, name))


def _forms(forms: Mapping[str, Form], place: str, names: Collection[str], problem: str) -> None:
    for name, form in forms.items():
        _form(form, member(place, name), names, problem)


def _sublayer(sublayer: Layer, place: str, channels: Collection[str]) -> None:
    _forms(sublayer.read, f"{place}.read", channels, _UNWRITTEN)
    _norm(sublayer, place)
    if isinstance(sublayer, FeedForward):
        _forms(sublayer.hidden, f"{place}.hidden", sublayer.read, _UNREAD)
        _forms(sublayer.write, f"{place}.write", sublayer.hidden, _NO_UNIT)
    else:
        for k, head in enumerate(sublayer.heads):
            _head(head, f"{place}.heads[{k}]", sublayer.read)


def _norm(sublayer: Layer, place: str) -> None:
    if isinstance(sublayer.norm, str):
        Node(sublayer.norm, f"{place}.norm").choice(("unit", "none"))
    seen: set[str] = set()
    for k, group in enumerate(sublayer.groups):
        for name in group:
            if name not in sublayer.read:
                raise InputError(f"{place}.norm[{k}]: {_UNREAD.format(name)}; {suggest(name, sublayer.read)}")
            if name in seen:
                raise InputError(
                    f"{place}.norm[{k}]: {name!r} is listed twice, and the lists must be disjoint; "
                    "read it again under another name"
                )
            seen.add(name)
    _weight(sublayer.square_length, f"{place}.square_length")
    if sublayer.square_length <= 0:
        raise InputError(f"{place}.square_length: it must be positive, not {sublayer.square_length}")


def _head(head: Head, place: str, read: Collection[str]) -> None:
    if len(head.query) != len(head.key):
        raise InputError(
            f"{place}: 'query' has length {len(head.query)} and 'key' has length {len(head.key)}; "
            "make them equally long"
        )
    for side, forms in (("query", head.query), ("key", head.key)):
        for k, form in enumerate(forms):
            _form(form, f"{place}.{side}[{k}]", read, _UNREAD)
    _forms(head.write, f"{place}.write", read, _UNREAD)
    Node(head.mask, f"{place}.mask").choice(get_args(Mask))
    Node(head.ties, f"{place}.ties").choice(get_args(Ties))
    if head.window:
        validate_count(head.window, f"{place}.window")
    for expression in filter(None, (head.temperature, *head.rotary)):
        _expression(expression, place, ("n",))
    if 2 * len(head.rotary) > len(head.key):
        raise InputError(f"{place}.rotary: each angle turns a pair of coordinates, and the key has {len(head.key)}")


def _hint(hint: Value, place: str) -> None:
    """Only its shape. One that names a missing channel or sublayer is merely false, and the weights stay usable."""
    Node(hint.kind, f"{place}.kind").choice(get_args(Kind))
    count = {"flag": 1, "hash": 2, "symbol": len(hint.labels), "raw": 1}[hint.kind]
    if len(hint.forms) != count:
        raise InputError(f"{place}.forms: this {hint.kind} needs a list of length {count}, not {len(hint.forms)}")
    for k, form in enumerate(hint.forms):
        for channel, weight in form.items():
            _weight(weight, member(f"{place}.forms[{k}]", channel))
