"""`to_causal` keeps the output, and the whole stream, of every model in its domain."""

import json
import random

import pytest

from ahat import Claim, Engine, Holds, InputError, classify, load, save, verify
from ahat.cli.main import status_of
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.transformer.file import dumps, from_json, loads
from ahat_models.causal import layout, simulation, to_causal
from ahat_models.causal.encoders import alarm, random_encoder, vote, with_loops
from ahat_models.causal.printed import as_printed
from ahat_specs.causal_spec import FIRST_FAILURES
from loop_trees import random_tree
from weights import unstructured, words

POSITIONS = [
    "i/max(N, 1)",
    "2*i/(N + 1) - 1",
    "1/(i + 1)",
    "(N - i)/max(1, N)",
    "1/max(i, 1)",
    "(-1)**i",
    "i % 3",
    "3/2",
    "n/max(N, 1) - 1/max(n, 1)",
    "(-1)**n + n % 3",
]
ENTRIES = {"read": {"u": {"x": 1}, "v": {"y": 1}}}
MEAN = ENTRIES | {"heads": [{"write": {"x": {"u": 1}, "y": {"v": 1}}, "mask": "none"}]}


def small(**changes):
    data = {
        "format": "ahat/1",
        "alphabet": ["a", "b"],
        "embedding": {"a": {"x": 1}, "b": {"y": 1}, "_": {"x": -1}},
        "setup": [MEAN],
        "readout": {"1": {"x": 1}, "0": {"y": 1}},
    }
    return from_json(data | changes)


def assert_simulates(encoder, inputs):
    """In the reference, through a weights file: the output, and each channel at each cell of the last block."""
    decoder = loads(dumps(to_causal(encoder)))
    assert not decoder.position and all(head.mask == "causal" for head in decoder.heads.values())
    for word in map(tuple, inputs):
        old, new = reference.run(encoder, word), reference.run(decoder, word)
        assert new.output == old.output, word
        if "offset" not in decoder.hints.values:
            continue
        extent = encoder.extent(len(word))
        read = encoder.read_positions(extent)
        cells = old.stream[: read[-1] + 1 - extent.first] if read else []
        for cell, copy in zip(reversed(cells), reversed(new.stream), strict=False):
            for channel in encoder.channels:
                if channel in encoder.position and f"encoder.{channel}" not in decoder.hints.values:
                    continue  # nothing reads it
                (form,) = decoder.hints.values[f"encoder.{channel}"].forms
                assert sign(cell.get(channel, 0) - reference.apply(form, copy)) == 0, (word, channel)


def shrink_after(monkeypatch, blocks):
    for module in (layout, simulation):
        monkeypatch.setattr(module, "UNSHRUNK", blocks)


def any_weights(seed):
    rng = random.Random(seed)
    data = unstructured(rng)
    data["position"] = {channel: rng.choice(POSITIONS) for channel in data["position"]}
    return data


@pytest.mark.parametrize("seed", range(40))
def test_weights_that_use_every_feature(seed):
    encoder = from_json(any_weights(seed))
    first, last = encoder.alphabet[0], encoder.alphabet[-1]
    assert_simulates(encoder, [(), (first,), (last, first)])


@pytest.mark.parametrize("seed", range(100, 125))
def test_the_papers_class_is_kept(monkeypatch, seed):
    shrink_after(monkeypatch, 1)
    rng, data = random.Random(seed), any_weights(seed)
    data |= {"bos": "$", "eos": None, "readout_at": "last", "position": dict.fromkeys(data["position"], POSITIONS[0])}
    data["embedding"].pop("#", None)
    length = rng.choice([1, "9/4", 3, "1/2"])
    for sublayer in (*data["setup"], *data.get("loop", []), *data["final"]):
        sublayer |= {"norm": "unit", "square_length": length}
        for head in sublayer.get("heads", []):
            head |= {"mask": rng.choice(["none", "causal"]), "ties": "average"}
    encoder = from_json(data)
    assert classify(encoder).family is not None
    assert classify(to_causal(encoder)).family == "AHAT"
    assert_simulates(encoder, [(), (encoder.alphabet[-1], encoder.alphabet[0])])


