import copy
import json
import pickle
from dataclasses import replace

import pytest
from flint import fmpq

from ahat.errors import InputError
from ahat.transformer.file import dumps, from_json, load, loads, save, to_json
from ahat.transformer.validate import validate

SMALLEST = {"format": "ahat/1", "alphabet": ["a"], "embedding": {"a": {"x": 1}}, "readout": {"1": {"x": 1}}}
FULL = {
    "format": "ahat/1",
    "name": "everything",
    "alphabet": ["a", "é", "&1"],
    "bos": "^",
    "eos": "#",
    "embedding": {"^": {"one": 1}, "a": {"x": "-3/7", "one": 0}, "_": {"x": 2**70}},
    "position": {"p": "1/(i+1)", "c": 1},
    "padding": "n**2",
    "loops": 3,
    "setup": [
        {
            "name": "look",
            "read": {"u": {"x": 1, "later": 1}, "v": {"p": 0.25}, "w": {}},
            "norm": [["u"], ["v"], []],
            "square_length": "1/2",
            "heads": [
                {"query": [{"u": 1}, {}], "key": [{}, {"v": 1}], "write": {"y": {"w": 1}}, "mask": "strict-future"},
                {"write": {}, "ties": "leftmost"},
            ],
        }
    ],
    "loop": [{"read": {"y": {"y": 1}}, "norm": "none", "hidden": {"h": {"y": -1}}, "write": {"later": {"h": 1}}}],
    "final": [{"read": {}, "heads": []}, {"read": {}, "hidden": {}, "write": {"z": {}}}],
    "readout": {"0": {}, "1": {"z": 1}},
    "readout_at": "tail",
    "hints": {
        "values": {
            "y": {"kind": "flag", "forms": [{"y": 1}], "after": "look", "means": "Q_a(i)", "source": "m.py:3"},
            "s": {"kind": "symbol", "forms": [{"later": 1}], "labels": ["on"], "state": True},
        },
        "definitions": ["twice(i) = i + i"],
        "sources": {"loop[0]": "m.py:7"},
        "head_names": {"setup[0].heads[1]": "first"},
    },
}


def edited(path, value):
    data = copy.deepcopy(FULL)
    *parents, last = path
    node = data
    for key in parents:
        node = node[key]
    if value is ...:
        del node[last]
    else:
        node[last] = value
    return data


def paths(node, prefix=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*prefix, key)
        yield from paths(child, (*prefix, key))


def with_weight(text):
    return json.dumps(SMALLEST).replace('"a": {"x": 1}', f'"a": {{"x": {text}}}')


def test_defaults():
    model = from_json(SMALLEST, "folder/tiny.ahat.json")
    assert (model.name, model.bos, model.eos, model.pad, model.readout_at) == ("tiny", "$", None, "_", "last")
    assert "hints" not in to_json(model)


def test_round_trip(tmp_path):
    model = loads(json.dumps(FULL))
    assert (model.loop[0].source, model.setup[0].heads[1].name) == ("m.py:7", "first")
    save(model, tmp_path / "m.ahat.json")
    again = load(tmp_path / "m.ahat.json")
    assert again == model == from_json(FULL) == pickle.loads(pickle.dumps(model))
    assert dumps(again) == dumps(model)
    assert json.loads(dumps(model)) == to_json(model)
    assert to_json(model)["hints"] == FULL["hints"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1", fmpq(1, 10)),
        ("-1e-30", fmpq(-1, 10**30)),
        ("1.000000000000000000000000000001", fmpq(10**30 + 1, 10**30)),
        ("2.5E+400", 25 * 10**399),
        ("-0", 0),
        ('"-3/7"', fmpq(-3, 7)),
        ('"010/4"', fmpq(5, 2)),
        ('".5"', fmpq(1, 2)),
        ("1" + "0" * 5000, 10**5000),
    ],
    ids=range(9),
)
def test_weights_are_exact(text, expected):
    model = loads(with_weight(text))
    assert model.embedding["a"]["x"] == expected
    assert loads(dumps(model)) == model


