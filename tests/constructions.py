"""Random programs in the language. Each value comes with a term that says what it should be, and often with a hint."""

from contextlib import suppress
from typing import NamedTuple

from ahat import Builder, InputError

ORDERS = {"=": "__eq__", "!=": "__ne__", "<": "__lt__", "<=": "__le__", ">": "__gt__", ">=": "__ge__"}


class Meant(NamedTuple):
    value: object
    term: str  # the name of a definition in the position

    def __call__(self, position="i"):
        return f"{self.term}({position})"


def rarely(rng):
    """A formula in i that is true on few words, or at few positions."""
    letters = " and ".join(f"Q_{rng.choice('ab')}({k})" for k in range(1, rng.randint(3, 5)))
    return rng.choice([letters, f"{letters} and i = {rng.randint(0, 4)}", f"n = {rng.randint(3, 9)} and i = n"])


class Program:
    def __init__(self, rng):
        self.rng, self.mask = rng, rng.choice(["causal", "causal", "mixed", "mixed", "none"])
        self.loops = rng.choice(["2", "min(n, 3)", "clog2(n)", "n"]) if rng.random() < 0.3 else "0"
        self.m = m = Builder(
            rng.choice(["ab", "ab", "ab", "abc"]),
            mask=self.mask,
            padding=rng.choice(["0", "0", "0", "1", "n"]),
            loops=self.loops,
            readout_at=rng.choice(["last", "last", "each"]),
            name="program",
            name_variables=False,
        )
        self.hinted, self.serial, self.round = rng.choice([0, 0.5, 1]), 0, ""
        self.named, self.flags, self.numbers = {}, [], []
        self.flags += [Meant(m.token == x, f"Q_{x}") for x in "ab"]
        self.numbers += [self.keep(m.position, "i", False), self.counted()]
        self.grow(rng.randint(1, 3))
        if self.loops != "0":
            self.loop()
        with suppress(InputError):
            self.flags.append(rng.choice([self.compared, self.connected])())
        self.model = m.build(self.flags[-1].value)
        self.formula = self.flags[-1]("i" if self.model.outputs_list else "N")

    def grow(self, steps):
        flags = [self.compared, self.connected, self.quantified, self.shares]
        numbers = [self.counted, self.affine, self.selected, self.searched, self.looked_up, self.divided]
        for _ in range(steps):
            step = self.rng.choice([*flags, *numbers, self.moved, self.moved])
            with suppress(InputError):  # not every gadget takes every mask and operand
                made = step()
                (self.flags if type(made.value).__name__ == "Flag" else self.numbers).append(made)

    def keep(self, value, text, name=True):
        self.serial += 1
        meant = Meant(value, f"d{self.serial}{self.round}")
        self.m.define(f"{meant()} := {text}")
        if name and self.rng.random() < 0.7:
            self.hint(value, meant().replace("[t]", "[t - 1]"))
        return meant

    def hint(self, value, text):
        value.named(name := f"v{self.serial}")
        self.named[name] = text
        if self.rng.random() < self.hinted:
            other = f"not {text}" if type(value).__name__ == "Flag" else f"{text} + 1"
            value.means(f"if {rarely(self.rng)} then {other} else {text}" if self.rng.random() < 0.15 else text)

    def pick(self, pool):
        return self.rng.choice([*pool, *pool[-2:], pool[-1]])

    def group(self, mask=None):
        """A gadget's options, its range, and its condition on j."""
        rng, options, conditions = self.rng, {}, ["true"]
        options["mask"] = mask or (rng.choice(["causal", "none"]) if self.mask == "mixed" else self.mask)
        if rng.random() < 0.6:
            options["among"] = (among := self.pick(self.flags)).value
            conditions.append(among("j"))
        if rng.random() < 0.5:
            key, query = self.pick(self.numbers), self.pick(self.numbers)
            options |= {"key": key.value, "query": query.value}
            conditions.append(f"{key('j')} = {query()}")
        elif rng.random() < 0.3:
            options["key"] = (key := self.pick(self.flags)).value
            conditions.append(f"({key('j')} <-> {key()})")
        return options, f"j in 1..{'i' if options['mask'] == 'causal' else 'N'}", " and ".join(conditions)

    # Flags

    def compared(self):
        symbol, a, b = self.rng.choice(list(ORDERS)), self.pick(self.numbers), self.pick(self.numbers)
        other, text = (b.value, b()) if a is not b and self.rng.random() < 0.6 else [self.rng.randint(0, 3)] * 2
        return self.keep(getattr(a.value, ORDERS[symbol])(other), f"{a()} {symbol} {text}")

    def connected(self):
        f, g = self.flags[-1], self.rng.choice(self.flags[:-1])
        value, text = self.rng.choice(
            [(f.value & ~g.value, "{} and not {}"), (f.value | g.value, "{} or {}"), (f.value == g.value, "{} <-> {}")]
        )
        return self.keep(value, text.format(f(), g()))

    def quantified(self):
        f, (options, span, member) = self.pick(self.flags), self.group()
        some, every = f"count({span}: {member} and {f('j')})", f"count({span}: {member})"
        texts = {"exists": f"{some} > 0", "forall": f"{some} = {every}", "most": f"2 * {some} > {every}"}
        gadget = self.rng.choice(list(texts))
        return self.keep(getattr(self.m, gadget)(f.value, **options), texts[gadget])

    def shares(self):
        """Two means, perhaps over different positions."""
        means, texts = [], []
        for f in (self.pick(self.flags), self.pick(self.flags)):
            mask = self.rng.choice(["causal", "none", "future"]) if self.mask == "mixed" else self.mask
            span = {"causal": "0..i", "none": "0..N", "future": "i..N"}[mask]
            means.append(self.m.average(f.value, mask=mask))
            texts.append(f"count(j in {span}: {f('j')}) / count(j in {span}: true)")
        c = self.rng.randint(1, 3)
        return self.keep(c * means[0] > means[1], f"{c} * {texts[0]} > {texts[1]}")

    # Numbers

    def counted(self):
        if len(self.numbers) > 1 and self.mask != "none" and self.rng.random() < 0.4:
            options, span, member = self.group()
            return self.keep(self.m.count(**options), f"count({span}: {member})")
        f, ahead = self.pick(self.flags), self.mask == "none" or (self.mask == "mixed" and self.rng.random() < 0.4)
        value = (self.m.total if ahead else self.m.count)(f.value)
        return self.keep(value, f"count(j in 1..{'N' if ahead else 'i'}: {f('j')})")

    def affine(self):
        a, c, d = self.pick(self.numbers), self.rng.choice([1, 1, 2, -1]), self.rng.randint(-2, 2)
        return self.keep(c * a.value + d, f"{c} * {a()} + {d}")

    def selected(self):
        f, a, b = self.pick(self.flags), self.pick(self.numbers), self.rng.choice(self.numbers)
        return self.keep(self.m.select(f.value, a.value, b.value), f"if {f()} then {a()} else {b()}")

    def searched(self):
        a, end, (options, span, member) = self.pick(self.numbers), self.rng.choice(["first", "last"]), self.group()
        found = f"{end}({span}: {member})"
        return self.keep(getattr(self.m, end)(a.value, default=0, **options), f"if {found} > 0 then {a(found)} else 0")

    def looked_up(self):
        """The members agree if the key is the position, and else only by chance."""
        a, (options, span, member) = self.pick(self.numbers), self.group()
        found = f"first({span}: {member})"
        return self.keep(self.m.lookup(a.value, default=-1, **options), f"if {found} > 0 then {a(found)} else -1")

    def divided(self):
        a, k, part = self.rng.choice(self.numbers[:2]), self.rng.randint(2, 3), self.rng.randrange(2)
        return self.keep(self.m.divmod(a.value, k)[part], f"{a()} {['//', '%'][part]} {k}")

    def moved(self):
        x, shift = self.pick(self.rng.choice([self.flags, self.numbers])), self.rng.choice([-1, -1, 0, 1])
        index, end = self.rng.choice(self.numbers), "i" if self.mask == "causal" else "N"
        return self.keep(self.m.at(index.value + shift, x.value), x(f"min(max({index()} + {shift}, 0), {end})"))

    def loop(self):
        m, rng, outer = self.m, self.rng, (len(self.flags), len(self.numbers))
        states = []
        for pool in rng.choice([[self.flags], [self.numbers], [self.flags, self.numbers]]):
            self.serial += 1
            first = self.pick(pool)
            m.define(f"s{self.serial}[0](i) := {first()}")
            pool.append(state := Meant(m.state(first.value), f"s{self.serial}[t]"))
            self.hint(state.value, state())
            states.append((pool, state))
        self.round = "[t]"
        with m.loop():
            self.grow(rng.randint(1, 2))
            for pool, state in states:
                if pool[-1] is state:
                    pool.append((self.connected if pool is self.flags else self.affine)())
            for pool, state in states:
                new, when = pool[-1], rng.choice([None, self.pick(self.flags)])
                state.value.set(new.value, **({"when": when.value} if when else {}))
                step = f"if {when()} then {new()} else {state()}" if when else new()
                m.define(f"{state().replace('[t]', '[t+1]')} := {step}")
        del self.flags[outer[0] :], self.numbers[outer[1] :]
        # Right up to n = 16.
        self.round, rounds = "", self.loops.replace("clog2(n)", "count(k: k = 2 or k = 3 or k = 5 or k = 9)")
        for pool, state in states:
            pool.append(self.keep(state.value, state().replace("[t]", f"[{rounds}]"), False))
