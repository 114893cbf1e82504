"""Damaged and outsized inputs for every parser. A seed gives a command, and writes its files in the working folder."""

import copy
import json
import random
import re
from functools import cache
from pathlib import Path

import small
from ahat.transformer.file import to_json
from ahat_models import serialisation
from ahat_models.doubling import doubling

CHECK = ["--n", "0..2", "--jobs", "1", "--no-cache", "--timeout", "3"]
ODD = [
    "",
    " ",
    "\n",
    "\r",
    "\0",
    "\xa0",
    "\ufeff",
    "\u0301",
    "é",
    "猫",
    "𝑎",
    "٣",
    "²",
    "\\",
    '"',
    "\x1b[2J",
    "{}",
    "%s",
]
NUMBERS = ["0", "1", "2", "7", "64", "1000", "99999999", "4294967296", "9" * 19, "9" * 400, "9" * 5000]
EXPRESSIONS = ["n", "n**2", "clog2(n)", "max(n - 1, 0) // 2", "isqrt(n) % 3", "min(n, 4) * 2", "2**n"]
POSITIONS = ["i", "i/max(N, 1)", "(-1)**i", "1/(i + 1)**2", "clog2(i) - N % 3", "isqrt(i*N)", "2**-i"]
ARITHMETIC = [*"+-*/%(),niN", "**", "//", "**n**n", "**-", "1e999999999", "0x1f", "1_0", "1j", "min(", "lambda:", "[0]"]
FORMULAS = [
    *small.FORMULAS.values(),
    "forall i. Q_a(i) <-> Q_a(n + 1 - i)",
    'most i, j. i < j -> bit(i * j, 2) or Q["b"](j)',
    "sum(k in 0..N: if Q_a(k) then k // 2 else -k % 3) / 3 >= min(first(i: Q_b(i)), letter(n))",
    "d(n) != 1 and o[n](last(i in 1..n + 1: not o[2](i)))",
]
DEFINITIONS = ["d(i) := count(j: j <= i and Q_a(j))", "o[0](i) := Q_a(i)", "o[t+1](i) := o[t](i - 1) <-> Q_b(i)"]
LOGIC = [
    *"+-*/%()[].,:=<nNit",
    "..",
    "<->",
    "not ",
    "most i. ",
    "exists k. ",
    "count(k: ",
    "Q_a(",
    "bit(",
    " in ",
    ":=",
]
REGEXES = ["(a|b)*abb", "a{2,3}(?:b+?|[^a]){1}", r"^(?=a)(?!ab)\w*(?<=b)$", r"(?i)(?P<x>A)\b|[a-b]{0,2}", "(?x) a # b"]
SYMBOLS = [*"()[]{}|*+?.^$,-ab", "(?", "(?=", "(?<!", r"\1", r"\N{", r"\x", "{99}", "(?a)", "(?L)", "(?u:", ".*a.{12}"]
VALUES = [None, True, -1, 0, 1, 3, 0.5, "", "a", "$", "1/0", "-3/7", "none", [], {}, [[]], [{}], {"": 1}, "\ud800"]
RAW = ["NaN", "-Infinity", "1e999999999", "1e9999", "1e-9999", "-0", "1e308", *NUMBERS, "[" * 5000 + "]" * 5000]
WRAPPERS = [("(", ")"), ("-", ""), ("not ", ""), ("min(1,", ")"), ("(", ")*"), ("(?=", ")"), ("forall z. ", "")]


def damaged(rng, text, pieces):
    """Most changes swap like for like, so that the text gets past the parser."""
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        parts = re.findall(r"\w+|\s+|.", text, re.DOTALL) or [""]
        at = rng.randrange(len(parts))
        end = at + rng.randint(1, 6)
        words = [k for k, part in enumerate(parts) if part.isalnum() and (len(part) == 1 or part.isdigit())] or [at]
        match rng.randrange(12):
            case 0:
                del parts[at:end]
            case 1:
                parts[at:end] *= rng.choice((2, 3, 30, 3000))
            case 2:
                parts.insert(at, rng.choice(ODD))
            case 3 | 4:
                parts.insert(at, rng.choice(pieces))
            case 5:
                parts[at] = rng.choice((*pieces, *parts))
            case 6:
                (before, after), depth = rng.choice(WRAPPERS), rng.choice((1, 8, 50, 110, 3000))
                parts = [before * depth, *parts, after * depth]
            case 7 | 8:
                parts[rng.choice(words)] = rng.choice(NUMBERS)
            case _:
                at = rng.choice(words)
                parts[at] = f"({parts[at]}{rng.choice('+-*/%')}{rng.choice((*NUMBERS, 'n', parts[at]))})"
        text = "".join(parts)[:120_000]
    return text


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from _places(item)


