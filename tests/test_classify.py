import pytest

from ahat.report.info import describe
from ahat.transformer.classify import classify
from ahat.transformer.file import from_json


def attention(*heads, **changes):
    read = {"u": {"x": 1}, "v": {"y": 2}}
    return {"read": read, "heads": [{"write": {"y": {"u": 1}}} | head for head in heads or [{}]]} | changes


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