@pytest.mark.parametrize("mask", ["none", "causal", "strict", "future", "strict-future"])
@pytest.mark.parametrize("ties", ["average", "leftmost", "rightmost"])
def test_unbounded_scores_under_each_mask(mask, ties):
    """The keys grow a hundredfold in each round, and their scores are far below zero."""
    read = {"u": {"x": 1}, "v": {"y": 1}}
    head = {"query": [{"v": -1}], "key": [{"u": 1}], "write": {"x": {"u": 100}, "y": {"v": 1}}}
    sublayer = {"read": read, "norm": "none", "heads": [head | {"mask": mask, "ties": ties}, *MEAN["heads"]]}
    embedding = {"a": {"x": 50, "y": 1}, "b": {"x": 50, "y": -3}, "$": {"x": 70, "y": 2}}
    assert_simulates(small(embedding=embedding, setup=[], loop=[sublayer], loops="2"), ["", "aba"])


@pytest.mark.parametrize(("looped", "unshrunk"), [(False, 256), (True, 256), (True, 1), (True, 5)])
def test_a_causal_head_never_sees_the_block_before(monkeypatch, looped, unshrunk):
    """That block ends in the best key, and its hash is very near to the query's own."""
    shrink_after(monkeypatch, unshrunk)
    peek = {"query": [{"u": 1, "v": 1}], "key": [{"v": 1}], "write": {"seen": {"v": 1}}}
    sublayer = ENTRIES | {"heads": [peek, {"write": {"spent": {"u": 1}}, "mask": "none"}]}
    depth = {"setup": [], "loop": [sublayer], "loops": "24"} if looped else {"setup": [sublayer] * 10}
    encoder = small(**depth, readout={"1": {"seen": 1}, "0": {"x": "1/2"}}, readout_at="each")
    assert Engine(to_causal(encoder)).run(["ab", "ba"]) == [["0", "1"], ["1", "1"]]


@pytest.mark.parametrize(
    "padding",
    [
        "3",
        "n**2",
        "(n + 1)**3 - n",
        "n*(n - 1)/2",
        "n % 3",
        "(7 - n)//-2 + 4",
        "max(n - 2, 0)",
        "min(n/2, 1)//1",
        "isqrt(3*n)",
    ],
)
def test_the_width_is_measured(padding):
    encoder = small(padding=padding)
    engine = Engine(to_causal(encoder))
    for n in range(5):
        word = ("b",) * n
        assert sign(engine.stream(word)[-1]["x"] - reference.run(encoder, word).stream[-1].get("x", 0)) == 0


@pytest.mark.parametrize("position", [*POSITIONS, "i/(n + 1)"])
@pytest.mark.parametrize(("bos", "eos"), [("$", None), (None, "#")])
def test_position_embeddings(position, bos, eos):
    assert_simulates(small(position={"x": position}, bos=bos, eos=eos), ["", "aba"])


@pytest.mark.parametrize("readout_at", ["last", "first", "each", "tail"])
def test_an_empty_sequence_has_no_output_even_with_one_label(readout_at):
    assert_simulates(small(bos=None, readout={"only": {"x": -1}}, readout_at=readout_at), ["", "a", "ab"])


@pytest.mark.parametrize("position", ["n/max(N, 1)", "n/(n + 1)", "n % 2"])
def test_n_is_not_the_last_position(position):
    assert_simulates(small(position={"x": position}, padding="n + 1"), ["", "a", "ba"])


@pytest.mark.parametrize("seed", range(8))
def test_trees_of_repeats(seed):
    encoder = random_tree(random.Random(seed), position={}, padding="0")
    assert_simulates(encoder, [encoder.alphabet[-1:] * n for n in (0, 2)])


def test_hints_and_names_follow_the_loops():
    inner = {"repeat": "n", "body": [MEAN], "name": "inner"}
    still = {"repeat": "2", "body": [ENTRIES | {"hidden": {}, "write": {}}]}
    decoder = to_causal(small(setup=[{"repeat": "clog2(n)", "body": [inner]}], final=[still]))
    assert [repeat.name for repeat in decoder.repeats.values()] == ["setup0", "inner", "final0"]
    assert [decoder.hints.values[name].loop for name in ("live", "encoder.x")] == ["setup0", "final0"]
    claim = Claim(decoder, Holds("live(i) -> cell(i) and block(i) = 3"), n=2)
    assert verify(claim, jobs=1, cache=False).claims[0].verdict == "proved"
    with pytest.raises(InputError, match="single loop"):
        as_printed(small(setup=[inner]))


