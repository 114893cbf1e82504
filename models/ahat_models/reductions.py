"""Definitions 9 and 10 of arXiv 2505.18948v1: first-order reductions, and the transformer that writes one out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from ahat import Builder, Expression, FirstOrder, Flag, InputError, Symbol, Transformer
from ahat_models.assignments import Causal, Ready
from ahat_models.normal_form import normal_form, width
from ahat_models.sentences import Evaluation, builder, power

NOTHING = "no token"  # no token has white space


class Section:
    """A stretch of the output. For each assignment to the variables, in lexicographic order, it has some slots.

    A slot maps tokens to formulas. It holds the first token whose formula is true, and is skipped if there is none.
    """

    def __init__(self, variables: str, *slots: Mapping[str, str]) -> None:
        self.variables, self.slots = variables.replace(",", " ").split(), slots
        if len(set(self.variables)) < len(self.variables) or "n" in self.variables:
            raise InputError(f"the variables {variables!r} of a section must differ from each other and from n")
        if not slots or not all(isinstance(slot, Mapping) and slot for slot in slots):
            raise InputError('a section has slots that map tokens to formulas, as in Section("x", {"b": "Q_a(x)"})')


@dataclass(frozen=True)
class Written:
    """f(w), spread over the padding."""

    letter: Symbol  # NOTHING, except on the slots that hold a token
    is_slot: Flag
    beyond: Flag  # the blanks after the last block
    padding: str


class Reduction:
    """f(w) is its sections, one after another. `length` bounds |f(w)| in n; by default it is the number of slots."""

    def __init__(
        self, alphabet: Iterable[str], *sections: Section, length: str | None = None, name: str = "reduction"
    ) -> None:
        if not sections or not all(isinstance(section, Section) for section in sections):
            raise InputError('a reduction takes an alphabet and sections, as in Reduction("ab", Section("x", ...))')
        self.alphabet, self.name = Builder(alphabet, bos=None, pad=None).alphabet, name
        self.tokens = list(dict.fromkeys(token for section in sections for slot in section.slots for token in slot))
        self.length = length or " + ".join(power(len(s.slots), len(s.variables)) for s in sections)
        self._length = Expression(self.length, ("n",), "length")
        self._sections = [
            (section.variables, [self._read(slot, section, f"section {k + 1}") for slot in section.slots])
            for k, section in enumerate(sections)
        ]

    def _read(self, slot: Mapping[str, str], section: Section, place: str) -> dict[str, FirstOrder]:
        return {t: FirstOrder(text, self.alphabet, section.variables, f"{place}, {t!r}") for t, text in slot.items()}

    def longest(self, n: int) -> int:
        return self._length.whole(n=n)

    def __call__(self, word: Sequence[str]) -> tuple[str, ...]:
        """f(w), by the definition."""
        output: list[str] = []
        for names, slots in self._sections:
            for values, slot in product(product(range(1, len(word) + 1), repeat=len(names)), slots):
                assignment = dict(zip(names, values, strict=True))
                output += [token for token, formula in slot.items() if formula.holds(word, **assignment)][:1]
        return tuple(output)

    def write(self, m: Builder) -> Written:
        """Adds the steps that compute every token of f(w) at once, on a word that is not empty.

        Each section gets blocks of assignments as in Lemma 2. A slot is at the last assignment that extends its own.
        """
        letter, is_slot, region, sizes = m.constant(NOTHING), m.constant(False), m.is_padding, []
        for names, slots in self._sections:
            formulas = [{token: normal_form(formula.syntax) for token, formula in slot.items()} for slot in slots]
            k = max(len(names), *(width(formula) for slot in formulas for formula in slot.values()))
            blocks = Causal(m, k, region, copies=len(slots))
            evaluation, places = Evaluation(blocks), {name: place for place, name in enumerate(names)}
            values = [{token: evaluation.formula(f, places) for token, f in slot.items()} for slot in formulas]
            last = Ready.latest(ready for slot in values for _, ready in slot.values()).for_all(places.values()).block
            here = blocks.at_the_end(range(len(names), k), last)
            for number, slot in enumerate(values):
                own = here & (blocks.copy == number + 1) if slots[1:] else here
                for token, (flag, _) in reversed(slot.items()):
                    letter = m.select(own & flag, token, letter)
            is_slot, region = is_slot | here, blocks.block > last
            sizes.append(power(last * len(slots), k))
        return Written(letter, is_slot, region, " + ".join(sizes))

    def build(self) -> Transformer:
        """A causal transformer whose value `letter` spells f(w). It accepts if the last slot holds a token."""
        m = builder(self.alphabet, self.name, "causal")
        written = self.write(m)
        m.padding = written.padding
        return m.build(written.letter.named("letter") != NOTHING)
