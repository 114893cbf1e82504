import pytest

from ahat.report.info import describe
from ahat.transformer.classify import classify
from ahat.transformer.file import from_json


def attention(*heads, **changes):
    read = {"u": {"x": 1}, "v": {"y": 2}}
    return {"read": read, "heads": [{"write": {"y": {"u": 1}}} | head for head in heads or [{}]]} | changes


def repeat(count, *body, **more):
    return {"repeat": count, "body": list(body)} | more


def classified(**changes):
    base = {"format": "ahat/1", "alphabet": ["a", "b"], "embedding": {"a": {"x": 1}}, "readout": {"1": {"y": 1}}}
    return classify(from_json(base | {"setup": [attention()]} | changes))


@pytest.mark.parametrize(
    ("changes", "family"),
    [
        ({}, "AHAT"),
        ({"position": {"one": 1}}, "AHAT"),
        ({"setup": [attention(norm=[["u", "v"]], square_length=2), attention(square_length="1/2")]}, "AHAT"),
        ({"setup": [attention({"mask": "none"})], "position": {"p": "i/N", "q": "1 - 2*i/max(N, 1)"}}, "uAHAT"),
        ({"setup": [attention({"mask": "none"}, {})]}, "mAHAT"),
        ({"position": {"p": "i/N"}}, "mAHAT"),
        ({"position": {"p": "i/max(n, 1)"}}, "mAHAT"),
    ],
)
def test_families(changes, family):
    result = classified(**changes)
    assert (result.family, result.d, result.k, result.departures) == (family, 0, 0, ())


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"bos": None}, "bos"),
        ({"eos": "#"}, "eos"),
        ({"readout_at": "each"}, "readout_at"),
        ({"position": {"p": "1/(i+1)"}}, "position.p"),
        ({"position": {"p": "i*i/N"}}, "position.p"),
        ({"setup": [attention({}, {"mask": "strict"})]}, "setup[0].heads[1]"),
        ({"setup": [attention({"ties": "rightmost"})]}, "setup[0].heads[0]"),
        ({"setup": [attention(norm="none")]}, "setup[0]"),
        ({"setup": [attention(norm=[["u"]])]}, "setup[0]"),
        ({"setup": [attention(norm=[["u"], ["v"]])]}, "setup[0]"),
        ({"final": [attention(square_length=2)]}, "final[0]"),
        ({"padding": "2**n"}, "padding"),
        ({"position": {"p": "clog2(n)"}}, "position.p"),
        ({"position": {"p": "i/n"}, "padding": "1"}, "position.p"),
        ({"final": [repeat("clog2(n)", repeat("n", attention()))]}, "final[0].body[0].repeat"),
        ({"loop": [attention()], "loops": "isqrt(n)"}, "loops"),
    ],
)
def test_departures(changes, place):
    result = classified(**changes)
    assert result.family is None
    assert [(departure.places, departure.certain) for departure in result.departures] == [((place,), True)]
    assert "outside AHAT" in describe(result)


@pytest.mark.parametrize(
    ("text", "order", "k", "d", "advice"),
    [
        ("7", "O(1)", 0, 0, False),
        ("n**3 - n", "Θ(n^3)", 3, None, False),
        ("n*(n-1)//2", "Θ(n^2)", 2, None, False),
        ("max(0, n-3)", "Θ(n)", 1, None, False),
        ("min(n, 5)", "O(1)", 0, 0, False),
        ("isqrt(n)", "Θ(n^(1/2))", 1, None, False),
        ("n*clog2(n)", "Θ(n log n)", 2, None, False),
        ("2*clog2(n+1) + 1", "Θ(log n)", 1, 1, False),
        ("clog2(n)**2", "Θ(log^2 n)", 1, 2, False),
        ("clog2(clog2(n))", "O(log n)", 1, 1, False),
        ("4**clog2(n)", "O(n^2)", 2, None, False),
        ("2**clog2(n) - n", "O(n)", 1, None, True),
        ("n % 2", "O(1)", 0, 0, True),
        ("n - 2*(n//2)", "O(n)", 1, None, True),
        ("21 // 2**n % 2", "O(1)", 0, 0, True),
        ("min(1, (n-3)**2)", "O(1)", 0, 0, True),
        ("n**(n % 2)", None, None, None, True),
    ],
)
def test_growth_and_advice(text, order, k, d, advice):
    result = classified(padding=text, loops=text, loop=[attention()])
    assert (result.padding.order, result.k, result.d) == (order, k, d)
    assert result.advice == (("padding", "loops") if advice else ())


