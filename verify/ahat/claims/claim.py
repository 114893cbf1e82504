"""A claim, and its instances: the claim at one size, for one number of rounds and one amount of padding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from dataclasses import field as attribute
from functools import cached_property, partial
from itertools import product
from math import prod
from typing import Literal, Protocol, cast, runtime_checkable

from ahat.automata.automaton import Automaton
from ahat.claims import arguments, made
from ahat.claims.arguments import refuse, set_field, several
from ahat.claims.families import WORDS, Family
from ahat.claims.inner import Hinted, InnerProperty, calls_python, hinted
from ahat.claims.outputs import Formula, Function, OutputProperty, Regex, SameAs, standard
from ahat.claims.vocabulary import Vocabulary
from ahat.errors import InputError, located
from ahat.kernel import claims as kernel
from ahat.kernel.claims import Matching, Proposition
from ahat.kernel.conditions import Condition
from ahat.kernel.expression import Expression
from ahat.kernel.reference import Memory
from ahat.kernel.weights import Output, Word
from ahat.transformer.model import Model, Transformer, weights
from ahat.transformer.validate import validate

Property = OutputProperty | InnerProperty
Sizes = int | Iterable[int]
Sweep = int | str | Iterable[int | str] | None
AllSizes = Literal["all"] | Iterable[int | Literal["all"]]


class DefaultSizes(tuple[int, ...]):
    """Sizes that nobody asked for. The type survives `replace` and pickling, so the checker can tell."""


DEFAULT_SIZES = DefaultSizes(range(33))


@dataclass(frozen=True)
class Claim:
    """A property of a model, for every input of a family that meets an assumption.

    `says` may also be a formula's text, another model or a Python function. `n` are the sizes to prove, `tested` those
    to test, and `--thorough` adds `thorough` and `thorough_tested` to them. `loops` and `padding` replace the
    model's own, each by one expression in n or by several in turn. Of several loops, `loops` takes them by name.
    """

    model: Model
    says: Property | str | Model | Callable[[Word], object]
    _: KW_ONLY
    name: str = ""  # by default, that of the variable in the spec file
    n: Sizes | AllSizes = DEFAULT_SIZES
    tested: Sizes = ()
    thorough: Sizes | AllSizes = ()
    thorough_tested: Sizes = ()
    over: Family = WORDS
    assume: str | Sequence[str] = ()
    definitions: Sequence[str] = ()
    loops: Sweep | Mapping[str, Sweep] = None
    padding: Sweep = None
    cite: str = ""
    expect: Literal["holds", "refuted"] = "holds"
    timeout: float | None = None
    backend: Literal["auto", "sat", "bdd"] = "auto"  # the one that suits the claim; a run's own choice outranks it
    # Inner properties that may show where a counterexample first goes wrong. Spec files add their other claims.
    explained_by: Sequence[InnerProperty] = ()
    # Whether "all" stands among `n`, and among `thorough`.
    every_length: bool = False
    thorough_every_length: bool = False
    source: str | None = attribute(default=None, compare=False, repr=False)  # the author's FILE:LINE

    def __post_init__(self) -> None:
        arguments.check_text(self)
        for field, flag in (("n", "every_length"), ("thorough", "thorough_every_length")):
            given = getattr(self, field)
            if isinstance(given, str | list | tuple) and "all" in several(given):
                set_field(self, field, [size for size in several(given) if size != "all"])
                set_field(self, flag, True)
        for field in ("n", "tested", "thorough", "thorough_tested"):
            if not isinstance(given := getattr(self, field), DefaultSizes):
                set_field(self, field, arguments.sizes(given, field))
        if isinstance(self.loops, Mapping):
            columns = [
                [f"{name}={arguments.text(self, 'loops', x)}" for x in several(counts)]
                for name, counts in self.loops.items()
            ] or [[]]
            arguments.limit_sweep(prod(map(len, columns)))
            set_field(self, "loops", list(map("; ".join, product(*columns))))
        for field in ("loops", "padding"):
            counts = [x if x is None else arguments.text(self, field, x) for x in several(getattr(self, field))]
            if not counts:
                raise refuse(self, field, "at least one number or expression in n")
            set_field(self, field, tuple(dict.fromkeys(counts)))
        arguments.limit_sweep(len(several(self.loops)) * len(several(self.padding)))
        for field in ("assume", "definitions"):
            arguments.check_texts(self, field)
        set_field(self, "says", _as_property(self.says))
        set_field(self, "explained_by", several(self.explained_by))
        if not isinstance(self.model, Model):
            raise refuse(self, "model", "a construction, or what ahat.load returns")
        if not isinstance(self.over, Family):
            raise refuse(self, "over", "a Family")
        if self.backend not in ("auto", "sat", "bdd"):
            raise refuse(self, "backend", '"auto", "sat" or "bdd"')
        if self.expect not in ("holds", "refuted"):
            raise refuse(self, "expect", '"holds" or "refuted"')
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise refuse(self, "timeout", "a number of seconds above 0")
        if not all(isinstance(entry, InnerProperty) for entry in self.explained_by):
            raise refuse(self, "explained_by", "inner properties such as Equals(...)")
        set_field(self, "source", self.source or made.line())
        made.note(self)

    @property
    def claimed(self) -> Property:
        assert isinstance(self.says, Property)
        return self.says

    @property
    def title(self) -> str:
        return self.name or weights(self.model).name

    @property
    def models(self) -> list[Transformer]:
        """Its own, and any that it is compared with."""
        return [weights(self.model), *([weights(self.says.model)] if isinstance(self.says, SameAs) else [])]

    @property
    def says_python(self) -> bool:
        """Whether code that is not ahat's says what should hold."""
        own = (not type(said).__module__.startswith("ahat.") for said in (self.says, *self.explained_by))
        return isinstance(self.says, Function) or any(own) or any(map(calls_python, (self.says, *self.explained_by)))

    @property
    def runs_python(self) -> bool:
        """Whether to check it is to call code that is not ahat's."""
        return self.says_python or any((self.over.lengths, self.over.members, self.over.strategy))

    @property
    def statement(self) -> str:
        return "accepts the automaton's language" if isinstance(self.says, Automaton) else str(self.says)

    @property
    def assumptions(self) -> list[str]:
        """The formulas that limit the inputs, the family's included."""
        return [text for text in (self.over.where, *self.assume) if text != "true"]

    def sizes(self, field: Literal["n", "tested", "thorough", "thorough_tested"]) -> tuple[int, ...]:
        """The field as it is once the claim is made."""
        return cast(tuple[int, ...], getattr(self, field))

    @property
    def sweep(self) -> list[tuple[str | None, str | None]]:
        """Each pair of loops and padding. None is the model's own."""
        return [(rounds, blanks) for rounds in several(self.loops) for blanks in several(self.padding)]

    def frozen(self) -> "Claim":
        """The same claim about plain weights."""
        says = SameAs(weights(self.says.model)) if isinstance(self.says, SameAs) else self.says
        return replace(self, model=weights(self.model), says=says)


