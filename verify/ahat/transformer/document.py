"""JSON with exact numbers, in which every value knows its place."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Number
from typing import NamedTuple, TypeVar

from flint import fmpq, fmpz

from ahat.errors import InputError, brief, spelt_out, suggest

MAX_NESTING = 32
MAX_EXPONENT = 10_000
_LINE_LENGTH = 120

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)
_FRACTION = re.compile(r"([+-]?)([0-9]+)(?:\s*/\s*([0-9]+))?")
_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?)([0-9]+))?")

Choice = TypeVar("Choice", bound=str)


@dataclass(frozen=True, slots=True)
class _Numeral:
    """A JSON number as it was written."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Object(dict[str, object]):
    """Remembers a repeated key until its place is known."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.duplicate = Counter(key for key, _ in pairs).most_common(1)[0][0] if len(self) < len(pairs) else None


def parse(text: str) -> object:
    try:
        depth = 0
        for match in _STRING_OR_BRACKET.finditer(text):
            depth += (match[1] is not None) - (match[2] is not None)
            if depth > MAX_NESTING:
                raise json.JSONDecodeError(f"nested deeper than the limit of {MAX_NESTING}", text, match.start())
        return json.loads(
            text, object_pairs_hook=_Object, parse_int=_Numeral, parse_float=_Numeral, parse_constant=_Numeral
        )
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(
            f"line {error.lineno}, column {error.colno}: not valid JSON: {problem[0].lower()}{problem[1:]}; "
            + _mend(text[: error.pos].rstrip()[-1:], text[error.pos : error.pos + 1])
        ) from None


def _mend(before: str, found: str) -> str:
    if not found:
        return "the file ends too early" if before else "the file is empty"
    if found == "\0":
        return "save the file as UTF-8"
    if not found.isascii():
        return f"type a plain character in place of {spelt_out(found)}"
    if found == "`":
        return "remove the Markdown fence around it"
    if before == "," and found in "]}":
        return "remove the comma before the bracket"
    if found == "/" and before.isdigit():
        return 'put a fraction in quotes, as in "1/2"'
    if found in "/#":
        return "JSON has no comments"
    return "check the commas, brackets and straight double quotes here"


def render(value: object, indent: int = 0, used: int = 0) -> str:
    """JSON in which whatever fits on its line stays on it. `used` columns precede the value."""
    flat = json.dumps(value, ensure_ascii=False)
    if used + len(flat) < _LINE_LENGTH or not value or not isinstance(value, dict | list):
        return flat
    inner = indent + 2
    if isinstance(value, dict):
        entries = [(json.dumps(key, ensure_ascii=False) + ": ", item) for key, item in value.items()]
    else:
        entries = [("", item) for item in value]
    lines = ",\n".join(" " * inner + label + render(item, inner, inner + len(label)) for label, item in entries)
    return f"{flat[0]}\n{lines}\n{' ' * indent}{flat[-1]}"


def member(place: str, key: str) -> str:
    """The place of an object's entry."""
    if key.isidentifier():
        return f"{place}.{key}" if place else key
    return f"{place}[{json.dumps(key, ensure_ascii=not key.isprintable())}]"


class Node(NamedTuple):
    value: object
    place: str = ""

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place or 'top level'}: {problem}")

    def expected(self, what: str) -> InputError:
        match self.value:
            case Mapping():
                found = "an object"
            case list() | tuple():
                found = "a list"
            case None | bool() | str():
                found = json.dumps(self.value, ensure_ascii=not str(self.value).isprintable())
            case _:
                found = str(self.value)
        return self.error(f"expected {what}, found {brief(found, 40)}")

    def entries(self) -> dict[str, "Node"]:
        if not isinstance(self.value, Mapping):
            raise self.expected("an object {...}")
        if isinstance(self.value, _Object) and self.value.duplicate is not None:
            raise self.error(f"duplicate key {self.value.duplicate!r}; keep one of them")
        return {Node(key, self.place).text(): Node(item, member(self.place, key)) for key, item in self.value.items()}

    def fields(self, required: Collection[str], optional: Collection[str] = ()) -> dict[str, "Node"]:
        entries = self.entries()
        for key in entries:
            if key not in required and key not in optional:
                raise self.error(f"unknown key {key!r}; {suggest(key, [*required, *optional])}")
        for key in required:
            if key not in entries:
                raise self.error(f"the key {key!r} is missing; add it")
        return entries

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list | tuple):
            raise self.expected("a list [...]")
        return [Node(item, f"{self.place}[{k}]") for k, item in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.expected("a string in double quotes")
        try:
            self.value.encode()
        except UnicodeEncodeError:
            raise self.error(f"{self.value!r} has half of a surrogate pair; write the whole character") from None
        return self.value

    def text_or_null(self) -> str | None:
        return None if self.value is None else self.text()

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.expected("true or false")
        return self.value

    def choice(self, choices: Collection[Choice]) -> Choice:
        text = self.text()
        for choice in choices:
            if choice == text:
                return choice
        raise self.error(f"unknown value {text!r}; {suggest(text, choices)}")

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, _Numeral | Number | fmpq | fmpz) and not isinstance(self.value, bool)

    def rational(self) -> fmpq:
        """A number or a string, exactly as it is written. A Python float counts as the decimal that it prints as."""
        text = str(self.value).strip() if self.is_number or isinstance(self.value, str) else ""
        if match := _FRACTION.fullmatch(text):
            sign, numerator, denominator = match.groups("1")
            if fmpz(denominator) == 0:
                raise self.error("the denominator is zero")
            size = fmpq(fmpz(numerator), fmpz(denominator))
        elif match := _DECIMAL.fullmatch(text):
            sign, whole, places, exponent_sign, digits = match.groups("")
            if (exponent := fmpz(digits or "0")) > MAX_EXPONENT:
                raise self.error(f"the exponent is beyond the limit of ±{MAX_EXPONENT}")
            shift = int(-exponent if exponent_sign == "-" else exponent) - len(places)
            size = fmpz(whole + places) * fmpq(10) ** shift
        else:
            odd = "".join([f", without {spelt_out(c)}" for c in text if not c.isascii()][:1])
            raise self.expected(f'an integer, a decimal or a fraction such as "-3/7"{odd}')
        return -size if sign == "-" else size


def as_expression(x: object, place: str) -> str:
    """A decimal such as 0.1 or 1e-3 as its fraction, since expressions have none. Other text stays as it is."""
    return str(Node(str(x), place).rational()) if _DECIMAL.fullmatch(str(x).strip()) else str(x)
