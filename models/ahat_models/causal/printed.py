"""The proofs of Lemma 1 and Proposition 1 in the paper's own layout, with a switch for each step that goes wrong.

Block 0 is the input, and each head in block b adds C·φ(b - 1)·φ(b') to its score for a key in block b'. With no switch
on, the construction is right as long as C is large enough for the number of blocks.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from flint import fmpq

from ahat import Attention, Builder, Expression, InputError, Layer, Model, Transformer, weights
from ahat_models.causal.channels import Channels
from ahat_models.causal.layout import Values
from ahat_models.causal.simulation import SizedCopy, own_score
from ahat_models.forms import Read, Score, Sum, Vector, head, match, substitute
from ahat_models.trees import Item, flattened, numerics

PrintedStep = Literal[
    "count_from_one",  # the block of position i is ⌊i/width⌋ with i counted from 1
    "width_n",  # a block has n positions, so the start token has no copy
    "scores_only",  # only the scores change, so a blank never gets its token
    "shared_norm",  # the hashes pass through the norm of the original read
    "mask_term",  # a causal head penalises the keys whose index in their block exceeds b
]


class _PlainRead(Read):
    """The proof has no ballast."""

    ballasted = False


def _attention_sublayers(sublayers: Iterable[Item]) -> int:
    return sum(isinstance(sublayer, Attention) for sublayer in sublayers)


def _layout(encoder: Transformer, steps: Sequence[PrintedStep], layers: int) -> Values:
    m = Builder(encoder.alphabet, bos=encoder.bos, pad=encoder.pad, padding=1)
    with_start = "width_n" not in steps
    _width = 1 + m.count(m.is_input & (with_start | (m.position > 1)))
    _block = m.count(m.is_padding & m.exists(query=m.ratio(m.count(m.is_padding) - 1, _width) + 1))
    _rank = m.count(key=_block)
    index = m.select(m.is_padding, _rank - int(with_start), m.position)
    block = m.select(m.is_padding & (_rank == _width), _block + 1, _block) if "count_from_one" in steps else _block
    block.named("block")
    (block - 1).named("previous")
    (m.token if "scores_only" in steps else m.at(index, m.token)).named("copy")
    for b in range(1, layers + 1) if "mask_term" in steps else ():
        (block == b).named(f"in_{b}")
        (index > b).named(f"beyond_{b}")
    return Values(m.build(m.is_padding))


def as_printed(model: Model, *steps: PrintedStep, constant: int = 1000) -> Transformer:
    """`steps` are taken as printed, and `constant` is C. Like the proof, this ignores a position embedding, and takes
    the width from the input alone."""
    encoder = weights(model)
    encoder.refuse_decoding("the printed proof")
    if encoder.bos is None or encoder.eos is not None or encoder.readout_at not in ("last", "each"):
        raise InputError(
            f"{encoder.name}: the printed proof needs a start token, no end token, and a readout at the end"
        )
    if encoder.repeats.keys() - {"loop"}:
        raise InputError(f"{encoder.name}: the printed proof has a single loop; `ahat merge` gives it one")
    for place, kind in numerics(encoder).items():
        raise InputError(f"{place}: the printed proof is not about a model with {kind}")
    layers = _attention_sublayers(encoder.setup + encoder.final)
    layout = _layout(encoder, steps, layers)
    channels = Channels(encoder, layout.model.channels, {})
    penalised = range(1, layers + 1) if "mask_term" in steps else ()

    def attention(sublayer: Attention, name: str) -> Iterator[Layer]:
        parts: dict[str, Vector | Sum] = {"block": layout["block"], "previous": layout["previous"]}
        parts |= {flag: layout.flag(flag) for b in penalised for flag in (f"in_{b}", f"beyond_{b}")}
        copy, shared = SizedCopy(replace(sublayer, square_length=fmpq(1)), name, layout.one), "shared_norm" in steps
        z = [Sum(form) for form in sublayer.read.values()] if shared else copy.vector.entries
        read = _PlainRead(layout.one, sublayer.square_length, z=z, **parts)
        entries, heads = copy.by_name(read["z"]), []
        for original in sublayer.heads:
            own_block = original.mask == "causal" and not penalised
            score: Score = match(read["block" if own_block else "previous"], read["block"], constant)
            if original.mask == "causal":
                score += [(read.flag(f"in_{b}") * -constant, read.flag(f"beyond_{b}")) for b in penalised]
            write = {channel: substitute(form, entries) for channel, form in original.write.items()}
            heads.append(head(original.name, [*own_score(original, entries, entries), *score], write, original.ties))
        yield from () if shared else copy.make()
        yield read.attention(name, *heads)
        yield from () if shared else [copy.clear()]

    def simulate(block: str, sublayers: Iterable[Item]) -> Iterator[Layer]:
        for k, original in enumerate(flattened(sublayers)):
            sublayer = channels.sublayer(original, name := f"{block}{k}")
            yield from attention(sublayer, name) if isinstance(sublayer, Attention) else [sublayer]

    depth = f"{layers} + {_attention_sublayers(encoder.loop)}*({encoder.loops})"
    width = f"n + {int('width_n' not in steps)} + ({encoder.padding})"
    return replace(
        layout.model,
        name=f"as_printed({', '.join([encoder.name, *steps])}, C={constant})",
        padding=Expression(f"({encoder.padding}) + ({depth})*({width})", ("n",), "padding"),
        loops=encoder.loops,
        setup=(*layout.model.setup, channels.embed(layout, encoder.embedding), *simulate("setup", encoder.setup)),
        loop=tuple(simulate("loop", encoder.loop)),
        final=tuple(simulate("final", encoder.final)),
        readout=channels.reading(encoder.readout),
        readout_at="tail" if encoder.outputs_list else "last",
    )
