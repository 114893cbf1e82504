"""Random formulas and terms, each with its text and a plain Python function that gives its value."""

import operator
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from ahat.claims.vocabulary import Vocabulary
from ahat.logic.formula import term_of
from small import raw

IFF, IMPLIES, OR, AND, NOT, COMPARE, SUM, PRODUCT, SIGNED, ATOM = range(10)
OPEN = -1  # reaches as far right as it can
COMPARISONS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
CONNECTIVES = {
    "<->": (IFF, lambda a, b: a == b),
    "->": (IMPLIES, lambda a, b: not a or b),
    "or": (OR, lambda a, b: a or b),
    "and": (AND, lambda a, b: a and b),
}
ARITHMETIC = {
    "+": (SUM, operator.add),
    "-": (SUM, operator.sub),
    "*": (PRODUCT, operator.mul),
    "//": (PRODUCT, lambda a, b: a // b if b else 0),
    "%": (PRODUCT, lambda a, b: a % b if b else 0),
    "/": (PRODUCT, lambda a, b: Fraction(a) / b if b else 0),
}


class Text(NamedTuple):
    text: str
    level: int
    value: Callable  # of the word and a dict of variables

    def at(self, level):
        """With brackets only where the precedence needs them."""
        return self.text if self.level >= level else f"({self.text})"


TRUE = Text("true", ATOM, lambda *_: True)


class Reading:
    """Texts as a claim reads them."""

    def __init__(self, alphabet=("a", "b"), definitions=()):
        model = raw(alphabet=list(alphabet), embedding={"$": {"out": 0}})
        self.vocabulary = Vocabulary(model, definitions)

    def written(self, text, variables=(), sort=None):
        return self.vocabulary.about_word(text, "formula", tuple(variables), sort)

    def term(self, text, **variables):
        return term_of(self.written(text, variables), variables)


def pattern(random, depth, letters):
    """A regular expression."""
    if depth == 0:
        return random.choice([*letters, ".", ""])
    a, b = (pattern(random, depth - 1, letters) for _ in range(2))
    return random.choice([a + b, a + b, f"({a}|{b})", f"({a})*", f"({a})+{b}", f"({a})?{b}", f"({a}){{2}}"])


def _binary(symbol, level, function, a, b):
    left, right = (level + 1, level) if symbol == "->" else (level + (level == COMPARE), level + 1)
    return Text(f"{a.at(left)} {symbol} {b.at(right)}", level, lambda w, e: function(a.value(w, e), b.value(w, e)))


def _positions(word):
    return range(1, len(word) + 1)


def _token(word, p):
    return word[p - 1] if p in _positions(word) else None


class Generator:
    def __init__(self, rng, alphabet):
        self.rng, self.alphabet = rng, alphabet

    def formula(self, depth, names=()):
        rng, deeper = self.rng, depth - 1
        kinds = ["token", "token", "compare"] + ["compare", "bit", "not", "if", *["join", "quantify"] * 3] * (depth > 0)
        match "constant" if rng.random() < 0.03 else rng.choice(kinds):
            case "constant":
                truth = rng.random() < 0.5
                return Text(str(truth).lower(), ATOM, lambda w, e: truth)
            case "token":
                token, p = rng.choice(self.alphabet), self.term(min(deeper, rng.choice([0, 0, 2])), names)
                test = rng.choice([f"Q_{token}", f'Q["{token}"]'])
                return Text(f"{test}({p.text})", ATOM, lambda w, e: _token(w, p.value(w, e)) == token)
            case "compare":
                symbol, whole = rng.choice(list(COMPARISONS)), rng.random() < 0.8
                sides = (self.term(deeper, names, whole) for _ in "ab")
                return _binary(symbol, COMPARE, getattr(operator, COMPARISONS[symbol]), *sides)
            case "bit":
                x, k = self.term(deeper, names), self.term(0, names)

                def bit(w, e):
                    return x.value(w, e) >= 0 and k.value(w, e) >= 1 and x.value(w, e) >> k.value(w, e) - 1 & 1 == 1

                return Text(f"bit({x.text}, {k.text})", ATOM, bit)
            case "not":
                f = self.formula(deeper, names)
                return Text(f"not {f.at(NOT)}", NOT, lambda w, e: not f.value(w, e))
            case "if":
                return self.choice(deeper, names, self.formula(deeper, names), self.formula(deeper, names))
            case "join":
                symbol = rng.choice(list(CONNECTIVES))
                return _binary(symbol, *CONNECTIVES[symbol], self.formula(deeper, names), self.formula(deeper, names))
        return self.quantified(deeper, names)

    def quantified(self, depth, names):
        quantifier, bound = self.rng.choice(["exists", "forall", "most"]), self.rng.sample("ijk", 2)
        pair = quantifier == "most" and self.rng.random() < 0.3
        bound = bound[: 1 + pair]
        f = self.formula(depth, (*names, *bound))

        def value(w, e):
            points = [(x, y) for x in _positions(w) for y in (_positions(w) if pair else [0])]
            truths = [f.value(w, e | dict(zip(bound, point, strict=False))) for point in points]
            return {"exists": any(truths), "forall": all(truths), "most": 2 * sum(truths) > len(truths)}[quantifier]

        return Text(f"{quantifier} {', '.join(bound)}. {f.text}", OPEN, value)

    def choice(self, depth, names, a, b):
        f = self.formula(depth, names)
        text = f"if {f.text} then {a.text} else {b.text}"
        return Text(text, OPEN, lambda w, e: (a if f.value(w, e) else b).value(w, e))

    def term(self, depth, names=(), whole=True):
        rng, deeper = self.rng, depth - 1
        kinds = ["number", "n"] + ["name"] * 4 * bool(names)
        kinds += [*["arithmetic"] * 6, *["binder"] * 5, "negative", "extreme", "letter", "if"] * (depth > 0)
        match rng.choice(kinds):
            case "number":
                number = rng.choice([0, 1, 1, 2, 2, 3, 7])
                return Text(str(number), ATOM, lambda w, e: number)
            case "n":
                return Text("n", ATOM, lambda w, e: len(w))
            case "name":
                name = rng.choice(names)
                return Text(name, ATOM, lambda w, e: e[name])
            case "arithmetic":
                symbol = rng.choice(["+", "-", "+", "-", "*", "//", "%"] + ["/"] * 4 * (not whole))
                whole = whole or symbol in ("//", "%")
                return _binary(symbol, *ARITHMETIC[symbol], *(self.term(deeper, names, whole) for _ in "ab"))
            case "negative":
                x = self.term(deeper, names, whole)
                return Text(f"-{x.at(SIGNED)}", SIGNED, lambda w, e: -x.value(w, e))
            case "extreme":
                pick, (a, b) = rng.choice([min, max]), (self.term(deeper, names, whole) for _ in "ab")
                return Text(
                    f"{pick.__name__}({a.text}, {b.text})", ATOM, lambda w, e: pick(a.value(w, e), b.value(w, e))
                )
            case "letter":
                p = self.term(deeper, names)

                def letter(w, e):
                    return self.alphabet.index(w[p.value(w, e) - 1]) if p.value(w, e) in _positions(w) else -1

                return Text(f"letter({p.text})", ATOM, letter)
            case "if":
                return self.choice(deeper, names, self.term(deeper, names, whole), self.term(deeper, names, whole))
        return self.binder(deeper, names, whole)

    def binder(self, depth, names, whole):
        rng = self.rng
        kind, name = rng.choice(["count", "count", "count", "sum", "first", "last"]), rng.choice("ijk")
        body = self.term(depth, (*names, name), whole) if kind == "sum" else self.formula(depth, (*names, name))
        ends = [_binary("-", SUM, operator.sub, self.term(0, names), self.term(0)), self.term(0, names)]
        ends = ends if rng.random() < 0.25 else None

        def value(w, e):
            span = range(ends[0].value(w, e), ends[1].value(w, e) + 1) if ends else _positions(w)
            values = {x: body.value(w, e | {name: x}) for x in span}
            found = [x for x in span if values[x]] or [0]
            return {"first": found[0], "last": found[-1]}.get(kind, sum(values.values()))

        within = f" in {ends[0].text}..{ends[1].text}" if ends else ""
        return Text(f"{kind}({name}{within}: {body.text})", ATOM, value)
