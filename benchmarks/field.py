"""Regular languages and RASP programs, in CPU seconds."""

from functools import partial

import ahat.rasp
from ahat import Claim, Engine, compile_regex
from ahat_models import programs
from ahat_models import regular as compiler
from harness import Row, every_word, main, proof, timed

PATTERNS = "(a|b)*abb", "((b*|b+a+)(aba?){2})*", "(a|b)*a(a|b){6}"
PROGRAMS = "length", "hist", "reverse", "sort", "frac_prevs", "pair_balance", "shuffle_dyck"
SECONDS, COMPILE_SECONDS, SAMPLE = 60, 1, 2000


def regular(_):
    automata = {"S3": compiler.S3, "A5": compiler.A5} | {text: compile_regex(text, "ab") for text in PATTERNS}
    for name, automaton in automata.items():
        model, seconds = timed(partial(compiler.from_automaton, automaton))
        elements = compiler.monoid(list(zip(*automaton.transitions, strict=True)), 10_000)
        yield Row(f"{name}: compile", f"{seconds:.2f} s; {len(automaton.transitions)} states, {len(elements)} elements")
        yield proof("  prove n = 32", [Claim(model, automaton)], 32, SECONDS)
        yield every_word(Engine(model), 32, SAMPLE)


def rasp(_):
    for name in PROGRAMS:
        bundled, n = getattr(programs, name), 12 if name == "sort" else 32
        compiled, seconds = timed(partial(ahat.rasp.compile, bundled.program, bundled.vocab))
        figure = f"{seconds:.2f} s; {len(compiled.build().setup)} sublayers"
        yield Row(f"{name}: compile", figure, f"{COMPILE_SECONDS} s", seconds <= COMPILE_SECONDS)
        yield proof(f"  prove n = {n}", list(compiled.claims().values()), n, SECONDS)
        yield every_word(Engine(compiled), n, SAMPLE)


if __name__ == "__main__":
    main(__doc__, (regular, rasp))
