"""Published constructions and known float faults, as plain weights without hints."""

from ahat.transformer.file import from_json


def _same(*names):
    return {name: {name: 1} for name in names}


def _model(name, **fields):
    embedding = {"$": {"one": 1, "start": 1}, "a": {"one": 1, "is_a": 1}, "b": {"one": 1, "is_b": 1}}
    return from_json({"format": "ahat/1", "alphabet": ["a", "b"], "embedding": embedding} | fields, name)


def _unit(**forms):
    """Writes the normalised forms to the channels of their names."""
    hidden = {f"{name}{s:+}": {name: s} for name in forms for s in (1, -1)}
    return {"read": forms, "hidden": hidden, "write": {name: {f"{name}+1": 1, f"{name}-1": -1} for name in forms}}


def _mean(mask="causal", **forms):
    return {"read": forms, "norm": "none", "heads": [{"write": _same(*forms), "mask": mask}]}


def _head(query, key, write, **options):
    names = dict.fromkeys(name for form in (*query, *key, *write.values()) for name in form)
    return {"read": _same(*names), "norm": "none", "heads": [{"query": query, "key": key, "write": write} | options]}


def _relu(channel, *weighted):
    hidden = {f"u{k}": form for k, (_, form) in enumerate(weighted)}
    read = _same(*(name for form in hidden.values() for name in form))
    write = {channel: {f"u{k}": weight for k, (weight, _) in enumerate(weighted)}}
    return {"read": read, "norm": "none", "hidden": hidden, "write": write}


GOT_B = {"0": {"one": "1/2"}, "1": {"got": 1}}


def majority(b_weight=-1):
    return _model("majority", setup=[_mean(lead={"is_a": 1, "is_b": b_weight}), _unit(got={"lead": 1})], readout=GOT_B)


def dyck(forgiven=0, blind_after=None):
    """With a = ( and b = ). The mutants forgive a depth of -forgiven, or stop watching the depth late in the word."""
    watched = {"depth": -1, "unit": -forgiven} | ({"late": -1} if blind_after else {})
    setup = [
        _mean(depth={"is_a": 1, "is_b": -1}, unit={"start": 1}),
        _relu("under", (1, watched)),
        _mean(bad={"under": 1}),
        _relu("bad", (1, {"depth": 1}), (1, {"depth": -1})),
        _unit(fails={"bad": 1}),
    ]
    position = {"late": f"max(i - {blind_after}, 0)"} if blind_after else {}
    return _model("dyck", position=position, setup=setup, readout={"0": {"fails": 1}, "1": {"one": "1/2"}})


def hash_lookup(readout=GOT_B):
    """Whether the token at the position count(a) is b."""
    setup = [
        _mean(unit={"start": 1}, i={"is_a": 1, "is_b": 1}, c={"is_a": 1}),
        _unit(k0={"i": 1}, k1={"unit": 1}),
        _unit(q0={"c": 1}, q1={"unit": 1}),
        _head([{"q0": 1}, {"q1": 1}], [{"k0": 1}, {"k1": 1}], {"got": {"is_b": 1}}),
    ]
    return _model("hash-lookup", setup=setup, readout=readout)


def parabola_lookup(query="i"):
    """Whether the token at a position is b, by the keys (2j, -j²) of Barceló et al."""
    lookup = _head([{"at": 1}, {"one": 1}], [{"j": 2}, {"jj": -1}], {"got": {"is_b": 1}})
    return _model("parabola", position={"at": query, "j": "i", "jj": "i*i"}, setup=[lookup], readout=GOT_B)


def broken_tie():
    """a scores 1/10 + 2/10 and b scores 3/10, so the head averages all letters."""
    key = [{"is_a": "1/10", "is_b": "3/10"}, {"is_a": "2/10"}]
    head = _head([{"one": 1}, {"one": 1}], key, {"lead": {"is_a": 1, "is_b": -1}})
    return _model("broken-tie", setup=[head], readout={"0": {"one": "1/1000000"}, "1": {"lead": 1}})


