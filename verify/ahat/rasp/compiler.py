"""A program with its weights, and the claims that the two agree and that its aggregates are well defined."""

import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from random import Random
from typing import Any, Literal

from ahat.claims.claim import Claim
from ahat.claims.inner import Equals, InnerProperty
from ahat.claims.outputs import Formula
from ahat.claims.vocabulary import Vocabulary
from ahat.errors import InputError
from ahat.execute.engine import Engine
from ahat.kernel import reference
from ahat.kernel.claims import meaning_of
from ahat.kernel.conditions import Condition, IsTrue
from ahat.kernel.exact import inverse
from ahat.kernel.weights import Word
from ahat.language import Builder, Masking
from ahat.language.naming import Namespace
from ahat.logic.trees import Tree, leaves, relabel
from ahat.rasp.cases import Constant, explore
from ahat.rasp.evaluation import MIXTURE, NOTHING, evaluate
from ahat.rasp.lowering import Leaf, Lowering
from ahat.rasp.program import Aggregate, SOp, author, in_order
from ahat.rasp.quotients import ZERO, Quotient
from ahat.rasp.scalars import Refusal, exact, fraction, is_number, label, plain
from ahat.rasp.translation import Text, Translation, quantity, show
from ahat.rasp.unknowns import leaf
from ahat.transformer.model import Transformer
from ahat.transformer.words import split

NUMBER = "number"  # the label where the output is an unbounded number, which is then the value `output`
INPUT = "1 <= i and i <= n"
SAMPLED_LENGTHS = (1, 2, 3, 5, 8)


@dataclass(frozen=True)
class Faultless(InnerProperty):
    """At no input position does an aggregate have a fault: not by the weights' flag, nor by the program's formula."""

    flag: str
    formula: str
    says: str

    def __str__(self) -> str:
        return self.says

    def conditions(self, vocabulary: Vocabulary) -> Iterator[Condition]:
        (unflagged,) = Equals(self.flag, "false", where=INPUT).conditions(vocabulary)
        formula = vocabulary.about_run(f"not ({self.formula})", self.flag, unflagged.place)
        yield from (unflagged, IsTrue(subject=self.flag, place=unflagged.place, where=unflagged.where, formula=formula))


def compile(
    program: SOp,
    vocab: Iterable[Any],
    *,
    causal: bool = False,
    readout_at: Literal["each", "last"] = "each",
    empty: Any = None,
) -> "Compiled":
    """Weights that serve every length. With `readout_at="last"` the output on the empty word is `empty`."""
    if not isinstance(program, SOp):
        raise InputError(f"{author()}: compile takes a sequence operation first, and was given {program!r}")
    if readout_at not in ("each", "last"):
        raise InputError(f'{author()}: readout_at is "each" or "last", not {readout_at!r}')
    if not isinstance(vocab, Iterable):
        raise InputError(f"{author()}: the vocabulary is a collection of tokens, not {vocab!r}")
    # A set has no order of its own, and the alphabet's order sorts counterexamples.
    if isinstance(vocab, set | frozenset):
        vocab = sorted(vocab, key=lambda x: (not is_number(x), x if is_number(x) else str(x)))
    return Compiled(program, tuple(vocab), causal, readout_at, empty)