def test_names_that_the_decoder_uses_too():
    channels = ["one", "live", "cell", "scratch.z0+", "encoder.one", "token.$"]
    read = {name: {name: k + 1} for k, name in enumerate(channels)}
    encoder = small(
        alphabet=["$", "_", "start"],
        bos="idle",
        pad=None,
        embedding={"$": dict.fromkeys(channels, 1), "_": {"live": -1}, "idle": {"one": 2}},
        setup=[{"read": read, "heads": [{"write": read, "mask": "none"}]}],
        readout={"1": {"live": 1}, "0": {}},
    )
    assert_simulates(encoder, words(encoder.alphabet, 2))


def test_a_causal_model_stays_as_it_is():
    encoder = small(setup=[], padding="2**n")
    assert to_causal(encoder) is encoder


def test_a_position_embedding_that_nothing_reads_is_dropped():
    assert_simulates(small(position={"unread": "i*i"}), ["ab"])


def test_the_weights_do_not_depend_on_the_rounds():
    few, many = (to_causal(random_encoder(0, mixed=True, loops=loops)) for loops in (2, "100*n"))
    assert few.sublayers == many.sublayers


@pytest.mark.parametrize("position", [False, True])
@pytest.mark.parametrize("d", [0, 1, 2])
@pytest.mark.parametrize("k", [0, 1, 2])
def test_exponents(position, d, k):
    encoder = random_encoder(0, layers=1, loops=d and f"clog2(n)**{d}", padding=f"n**{k}", position=position)
    found = classify(to_causal(encoder))
    assert (found.family, found.d, found.k) == ("AHAT", d, 2 * max(k, 1) if position else max(k, 1) + (d > 0))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"position": {"x": "i"}}, "position.x: .* cannot reproduce 'i'"),
        ({"position": {"x": "N/(i + 1)"}}, "position.x"),
        ({"position": {"x": "i/(N + 2)"}}, "position.x"),
        ({"position": {"x": "i % 1000"}}, "position.x"),
        ({"position": {"x": "n"}}, "position.x"),
        ({"position": {"x": "i/(n + 1)"}, "padding": "2"}, "position.x"),
        ({"padding": "clog2(n)"}, r"padding: .* cannot compute 'clog2\(n\)'"),
        ({"padding": "2**n"}, "padding"),
        ({"padding": "n // (n + 1)"}, "padding"),
        ({"padding": "(n**16)**16"}, "limit of 16"),
    ],
)
def test_refusals(changes, reason):
    with pytest.raises(InputError, match=reason):
        to_causal(small(**changes))


@pytest.mark.parametrize("constant", FIRST_FAILURES)
def test_the_printed_constant_first_fails_where_the_table_says(constant):
    encoders = [with_loops(alarm.build(), loops) for loops in range(1, FIRST_FAILURES[constant] + 1)]
    right = [reference.run(as_printed(e, constant=constant), ("a",)).output == "0" for e in encoders]
    assert right == [True] * (len(encoders) - 1) + [False]


def test_a_wrong_decoder_is_refuted():
    claim = Claim(to_causal(vote.variant(layers=1)), vote, n=range(5))
    assert verify(claim, jobs=1, cache=False).claims[0].verdict == "refuted"


def test_the_command(tmp_path, capsys):
    old, new, results = (str(tmp_path / name) for name in ("old.ahat.json", "new.ahat.json", "results.json"))
    save(random_encoder(7, layers=1, mixed=True), old)
    assert status_of(["causal", old, "-o", new]) == 0
    assert classify(load(new)).family == "AHAT"
    options = ["--n", "0..3", "--jobs", "1", "--no-cache", "--json", results]
    assert status_of(["check", new, "--equals", old, *options]) == 0
    assert json.loads((tmp_path / "results.json").read_text())["claims"][0]["verdict"] == "proved"

    save(small(position={"x": "i"}), old)
    assert status_of(["causal", old, "-o", str(tmp_path / "none.json")]) == 2
    assert "cannot reproduce 'i'" in capsys.readouterr().err
    assert not (tmp_path / "none.json").exists()
