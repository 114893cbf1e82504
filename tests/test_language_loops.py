"""Loops in sequence and inside each other, against plain Python."""

import random
from dataclasses import dataclass, field
from itertools import count

import pytest

from ahat import Claim, verify
from ahat.kernel import reference
from ahat.kernel.exact import sign
from ahat.kernel.weights import START, Repeat, Step, written
from ahat.language import Builder, RawHead, construction
from ahat.transformer.file import dumps, loads
from ahat_models.doubling import doubling
from ahat_models.nested import nested
from test_language import values
from test_language_gadgets import decode, words

LABELS = ("a", "b", "$", "_")
ROUNDS = {"0": lambda n: 0, "1": lambda n: 1, "2": lambda n: 2, "min(n, 3)": lambda n: min(n, 3)}
# An operation's result and operands, and then what it is in the language, and on lists at position i.
OPERATIONS = [
    ("flag", ["flag"], lambda m, f: ~f, lambda i, f: not f[i]),
    ("flag", ["flag", "flag"], lambda m, f, g: f ^ g, lambda i, f, g: f[i] != g[i]),
    ("flag", ["flag"], lambda m, f: m.at(m.position - 1, f), lambda i, f: f[max(i - 1, 0)]),
    ("flag", ["hash", "hash"], lambda m, a, b: a < b, lambda i, a, b: a[i] < b[i]),
    ("flag", ["symbol"], lambda m, s: s == "a", lambda i, s: s[i] == "a"),
    ("hash", ["flag"], lambda m, f: m.count(f), lambda i, f: sum(f[1 : i + 1])),
    ("hash", ["hash"], lambda m, a: a + 1, lambda i, a: a[i] + 1),
    ("hash", ["flag", "hash", "hash"], Builder.select, lambda i, f, a, b: a[i] if f[i] else b[i]),
    ("symbol", ["flag", "symbol"], lambda m, f, s: m.at(m.count(f), s), lambda i, f, s: s[sum(f[1 : i + 1])]),
    ("symbol", ["flag", "symbol"], lambda m, f, s: m.select(f, s, "b"), lambda i, f, s: s[i] if f[i] else "b"),
]


@dataclass
class Scope:
    """The top of a program, or the body of a loop."""

    visible: dict  # the kind of each variable
    settable: list  # the states that this loop may set
    statements: list = field(default_factory=list)  # each changes an environment and the pending values
    kept: list = field(default_factory=list)  # states that were made in this loop and belong to it, with first values


