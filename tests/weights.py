"""Random weights that use every feature of the format, and are rich in exact ties and zero reads."""

import itertools
import json
import random
import re
from dataclasses import replace

from hypothesis import strategies as st

from ahat.kernel.weights import Repeat
from ahat.transformer.file import from_json

MASKS = ["causal", "causal", "strict", "future", "strict-future", "none"]
TIES = ["average", "average", "leftmost", "rightmost"]
FEATURES = ["i", "i/(N+1)", "1/(i+1)", "(-1)**i", "i*i", "i % 2", "N - i", "min(i, 2)", "isqrt(i)", "2**-i", "(i-N)//2"]
IN_N = ["n", "n - i", "i/(n+1)", "min(i, n)", "(N - n) % 2", "isqrt(n + i)"]
COUNTS = ["0", "1", "2", "2", "3", "n", "n % 3", "min(n, 2)", "clog2(n)"]


def words(alphabet, n):
    return itertools.product(alphabet, repeat=n)


def with_sublayer(model, place, sublayer):
    """The model with another sublayer at a place."""

    def item(node):
        if isinstance(node.item, Repeat):
            return replace(node.item, body=tuple(map(item, node.body)))
        return sublayer if node.place == place else node.item

    sizes = {name: len(getattr(model, name)) for name in ("setup", "loop", "final")}
    return replace(
        model, **{name: tuple(item(model.nodes[f"{name}[{k}]"]) for k in range(sizes[name])) for name in sizes}
    )


def _form(rng, names, most=2):
    chosen = rng.sample(names, min(len(names), rng.randint(1, most))) if rng.random() > 0.05 else []
    return {name: rng.choice([1, 1, 1, -1, -1, 2, "1/2", -2, 3]) for name in chosen}


def _frame(rng, alphabet):
    data = {"format": "ahat/1", "alphabet": alphabet}
    data["bos"] = rng.choice(["$", "$", "$", None])
    data["eos"] = rng.choice([None, None, "#"])
    data["padding"] = rng.choice(["0", "0", "1", "n", "n % 2"])
    data["readout_at"] = rng.choice(["last", "last", "first", "each", "tail"])
    return data, [token for token in (data["bos"], data["eos"], "_") if token]


def _sublayer(rng, channels):
    names = [f"x{k}" for k in range(rng.randint(1, 3))]
    sublayer = {"read": {name: _form(rng, channels) for name in names}}
    sublayer["norm"] = rng.choice(
        ["unit", "unit", "none", "none", [names[:1]], [names[1:], names[:1]][len(names) == 1 :]]
    )
    if rng.random() < 0.2:
        sublayer["square_length"] = rng.choice([2, 4, "1/3"])

    def write(sources):
        return {channel: _form(rng, sources) for channel in rng.sample(channels, rng.randint(1, 2))}

    if rng.random() < 0.45:
        units = [f"u{k}" for k in range(rng.randint(1, 3))]
        return sublayer | {"hidden": {unit: _form(rng, names) for unit in units}, "write": write(units)}

    def head():
        size = rng.choice([0, 1, 1, 2])
        sides = {side: [_form(rng, names) for _ in range(size)] for side in ("query", "key")}
        return sides | {"write": write(names), "mask": rng.choice(MASKS), "ties": rng.choice(TIES)}

    return sublayer | {"heads": [head() for _ in range(rng.choice([1, 1, 2]))]}


def unstructured(rng):
    """Weights that mean nothing."""
    alphabet = rng.choice([["a", "b"], ["a", "b"], ["b", "a", "cc"], ["a"]])
    data, special = _frame(rng, alphabet)
    channels = [f"c{k}" for k in range(rng.randint(2, 4))]
    data["embedding"] = {token: _form(rng, channels, 3) for token in alphabet + special if rng.random() < 0.9}
    data["embedding"][alphabet[0]] = dict.fromkeys(channels, 0) | data["embedding"].get(alphabet[0], {})
    data["position"] = {channel: rng.choice(FEATURES) for channel in channels if rng.random() < 0.2}
    data["setup"] = [_sublayer(rng, channels) for _ in range(rng.randint(0, 2))]
    if rng.random() < 0.4:
        data |= {"loop": [_sublayer(rng, channels)], "loops": rng.choice(["2", "min(n, 3)", "clog2(n)"])}
    data["final"] = [_sublayer(rng, channels) for _ in range(rng.randint(0, 1))]
    data["readout"] = {label: _form(rng, channels) for label in ("0", "1")}
    return data