def recovered_count():
    """Multiplies the share of a's by i, as a head's score, and compares that with 15 for equality."""
    embedding = {"a": {"one": 1, "is_a": 1}, "b": {"one": 1}}
    compare = _head([{"share": 1}, {"one": 15}], [{"n_at_1": 1}, {"at_2": 1}], {"got": {"sign": 1}})
    position = {"n_at_1": "N * max(2 - i, 0)", "at_2": "min(i - 1, 1) * max(3 - i, 0)"}
    position["sign"] = "max(2 - i, 0) - min(i - 1, 1) * max(3 - i, 0)"
    setup = [_mean(share={"is_a": 1}), compare, _relu("differs", (1, {"got": 1}), (1, {"got": -1}))]
    readout = {"0": {"differs": 1}, "1": {"one": "1/2"}}
    return _model("recovered-count", bos=None, embedding=embedding, position=position, setup=setup, readout=readout)


def rounded_mean():
    """Compares the mean of a constant 1/10 with that constant: always equal, but not after rounding."""
    setup = [_mean(mean={"one": "1/10"}), _unit(got={"mean": 1, "one": "-1/10"}), _relu("got", (2, {"got": -1}))]
    return _model("rounded-mean", setup=setup, readout=GOT_B)


def chiang_cholak_parity():
    """Whether the number of a's is odd."""
    hat = [(weight, {"k": 1, "j": -1, "unit": shift}) for weight, shift in ((1, -1), (-2, 0), (1, 1))]
    sides = [_head([{"start": 1}], [{"sign": -s}], {"odd": {"hat": s}}, mask="none") for s in (1, -1)]
    setup = [
        _mean("none", k={"is_a": 1}, unit={"start": 1}),
        _relu("hat", *hat),
        sides[0] | {"heads": [side["heads"][0] for side in sides]},
    ]
    position, readout = {"j": "i/(N+1)", "sign": "(-1)**i"}, {"0": {"odd": -1}, "1": {"odd": 1}}
    return _model("parity", position=position, setup=setup, readout=readout, readout_at="first")


def induction(letters="ABCD"):
    """The token after the latest earlier copy of this one."""
    own, previous = ([{f"{prefix}{x}": 1} for x in letters] for prefix in ("is_", "after_"))
    setup = [
        _head([], [], {f"after_{x}": {f"is_{x}": 1} for x in letters}, mask="strict", ties="rightmost"),
        _head(own, previous, {f"out_{x}": {f"is_{x}": 1} for x in letters}, ties="rightmost"),
    ]
    embedding, readout = {x: {f"is_{x}": 1} for x in letters}, {x: {f"out_{x}": 1} for x in letters}
    shape = {"alphabet": list(letters), "bos": None, "readout_at": "each"}
    return _model("induction", embedding=embedding, setup=setup, readout=readout, **shape)


def predecessor(breaker="i/(N+1)"):
    """Whether the previous token is b: the latest of either parity, by a tie-breaking term, and a conditional."""
    latest = [
        _head([{"one": 1}], [{"sign": s, "breaker": "1/2"}], {name: {"is_b": 1}}) for s, name in ((1, "x"), (-1, "y"))
    ]
    choose = _relu("got", (1, {"x": 1, "odd": 1, "one": -1}), (1, {"y": 1, "odd": -1}))
    position = {"sign": "(-1)**i", "odd": "i % 2", "breaker": breaker}
    return _model("predecessor", position=position, setup=[*latest, choose], readout=GOT_B, readout_at="each")


def no_rule():
    """Queries and keys that are unrelated running means."""
    setup = [
        _mean(x={"is_a": 1, "is_b": -1}, y={"is_a": 1, "start": 3}),
        _head([{"x": 1}, {"y": "1/7"}], [{"y": 1, "is_b": "1/3"}, {"x": -2}], {"got": {"is_b": 1}}),
    ]
    return _model("no-rule", setup=setup, readout=GOT_B)
