"""Windows, softmax, rotary positions, rounding and layer norm, in the language and through the transformations."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import ahat
import gadgets_by_hand as by_hand
from ahat import Builder, InputError, RawHead, construction
from ahat.kernel import reference
from ahat.kernel.exact import approximate
from ahat.transformer.file import dumps, loads
from ahat_models import hops
from ahat_models.causal import to_causal
from ahat_models.causal.printed import as_printed
from ahat_models.merging import merge_loops
from ahat_models.stacking import Stack
from regrouped import repeat

WORDS = ["".join(word) for n in range(6) for word in product("ab", repeat=n)]


def final(model, word, channel):
    return [approximate(cell.get(channel, 0)) for cell in reference.run(ahat.weights(model), tuple(word)).stream]


def a_count(word, j):
    return word[:j].count("a")


# Each gadget, and its value from the word, the position and the positions in the window.
IN_A_WINDOW = {
    "count": (
        lambda m, where: m.count(m.token == "a", **where) == 2,
        lambda w, i, js: sum(w[j - 1] == "a" for j in js) == 2,
    ),
    "most": (
        lambda m, where: m.most(m.token == "a", **where),
        lambda w, i, js: 2 * sum(w[j - 1] == "a" for j in js) > len(js),
    ),
    "forall": (lambda m, where: m.forall(m.token == "a", **where), lambda w, i, js: all(w[j - 1] == "a" for j in js)),
    "exists": (
        lambda m, where: m.exists(query=m.count(m.token == "a") - 1, key=m.count(m.token == "a"), **where),
        lambda w, i, js: any(a_count(w, j) == a_count(w, i) - 1 for j in js),
    ),
    "lookup": (
        lambda m, where: m.lookup(m.position > 2, key=m.token, match=lambda x, y: x != y, default=True, **where),
        lambda w, i, js: max((j > 2 for j in js if w[j - 1] != w[i - 1]), default=True),
    ),
    "first": (
        lambda m, where: m.first(m.token, key=m.count(m.token == "a"), default="a", **where) == "b",
        lambda w, i, js: next(w[j - 1] for j in js if a_count(w, j) == a_count(w, i)) == "b",
    ),
    "last": (
        lambda m, where: m.last(m.position, among=m.token == "b", default=3, **where) == 3,
        lambda w, i, js: max((j for j in js if w[j - 1] == "b"), default=3) == 3,
    ),
}


@pytest.mark.parametrize(("mask", "window"), [("causal", 3), ("none", 2), ("causal", "n // 2 + 1")])
@pytest.mark.parametrize("name", IN_A_WINDOW)
def test_gadgets_in_a_window(name, mask, window):
    gadget, meant = IN_A_WINDOW[name]
    m = Builder("ab", mask="mixed", readout_at="each")
    model = m.build(gadget(m, {"mask": mask, "window": window}))

    def expected(word, i):
        n, width = len(word), eval(str(window), {"n": len(word)})
        js = [j for j in range(1, (i if mask == "causal" else n) + 1) if abs(i - j) < width]
        return str(int(meant(word, i, js)))

    assert ahat.run_all(model, WORDS) == [[expected(word, i + 1) for i in range(len(word))] for word in WORDS]


def test_a_raw_head_with_every_setting():
    @construction(alphabet="ab", bos=None)
    def turning(m):
        _one, _zero, _i = m.read(1, 0, m.feature("sqrt(i)"), norm="none")
        settings = {"temperature": 0.5, "window": "n - 1", "rotary": ["pi / 3"]}
        got, again = m.head(_i, query=[_one, _zero], key=[_one, _zero], **settings), m.register()
        m.add_attention(RawHead({again: _i}, [_one, _zero], [_one, _zero], **settings))
        return {"1": got, "0": again}

    weights = np.exp([2 * math.cos((4 - j) * math.pi / 3) for j in (2, 3, 4)])
    for channel in ("got", "again"):
        got = final(loads(dumps(turning.build())), "abab", channel)[-1]
        assert got == pytest.approx(weights @ np.sqrt([2, 3, 4]) / weights.sum())


def test_a_rounded_construction():
    @construction(alphabet="ab", bits=lambda bits: bits, grid="float")
    def share(m, bits=2):
        (mean,) = m.head(m.read(m.token == "a", norm="none"))
        return {"1": mean, "0": 0.35}

    assert final(share, "ab", "mean")[-1] == 3 / 8 and ahat.run(share.variant(bits="n + 9"), "ab") == "0"


@pytest.mark.parametrize("centred", [True, False])
def test_layer_norm(centred):
    settings = {"gain": [2, -1, 0.5], "bias": [0, 0.25, 1], "epsilon": 1e-2, "centred": centred}

    @construction(alphabet="ab", bos=None)
    def normed(m):
        _x, _y, _z, _i = m.layer_norm(m.feature("i"), m.token == "a", -2, **settings, beside=[m.feature("i")])
        got = m.feed_forward(m.relu(_x + 2 * _y + 4 * _z + 9 * _i))
        return {"1": got}

    def expected(x):
        x = np.array(x) - centred * np.mean(x)
        return (x / np.sqrt(np.mean(x**2) + 1e-2) * settings["gain"] + settings["bias"]) @ [1, 2, 4]

    assert final(normed, "ab", "got") == pytest.approx([expected([1, 1, -2]) + 9, expected([2, 0, -2]) + 18])
    read = {"x": {"one": 3}, "y": {"is_a": 1}, "z": {"is_b": -1}}
    head = ahat.Head(write={"got": {"x": 1, "y": 2, "z": 4}}, window=ahat.Expression("1", ("n",), "window"))
    plain = replace(
        by_hand.majority(), setup=(ahat.layer_norm(ahat.Attention(read=read, heads=(head,)), "one", **settings),)
    )
    assert final(loads(dumps(plain)), "ab", "got")[1:] == pytest.approx([expected([3, 1, 0]), expected([3, 0, -1])])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda m: m.count(key=m.token, window=2), "takes no key"),
        (lambda m: m.exists(window=0), "a window is a whole number from 1 on"),
        (lambda m: m.head(1, rotary="pi"), "rotary is a list"),
        (lambda m: m.head(1, temprature=1), "did you mean 'temperature'"),
        (lambda m: m.layer_norm(1, 2, gain=[1]), "one for each of the 2 entries"),
        (lambda m: m.layer_norm(1, 2, epsilon=-1), "epsilon is 0 or more"),
        (lambda m: Builder("ab", grid="float"), "needs a number of bits"),
    ],
)
def test_mistakes(step, message):
    with pytest.raises(InputError, match=f"test_language_numerics.py:.*{message}"):
        step(Builder("ab"))


def with_head(**settings):
    """An unmasked head, and then one with these settings."""
    m = Builder("ab", mask="mixed", readout_at="each")
    _share, _a = m.read(m.average(m.token == "a"), m.token == "a")
    return m.build(m.head(_a, query=[_a, _share], key=[_share, -_a], **{"mask": "causal"} | settings) > 0.3)


def test_a_causal_model_keeps_a_causal_window():
    model, words = with_head(window=2), WORDS[:31]
    assert ahat.run_all(to_causal(model), words) == ahat.run_all(model, words) != ahat.run_all(with_head(), words)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (lambda: with_head().rounded(20), "rounding"),
        (lambda: with_head(temperature=1), "softmax"),
        (lambda: with_head(rotary=[1]), "rotary positions"),
        (lambda: with_head(window=2, mask="none"), "a window"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(model, named):
    recogniser = replace(model(), readout_at="last", alphabet=tuple("ab01"))
    for transform in (to_causal, as_printed, lambda own: Stack(own, hops.to_graph).build()):
        with pytest.raises(InputError, match=named):
            transform(recogniser)


@pytest.mark.parametrize("settings", [{"window": 2}, {"temperature": "n"}, {"rotary": ["pi / 2"]}])
def test_merging_keeps_a_heads_settings(settings):
    model = with_head(**settings)
    model = replace(model, setup=tuple(repeat("min(n, 1)", own) for own in model.setup))
    words = WORDS[1:31]
    assert ahat.run_all(merge_loops(model), words) == ahat.run_all(model, words) != ahat.run_all(with_head(), words)
    with pytest.raises(InputError, match="a model with rounding cannot be merged"):
        merge_loops(model.rounded(20))
