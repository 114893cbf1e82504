"""The language itself: names, hints, sharing, loops, raw sublayers and constructions as values."""

import subprocess
import sys
from fractions import Fraction

import pytest
from flint import fmpq

from ahat.kernel import reference
from ahat.kernel.exact import approximate, sign
from ahat.kernel.weights import written
from ahat.language import Builder, RawHead, construction
from ahat.transformer.file import dumps, loads
from ahat_models import gadgets
from ahat_models.doubling import doubling
from ahat_models.dyck import dyck
from ahat_models.majority import majority
from test_language_gadgets import decode, words


def head_names(model):
    return [head.name for head in model.heads.values()]


def values(model, name, word):
    return [decode(model.hints.values[name], cell) for cell in reference.run(model, tuple(word)).stream]


def test_variables_name_values_channels_and_heads():
    m = Builder("ab")
    ones, other = m.count(m.token == "a"), m.count(m.token == "b").named("twos")
    got = m.lookup(m.token == "a", query=ones, key=other)
    place = m.last(m.position, key=ones, default=0)
    _hidden = ones > 1
    model = m.build(got & _hidden & (place > 0))
    assert {name for name in model.hints.values if "." not in name} == {"ones", "twos", "got", "place", "output"}
    assert {"ones.0", "ones.1", "twos.0", "got", "place.1"} <= set(model.channels)
    assert sorted(head_names(model)) == ["got", "ones", "place", "place.count", "position", "twos"]


def test_the_outermost_variable_wins_and_a_taken_name_gets_a_suffix():
    def shifted(m, value):
        back = m.position - 1
        result = m.at(back, value)
        return result  # noqa: RET504

    m = Builder("ab")
    x = shifted(m, m.token == "a")
    x = shifted(m, x)
    flags = [m.count(x) > k for k in range(2)]
    model = m.build(flags[0] & ~flags[1])
    assert {name for name in model.hints.values if "." not in name} == {
        *("x", "x_2", "back", "back_2", "flags_0", "flags_1", "output")
    }
    assert values(model, "x_2", "abb") == [False, False, False, True]


def test_a_named_value_is_computed_even_if_nothing_uses_it():
    @construction(alphabet="ab")
    def spare(m):
        unused = m.count(m.token == "b")  # noqa: F841
        m.count(m.token == "a")
        return m.token == "a"

    assert head_names(spare.build()) == ["unused"]
    assert values(spare.build(), "unused", "bab") == [0, 1, 1, 2]


def test_meanings_and_definitions_become_hints():
    m = Builder("ab")
    m.define("twice(x) = 2 * x")
    double = (2 * m.position).means("twice(i)")
    hints = m.build(double > 2).hints
    assert hints.definitions == ("twice(x) = 2 * x",)
    assert hints.values["double"].means == "twice(i)"
    assert hints.values["double"].source == f"test_language.py:{sys._getframe().f_lineno - 4}"
    assert list(hints.values["output"].forms[0]) == ["output", "one"]


@pytest.mark.parametrize("example", [dyck, doubling, gadgets.lookup, gadgets.state, gadgets.divide])
def test_every_hint_is_well_formed_after_its_sublayer(example):
    model = example.build()
    names = [sublayer.name for sublayer in model.sublayers.values()]
    assert len(set(names)) == len(names)
    assert len(set(head_names(model))) == len(head_names(model))
    assert all(s.source.startswith("ahat_models/") for s in model.sublayers.values())
    checked = set()
    for step, stream in reference.stages(model, tuple(model.alphabet[k] for k in (0, 1, 1, 0))):
        after = step and model.sublayers[step.place].name
        for name, hint in model.hints.values.items():
            if after == ("commit" if hint.state else hint.after):
                assert all(decode(hint, cell) is not None for cell in stream)
                checked.add(name)
    assert checked == set(model.hints.values)


def test_independent_steps_share_a_sublayer_but_signs_do_not():
    assert [len(getattr(sublayer, "heads", ())) for sublayer in majority.build().setup] == [2, 0]
    m = Builder("abc")
    _many = [m.count(m.token == token) > 1 for token in "abc"]
    both, either = _many[0] & _many[1], _many[1] | _many[2]
    model = m.build(m.exists(both) ^ m.exists(either))
    assert [len(written(sublayer)) for sublayer in model.setup] == [4, 1, 1, 1, 2, 2, 1, 1, 1]