class Program:
    """Writes a random program on a builder, and beside it the same program on lists."""

    def __init__(self, seed):
        self.rng, self.serials = random.Random(seed), count()
        m = self.m = Builder("ab", name_variables=False)
        self.values = {"token": m.token, "is_a": m.token == "a", "index": m.position}
        self.top = Scope({"token": "symbol", "is_a": "flag", "index": "hash"}, [])
        self.states, self.named = [], []
        self.fill(self.top, None, depth=0)
        self.model = m.build(True)

    def pick(self, visible, kind):
        names = [name for name in visible if visible[name] == kind]
        return self.rng.choice(names + names[-2:] + [name for name in names if name in self.states])

    def new(self, scope, value, named):
        name = f"v{next(self.serials)}"
        self.values[name], scope.visible[name] = value.named(name) if named else value, value.kind
        if named:
            self.named.append(name)
        return name

    def fill(self, scope, outside, depth):
        inner = list(scope.settable)  # the states that a loop in here may set
        plan = self.rng.choices(["compute", "state", "set", "loop"], [3, 1, 2, 1 if depth < 3 else 0], k=5)
        for kind in [*(["state", "state", "loop"] if not depth else []), *plan, "set"]:
            if kind == "compute":
                self.compute(scope)
            elif kind == "state":
                self.state(scope, outside, inner)
            elif kind == "loop":
                self.loop(scope, inner, depth)
            elif scope.settable:
                name = self.set(scope)
                inner[:] = [other for other in inner if other != name]

    def compute(self, scope, kind=None):
        _, kinds, symbolic, plain = self.rng.choice([row for row in OPERATIONS if kind in (None, row[0])])
        operands = [self.pick(scope.visible, kind) for kind in kinds]
        name = self.new(scope, symbolic(self.m, *map(self.values.get, operands)), self.rng.random() < 0.4)

        def run(env, pending):
            env[name] = [plain(i, *map(env.get, operands)) for i in range(len(env["token"]))]

        scope.statements.append(run)
        return name

    def state(self, scope, outside, inner):
        kind, kept = self.rng.choice(["flag", "hash", "symbol"]), outside and self.rng.random() < 0.3
        first = self.pick(outside if kept else scope.visible, kind)
        if kept and first in self.states:
            return  # in here that is the state of this round
        name = self.new(scope, self.m.state(self.values[first], labels=LABELS if kind == "symbol" else None), True)
        self.states.append(name)
        if kept:
            scope.kept.append((name, first))
            scope.settable.append(name)
        else:
            scope.statements.append(lambda env, pending: env.update({name: env[first]}))
            inner.append(name)

    def set(self, scope):
        name = self.rng.choice(scope.settable)
        kind = scope.visible[name]
        new = self.compute(scope, kind) if self.rng.random() < 0.7 else self.pick(scope.visible, kind)
        when = self.pick(scope.visible, "flag") if self.rng.random() < 0.3 else None
        self.values[name].set(self.values[new], when=self.values[when] if when else True)

        def run(env, pending):
            old = pending.get(name, env[name])
            pending[name] = [x if when is None or env[when][i] else old[i] for i, x in enumerate(env[new])]

        scope.statements.append(run)
        return name

    def loop(self, scope, settable, depth):
        rounds = self.rng.choice([*ROUNDS, "2", "2"])
        body = Scope(dict(scope.visible), list(settable))
        with self.m.loop(rounds) as t:
            number = self.new(body, t, False)
            self.fill(body, scope.visible, depth + 1)
        for name, _ in body.kept:
            scope.visible[name] = body.visible[name]

        def run(env, pending):
            size = len(env["token"])
            env |= {name: env[first] for name, first in body.kept}
            for k in range(ROUNDS[rounds](size - 1)):
                env[number], own = [k + 1] * size, {}
                for statement in body.statements:
                    statement(env, own)
                env |= own

        scope.statements.append(run)

    def expected(self, word):
        tokens = "$" + word
        env = {"token": list(tokens), "is_a": [token == "a" for token in tokens], "index": list(range(len(tokens)))}
        for statement in self.top.statements:
            statement(env, {})
        return {name: env[name] for name in self.named if name in self.top.visible}


def final_stream(model, word):
    """Checks on the way that a round leaves nothing behind but its loop's states, and that counters count."""
    stages = reference.stages(model, tuple(word))
    for point in model.walk(model.extent(len(word)).each_round):
        if point == START or isinstance(point, Step):
            _, stream = next(stages)
        elif loop := model.repeats.get(point.place):
            hints = [hint for hint in model.hints.values.values() if hint.state and hint.loop == loop.name]
            states = {channel for hint in hints for form in hint.forms for channel in form}
            scratch = set(written(loop)) - states
            assert all(sign(cell.get(channel, 0)) == 0 for cell in stream for channel in scratch), (word, point)
            assert all(decode(hint, stream[-1]) == point.rounds[-1] for hint in hints if hint.means == "t")
    return stream


@pytest.mark.parametrize("seed", range(25))
def test_random_programs(seed):
    program = Program(seed)
    model = program.model
    assert loads(dumps(model)) == model
    for word in ("a", "bab"):
        stream, expected = final_stream(model, word), program.expected(word)
        assert {name: [decode(model.hints.values[name], cell) for cell in stream] for name in expected} == expected