def damaged_json(rng, data, within=None):
    """The text of a document, changed anywhere or under one of its keys."""
    data = copy.deepcopy(data)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        places = list(_places(data if within is None else data[within])) or list(_places(data))
        owner, key = rng.choice(places)
        alike = [other[name] for other, name in places if type(other[name]) is type(owner[key])]
        match rng.randrange(8), owner[key]:
            case 0, _:
                del owner[key]
            case 1, _:
                owner[key] = copy.deepcopy(rng.choice(VALUES))
            case 2, _ if isinstance(owner, dict):
                owner[rng.choice((*ODD, *(str(name) for _, name in places)))] = owner.pop(key)
            case 3 | 4 | 5, str(text):
                owner[key] = damaged(rng, text, LOGIC + ARITHMETIC)
            case 3 | 4 | 5, int() | float():
                owner[key] = f"@{rng.randrange(len(RAW))}@"
            case _:
                owner[key] = copy.deepcopy(rng.choice(alike))
    text = re.sub(r'"@(\d+)@"', lambda match: RAW[int(match[1]) % len(RAW)], json.dumps(data))
    return damaged(rng, text, list('{}[]:,"')) if rng.random() < 0.1 else text


def _file(name, text):
    Path(name).write_bytes(text.encode(errors="surrogatepass"))
    return name


@cache
def _looped():
    return to_json(doubling.build())


def _use(rng, text, word="ab"):
    model = _file("m.ahat.json", text)
    return rng.choice(
        [
            ["run", model, word, "--json"],
            ["run", model, word, "--trace"],
            ["run", model, "--inputs", _file("in.txt", f"\n{word}\n{word * 2}\n")],
            ["check", model, "--formula", "n = 1", *CHECK],
            ["check", model, "--equals", model, *CHECK],
            ["info", model],
            ["export", model],
            ["causal", model],
            ["explore", model, word, "-o", "out.html"],
        ]
    )


def weights(rng):
    if rng.random() < 0.25:
        return _use(rng, damaged_json(rng, _looped()), "01")
    return _use(rng, damaged_json(rng, small.data(rng.choice(list(small.FORMULAS)))))


def hints(rng):
    data = copy.deepcopy(_looped())
    data["hints"]["definitions"] = [text.replace("_a", "_0").replace("_b", "_1") for text in DEFINITIONS]
    for hint in list(data["hints"]["values"].values())[:4]:
        hint["means"] = rng.choice(("i", "max(i - 1, 0)", "Q_1(i)", "d(i)", "o[t](i)"))
    return _use(rng, damaged_json(rng, data, "hints"), "01")


def expressions(rng):
    data = small.data("majority")
    if (key := rng.choice(("position", "padding", "loops"))) == "position":
        data[key] = {"A": damaged(rng, rng.choice(POSITIONS), ARITHMETIC)}
    else:
        data |= {key: damaged(rng, rng.choice(EXPRESSIONS), ARITHMETIC), "loop": data["setup"][1:]}
    return _use(rng, json.dumps(data))


def formulas(rng):
    texts = [rng.choice(FORMULAS), *DEFINITIONS]
    at = rng.choice((0, 0, 0, 1, 2, 3))
    texts[at] = damaged(rng, texts[at], LOGIC)
    if at == 0 and rng.random() < 0.25:
        return ["compile", "--alphabet", "a,b", *["--causal"] * rng.randrange(2), "--", texts[0]]
    claim = rng.choice((["--formula"], ["--formula"], ["--holds"], ["--formula", "true", "--assume"]))
    return ["check", str(small.path("majority")), *claim, texts[0], *(f"--define={x}" for x in texts[1:]), *CHECK]


def regexes(rng):
    pattern = damaged(rng, rng.choice(REGEXES), SYMBOLS)
    if rng.random() < 0.3:
        return ["compile", "--alphabet", "a,b", "--regex", pattern]
    return ["check", str(small.path("majority")), "--regex", pattern, *CHECK]


def words(rng):
    tokens = ["a", *rng.sample(["b", "ab", "aab", "é", "e\u0301", "e", "\u0301", "猫", "𝑎", "\\", "\0", "(?"], 3)]
    data = small.data("majority") | {"alphabet": tokens}
    data["embedding"][tokens[1]] = data["embedding"].pop("b")
    lines = [damaged(rng, "".join(rng.choices([*tokens, " "], k=6)), tokens)[:3000] for _ in range(rng.randint(1, 2))]
    model = _file("m.ahat.json", json.dumps(data))
    if len(lines) == 1:
        return ["run", model, "--", lines[0]]
    return ["run", model, "--inputs", _file("in.txt", "\n".join(lines))]


def results(rng):
    data = json.loads((Path(__file__).parent / "results-0.1.0.json").read_bytes())
    data["claims"] = [rng.choice(data["claims"])]
    kind = rng.choice(("html", "html", "markdown", "junit", "latex"))
    return ["report", _file("results.json", damaged_json(rng, data)), f"--{kind}", "out"]


def options(rng):
    valid = {"--n": "0..2,3", "--test": "5", "--loops": "2", "--padding": "n + 1", "--input": "01", "--seed": "1"}
    name = rng.choice(list(valid))
    text = damaged(rng, valid[name], ["..", ",", "all", "-"])
    # With one input, a long list of lengths is only read.
    return ["check", "doubling", "--regex", "0*1(0|10*1)*", *CHECK, "--input", "1", f"{name}={text}"]


def circuit_text(rng):
    circuit = serialisation.generate(rng, rng.randint(1, 8))
    return damaged(rng, " ".join(circuit.tokens([1] * circuit.inputs)), serialisation.ALPHABET)


COMMANDS = {make.__name__: make for make in (weights, hints, expressions, formulas, regexes, words, results, options)}


def command(kind, seed):
    return COMMANDS[kind](random.Random(f"{kind} {seed}"))