def test_the_same_step_is_made_once():
    m = Builder("ab")
    _lead = m.count(m.token == "a") - m.count(m.token == "b")
    assert len(m.build((m.count(m.token == "a") > m.count(m.token == "b")) & (1 - _lead <= 0)).setup) == 2


def test_constants_are_exact():
    m = Builder("ab")
    x = fmpq(1, 2) * m.position + Fraction(1, 3) + 0.1
    assert values(m.build(x > 1), "x", "a") == [Fraction(13, 30), Fraction(14, 15)]


@construction(alphabet="ab", loops="n + 1")
def busy(m):
    """Every kind of state, a swap, a general lookup, and a state made inside the loop."""
    x, y = m.state(m.position), m.state(0)
    mood = m.state("calm", labels=["calm", "cross"])
    with m.loop():
        toggle = m.state(False)
        flipped = ~toggle
        toggle.set(flipped)
        seen = m.lookup(m.token, query=x - 1, among=m.token == "a", default="b")
        x.set(y)
        y.set(x + 1)
        y.set(m.count(toggle), when=seen == "a")
        mood.set("cross", when=m.exists(x > 2))
    settled = ~toggle
    return settled & (mood == "calm")


@pytest.mark.parametrize("example", [busy, doubling, gadgets.state])
def test_a_round_changes_nothing_but_the_states(example):
    model = example.build()
    assert loads(dumps(model)) == model
    states = {next(iter(form)) for hint in model.hints.values.values() if hint.state for form in hint.forms}
    scratch = {channel for sublayer in model.loop for channel in written(sublayer)} - states
    rounds = 0
    for word in words(model.alphabet, 3):
        for step, stream in reference.stages(model, tuple(word)):
            if step and step.place == f"loop[{len(model.loop) - 1}]":
                rounds += 1
                assert all(sign(cell.get(channel, 0)) == 0 for cell in stream for channel in scratch)
    assert rounds and scratch


def test_states_change_together_at_the_end_of_a_round():
    for word in words("ab", 4):
        s = "$" + word
        x, y, cross = list(range(len(s))), [0] * len(s), [False] * len(s)
        for t in range(len(s)):
            cross = [was or any(k > 2 for k in x[1 : i + 1]) for i, was in enumerate(cross)]
            x, y = y, [i * (t % 2) if 1 <= k - 1 <= i and s[k - 1] == "a" else k + 1 for i, k in enumerate(x)]
        stream = reference.run(busy.build(), tuple(word)).stream
        got = {name: [decode(busy.build().hints.values[name], cell) for cell in stream] for name in ("x", "y", "mood")}
        assert got == {"x": x, "y": y, "mood": ["cross" if c else "calm" for c in cross]}


def test_what_does_not_depend_on_a_state_stays_outside_the_loop():
    m = Builder("ab")
    s = m.state(m.token == "a")
    before = ~s
    with m.loop(1):
        s.set(m.at(m.position - 1, s) | (m.count(m.token == "b") > 2))
    model = m.build(before & s)
    assert [len(getattr(sublayer, "heads", ())) for sublayer in model.loop] == [1, 0, 1, 0]
    assert values(model, "before", "ab") == [True, False, True]
    assert values(model, "output", "ab") == [False, False, True]


def test_a_raw_read_goes_through_the_norm_as_written():
    m = Builder("a", mask="none", bos=None)
    x, _ = m.read(m.feature("i / N"), 1)
    fetched = m.head(x, query=[x], key=[x], ties="leftmost")
    model = m.build(fetched > 0)
    assert loads(dumps(model)) == model
    (form,) = model.hints.values["fetched"].forms
    assert approximate(reference.apply(form, reference.run(model, ("a", "a")).stream[0])) == pytest.approx(0.5**0.5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, Fraction(3, 5)), ({"norm": "none"}, 3), ({"norm": [[0], [1]]}, 1), ({"square_length": 4}, Fraction(6, 5))],
)
def test_other_norms(options, expected):
    m = Builder("a")
    x, _ = m.read(3, 4, **options)
    y = m.feed_forward(m.relu(x))
    assert values(m.build({"1": y, "0": 0}), "y", "") == [expected]