class _Recipes:
    """Counts, hashes, lookups and comparisons as theorists write them, with their preconditions left to chance."""

    def __init__(self, rng):
        self.rng, self.sublayers, self.serial = rng, [], itertools.count()
        self.flags = [{"is_a": 2, "one": -1}, {"is_b": 2, "one": -1}, {"start": 2, "one": -1}]
        self.scalars, self.hashes = [], []

    def fresh(self):
        return f"c{next(self.serial)}"

    def copy(self, forms):
        """Writes the normalised forms to new channels."""
        names = [self.fresh() for _ in forms]
        hidden = {f"{name}{s}": {name: s} for name in names for s in (1, -1)}
        write = {name: {f"{name}1": 1, f"{name}-1": -1} for name in names}
        self.sublayers.append({"read": dict(zip(names, forms, strict=True)), "hidden": hidden, "write": write})
        return names

    def count_hash(self):
        rng = self.rng
        count, unit = self.fresh(), self.fresh()
        counted = rng.choice([{"one": 1}, {"one": 1}, {"one": 1, "start": -1}, {"is_a": 1}, {"is_a": 1, "is_b": -1}])
        head = {"write": {count: {"x": 1}, unit: {"u": 1}}, "mask": rng.choice(["causal"] * 4 + MASKS)}
        self.sublayers.append({"read": {"x": counted, "u": {"start": 1}}, "norm": "none", "heads": [head]})
        self.scalars += [count, unit]
        top = {count: rng.choice([1, 1, 1, 2, 3, -1]), unit: rng.choice([0, 0, -1, 1, "1/2"])}
        below = rng.choice([{unit: 1}] * 5 + [{unit: 2}, {unit: 1, rng.choice(self.scalars): 1}])
        self.hashes.append(self.copy([top, below][:: rng.choice([1] * 5 + [-1])]))

    def test(self):
        rng = self.rng
        (a, b), axis = (rng.choice(self.hashes) for _ in "ab"), rng.choice([0, 0, 1])
        forms = [
            {a[axis]: 1} | {b[axis]: -1},
            {a[0]: 1, a[1]: -1},
            {a[axis]: 1, "one": rng.choice(["-3/5", "-4/5", "-1/2"])},
        ]
        flag = self.fresh()
        read = {"x": rng.choice([*forms, _form(rng, self.scalars, 3)])}
        hidden = {"p": {"x": 1}, "m": {"x": -1}}
        self.sublayers.append(
            {"read": read, "hidden": hidden, "write": {flag: rng.choice([{"p": 1}, {"p": 1, "m": 1}])}}
        )
        self.flags.append({flag: 2, "one": -1})

    def select(self):
        rng = self.rng
        a, b, out = rng.choice(self.hashes), rng.choice(self.hashes), [self.fresh(), self.fresh()]
        read = {"a0": {a[0]: 1}, "a1": {a[1]: 1}, "b0": {b[0]: 1}, "b1": {b[1]: 1}}
        if rng.random() < 0.3:
            read |= {"b0": {"one": "3/5"}, "b1": {"one": "4/5"}}
        read |= {"f": rng.choice(self.flags), "one": {"one": 1}}
        sides = [("a", 1), ("b", -1)][: rng.choice([1, 2, 2])]
        hidden = {
            f"{x}{k}{s}": {f"{x}{k}": 2 * s, "f": 2 * f, "one": -2} for x, f in sides for k in "01" for s in (1, -1)
        }
        write = {out[k]: {f"{x}{k}{s}": s for x, _ in sides for s in (1, -1)} for k in (0, 1)}
        self.sublayers.append({"read": read, "hidden": hidden, "write": write})
        self.hashes.append(out)

    def lookup(self):
        rng = self.rng
        read, query, key = {"f": rng.choice(self.flags), "g": rng.choice(self.flags), "one": {"one": 1}}, [], []
        for k in range(rng.choice([0, 1, 1, 1, 2])):
            weight = rng.choice([1, 1, 1, 2, -1])
            for side, forms, scale in (("q", query, weight), ("k", key, 1)):
                read |= {f"{side}{k}{c}": {channel: 1} for c, channel in enumerate(rng.choice(self.hashes))}
                forms += [{f"{side}{k}{c}": scale} for c in (0, 1)]
        read |= {f"v{c}": {channel: 1} for c, channel in enumerate(rng.choice(self.hashes))}
        read |= {"start": {"start": 2, "one": -1}, "j": {"j": 1}, "jj": {"jj": 1}}
        extras = [
            ("one", {"f": 5}),
            ("one", {"f": "1/4"}),
            ("g", {"f": 3}),
            ("one", {"v0": 1}),
            ("one", {"start": "1/2"}),
        ]
        for q, k in rng.sample(extras, rng.choice([0, 1, 1, 2])):
            query, key = [*query, {q: 1}], [*key, k]
        norm = rng.choice(["none", "unit"])
        if norm == "none" and rng.random() < 0.25:
            read["x"] = rng.choice([_form(rng, self.scalars), {"j": "1/2"}, {"j": -1, "one": 3}])
            query, key = [{"x": 1}, {"one": 1}], [{"j": 2}, {"jj": -1}]
        else:
            del read["j"], read["jj"]
        flag, out = self.fresh(), [self.fresh(), self.fresh()]
        write = {flag: {"g": 1}, out[0]: {"v0": 1}, out[1]: {"v1": 1}}
        head = {"query": query, "key": key, "write": write, "mask": rng.choice(MASKS), "ties": rng.choice(TIES)}
        self.sublayers.append({"read": read, "norm": norm, "heads": [head]})
        self.scalars.append(flag)
        if norm == "none":
            self.flags.append({flag: 1})
        self.hashes.append(out if norm == "none" else self.copy([{out[0]: 1}, {out[1]: 1}]))


