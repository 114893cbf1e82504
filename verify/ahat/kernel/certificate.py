"""Checks a certificate, `ahat-certificate/1`. It is data: nothing in it is run."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from pysmt.exceptions import PysmtException
from pysmt.typing import INT, REAL

from ahat.kernel.claims import Matching, Proposition
from ahat.kernel.errors import InputError, Undecided
from ahat.kernel.expression import Expression
from ahat.kernel.reading import MALFORMED, rational, read_automaton, read_claim, read_weights, require, texts
from ahat.kernel.reference import Memory
from ahat.kernel.regex import is_automaton_of
from ahat.kernel.rules import logic as terms
from ahat.kernel.rules.goals import Goals
from ahat.kernel.rules.logic import Logic, M, Node, Rejected
from ahat.kernel.weights import Weights, Word

FORMAT = "ahat-certificate/1"
MAX_CHARACTERS, MAX_NESTING = 1 << 26, 40
MOST_WORDS, MOST_CELLS = 1 << 22, 1 << 30  # that one proof may have the kernel run; a cell is a sublayer at a position

OPERATORS = {"not": M.Not, "and": M.And, "or": M.Or, "implies": M.Implies, "iff": M.Iff, "if": M.Ite, "real": M.ToReal}
OPERATORS |= {"+": M.Plus, "-": M.Minus, "*": M.Times, "=": M.Equals, "<": M.LT, "<=": M.LE}


@dataclass(frozen=True, kw_only=True)
class Proof:
    """Of the claim, for the words with a length from `shortest` to `longest`, or only for the listed `words`."""

    shortest: int
    longest: int | None
    size: int | None = None  # what the assumptions call so; without it, the word's length
    loops: Mapping[str, str] = field(default_factory=dict)  # counts in place of the model's own, by the loop's place
    padding: str | None = None
    words: list[list[str]] | None = None
    automaton: Any = None  # for a regex
    generated: str | None = None  # for a model that decodes: how many tokens, as an expression in n
    definitions: list[str] | None = None  # among them `decoding'label(i)`, the index of the label at position i
    steps: list[Any] | None = None  # without them, the words are run

    def __post_init__(self) -> None:
        numbers = [self.shortest, *(x for x in (self.longest, self.size) if x is not None)]
        require(all(type(x) is int and 0 <= x < 2**26 for x in numbers), "lengths are whole numbers from 0 on")
        require(self.longest is None or self.shortest <= self.longest, "a proof has no lengths")
        require(self.shortest > 0 if self.steps is not None else self.longest is not None, "a proof lacks a bound")
        require(self.steps is None or self.words is None, "a proof has both steps and words")

    def applied_to(self, model: Weights) -> Weights:
        for place, count in self.loops.items():
            require(place in model.repeats, f"there is no loop {place!r}")
            model = model.with_rounds(place, Expression(count, ("n",), "loops"))
        return model if self.padding is None else replace(model, padding=Expression(self.padding, ("n",), "padding"))

    def is_too_large(self, model: Weights) -> bool:
        """To run its words."""
        assert self.longest is not None
        words = (self.longest + 1 - self.shortest) * len(model.alphabet) ** min(self.longest, 64)
        words, extent = words if self.words is None else len(self.words), model.extent(self.longest)
        cells = (len(extent.positions) + extent.budget) * (model.depth(extent) + 1)
        return max(words, cells) > MOST_WORDS or words * cells * (extent.budget + 1) > MOST_CELLS


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(found := dict(pairs)) == len(pairs), "an object has a key twice")
    return found


def _parse(text: str) -> Any:
    def whole(digits: str) -> int:
        require(len(digits) <= 100, "a whole number is limited to 100 digits, unless it is in a string")
        return int(digits)

    require(len(text) <= MAX_CHARACTERS, f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
    data = json.loads(text, parse_int=whole, parse_float=str, object_pairs_hook=_without_duplicates)
    level: list[Any] = [[data]]
    for _ in range(MAX_NESTING):
        level = [x for own in level for x in (own.values() if type(own) is dict else own) if type(x) in (dict, list)]
    require(not level, f"it is nested deeper than the limit of {MAX_NESTING}")
    return data


def recheck(text: str, refutes: Callable[[str], bool]) -> tuple[dict[str, Any], list[Proof]]:
    """The certificate and its proofs, if all of them hold. Otherwise `Rejected`, `Undecided` or `InputError`."""
    place = "the file"
    try:
        data = _parse(text)
        require(isinstance(data, dict) and data.get("format") == FORMAT, f"the format is not {FORMAT}")
        require(data.keys() == {"format", "weights", "claim", "proofs"} and data["proofs"], "it has the wrong keys")
        model, proofs = read_weights(data["weights"]), [Proof(**own) for own in data["proofs"]]
        claims, memory = [read_claim(x.applied_to(model), data["claim"], x.definitions) for x in proofs], Memory()
        words = [_words(claim.model, proof) for claim, proof in zip(claims, proofs, strict=True)]
        for k, (claim, proof) in enumerate(zip(claims, proofs, strict=True)):
            place = f"proofs[{k}]"
            _run(claim, words[k], proof.size, memory)
            if proof.steps is not None:
                _follow(goals_of(claim, proof, Logic(refutes)), proof.steps)
    except (Rejected, Undecided) as error:
        raise type(error)(f"{place}: {error}") from None
    except (*MALFORMED, PysmtException, AssertionError, re.error) as error:
        problem = f"{error} is missing, or is not known" if isinstance(error, KeyError) else error
        raise InputError(f"{place} is malformed: {problem}"[:500]) from None
    return data, proofs


def _words(model: Weights, proof: Proof) -> Iterable[Word]:
    if proof.steps is not None:
        return ()
    assert proof.longest is not None
    require(not proof.is_too_large(model), "a proof's words are too many, or too long, to run")
    lengths = range(proof.shortest, proof.longest + 1)
    if proof.words is not None:
        words = list(map(texts, proof.words))
        require(words and all(len(model.letters(word)) in lengths for word in words), "a word has another length")
        return words
    return (word for n in lengths for word in product(model.alphabet, repeat=n))


def _run(claim: Proposition, words: Iterable[Word], size: int | None, memory: Memory) -> None:
    """Rule of words: what is true of each word is true of all."""
    for word in words:
        if claim.admits(word, len(word) if size is None else size) and not claim.tried_on(word, memory).holds:
            raise Rejected(f"the claim is false of {' '.join(word)!r}")


def goals_of(claim: Proposition, proof: Proof, logic: Logic) -> Goals:
    if isinstance(claim.against, Matching):
        automaton = read_automaton(proof.automaton, claim.model)
        if not is_automaton_of(claim.against.pattern, automaton):
            raise Rejected("the automaton has another language than the regex")
        claim = replace(claim, against=automaton)
    return Goals(logic, claim, proof.shortest, proof.longest, proof.size, proof.generated or "")


def _follow(goals: Goals, steps: list[Any]) -> None:
    """Rule of goals: see `Goals`. A list makes the next term, from the numbers of earlier ones. Others add a fact."""
    logic, made, left = goals.logic, list[Node](), dict(goals.formulas)

    def nodes(numbers: Iterable[int]) -> list[Node]:
        require(all(type(k) is int and 0 <= k < len(made) for k in numbers), "a step uses a term that is not yet made")
        return [made[k] for k in numbers]

    def cited(by: Any) -> list[tuple[Any, ...]]:
        return [(own[0], *nodes(own[1:])) for own in by]

    for index, step in enumerate(steps):
        try:
            match step:
                case ["number", x] | ["real number", x]:
                    made.append((terms.number if step[0] == "number" else terms.real)(rational(x)))
                case ["variable", str(name)] | ["real variable", str(name)]:
                    made.append(terms.variable(name, INT if step[0] == "variable" else REAL))
                case ["apply", str(name), *args]:
                    made.append(logic.apply(name, *nodes(args)))
                case [str(op), *args] if op in OPERATORS:
                    made.append(OPERATORS[op](*nodes(args)))
                case {"define": str(name), "parameters": parameters, "as": body}:
                    logic.define(name, nodes(parameters), *nodes([body]))
                case {"lemma": str(name), "parameters": parameters, "states": formula, "by": by}:
                    logic.lemma(name, nodes(parameters), nodes([formula])[0], cited(by))
                case {"goal": str(name), "by": by}:
                    goal = left.pop(name)
                    logic.lemma(name, terms.variables_of(goal), goal, cited(by))
                case _:
                    raise ValueError(f"steps[{index}] is not a step")
        except (Rejected, Undecided, KeyError) as error:
            problem = f"{error} is not known there" if isinstance(error, KeyError) else error
            raise (Undecided if isinstance(error, Undecided) else Rejected)(f"steps[{index}]: {problem}") from None
    if left:
        raise Rejected(f"no step proves the goal {next(iter(left))!r}")