@pytest.mark.parametrize(
    ("mask", "ties", "expected"),
    [
        ("strict", "rightmost", [0, 0, 1, 0]),
        ("strict-future", "leftmost", [1, 0, 1, 0]),
        ("future", "average", [Fraction(1, 2), Fraction(2, 3), Fraction(1, 2), 1]),
    ],
)
def test_other_masks_and_ties(mask, ties, expected):
    m = Builder("ab", mask="mixed")
    got = m.head(m.token == "a", mask=mask, ties=ties)
    assert values(m.build(got > 0), "got", "aba") == expected


def test_registers_add_up_in_the_order_written():
    m = Builder("ab", mask="none")
    x, before = m.register({"a": 1}), m.register(position="i")
    with m.loop(2):
        (z,) = m.read(x, norm="none")
        m.add_attention(RawHead({x: z}, name="mean"), RawHead({before: z}, ties="rightmost"))
    model = m.build(x > before)
    assert loads(dumps(model)) == model
    assert (len(model.loop), head_names(model)[0]) == (1, "mean")
    assert values(model, "x", "ab") == [1, 2, 1]
    assert values(model, "before", "ab") == [Fraction(1, 3), Fraction(4, 3), Fraction(7, 3)]


def test_clearing_a_raw_scalar_by_its_sign_goes_wrong_as_written():
    m = Builder("ab")
    x = m.register()
    m.add_attention(RawHead({x: m.token == "a"}))
    m.clear(x)
    assert values(m.build(x == 0), "x", "ab")[-1] == Fraction(-2, 3)


def test_channels_can_be_taken_on_trust():
    m = Builder("ab")
    _a = m.head(m.token == "a", ties="rightmost")
    _b = m.head(m.token != "a", ties="rightmost")
    flag, symbol = m.as_flag(_a), m.as_symbol({"yes": _a, "no": _b})
    number = m.as_hash(*m.head(m.position.coordinates, ties="rightmost"))
    chosen = m.select(flag & (symbol == "yes"), number, -1)
    assert values(m.build(chosen > 0), "chosen", "aba") == [-1, 1, -1, 3]


@construction(alphabet=lambda letters: letters, padding=lambda k: f"n**{k}", loops=lambda k: k)
def at_least(m, k=1, letters="ab"):
    enough = m.count(m.token == letters[0]) >= k
    return enough  # noqa: RET504


def test_variants_change_the_settings_and_are_cached():
    variant = at_least.variant(k=2).variant(letters="xyz")
    model = variant.build()
    assert variant.build() is model
    assert (model.name, model.alphabet) == ("at_least(k=2, letters='xyz')", ("x", "y", "z"))
    assert (model.extent(3).padding, model.extent(3).rounds["loop"], at_least.build().extent(3).padding) == (9, 2, 3)


def test_a_construction_calls_another():
    @construction(alphabet="ab")
    def between(m):
        some, many = at_least(m), at_least.variant(k=3)(m)
        return some & ~many & majority(m)

    assert {"some", "many"} <= set(between.build().hints.values)
    outputs = [reference.run(between.build(), tuple(word)).output for word in ("b", "ab", "aab", "aaa")]
    assert outputs == ["0", "0", "1", "0"]


def test_weights_are_the_same_in_every_process_and_the_engines_are_not_loaded():
    script = (
        "import sys; from ahat_models.gadgets import divide; from ahat.transformer.file import dumps;"
        "print(dumps(divide.build()), end='');"
        "assert not {'numpy', 'z3', 'ahat.derive', 'ahat.prove', 'ahat.execute'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == dumps(gadgets.divide.build())


def test_case_chooses_tuples_item_by_item():
    m = Builder("abc", readout_at="each")
    count, is_b = m.count(m.token == "a"), m.token == "b"
    number, flag = m.case(m.token, {"a": (count, True), "b": (0, is_b)}, default=(count + 1, False))
    model = m.build(m.table(lambda large, flag: f"{large:d}{flag:d}", number > 1, flag))
    assert reference.run(model, tuple("acabc")).output == ["01", "10", "11", "01", "10"]


def test_a_compilers_alphabet_is_read_as_any_other():
    m = Builder.for_compiler("$ $$ _", "compiler.py:1")
    assert (m.alphabet, m.bos, m.pad) == (("$", "$$", "_"), "$$$", "__")