@runtime_checkable
class SelfClaiming(Protocol):
    """A model that knows what should hold of it, as a compiled program does."""

    def build(self) -> Transformer: ...

    def claims(self) -> dict[str, Claim]: ...


def _as_property(says: object) -> Property:
    if isinstance(says, Property):
        return says
    if isinstance(says, str):
        return Formula(says)
    if isinstance(says, Model):
        return SameAs(says)
    if callable(says) and not isinstance(says, type):
        return Function(says)
    raise InputError(f"a claim says a formula, a model, a function or a property such as Equals(...), not {says!r}")


def with_counts(model: Transformer, loops: str | None, padding: str | None) -> Transformer:
    """The model with other numbers of rounds, or of blanks. `loops` is COUNT, or NAME=COUNT; NAME=COUNT and so on."""
    if loops is None and padding is None:
        return model
    changed, places = model, set()
    for part in () if loops is None else loops.split(";"):
        name, named, count = part.rpartition("=")
        with located("loops"):
            place = Vocabulary(model).loop(name.strip() if named else "loop" if model.loop else None)
        if place in places:
            raise InputError(f"loops: {loops!r} gives the loop {place} two counts")
        changed = changed.with_rounds(place, Expression(count.strip(), ("n",), "loops"))
        places.add(place)
    if padding is not None:
        changed = replace(changed, padding=Expression(padding, ("n",), "padding"))
    validate(changed)
    return changed


class Statement:
    """A claim's texts, read. Making one finds every mistake in them."""

    def __init__(
        self, claim: Claim, loops: str | None = None, padding: str | None = None, memory: Memory | None = None
    ) -> None:
        self.memory = memory or Memory()
        self.claim, self.model = claim, with_counts(weights(claim.model), loops, padding)
        self.vocabulary = vocabulary = Vocabulary(
            self.model, [*dict.fromkeys([*claim.over.definitions, *claim.definitions])]
        )
        claimed = claim.claimed
        self.conditions = list(claimed.conditions(vocabulary)) if isinstance(claimed, InnerProperty) else []
        self.against = None if isinstance(claimed, InnerProperty) else standard(claimed, vocabulary)
        texts = [(f"the family {claim.over.name!r}", claim.over.where), *(("assume", text) for text in claim.assume)]
        self.assumptions = [
            vocabulary.about_word(text, at, ["size"], "formula") for at, text in texts if text != "true"
        ]

    @property
    def is_uniform(self) -> bool:
        """It says the same of all words: no Python picks their lengths, lists them, or a model for each length."""
        claimed, family = self.claim.claimed, self.claim.over
        varies = isinstance(claimed, InnerProperty) and type(claimed).model_for is not InnerProperty.model_for
        return not (varies or family.lengths or family.members)

    def instances(self, size: int) -> list["Instance"]:
        """One for each length that the family has at a size, shortest first."""
        return [Instance(self, size, n) for n in self.claim.over.lengths_at(size)]

    @cached_property
    def hints(self) -> Hinted:
        return hinted(self.vocabulary)

    @cached_property
    def related(self) -> list[Condition]:
        return [condition for own in self.claim.explained_by for condition in own.conditions(self.vocabulary)]


class Instance:
    """A statement about the words of one length."""

    def __init__(self, statement: Statement, size: int, n: int) -> None:
        self.statement, self.claim, self.against = statement, statement.claim, statement.against
        claimed, self.size, self.n, self.model = self.claim.claimed, size, n, statement.model
        if isinstance(claimed, InnerProperty):
            self.model = claimed.model_for(statement.vocabulary, n)
        self.extent = self.model.extent(n)
        self.model.check_positions(self.extent)
        # Engines compare with a regex's automaton, and the kernel with the regex itself.
        literal = Matching(claimed.pattern) if isinstance(claimed, Regex) else self._standard
        self.proposition = Proposition(self.model, statement.assumptions, literal, statement.conditions)

    @property
    def _standard(self) -> kernel.Standard | None:
        against = self.against
        return partial(against.output, self.model.outputs_list) if isinstance(against, Function) else against

    def admits(self, word: Word) -> bool:
        return self.proposition.admits(word, self.size)

    def expected(self, word: Word) -> Output:
        """For a claim about the output."""
        assert self._standard is not None
        return kernel.expected_output(self._standard, self.model, word)