def test_a_missing_bound_is_not_a_verdict():
    assert "not shown to be in AHAT" in describe(classified(padding="n**(n % 2)"))


def test_an_empty_loop_adds_no_depth():
    result = classified(loops="n % 7 * n")
    assert (result.family, result.d, result.depth, result.advice) == ("AHAT", 0, 1, ())


@pytest.mark.parametrize("read", [{"u": {"x": 1, "y": -1}}, {"u": {"x": 1}, "v": {"x": -1}}])
def test_projections(read):
    assert classified(final=[attention(read=read)]).projections == ("final[0]",)


LOG = repeat("clog2(n)", attention())


@pytest.mark.parametrize(
    ("setup", "d", "order", "depth", "merge"),
    [
        ([LOG], 1, "Θ(log n)", None, False),
        ([LOG, LOG], 1, "Θ(log n)", None, True),
        ([repeat("clog2(n)", LOG), LOG], 2, "Θ(log^2 n)", None, True),
        ([repeat("3", LOG, repeat("clog2(n)", LOG))], 2, "Θ(log^2 n)", None, True),
        ([repeat("3", attention(), repeat("2", attention()))], 0, "O(1)", 9, True),
        ([attention(), repeat("2**n")], 0, "O(1)", 1, False),
    ],
)
def test_depth_of_a_tree(setup, d, order, depth, merge):
    result = classified(setup=setup)
    assert (result.family, result.d, result.depth_order, result.depth) == ("AHAT", d, order, depth)
    assert result.needs_merging == merge == ("ahat merge" in describe(result))


def test_advice_in_a_repeat_or_a_position():
    result = classified(setup=[repeat("n % 2", attention())], position={"p": "21 // 2**n % 2", "q": "i % 2"})
    assert result.advice == ("setup[0].repeat", "position.p")


def test_each_loop_is_described():
    result = classified(setup=[repeat("clog2(n)", LOG, name="outer")], loop=[attention()], loops="2")
    assert describe(result).splitlines()[3:9] == [
        "  depth     Θ(log^2 n) sublayers (setup 1, loop 1, final 0; 2 heads)",
        "  padding   0",
        "  loops     outer (setup[0]): clog2(n), which is Θ(log n); 0 sublayers",
        "              setup[0].body[0]: clog2(n), which is Θ(log n); 1 sublayer",
        "            loop: 2; 1 sublayer",
        "  class     AHAT^2_0 (d = 2, k = 0)",
    ]


def test_description():
    assert describe(classified(name="demo", padding="n**2", loops="clog2(n)", loop=[attention()])).splitlines() == [
        "demo",
        "  alphabet  a b",
        "  width     2 channels",
        "  depth     1 + 1 × loops sublayers (setup 1, loop 1, final 0; 2 heads)",
        "  padding   n**2, which is Θ(n^2)",
        "  loops     clog2(n), which is Θ(log n)",
        "  class     AHAT^1_2 (d = 1, k = 2)",
        "  reads     diagonal masks",
        "  advice    none seen: padding and loops are explicit polynomials in n, or never decrease",
    ]


def test_rounding_softmax_windows_and_rotary_positions_are_outside_the_classes():
    scored = {"query": [{"u": 1}, {"v": 1}], "key": [{"u": 1}, {"v": 1}]}
    heads = scored | {"temperature": 1, "ties": "leftmost"}, {"window": "1 + n % 2"}, scored | {"rotary": ["pi/3"]}
    result = classified(setup=[attention(*heads, {"temperature": 1})], round={"bits": "2*n"})
    text = describe(result)
    assert result.family is None and len(result.departures) == 4 and result.advice == ("setup[0].heads[1].window",)
    assert "rounded to 2*n bits on a fixed grid" in text and "softmax, not hard (setup[0].heads[0])" in text
    assert "a window (setup[0].heads[1])" in text and "rotary positions (setup[0].heads[2])" in text