def structured(rng):
    """Weights on which the derivation's rules fire, or nearly do."""
    data, special = _frame(rng, ["a", "b"])
    data["embedding"] = {"a": {"one": 1, "is_a": 1, "start": 0}, "b": {"one": 1, "is_b": 1}}
    data["embedding"] |= {token: {"one": 1, "start": int(token == "$")} for token in special}
    data["position"] = {"j": "i", "jj": "i*i"}
    recipes = _Recipes(rng)
    recipes.count_hash()
    for _ in range(rng.randint(1, 4)):
        rng.choice([recipes.count_hash, recipes.test, recipes.select, recipes.lookup, recipes.lookup])()
    recipes.lookup()
    recipes.test()
    split = len(recipes.sublayers) - rng.choice([0, 0, 0, 1, 2])
    data |= {"setup": recipes.sublayers[:split], "loop": recipes.sublayers[split:], "loops": "min(n, 3)"}
    data["readout"] = {"0": {}, "1": rng.choice([*recipes.flags[-2:], {recipes.scalars[-1]: 1}])}
    return data


def tree(rng, parts, count, named=0.7):
    """The blocks of a model with some loops, in sequence and inside each other. A part's sublayers stay together."""
    serial = itertools.count()

    def runs(parts, cuts):
        ends = [0, *sorted(rng.randint(0, len(parts)) for _ in range(cuts)), len(parts)]
        return [parts[a:b] for a, b in itertools.pairwise(ends)]

    def items(parts, depth):
        found = []
        for run in filter(None, runs(parts, rng.randint(0, 2))):
            if rng.random() < [0.8, 0.45, 0.15, 0][depth]:
                name = {"name": f"r{next(serial)}"} if rng.random() < named else {}
                found.append({"repeat": count(), "body": items(run, depth + 1), **name})
            else:
                found += itertools.chain(*run)
        return found

    while True:
        setup, loop, final = runs(parts, 2)
        blocks = {"setup": items(setup, 0), "loops": count(), "loop": items(loop, 1), "final": items(final, 0)}
        if loop or any("repeat" in item for item in (*blocks["setup"], *blocks["final"])):
            return blocks


