"""Encoders to make causal: random ones, and small ones on which the printed proofs go wrong."""

from dataclasses import replace
from random import Random

from flint import fmpq

from ahat import (
    Attention,
    Builder,
    Expression,
    FeedForward,
    Flag,
    Form,
    Layer,
    Mask,
    Raw,
    RawHead,
    Transformer,
    construction,
)
from ahat_models.forms import Sum, head

CHANNELS = ("x", "y", "z")
FRACTION = "i / max(N, 1)"


def with_loops(model: Transformer, loops: int | str) -> Transformer:
    return replace(model, loops=Expression(str(loops), ("n",), "loops"))


def random_encoder(
    seed: int,
    *,
    layers: int = 2,
    loops: int | str = 0,
    padding: int | str = 0,
    mixed: bool = False,
    position: bool = False,
) -> Transformer:
    """Dense whole weights from -2 to 2 in the paper's model. A layer is two heads and a feed-forward sublayer.

    With `loops`, the last layer is the loop. With `mixed`, each layer's second head is causal.
    """
    rng = Random(seed)

    def form(names: tuple[str, ...] = CHANNELS) -> Sum:
        return Sum({name: fmpq(weight) for name in names if (weight := rng.randint(-2, 2))})

    def matrix(rows: tuple[str, ...] = CHANNELS) -> dict[str, Form]:
        return {row: form() for row in rows}

    def layer() -> tuple[Layer, Layer]:
        masks: list[Mask] = ["none", "causal" if mixed else "none"]
        heads = tuple(head(None, [(form(), form()) for _ in range(2)], matrix(), mask=mask) for mask in masks)
        return Attention(read=matrix(), heads=heads), FeedForward(read=matrix(), hidden=matrix(), write=matrix())

    sublayers = tuple(sublayer for _ in range(layers) for sublayer in layer())
    once = len(sublayers) - (2 if loops else 0)
    model = Transformer(
        name=f"random_encoder({seed})",
        alphabet=("a", "b"),
        embedding=matrix(("a", "b", "$", "_")),
        position={"z": Expression(FRACTION, ("i", "N"), "position.z")} if position else {},
        padding=Expression(str(padding), ("n",), "padding"),
        setup=sublayers[:once],
        loop=sublayers[once:],
        readout={"1": form(), "0": form()},
    )
    return with_loops(model, loops)


@construction(alphabet="ab", mask="mixed", readout_at="each", padding=lambda blanks: blanks)
def vote(m: Builder, layers: int = 2, mask: Mask = "none", blanks: str = "0") -> dict[str, Raw | int]:
    """A position starts on a side (the start token on that of a), and each layer adds three times the mean side."""
    x = m.register({"a": 1, "b": -1, "$": 1, "_": -1})
    for _ in range(layers):
        (_side,) = m.read(x)
        m.add_attention(RawHead({x: 3 * _side}, mask=mask))
    return {"a": x, "b": 0}


@construction(alphabet="ab", mask="none", readout_at="each")
def second_half(m: Builder) -> Flag:
    return m.feature(FRACTION) > 0.5


@construction(alphabet="ab", mask="none", loops="clog2(n) + 1")
def alarm(m: Builder) -> dict[str, Raw | float]:
    """Whether there is no a. A position that sees none raises an alarm, and so does one that sees an alarm."""
    seen, level, raised = m.register(), m.register(), m.register()
    with m.loop():
        _is_a, _raised = (m.token == "a").raw, m.as_flag(raised).raw
        _one = m.constant(True).raw
        m.add_attention(RawHead({seen: _is_a, level: _one}), RawHead({level: _raised}, [_one], [_raised]))
        m.add_feed_forward({level: -m.relu(*m.read(seen))})
        m.clear(raised)
        m.add_feed_forward({raised: m.relu(*m.read(level))})
    return {"1": raised, "0": 0.5}
