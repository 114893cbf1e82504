"""The weights format, read literally, in 150-digit decimals. It shares no arithmetic with the checker."""

from decimal import Context, Decimal, localcontext
from types import SimpleNamespace

from ahat.kernel.weights import FeedForward

PRECISION = Context(prec=150)
NOISE = Decimal("1e-90")  # far above the rounding errors, and far below any real difference in the tests' weights
SEES = {
    "causal": lambda i, j: j <= i,
    "strict": lambda i, j: j < i,
    "future": lambda i, j: j >= i,
    "strict-future": lambda i, j: j > i,
    "none": lambda i, j: True,
}


def same(x, y=0):
    return abs(PRECISION.subtract(x, y)) < NOISE


def _decimal(x):
    return Decimal(int(x.numerator)) / int(x.denominator)


def _dot(form, vector):
    return sum((_decimal(weight) * vector.get(name, 0) for name, weight in form.items()), Decimal(0))


def _read(sublayer, cell):
    z = {name: _dot(form, cell) for name, form in sublayer.read.items()}
    groups = {"unit": [list(z)], "none": []}.get(sublayer.norm, sublayer.norm)
    squares = [sum(z[name] ** 2 for name in group) for group in groups]
    for group, square in zip(groups, squares, strict=True):
        for name in group:
            z[name] = 0 if same(square) else z[name] * (_decimal(sublayer.square_length) / square).sqrt()
    return z, squares


def _attend(head, zs):
    keys = {j: [_dot(form, z) for form in head.key] for j, z in zs.items()}
    winners, scores = {}, {}
    for i, z in zs.items():
        query = [_dot(form, z) for form in head.query]
        seen = [j for j in zs if SEES[head.mask](i, j)]
        scores[i] = {j: sum((q * k for q, k in zip(query, keys[j], strict=True)), Decimal(0)) for j in seen}
        best = [j for j in seen if same(scores[i][j], max(scores[i].values()))]
        winners[i] = {"average": best, "leftmost": best[:1], "rightmost": best[-1:]}[head.ties]
    return SimpleNamespace(keys=keys, scores=scores, winners=winners)


def _advance(sublayer, stream):
    reads = {i: _read(sublayer, cell) for i, cell in stream.items()}
    zs = {i: z for i, (z, _) in reads.items()}
    after, heads = {i: dict(cell) for i, cell in stream.items()}, []
    if isinstance(sublayer, FeedForward):
        for i, z in zs.items():
            units = {unit: max(_dot(form, z), 0) for unit, form in sublayer.hidden.items()}
            for channel, form in sublayer.write.items():
                after[i][channel] = after[i].get(channel, 0) + _dot(form, units)
    else:
        for head in sublayer.heads:
            heads.append(_attend(head, zs))
            for i, winners in heads[-1].winners.items():
                for channel, form in head.write.items():
                    after[i][channel] = after[i].get(channel, 0) + sum(
                        _dot(form, zs[j]) / len(winners) for j in winners
                    )
    return SimpleNamespace(after=after, heads=heads, squares={i: squares for i, (_, squares) in reads.items()})


def _label(model, cell):
    scores = {label: _dot(form, cell) for label, form in model.readout.items()}
    best = [label for label, score in scores.items() if same(score, max(scores.values()))]
    return best[0] if len(best) == 1 else None


def run(model, word, loops=None):
    """The output, the final stream, and under each sublayer's place what it did each time. All go by position."""
    n = len(word)
    tokens = [*word, *[model.eos] * (model.eos is not None), *[model.pad] * model.padding.whole(n=n)]
    sequence = ({} if model.bos is None else {0: model.bos}) | dict(enumerate(tokens, 1))
    with localcontext(PRECISION):
        stream = {
            i: {c: _decimal(x) for c, x in model.embedding.get(token, {}).items()} for i, token in sequence.items()
        }
        for i, cell in stream.items():
            for channel, feature in model.position.items():
                cell[channel] = cell.get(channel, 0) + _decimal(feature.value(i=i, N=len(tokens)))
        steps, rounds = {place: [] for place in model.sublayers}, []
        for block in ["setup", *["loop"] * (model.loops.whole(n=n) if loops is None else loops), "final"]:
            for k, sublayer in enumerate(model.blocks[block]):
                steps[f"{block}[{k}]"].append(step := _advance(sublayer, stream))
                stream = step.after
            rounds.append(stream)
        labels = [_label(model, cell) for cell in stream.values()]
    output = {
        "last": labels[-1] if labels else None,
        "first": labels[0] if labels else None,
        "each": labels[model.bos is not None :][:n],
        "tail": labels[len(labels) - n :],
    }[model.readout_at]
    return SimpleNamespace(output=output, stream=stream, steps=steps, rounds=rounds[:-1])
