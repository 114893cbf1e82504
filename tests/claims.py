"""Random things to claim of a model, and random changes to make to it."""

from dataclasses import replace
from functools import cache

from flint import fmpq

import ahat
import formulas
import weights
from ahat.check.specs import claims_in
from ahat.kernel.moments import counters
from ahat.kernel.weights import END
from ahat.transformer.hints import Hint, Hints
from ahat_specs import examples_spec, gadgets_spec


@cache
def bundled_claims():
    return [claim.frozen() for module in (examples_spec, gadgets_spec) for claim in claims_in(module)]


def mutant(rng, model):
    """Another tie rule or mask in one head, or another weight in one read; and the alphabet in another order."""
    for place, sublayer in rng.sample(list(model.sublayers.items()), bool(model.sublayers)):
        if hasattr(sublayer, "heads") and rng.random() < 0.7:
            change = rng.choice([{"ties": rng.choice(weights.TIES)}, {"mask": rng.choice(weights.MASKS)}])
            sublayer = replace(sublayer, heads=(replace(sublayer.heads[0], **change), *sublayer.heads[1:]))
        else:
            name, form = rng.choice(list(sublayer.read.items()))
            scaled = {channel: weight * fmpq(rng.randint(1, 3), 2) for channel, weight in form.items()}
            sublayer = replace(sublayer, read={**sublayer.read, name: scaled})
        model = weights.with_sublayer(model, place, sublayer)
    return replace(model, alphabet=model.alphabet[::-1])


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
        loop = rng.choice(list(model.repeats)) if after is None and model.repeats and rng.random() < 0.5 else None
        values[f"v{k}"] = Hint(
            kind=kind, forms=forms, labels=labels, after=after, state=bool(loop), loop=loop, means=means
        )
    return replace(model, hints=Hints(values=values))


def inner_claims(rng, model):
    """One property of each kind that the model allows. Their texts use the rounds of the loops around their places."""
    generator = formulas.Generator(rng, model.alphabet)
    channel, limited = rng.choice([name for name in model.channels if name.isidentifier()]), rng.random() < 0.5

    def texts(place):
        """A term, a formula and a `where`."""
        names = ("i", "i", *counters(model, place))
        term, where = generator.term(rng.choice([0, 2]), names), generator.formula(1, names)
        return term.text, f"{channel}(i) <= {term.at(formulas.SUM)}", where.text if limited else "true"

    term, formula, where = texts(END.place)
    yield ahat.Equals(channel, term, where)
    yield ahat.Holds(formula, where)
    if model.repeats:
        place = rng.choice(list(model.repeats))
        loop = place if len(model.repeats) > 1 else None
        yield ahat.Invariant(*texts(place)[1:], loop=loop)
        yield ahat.Settled(rng.randrange(3), loop=loop)
        yield ahat.ScratchIsZero(loop=loop)
    if not model.sublayers:
        return
    place, sublayer = rng.choice(list(model.sublayers.items()))
    term, formula, where = texts(place)
    yield rng.choice([ahat.Equals(channel, term, where, place), ahat.Holds(formula, where, place)])
    if sublayer.groups:
        yield ahat.NonzeroRead(place, where)
        yield ahat.ConstantLength(place)
    if hasattr(sublayer, "heads"):
        head = f"{place}.heads[{rng.randrange(len(sublayer.heads))}]"
        yield ahat.Attends(head, generator.formula(1, ("i", "j", "i", "j", "t")).text, where)
        yield ahat.OwnKeyWins(head, term, where)
        yield ahat.OneWinner(head, where)
        yield ahat.SeesSomething(head, where)
        yield ahat.DistinctKeys(head, where)