class Compiled:
    def __init__(
        self, program: SOp, vocab: tuple[Any, ...], causal: bool, readout_at: Literal["each", "last"], empty: Any
    ) -> None:
        self.program, self.vocab, self._last = program, vocab, readout_at == "last"
        with program.blamed():
            alphabet = [label(exact(token)) for token in vocab]
        mask: Masking = "causal" if causal else "mixed"
        m = Builder.for_compiler(alphabet, author(), mask=mask, readout_at=readout_at, name=program.name)
        self._terms = Translation(vocab)
        self._faults: list[Faultless] = []
        with m.on_behalf_of(program.source):
            lowering = Lowering(m, vocab)
        names = Namespace(["output"])
        for sop in in_order(program):
            name = names.claim(_identifier(sop.name))
            with m.on_behalf_of(sop.source), sop.blamed():
                lowering.add(sop)
                self._terms.add(sop, name)
                if isinstance(sop, Aggregate):
                    self._watch(m, lowering, sop, name)
        with m.on_behalf_of(program.source), program.blamed():
            self._numeric = None in self._terms.defined[id(program)].kinds
            self._values: dict[str, Any] = {}
            self._empty = self._label(Constant.of(exact(empty))) if self._last else None
            if self._empty == NUMBER:
                raise Refusal("the empty word has no position to hold a number; leave out empty=")
            self._model = m.build(self._readout(m, lowering))
            self._compare_with_evaluator()

    def build(self) -> Transformer:
        return self._model

    def _watch(self, m: Builder, lowering: Lowering, sop: Aggregate, name: str) -> None:
        """Names a flag for each fault that the aggregate could have."""
        found = lowering.found[id(sop)]
        for fault in (MIXTURE,) if sop.default is not None else (NOTHING, MIXTURE):
            if formula := self._terms.faults.get((id(sop), fault)):
                m.keep(lowering.stream.flag(relabel(partial(operator.eq, fault), found)), f"{name}_{fault}")
                says = f"the aggregate at {sop.source} never {fault.replace('_', ' ')}"
                self._faults.append(Faultless(f"{name}_{fault}", formula, says))

    def _label(self, found: Leaf | Text) -> str:
        if not isinstance(found, Constant) or (self._numeric and is_number(found.value)):
            return NUMBER
        name = label(found.value)
        known = self._values.setdefault(name, plain(found.value))
        if known != found.value or (self._numeric and name == NUMBER):
            raise Refusal(f"two different outputs print as {name}; give them different names")
        return name

    def _readout(self, m: Builder, lowering: Lowering) -> Any:
        stream, tree = lowering.stream, lowering.trees[id(self.program)]
        if self._numeric:
            numbers: Tree[Quotient] = relabel(_as_number, tree)
            hashes = {x: stream.hash(x) for x in leaves(numbers)}
            m.keep(m.case(stream.symbol(numbers), hashes), "output")
        output = stream.symbol(relabel(self._label, tree))
        if self._empty is not None:
            output = m.select(m.is_start, self._empty, output)
        scores: dict[str, Any] = {str(name): output == name for name in output.labels}
        # A program whose values are True and False is a recogniser, even if it only ever gives one of them.
        return ({"1": 0, "0": 0} if scores.keys() <= {"0", "1"} else {}) | scores

    # Running

    def apply(self, tokens: str | Sequence[Any]) -> Any:
        """The weights' output, decoded: what the program gives, or with `readout_at="last"` the last entry."""
        model = self._model
        word: Word = split(tokens, model.alphabet) if isinstance(tokens, str) else tuple(map(label, exact((*tokens,))))
        engine = Engine(model)
        (output,) = engine.run([word])
        stream = engine.stream(word) if self._numeric else []

        def decode(name: Any, position: int) -> Any:
            if name != NUMBER or not self._numeric:
                return self._values[name]
            top, bottom = (reference.apply(form, stream[position]) for form in model.hints.values["output"].forms)
            return plain(exact(fraction(top * inverse(bottom))))

        if isinstance(output, list):
            return [decode(name, k + 1) for k, name in enumerate(output)]
        return decode(output, len(word))

    # Claims

    def _said(self) -> tuple[Formula, str]:
        """What the program says of the label, and of the value `output`."""
        labels: dict[str, int] = {}

        def code(name: str) -> str:
            return str(labels.setdefault(name, len(labels)))

        def values(position: str) -> Tree[Any]:
            return explore(lambda: leaf(self._terms.at(position)(self.program)))

        text = show(relabel(lambda found: code(self._label(found)), values("n" if self._last else "i")))
        if self._empty is not None:
            text = f"if n = 0 then {code(self._empty)} else {text}"
        return Formula(text, labels=list(labels)), show(relabel(quantity, values("i")))

    @property
    def definitions(self) -> tuple[str, ...]:
        return tuple(self._terms.definitions)

    def claims(self, **options: Any) -> dict[str, Claim]:
        """The weights equal the program, and no aggregate has a fault. The keywords are those of `Claim`."""
        formula, number = self._said()
        definitions = (*self.definitions, *Claim(self, formula, **options).definitions)
        said: dict[str, Any] = {"output": formula}
        if self._numeric:
            said["value"] = Equals("output", number, where=INPUT)
        said |= {fault.flag: fault for fault in self._faults}
        options["definitions"] = definitions
        return {name: Claim(self, says, **options) for name, says in said.items()}

    def _compare_with_evaluator(self) -> None:
        """Compiler and terms both trace the author's functions, so a function that tells a traced number from a real
        one would fool both alike."""
        scope, random = Vocabulary(self._model, self.definitions).scope, Random(0)
        own = self._terms.defined[id(self.program)]
        kind, number = (scope.read(f"{name}(i)", "term", "i") for name in (own.kind, own.number or own.kind))
        for n in SAMPLED_LENGTHS:
            xs = random.choices(self.vocab, k=n)
            evaluator = meaning_of(self._model, tuple(label(exact(x)) for x in xs))
            for i, expected in enumerate(evaluate(self.program, xs), 1):
                found = own.kinds[evaluator.value(kind, {"i": i})]
                if (fraction(evaluator.value(number, {"i": i})) if found is None else found.value) != expected:
                    raise Refusal(
                        f"on {xs} a function gives another result when it is traced; it must depend on its "
                        "arguments' values alone, and not on their types or on anything that changes"
                    )


def _identifier(name: str) -> str:
    """A name that formulas can use: not empty, and beginning like neither a number nor a token test."""
    return re.sub(r"\W+|^(?=\d)|^Q(?=_|$)|^$", "_", name, flags=re.ASCII)


def _as_number(found: Leaf) -> Quotient:
    if isinstance(found, Quotient):
        return found
    return ZERO.like(fraction(found.value) if is_number(found.value) else Fraction(0))