def repeating(rng):
    """Weights of either kind as a tree of loops, with the length in their position embeddings."""
    if rng.random() < 0.3:
        data = structured(rng)
        *once, last, test = *data["setup"], *data["loop"]
        looped = [last, test]
    else:
        data, once = unstructured(rng), []
        channels = list(data["embedding"][data["alphabet"][0]])
        # Roots inside roots, round after round, would soon be beyond the budget.
        looped = [_sublayer(rng, channels) | {"norm": "none"} for _ in range(rng.randint(1, 3))]
        looped[0] = _sublayer(rng, channels) if rng.random() < 0.2 else looped[0]
        data["position"] |= {channel: rng.choice(IN_N) for channel in channels if rng.random() < 0.3}
    counts = iter([*rng.sample(COUNTS, 4), *"1" * 20])
    blocks = tree(rng, [[sublayer] for sublayer in looped], counts.__next__)
    return data | blocks | {"setup": [*once, *blocks["setup"]]}


def model_from(seed):
    rng = random.Random(seed)
    return from_json((structured if seed % 2 else unstructured)(rng), f"random-{seed}")


models = st.integers(0, 2**32).map(model_from)


REAL_FEATURES = ["sqrt(i)", "log(i+1)", "exp(-i)", "sin(i)", "cos(pi*i/3)", "sin(2*pi*i/5)", "cos(pi*i/(N+1))", "pi*i"]


def numeric(rng):
    """Weights of either kind with rounding, softmax, windows, rotary positions or irrational features."""
    data = rng.choice([structured, unstructured, unstructured])(rng)
    chances = [rng.choice([0, 0, 0.5]) for _ in range(4)]
    if rounded := rng.random() < 0.6 or not any(chances):
        bits = rng.choice([1, 2, 3, 4, 8, 20, 70, 400, "n + 1", "3*clog2(n) + 2"])
        data["round"] = {"bits": bits, "grid": rng.choice(["fixed", "fixed", "float"])}
    data["position"] = {
        x: rng.choice(REAL_FEATURES) if rng.random() < chances[0] else e for x, e in data["position"].items()
    }
    heads = [
        head for block in ("setup", "loop", "final") for own in data.get(block, ()) for head in own.get("heads", ())
    ]
    for head in heads:
        if rng.random() < chances[1]:
            head["window"] = rng.choice([1, 2, 2, 3, 100, "n//2 + 1"])
        if rng.random() < chances[2] and (rounded or head in heads[-2:]):
            head["temperature"] = rng.choice([1, "1/3", "1/(n+1)", "1/1000", "1/log(n+2)"])
        if rng.random() < chances[3] and len(head.get("key", ())) > 1:
            head["rotary"] = [rng.choice(["pi/2", "pi/3", "2*pi/5", "1", "pi/(n+1)"])]
    return data


def decoding(rng):
    """Weights that generate. Most are causal, and their labels have embeddings and seldom tie."""
    data = rng.choice([unstructured, unstructured, structured, structured, repeating, numeric])(rng)
    if rng.random() < 0.75:
        text = re.sub(r'"mask": "(future|none)"', '"mask": "causal"', json.dumps(data))
        data = json.loads(text.replace('"strict-future"', '"strict"'))
        data["position"] = {channel: x.replace("N", "n") for channel, x in data.get("position", {}).items()}
    embeddings, channels = list(data["embedding"].values()), from_json(data).channels
    labels = ["0", "1", "x", rng.choice(["y", "y", data["alphabet"][0], "$", "_"])]
    data["embedding"] = {label: rng.choice(embeddings) for label in labels if rng.random() < 0.9} | data["embedding"]
    data["position"] = data.get("position", {}) | {"tick": rng.choice(["1", "i % 3 - 1/2", "1/(i+1)", "(-1)**i"])}
    data["readout"] = {label: _form(rng, channels[-4:], 3) | {"tick": f"{rng.randint(-9, 9)}/7"} for label in labels}
    stop = rng.choice([["0", "1"], ["0", "1"], ["1"], ["1"], []])
    steps = rng.choice(["0", "1", "3", "n", "n + 2", "7", "12"])
    return data | {"readout_at": "last", "generate": {"steps": steps, "stop": stop}}