def test_the_prover_finds_the_same_values():
    """Each program's flags at the last position, as a list of the words of length 3 on which they hold."""
    claims = []
    for program in map(Program, range(8)):
        flags = [name for name in program.states if program.top.visible.get(name) == "flag"]
        if flags:
            true = [word for word in words("ab", 3) if len(word) == 3 and program.expected(word)[flags[0]][-1]]
            spelled = [" and ".join(f"Q_{token}({k})" for k, token in enumerate(word, 1)) for word in true]
            claims.append(Claim(program.m.build(program.values[flags[0]]), " or ".join(["false", *spelled]), n=3))
    assert len(claims) > 3
    assert {claim.verdict for claim in verify(claims, jobs=1).claims} == {"proved"}


def test_the_nested_example():
    model = nested.build()
    for word in [*words("01", 3), "1" * 6, "1" * 7]:
        digits = decode(model.hints.values["odd_digits"], final_stream(model, word)[-1])
        assert digits == (word.count("1").bit_count() % 2 == 1)
    states = {name: hint.loop for name, hint in model.hints.values.items() if hint.state}
    assert states == {"marked": "halving", "odd_digits": "halving", "odd": "scan", "back": "scan"}


def shape(items):
    """The loops, by name."""
    return {item.name: shape(item.body) for item in items if isinstance(item, Repeat)}


def test_only_a_single_loop_without_a_name_is_the_block_loop():
    def model(*names):
        m = Builder("01")
        s = m.state(False)
        for name in names:
            with m.loop(1, name=name):
                s.set(~s)
        return m.build(s)

    assert model(None).loop and not shape(model(None).setup) and model(None).hints.values["s"].loop is None
    assert list(shape(model("flip").setup)) == ["flip"]
    several = model(None, "loop1", "flip", "flip")
    assert list(shape(several.setup)) == ["loop1_2", "loop1", "flip", "flip_2"]
    assert not several.loop and not several.final
    assert shape(nested.build().setup) == {"halving": {"scan": {}}}


def test_a_construction_with_a_loop_can_be_called_in_a_loop():
    @construction(alphabet="01")
    def thrice(m):
        result = m.state(False)
        with m.loop(3):
            result.set(result ^ doubling(m))
        return result

    assert shape(thrice.build().setup) == {"loop1": {"loop2": {}}}
    assert [reference.run(thrice.build(), tuple(word)).output for word in ("101", "111")] == ["0", "1"]


def test_the_round_costs_nothing_unless_it_is_used():
    def model(use):
        m = Builder("a")
        s = m.state(False)
        with m.loop("n") as t:
            _dropped = t > 1
            s.set(use(s, t))
        return m.build(s)

    assert set(model(lambda s, t: ~s).channels) == {"one", "s"}
    used = model(lambda s, t: t == 3)
    assert [reference.run(used, ("a",) * n).output for n in range(5)] == ["0", "0", "0", "1", "0"]
    assert (used.hints.values["loop.round"].means, used.hints.values["loop.round"].state) == ("t", True)


def test_what_depends_only_on_states_that_a_loop_does_not_set_stays_outside_it():
    m = Builder("ab")
    first = m.state(m.token == "a")
    with m.loop(1):
        first.set(~first)
    second = m.state(0)
    with m.loop(2, name="late"):
        seen = m.count(first)
        second.set(m.select(second < seen, second + 1, second))
    model = m.build(second == seen)
    assert not any(head for place, head in model.heads.items() if ".body" in place)
    assert values(model, "second", "bbab") == [0, 1, 2, 2, 2]


def test_registers_last_through_all_loops():
    m = Builder("a")
    x = m.register()
    with m.loop(2):
        m.add_attention(RawHead({x: 10}))
        with m.loop("n") as t:
            m.add_attention(RawHead({x: t > 1}))
    assert values(m.build(x > 0), "x", "aaa") == [24] * 4


def test_a_position_embedding_can_use_the_length():
    m = Builder("a", padding=1)
    x, y = m.feature("n - i"), m.register(position="N - n")
    model = m.build(x > y)
    assert (values(model, "x", "aa"), values(model, "y", "aa")) == ([2, 1, 0, -1], [1] * 4)
