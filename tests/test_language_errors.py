"""Misuse fails at the author's line, and the message says what to write."""

import pytest

from ahat.errors import InputError
from ahat.language import Builder, RawHead, construction

NESTED = "with m.loop(1):\n    u = m.state(False)\n    with m.loop(1): u.set(~u)\n"
# The last line of each program is the faulty one, unless another is marked.
PROGRAMS = [
    ("if a: pass", "write m.select(flag, a, b)"),
    ("a and a", "& | ~ for `and`"),
    ("0 < x < 3", "(a < b) & (b < c)"),
    ("range(x)", "write `with m.loop(...)`"),
    ("m.token[x]", "write m.at(position, value)"),
    ("a + a", "write m.count(flag)"),
    ("x > 0 & a", "put each comparison in brackets"),
    ("a & m.token", "expected a flag, not a symbol"),
    ("m.token == 'aa'", "never 'aa'; did you mean 'a'?"),
    ("m.token < 'b'", "write m.table("),
    ("x * x", "m.multiply(a, b)"),
    ("x ** 2", "m.multiply(a, b)"),
    ("1 / x", "m.ratio(a, b)"),
    ("~m.token == 'a'", "put each comparison in brackets"),
    ("x > float('nan')", "a weight is a rational number"),
    ("m.ratio(x, -1)", "denominator is positive"),
    ("m.define(3)", "a definition is a text"),
    ("m.state(a, labels=[1])", "add it to labels="),
    ("m.case(m.token, {'a': (x, a)}, default=x)", "tuples of the same length"),
    ("x / 0", "division by zero"),
    ("x // 0", "a divisor is a whole number from 1 up"),
    ("x + m.ratio(x, x + 1)", "may be any ratio"),
    ("x + raw", "m.ratio(x, y) hashes a raw scalar"),
    ("m.ratio(x, m.at(x, x))", "write a // b"),
    ("m.fetch(raw, query=x)", "a raw scalar cannot be read here"),
    ("m.lookup(a, key=raw)", "a raw scalar cannot be read here"),
    ("m.head(raw, query=x.coordinates, key=x.coordinates)", "write the read yourself (m.read(...))"),
    ("m.select(a, raw, raw)", "a raw scalar cannot be read here"),
    ("m.select(a, x, a)", "one branch is a hash and another a flag"),
    ("m.select(a, (x, a), x)", "tuples of the same length"),
    ("m.total(a)", 'this looks ahead, and the model is causal; declare mask="mixed"'),
    ("m.length", "the length looks ahead"),
    ("m.at(m.position + 1, a)", "this looks ahead"),
    ("Builder('ab', mask='none').count()", "m.total(...) counts over all positions"),
    ("u = Builder('ab', mask='none')\nu.last(u.is_input, key=u.position)", "needs a causal head"),
    ("Builder('ab', bos=None).count()", "needs a start token"),
    ("m.count(a, mask='strict')", "m.fetch, m.average and m.head take every mask"),
    ("m.fetch(x, mask='strict', ties='rightmost')", "one position sees nothing"),
    ("m.lookup(x, query=x)", "the hash needs default="),
    ("m.lookup(x, query=x, default=a)", "its default a flag"),
    ("m.lookup(a, query=(x, x), key=x)", "the query has 2 parts and the key has 1"),
    ("m.lookup(a, query=x, key=m.token)", "the query is a hash and the key a symbol"),
    ("m.count(a, amongst=a)", "did you mean 'among'?"),
    ("m.count(key=x, match=max)", "only by equality"),
    ("m.table(abs, x)", "a table takes flags and symbols"),
    ("m.table(str, a, labels=['True'])", "can give 'False'; add it to labels="),
    ("m.case(m.token, {'a': 1})", "no case for 'b', '$', '_'; add default="),
    ("x.named('two words')", "must be an identifier"),
    ("a & Builder('ab').is_input", "belongs to another construction"),
    ("a.set(True)", "only a state can be set"),
    ("s.set(True)", "a state is set inside `with m.loop(...)`"),
    ("m.state(raw)", "a raw scalar cannot be a state"),
    ("m.loop()", "say how many rounds"),
    ("m.loop('log(n)')", "loops"),
    ("m.loop(1, name='t')", "cannot use 't'"),
    ("m.loop(1, name='two words')", "claims use a loop's name for its round"),
    ("with m.loop(1):\n    m.build(a)", "the loop has not ended"),
    ("with m.loop(1) as t: pass\nm.at(t, a)", "keep it in a state"),
    ("with m.loop(1): u = ~s\nwith m.loop(1):\n    s.set(u)", "keep it in a state"),
    (
        "with m.loop(1):\n    s.set(a)\n    with m.loop(1):\n        s.set(a)",
        "move that .set(...) after the inner loop",
    ),
    (NESTED + "    u.set(a)", "this state starts afresh in each round"),
    (NESTED + "m.build(u)", "keep it in a state"),
    (NESTED + "with m.loop(1):\n    u.set(a)", "made inside a loop that has ended"),
    (
        "r = m.register()\nwith m.loop(1):\n    s.set((r > 0) & a)  # here\n    with m.loop(1): m.clear(r)\nm.build(s)",
        "reads a register that changes later in the round",
    ),
    ("with m.loop(1):\n    s.set(x)", "the state is a flag and cannot be set to a hash"),
    ("t = m.state(m.token)\nwith m.loop(1):\n    t.set('c')", "the state has no label 'c'"),
    ("with m.loop(1):\n    m.state(~s).set(a)", "make it before this loop"),
    ("with m.loop(1): t = s & a\nm.exists(t)", "keep it in a state"),
    ("with m.loop(1): t = ~s\nm.build(t)", "keep it in a state"),
    ("m.build(x)", "compare a number, as in `return x > 0`"),
    ("m.head(m.read(raw)[0], query=[a], key=[a])", "a sublayer has one read"),
    ("m.head(a, query=[a])", "equally long lists"),
    ("m.head(m.relu(a))", "write it out with m.feed_forward"),
    ("m.head(a, ties='first')", "there is no tie rule 'first'"),
    ("m.feed_forward(a.raw)", "writes only hidden units"),
    ("m.read(raw)[0] > 0", "still inside a sublayer"),
    ("m.read(a, a, norm=[[0], [0]])", "must be disjoint"),
    ("m.add_attention(RawHead({raw: a}))", "only a register can be added to"),
    ("r = m.register()\nold = r + 1\nm.clear(r)\nold > 0", "what a register held before"),
    (
        "r = m.register()\nwith m.loop(1):\n    s.set((r > 0) & a)  # here\n    m.clear(r)\nm.build(s)",
        "reads a register that changes later in the round",
    ),
    ("m.as_flag(raw * 2)", "whole channels"),
    ("Builder('aa')", "listed twice"),
    ("Builder('ab', mask='casual')", "did you mean 'causal'?"),
    ("Builder('ab', padding='k')", "padding"),
    ("Builder('a$').build(True)", "is also in the alphabet"),
    ("construction(alphabet='a')(lambda m, size=1: True).variant(sise=2)", "did you mean 'size'?"),
    ("construction(alphabet='a')(lambda m, size: True).build()", "write .variant(size=...)"),
    ("construction(alphabet='a', padding=lambda n: n)(lambda m: True).build()", "goes in quotes"),
    ("construction(alphabet='a')(lambda m: None).build()", "a construction returns a flag"),
    ("construction(alphabet='a')(lambda m: True)('word')", "for weights, write .build()"),
]
PRELUDE = "m = Builder('ab'); a = m.token == 'a'; x = m.count(a); raw = m.average(a); s = m.state(False)\n"


@pytest.mark.parametrize(("program", "advice"), PROGRAMS)
def test_misuse(program, advice):
    lines = (PRELUDE + program).splitlines()
    line = next((k for k, text in enumerate(lines, 1) if "# here" in text), len(lines))
    names = {"Builder": Builder, "RawHead": RawHead, "construction": construction}
    with pytest.raises(InputError) as caught:
        exec(compile(PRELUDE + program, "/some/folder/author.py", "exec"), names)
    assert str(caught.value).startswith(f"author.py:{line}: ")
    assert advice in str(caught.value)
