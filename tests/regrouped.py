"""Models with several loops, made by regrouping the sublayers of others."""

import random
from dataclasses import replace

from ahat.kernel.expression import Expression
from ahat.kernel.weights import Repeat
from ahat_models.doubling import doubling


def repeat(count, *body, name=None):
    return Repeat(count=Expression(str(count), ("n",), "repeat"), body=body, name=name)


def regrouped(model, seed):
    """Runs of the model's sublayers go into repeats, some nested and some without a round."""
    rng = random.Random(seed)

    def grouped(items, counts):
        if not items or not counts:
            return items
        start = rng.randrange(len(items))
        stop = rng.randint(start + 1, len(items))
        inside = grouped(items[start:stop], ["1", "n % 2", "0"] if "2" in counts and rng.random() < 0.6 else [])
        return (*items[:start], repeat(rng.choice(counts), *inside), *grouped(items[stop:], counts))

    blocks = {name: grouped(getattr(model, name), ["2", "1", "min(n, 2)"]) for name in ("setup", "final")}
    return replace(model, **blocks, loop=grouped(model.loop, ["1", "n % 2"]))


def three_loops(outer=2, inner=2, last=1):
    """`doubling`, with `inner` rounds in each of `outer`, and then `last`. `odd` is a state of the loop `outer`.

    The loop `last` has copies of the sublayers, and `result` is its name for `odd`.
    """
    model = doubling.build()
    copies = (replace(sublayer, name=f"last.{sublayer.name}") for sublayer in model.loop)
    values = dict(model.hints.values)
    values |= {name: replace(values["odd"], loop=loop) for name, loop in (("odd", "outer"), ("result", "last"))}
    values["back"] = replace(values["back"], loop="inner")
    return replace(
        model,
        setup=(*model.setup, repeat(outer, repeat(inner, *model.loop, name="inner"), name="outer")),
        loop=(),
        loops=Expression("0", ("n",), "loops"),
        final=(repeat(last, *copies, name="last"),),
        hints=replace(model.hints, values=values),
    )
