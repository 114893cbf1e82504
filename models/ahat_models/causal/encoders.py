"""Encoders to make causal: random ones, and small ones on which the printed proofs go wrong."""

from dataclasses import replace
from random import Random

from flint import fmpq

from ahat import Attention, Expression, FeedForward, Form, Layer, Mask, Transformer
from ahat_models.causal.forms import Sum, head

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
