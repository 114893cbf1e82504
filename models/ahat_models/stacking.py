"""Lemma 3 of arXiv 2505.18948v1: a recogniser stacked on a reduction."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from flint import fmpq

from ahat import (
    Attention,
    Builder,
    Claim,
    Flag,
    Form,
    Head,
    InputError,
    Model,
    Raw,
    RawHead,
    Repeat,
    SameAs,
    Symbol,
    Transformer,
    ballast,
    run,
    weights,
)
from ahat_models.defects import require_known, with_defects
from ahat_models.forms import rational_length
from ahat_models.reductions import NOTHING, Reduction
from ahat_models.sentences import builder
from ahat_models.trees import numerics, short_name

# Each puts one step back as it is printed, or takes the reading of it that fails.
DEFECTS = ("every_block_is_read", "start_is_masked", "no_padding_of_its_own", "mask_shares_the_norm")


def _at_length(expression: str, length: str) -> str:
    return re.sub(r"\bn\b", f"({length})", expression)


def _check(recogniser: Transformer, reduction: Reduction) -> None:
    recogniser.refuse_decoding("a stack")
    heads, sublayers = recogniser.heads.values(), recogniser.sublayers.values()
    needs = {
        'the labels "1" and "0"': set(recogniser.readout) == {"0", "1"},
        "its output at the last position": recogniser.readout_at == "last",
        "a start token and no end token": recogniser.bos is not None and recogniser.eos is None,
        "no position embedding; `ahat causal` removes i/N": not recogniser.position,
        "heads that are causal or unmasked": all(head.mask in ("causal", "none") for head in heads),
        "one norm over all that a head reads": all(s.norm == "unit" for s in sublayers if isinstance(s, Attention)),
    }
    needs |= {f"the token {t!r}, which {reduction.name} writes": t in recogniser.alphabet for t in reduction.tokens}
    needs |= {f"to do without {kind}, which it has at {place}": False for place, kind in numerics(recogniser).items()}
    for need, met in needs.items():
        if not met:
            raise InputError(f"to be stacked, {recogniser.name} needs {need}")


class _Simulation:
    """Runs the recogniser's sublayers on registers. Its heads never attend to a `masked` position."""

    def __init__(self, m: Builder, model: Transformer, token: Symbol, masked: Flag, shared_norm: bool) -> None:
        self.m, self.model, self.masked, self.shared_norm = m, model, masked, shared_norm
        self.one = m.constant(True).raw
        self.stream = {channel: m.register() for channel in model.channels}
        tokens = {str(t): m.relu(token == t) for t in token.labels}
        columns = {c: {t: model.embedding.get(t, {}).get(c, 0) for t in tokens} for c in self.stream}
        m.add_feed_forward({self.stream[c]: self.apply(form, tokens) for c, form in columns.items()}, name="embed")

    def apply(self, form: Mapping[str, fmpq | int], values: Mapping[str, Raw]) -> Raw:
        return sum((values[name] * weight for name, weight in form.items()), self.one * 0)

    def _written(self, write: Mapping[str, Form], values: Mapping[str, Raw]) -> dict[Raw, Raw]:
        return {self.stream[channel]: self.apply(form, values) for channel, form in write.items()}

    def run(self, places: Iterable[str], length: str) -> None:
        """Each loop has the rounds that it has on a word of this length."""
        for place in places:
            m, node = self.m, self.model.nodes[place]
            if isinstance(node.item, Repeat):
                # Places shift in the stack, so a repeat is called after its place in the recogniser.
                own = node.item.name if node.item.name and node.item.name.isidentifier() else short_name(place)
                with m.loop(_at_length(node.item.count.text, length), name=None if place == "loop" else own):
                    self.run([inner.place for inner in node.body], length)
                continue
            sublayer, name = node.item, f"recogniser.{node.item.name or short_name(place)}"
            x = [self.apply(form, self.stream) for form in sublayer.read.values()]
            if isinstance(sublayer, Attention):
                if any(head.write for head in sublayer.heads):
                    self._attend(sublayer, x, name, clear=bool(node.around))
            elif sublayer.write:
                norm = [[list(sublayer.read).index(entry) for entry in group] for group in sublayer.groups]
                z = dict(zip(sublayer.read, m.read(*x, norm=norm, square_length=sublayer.square_length), strict=True))
                units = {unit: m.relu(self.apply(form, z)) for unit, form in sublayer.hidden.items()}
                m.add_feed_forward(self._written(sublayer.write, units), name=name)

    def _attend(self, sublayer: Attention, x: list[Raw], name: str, clear: bool) -> None:
        """The read is normalised first, by itself. Beside the mask and a ballast it then passes the norm as it is."""
        m, copied, length = self.m, bool(x) and not self.shared_norm, rational_length(sublayer) or fmpq(1)
        if copied:
            normalised, x = m.read(*x, square_length=length**2), [m.register() for _ in x]
            m.add_feed_forward({r: self._through(z) for r, z in zip(x, normalised, strict=True)}, name=f"{name}.norm")
        # The printed proof has no ballast. A unit vector has length 2 beside its mask.
        large, whole = (fmpq(1), 2 * length) if self.shared_norm else ballast(length**2 + 2)
        square_length = sublayer.square_length * (whole / length) ** 2
        *entries, masked, _, one, _ = m.read(*x, self.masked, ~self.masked, 1, large, square_length=square_length)
        z = dict(zip(sublayer.read, entries, strict=True))
        heads = [
            RawHead(
                self._written(head.write, z),
                query=[*(self.apply(form, z) for form in head.query), one],
                key=[*(self.apply(form, z) for form in head.key), masked * -(2 * _largest_score(head) * length**2 + 1)],
                mask=head.mask,
                ties=head.ties,
                name=name if number == 0 else f"{name}.{number}",
            )
            for number, head in enumerate(sublayer.heads)
        ]
        m.add_attention(*heads)
        if copied and clear:
            large, whole = ballast(length**2)
            *entries, _ = m.read(*x, large, square_length=whole**2)
            m.add_feed_forward({r: -self._through(z) for r, z in zip(x, entries, strict=True)}, name=f"{name}.clear")

    def _through(self, entry: Raw) -> Raw:
        return self.m.relu(entry) - self.m.relu(-entry)


