"""Random things to claim of a model, and random changes to make to it."""

from dataclasses import replace
from functools import cache

from flint import fmpq

import ahat
import formulas
import naive
import weights
from ahat.check.specs import claims_in
from ahat.transformer.hints import Hint, Hints
from ahat_specs import examples_spec, gadgets_spec


@cache
def bundled_claims():
    return [claim.frozen() for module in (examples_spec, gadgets_spec) for claim in claims_in(module)]


def mutant(rng, model):
    """Another tie rule or mask in one head, or another weight in one read; and the alphabet in another order."""
    blocks = {name: list(block) for name, block in model.blocks.items()}
    for block in rng.sample([block for block in blocks.values() if block], any(blocks.values())):
        k = rng.randrange(len(block))
        if hasattr(block[k], "heads") and rng.random() < 0.7:
            change = rng.choice([{"ties": rng.choice(weights.TIES)}, {"mask": rng.choice(weights.MASKS)}])
            block[k] = replace(block[k], heads=(replace(block[k].heads[0], **change), *block[k].heads[1:]))
        else:
            name, form = rng.choice(list(block[k].read.items()))
            scaled = {channel: weight * fmpq(rng.randint(1, 3), 2) for channel, weight in form.items()}
            block[k] = replace(block[k], read={**block[k].read, name: scaled})
    return replace(model, alphabet=model.alphabet[::-1], **{name: tuple(block) for name, block in blocks.items()})


def with_hints(rng, model):
    """Most of them are false."""
    generator, values = formulas.Generator(rng, model.alphabet), {}
    for k in range(6):
        kind = rng.choice(["flag", "hash", "symbol", "raw"])
        forms = tuple(
            {rng.choice(model.channels): fmpq(rng.choice([1, 1, -1]))} for _ in range(1 + (kind in "hash symbol"))
        )
        means = (generator.formula if kind == "flag" else generator.term)(rng.randint(0, 1), ("i",)).text
        after, labels = rng.choice([None, *model.sublayers]), ("x", "y") * (kind == "symbol")
        state = after is None and bool(model.loop) and rng.random() < 0.5
        values[f"v{k}"] = Hint(kind=kind, forms=forms, labels=labels, after=after, state=state, means=means)
    return replace(model, hints=Hints(values=values))


def inner_claims(rng, model, where):
    """Properties, each with the truth that it should have at each time and position of a naive run."""
    generator, w = formulas.Generator(rng, model.alphabet), where.text
    channel = rng.choice([name for name in model.channels if name.isidentifier()])
    term = generator.term(rng.choice([0, 2]), ("i",))

    def at(word, positions):
        return [i for i in positions if where.value(word, {"i": i})]

    def each(streams, test):
        return lambda word, run: [
            test(stream[i].get(channel, 0), term.value(word, {"i": i}))
            for stream in streams(run)
            for i in at(word, stream)
        ]

    def below(x, y):
        return x < y or naive.same(x, y)

    yield ahat.Equals(channel, term.text, w), each(lambda run: [run.stream], naive.same)
    yield ahat.Holds(f"{channel}(i) <= {term.at(formulas.SUM)}", w), each(lambda run: [run.stream], below)
    if model.loop:
        yield ahat.Invariant(f"{channel}(i) <= {term.at(formulas.SUM)}", w), each(lambda run: run.rounds, below)
        rounds, looped = rng.randrange(3), {c for s in model.loop for h in getattr(s, "heads", [s]) for c in h.write}

        def settled(word, _):
            before, after = naive.run(model, word, rounds + 1).rounds[-2:]
            return [naive.same(before[i].get(c, 0), x) for i in after for c, x in after[i].items()]

        def clear(_, run):
            return [naive.same(cell[c]) for stream in run.rounds[1:] for cell in stream.values() for c in looped]

        yield ahat.Settled(rounds), settled
        yield ahat.ScratchIsZero(), clear
    if not model.sublayers:
        return
    place, sublayer = rng.choice(list(model.sublayers.items()))
    yield ahat.Equals(channel, term.text, w, place), each(lambda run: [s.after for s in run.steps[place]], naive.same)
    if sublayer.groups:

        def nonzero(word, run):
            return [not naive.same(x) for s in run.steps[place] for i in at(word, s.squares) for x in s.squares[i]]

        def constant(_, run):
            columns = [column for step in run.steps[place] for column in zip(*step.squares.values(), strict=True)]
            return [naive.same(x, column[0]) for column in columns for x in column]

        yield ahat.NonzeroRead(place, w), nonzero
        yield ahat.ConstantLength(place), constant
    if hasattr(sublayer, "heads"):
        k = rng.randrange(len(sublayer.heads))
        head, to = f"{place}.heads[{k}]", generator.formula(1, ("i", "j"))

        def of_head(test):
            return lambda word, run: [test(word, s.heads[k], i) for s in run.steps[place] for i in at(word, s.after)]

        def attends(word, h, i):
            return h.winners[i] == [j for j in h.keys if to.value(word, {"i": i, "j": j})]

        def distinct(word, h, i):
            return not any(all(map(naive.same, h.keys[i], h.keys[j])) for j in at(word, h.keys) if j < i)

        yield ahat.Attends(head, to.text, w), of_head(attends)
        yield ahat.OwnKeyWins(head, term.text, w), of_head(lambda x, h, i: h.winners[i] == [term.value(x, {"i": i})])
        yield ahat.OneWinner(head, w), of_head(lambda _, h, i: len(h.winners[i]) == 1)
        yield ahat.SeesSomething(head, w), of_head(lambda _, h, i: bool(h.winners[i]))
        yield ahat.DistinctKeys(head, w), of_head(distinct)
