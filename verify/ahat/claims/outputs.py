"""Properties that say what a model's output is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ahat.automata.automaton import Automaton
from ahat.claims import arguments, grammars
from ahat.claims.vocabulary import Vocabulary
from ahat.errors import InputError, authors_code
from ahat.kernel.claims import Labelling
from ahat.kernel.weights import Output, Word
from ahat.transformer.model import Model, Transformer, weights


@dataclass(frozen=True)
class Formula:
    """The output is "1" where a formula is true and "0" where it is false.

    A number instead gives the label with that name, or with that index in `labels`. For a model with an output at
    every position, the text may use the position i.
    """

    text: str
    labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        arguments.check_text(self)
        if self.labels is not None and not isinstance(self.labels, str):
            arguments.check_texts(self, "labels")

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Regex:
    """The output is "1" exactly where the joined input matches."""

    pattern: str

    def __post_init__(self) -> None:
        arguments.check_text(self)

    def __str__(self) -> str:
        return f"matches {self.pattern}"


@dataclass(frozen=True)
class Grammar:
    """The output is "1" exactly on the words of a context-free grammar, such as "S -> a S b | ε".

    Rules are separated by lines or by `;`, and the first is that of the start symbol.
    """

    rules: str

    def __post_init__(self) -> None:
        arguments.check_text(self)

    def __str__(self) -> str:
        lines = (" ".join(line.split()) for line in self.rules.splitlines() if line.strip())
        return f"accepts the grammar {'; '.join(lines).replace('; |', ' |')}"

    def formula(self, vocabulary: Vocabulary) -> Formula:
        """Adds the definitions that it needs, under names that are not the author's."""
        for text in grammars.as_recursions(self.rules, vocabulary.model.alphabet, "grammar", suffix="'derives"):
            vocabulary.define(text, "grammar")
        return Formula(f"{grammars.nonterminals(self.rules)[0]}'derives(1, n)")


@dataclass(frozen=True)
class SameAs:
    """The output is another model's."""

    model: Model

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise arguments.refuse(self, "model", "a construction, or what ahat.load returns")

    def __str__(self) -> str:
        return f"equals {weights(self.model).name}"


@dataclass(frozen=True)
class Function:
    """The output is a Python function of the tuple of tokens. True and False stand for "1" and "0"."""

    function: Callable[[Word], object]

    def __str__(self) -> str:
        return f"equals the function {getattr(self.function, '__name__', '')}"

    def output(self, many: bool, word: Word) -> Output:
        with authors_code():
            result = self.function(word)
            return list(map(label, result)) if many and isinstance(result, Iterable) else label(result)


OutputProperty = Formula | Regex | Grammar | Automaton | SameAs | Function


# What an output is compared with.
Standard = Labelling | Automaton | Transformer | Function


def standard(claimed: OutputProperty, vocabulary: Vocabulary) -> Standard:
    model = vocabulary.model
    if isinstance(claimed, Function):
        return claimed
    if isinstance(claimed, Formula):
        return _labelling(claimed, vocabulary)
    other: Automaton | Transformer
    if isinstance(claimed, SameAs):
        other = weights(claimed.model)
    else:
        from ahat.automata.regex import compile_regex

        _require_labels(model)
        if model.outputs_list:
            raise InputError(f"{model.name} has an output at each position, but a language has one for each word")
        if isinstance(claimed, Grammar):
            return _labelling(claimed.formula(vocabulary), vocabulary)
        other = compile_regex(claimed.pattern, model.alphabet) if isinstance(claimed, Regex) else claimed
    if set(other.alphabet) != set(model.alphabet):
        raise InputError(f"the alphabets differ: {' '.join(model.alphabet)} against {' '.join(other.alphabet)}")
    return other


def _labelling(claimed: Formula, vocabulary: Vocabulary) -> Labelling:
    model = vocabulary.model
    recognises = set(model.readout) == {"0", "1"} and not claimed.labels
    term = vocabulary.about_word(claimed.text, "formula", "i" * model.outputs_list, "formula" if recognises else None)
    is_formula = term.sort == "formula"
    if is_formula and not claimed.labels:
        _require_labels(model)
    if term.sort == "real":
        raise InputError("formula: a label is given by a whole number; divide with //")
    if not claimed.labels and not any(own.removeprefix("-").isdecimal() for own in model.readout):
        labels = ",".join(model.readout)
        raise InputError(f"formula: no label is a number; say which the numbers stand for, as in --labels {labels}")
    if model.outputs_list and is_formula and not term.free:
        raise InputError(f"{model.name} has an output at each position; say what it is at position i, as in Q_a(i)")
    return Labelling(term, claimed.labels)


def _require_labels(model: Transformer) -> None:
    if not {"0", "1"} <= set(model.readout):
        labels = ", ".join(map(repr, model.readout))
        raise InputError(
            f'{model.name} is not a recogniser: its readout needs the labels "1" and "0", and has {labels}'
        )


def label(result: object) -> str | None:
    if isinstance(result, bool | np.bool_):
        return str(int(result))
    return None if result is None else str(result)