def _largest_score(head: Head) -> fmpq:
    """A bound on the score's magnitude, where entries are at most 1."""
    sizes = [[sum(map(abs, form.values())) for form in forms] for forms in (head.query, head.key)]
    return fmpq(sum(query * key for query, key in zip(*sizes, strict=True)))


def _stacked(model: Transformer, reduction: Reduction, defects: Collection[str]) -> Transformer:
    causal = all(head.mask == "causal" for head in model.heads.values())
    name = with_defects(f"{model.name} on {reduction.name}", defects)
    m = builder(reduction.alphabet, name, "causal" if causal else "mixed", robust=not defects)

    # Compute the reduction. The recogniser's own blanks follow its blocks; the empty word has none of either.
    written = reduction.write(m)
    letter = written.letter
    if "every_block_is_read" in defects:
        letter = m.select(written.is_slot & (letter == NOTHING), reduction.tokens[-1], letter)
    letter = m.select(written.beyond, str(model.pad), letter).named("letter")
    padded = model.padding.constant != 0 and "no_padding_of_its_own" not in defects
    m.padding = written.padding + padded * f" + min(n, 1) * ({_at_length(model.padding.text, reduction.length)})"

    # Solve the complete problem. A masked position mirrors the last unmasked one, so the answer reaches the end.
    skipped = letter == NOTHING
    own = m.table(lambda label: model.bos if label == NOTHING else label, letter)
    token = m.last(own, among=~skipped, default=model.bos, mask="causal")
    masked = skipped if "start_is_masked" in defects else skipped & ~m.is_start
    simulation = _Simulation(m, model, token, masked.named("masked"), "mask_shares_the_norm" in defects)
    simulation.run([node.place for node in model.tree], reduction.length)
    for channel, register in simulation.stream.items():
        register.named("recogniser_" + re.sub(r"\W", "_", channel, flags=re.ASCII))
    accept, reject = (simulation.apply(model.readout[label], simulation.stream) for label in "10")
    return m.build(m.select(m.is_start, run(model, reduction(())) == "1", accept > reject))


class Stack:
    """A transformer that accepts w if the recogniser accepts f(w). It is causal if the recogniser is.

    The recogniser gets the padding and the rounds that it has on a word of the reduction's `length`.
    """

    def __init__(self, recogniser: Model, reduction: Reduction, *, defects: Collection[str] = ()) -> None:
        require_known(defects, DEFECTS)
        self.recogniser, self.reduction, self.defects = recogniser, reduction, defects
        self._model: Transformer | None = None

    def build(self) -> Transformer:
        if self._model is None:
            _check(model := weights(self.recogniser), self.reduction)
            self._model = _stacked(model, self.reduction, self.defects)
        return self._model

    def extra_changes_nothing(self, n: int, **options: Any) -> Claim:
        """The claim that the padding and rounds which the recogniser gets at length n change its output on no word up
        to the reduction's `length`. The options are those of a `Claim`."""
        model, longest = weights(self.recogniser), self.reduction.longest(n)
        extent = model.extent(longest)
        rounds = {place: extent.rounds[place] for place in model.repeats}
        loops = rounds if rounds.keys() - {"loop"} else rounds.get("loop")
        return Claim(model, SameAs(model), n=range(longest + 1), loops=loops, padding=extent.padding, **options)