@pytest.mark.parametrize(
    "text", ["NaN", "-Infinity", "true", "null", "[1]", '"1/0"', '"one"', '""', '"."', '"1/2/3"', "1e999999999999"]
)
def test_bad_weights(text):
    with pytest.raises(InputError, match=r"^m\.json: embedding\.a\.x: "):
        loads(with_weight(text), "m.json")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format"], "ahat/2", 'format: expected "ahat/1"'),
        (["readout"], ..., "top level: the key 'readout' is missing"),
        (["paddding"], 1, "top level: unknown key 'paddding'; did you mean 'padding'?"),
        (["alphabet"], ["a", "a"], "alphabet[1]: the token 'a' is listed twice"),
        (["alphabet"], ["a", "b c"], "alphabet[1]: the token 'b c' is empty or has white space"),
        (["alphabet"], ["a", "\ud800"], "alphabet[1]: '\\ud800' has half of a surrogate pair"),
        (["alphabet"], ["a", "_"], "pad: the token '_' is also in the alphabet"),
        (["eos"], "^", "eos: the token '^' is also the 'bos' token"),
        (["pad"], None, "pad: a model with padding needs"),
        (["bos"], None, "embedding[\"^\"]: the token '^' is neither in the alphabet"),
        (["position", "p"], "t", "position.p: in 't': unknown variable"),
        (["loops"], True, "loops: expected an expression in n"),
        (["setup", 0, "read", "u"], {"latter": 1}, "setup[0].read.u: the channel 'latter' is read but nowhere written"),
        (["readout", "1"], {"q": 0}, "readout[\"1\"]: the channel 'q' is read but nowhere written"),
        (["setup", 0, "norm"], [["u"], ["u"]], "setup[0].norm[1]: 'u' is listed twice"),
        (["setup", 0, "norm"], [["x"]], "setup[0].norm[0]: 'x' is not defined"),
        (["setup", 0, "norm"], ["u"], "setup[0].norm[0]: expected a list"),
        (["setup", 0, "square_length"], 0, "setup[0].square_length: it must be positive"),
        (["setup", 0, "hidden"], {}, "setup[0]: a sublayer has either"),
        (["setup", 0, "source"], "m.py:1", "setup[0]: unknown key 'source'"),
        (["setup", 0, "heads", 0, "query", 1], {"x": 1}, "setup[0].heads[0].query[1]: 'x' is not defined"),
        (["setup", 0, "heads", 0, "key"], ..., "setup[0].heads[0]: 'query' has length 2 and 'key' has length 0"),
        (["setup", 0, "heads", 0, "mask"], "casual", "setup[0].heads[0].mask: unknown value 'casual'; did you mean"),
        (["loop", 0, "write", "later"], {"y": 1}, "loop[0].write.later: 'y' is not defined in this sublayer's 'hid"),
        (["hints", "values", "y", "kind"], "hash", "hints.values.y.forms: this hash needs a list of length 2"),
    ],
)
def test_errors_name_the_place(path, value, message):
    with pytest.raises(InputError) as caught:
        loads(json.dumps(edited(path, value)), "m.json")
    assert str(caught.value).startswith("m.json: " + message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("[]", "top level: expected an object"),
        ('{"format": "ahat/1",\n}', "line 2, column 1: .* remove the comma"),
        ('{"format": "ahat', "line 1, column 12"),
        ("[" * 100_000, "column 33: .* limit of 32"),
        (with_weight("1/2"), "put a fraction in quotes"),
        (with_weight('1, "x": 1'), "embedding.a: duplicate key 'x'"),
    ],
    ids=range(7),
)
def test_bad_json(text, message):
    with pytest.raises(InputError, match=message):
        loads(text)


def test_any_edit_loads_or_is_an_input_error():
    for path in paths(FULL):
        for value in (..., None, True, -1, "x", [], {}, [[]], {"x": None}):
            try:
                model = from_json(edited(path, value))
            except InputError:
                continue
            assert from_json(to_json(model)) == model


@pytest.mark.parametrize(
    "changes",
    [
        {"alphabet": ["a", "_"]},
        {"embedding": {"a": {"x": 1}, "_": {"x": 1}, "$": {}}},
        {"alphabet": ["a", "$"], "bos": None},
        {"pad": "$", "padding": 0},
        {"pad": None, "hints": None},
        {"hints": {"sources": {"setup[9]": "m.py:1"}, "values": {"v": {"kind": "raw", "forms": [{"gone": 1}]}}}},
    ],
)
def test_allowed(changes):
    model = from_json(SMALLEST | changes)
    assert from_json(to_json(model)) == model


def test_files(tmp_path):
    path = tmp_path / "m.ahat.json"
    path.write_bytes(json.dumps(FULL, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(path) == from_json(FULL)
    path.write_bytes(json.dumps(FULL).encode("utf-16"))
    with pytest.raises(InputError, match="save the file as UTF-8"):
        load(path)
    with pytest.raises(InputError, match="cannot be read"):
        load(tmp_path)
    with pytest.raises(InputError, match="cannot be written"):
        save(from_json(FULL), tmp_path / "missing" / "m.json")


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "m.ahat.json"
    path.write_text("old")
    with pytest.raises(InputError, match=r"readout\[\"1\"\].x: a weight must be an exact"):
        save(replace(from_json(SMALLEST), readout={"1": {"x": 0.5}}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_models_built_in_python_are_validated():
    with pytest.raises(InputError, match="readout_at: unknown value 'lats'"):
        validate(replace(from_json(SMALLEST), readout_at="lats"))


def test_extent_limits():
    assert from_json(SMALLEST | {"padding": "n**3", "loops": 10**6}).extent(256).last == 2**24 + 256
    for key in ("padding", "loops"):
        with pytest.raises(InputError, match=f"{key}: .* at n = 2: .* limit"):
            from_json(SMALLEST | {key: "2**60", "loop": FULL["final"]}).extent(2)


def test_check_positions():
    model = from_json(SMALLEST | {"position": {"p": "i/N", "q": "1/(i - 9000001)"}, "padding": "n**3"})
    model.check_positions(model.extent(200))
    with pytest.raises(InputError, match=r"position\.q: .* i = 9000001, N = 16777472, n = 256: division by zero"):
        model.check_positions(model.extent(256))
    with pytest.raises(InputError, match=r"position\.p: .* i = 0, N = 0, n = 0"):
        model.check_positions(model.extent(0))
