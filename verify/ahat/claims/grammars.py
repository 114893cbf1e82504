"""Context-free grammars, written as recursions on the length of a span, as in the CYK algorithm."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ahat.errors import InputError, suggest

_HEAD = re.compile(r"[\s\ufeff]*([^\W\d]\w*)[ \t]*(?:->|::=|→)")
_PIECE = re.compile(r"""(?P<quoted>"[^"\s]+"|'[^'\s]+')|(?P<mark>[|;\n])|[^\s|;"']+|\S""")


class Terminal(NamedTuple):
    token: str


Symbol = Terminal | str
Rules = dict[str, list[tuple[Symbol, ...]]]


def is_grammar(text: str) -> bool:
    return bool(_HEAD.match(text))


def nonterminals(text: str) -> list[str]:
    """The first is the start symbol. A text that is no grammar has none."""
    heads = map(_HEAD.match, re.split(r"[;\n]", text) if is_grammar(text) else ())
    return list(dict.fromkeys(head[1] for head in heads if head))


def _alternatives(text: str, place: str) -> Iterator[tuple[str, list[re.Match[str]]]]:
    """A line that begins with | goes on with the rule above it."""
    if not is_grammar(text):
        raise InputError(f"{place}: a grammar begins with a rule such as S -> a S b | ε, not with {text[:20]!r}")
    offset = 0
    while text[offset:].strip("; \t\r\n"):
        offset = len(text) - len(text[offset:].lstrip("; \t\r\n"))
        if head := _HEAD.match(text, offset):
            name, offset = head[1], head.end()
        elif text[offset] == "|":
            offset += 1
        else:
            raise InputError(f"{place}: expected a name and ->, not {text[offset:].splitlines()[0][:40]!r}")
        pieces = []
        while (piece := _PIECE.search(text, offset)) and not piece["mark"]:
            pieces.append(piece)
            offset = piece.end()
        offset = piece.start() if piece else len(text)
        yield name, pieces


def read_rules(text: str, alphabet: Sequence[str], place: str) -> Rules:
    alternatives = list(_alternatives(text, place))
    rules: Rules = {name: [] for name, _ in alternatives}
    known = sorted([*rules, *alphabet, "ε"], key=len, reverse=True)

    def symbols(piece: re.Match[str]) -> Iterator[Symbol]:
        """Bare text is split by longest match, as an input is."""
        rest = piece[0]
        if piece["quoted"]:
            if (token := rest[1:-1]) not in alphabet:
                raise InputError(f"{place}: {token!r} is not in the alphabet; {suggest(token, alphabet)}")
            yield Terminal(token)
            return
        while rest:
            if (own := next(filter(rest.startswith, known), None)) is None:
                raise InputError(f"{place}: {rest!r} is no token and has no rule; {suggest(rest, known)}")
            if own in rules and own in alphabet:
                raise InputError(f"{place}: {own!r} is both a token and a nonterminal; rename the nonterminal")
            yield from [own] if own in rules else [Terminal(own)] if own in alphabet else []
            rest = rest[len(own) :]

    for name, pieces in alternatives:
        rules[name].append(tuple(symbol for piece in pieces for symbol in symbols(piece)))
    return rules


def _in_pairs(rules: Rules) -> Rules:
    """No right side has more than two symbols. A longer one's tail gets a name, which equal tails share."""
    short, tails = Rules({name: [] for name in rules}), dict[tuple[Symbol, ...], str]()

    def shortened(side: tuple[Symbol, ...], owner: str) -> tuple[Symbol, ...]:
        if len(side) > 2 and side[1:] not in tails:
            name = tails[side[1:]] = f"{owner}'{len(tails) + 1}"
            short[name] = [shortened(side[1:], owner)]
        return (side[0], tails[side[1:]]) if len(side) > 2 else side

    for name, sides in rules.items():
        short[name] = [shortened(side, name) for side in sides]
    return short


def _nullable(rules: Rules) -> set[Symbol]:
    found: set[Symbol] = set()
    while new := {name for name, sides in rules.items() if any(map(found.issuperset, sides))} - found:
        found |= new
    return found


def _proper(rules: Rules, name: str, nullable: set[Symbol]) -> list[tuple[Symbol, ...]]:
    """The tokens and pairs that derive a nonterminal's nonempty words, with neither half of a pair empty.

    They are those of all that it can become by unit rules, and by pairs of which one half is empty.
    """
    reached: list[Symbol] = [name]
    found: list[tuple[Symbol, ...]] = []
    for symbol in reached:
        if isinstance(symbol, Terminal):
            found.append((symbol,))
            continue
        for side in rules[symbol]:
            found += [side] * (len(side) == 2)
            alone = [own for k, own in enumerate(side) if nullable.issuperset(side[:k] + side[k + 1 :])]
            reached += [own for own in dict.fromkeys(alone) if own not in reached]
    return list(dict.fromkeys(found))


def as_recursions(text: str, alphabet: Sequence[str], place: str, suffix: str = "") -> list[str]:
    """Definitions of A(i, j), that the tokens from i to j derive from A. Each name has the `suffix` after it."""
    given = read_rules(text, alphabet, place)
    rules = _in_pairs(given)
    nullable = _nullable(rules)

    def spans(symbol: Symbol, length: str, start: str) -> str:
        """That so many tokens, and at least one, derive from the symbol."""
        if isinstance(symbol, str):
            return f"{symbol}{suffix}'spans({length}, {start})"
        test = f"Q[{json.dumps(symbol.token)}]({start})"
        return test if length == "1" else f"{length} = 1 and {test}"

    def derives(side: tuple[Symbol, ...]) -> str:
        """For the l + 1 tokens from i on."""
        if len(side) == 1:
            return spans(side[0], "l + 1", "i")
        left, right = side
        if isinstance(left, Terminal):
            return f"{spans(left, '1', 'i')} and {spans(right, 'l', 'i + 1')}"
        if isinstance(right, Terminal):
            return f"{spans(left, 'l', 'i')} and {spans(right, '1', 'i + l')}"
        return f"count(k in 1..l: {spans(left, 'k', 'i')} and {spans(right, 'l + 1 - k', 'i + k')}) > 0"

    steps = {name: " or ".join(map(derives, _proper(rules, name, nullable))) or "false" for name in rules}
    return [
        *(f"{spans(name, '0', 'i')} := false" for name in rules),
        *(f"{spans(name, 'l+1', 'i')} := {step}" for name, step in steps.items()),
        *(f"{x}{suffix}(i, j) := {'j < i or ' * (x in nullable)}{spans(x, 'j - i + 1', 'i')}" for x in given),
    ]
