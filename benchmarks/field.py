"""Regular languages and RASP programs, with each target beside its figure, in CPU seconds. Exits 1 if one is missed.

python benchmarks/field.py [regular] [rasp]
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import TypeVar

from ahat import Automaton, Claim, Engine, compile_regex, rasp
from ahat.check.jobs import Checker, Job, Options
from ahat_models import programs, regular

R = TypeVar("R")
# What was measured, its seconds, the target if there is one, and a remark.
Row = tuple[str, float, float | None, str]
PROGRAMS = ("length", "hist", "reverse", "sort", "frac_prevs", "pair_balance", "shuffle_dyck")
BASELINE_WORDS = 2000


def timed(work: Callable[[], R]) -> tuple[R, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def prove(claims: list[Claim], n: int) -> None:
    checker = Checker([claim.frozen() for claim in claims], Options())
    for k, claim in enumerate(claims):
        if (verdict := checker(Job(k, n, "prove")).result.verdict) != "proved":
            raise SystemExit(f"{claim.statement} is {verdict} at n = {n}")


def proof_row(name: str, claims: list[Claim], n: int, target: float | None) -> Row:
    """The baseline is running every word in the batch engine, extrapolated from a sample."""
    _, seconds = timed(partial(prove, claims, n))
    engine, random = Engine(claims[0].model), Random(0)
    words = [random.choices(engine.model.alphabet, k=n) for _ in range(BASELINE_WORDS)]
    engine.run(words)
    each = timed(partial(engine.run, words))[1] / BASELINE_WORDS
    return (
        f"{name}: prove n = {n}",
        seconds,
        target,
        f"every word: about {each * len(engine.model.alphabet) ** n:.0e} s",
    )


def regular_rows() -> Iterator[Row]:
    automata: dict[str, Automaton] = {"S3": regular.S3, "A5": regular.A5}
    automata |= {text: compile_regex(text, "ab") for text in ("(a|b)*abb", "((b*|b+a+)(aba?){2})*")}
    for name, automaton in automata.items():
        model, seconds = timed(partial(regular.from_automaton, automaton))
        elements = regular.monoid(list(zip(*automaton.transitions, strict=True)), 10_000) or ()
        sizes = f"{len(automaton.transitions)} states, {len(elements)} elements, {len(model.channels)} channels"
        yield f"{name}: compile", seconds, None, sizes
        yield proof_row(name, [Claim(model, automaton)], 32, 60 if name == "S3" else None)


def rasp_rows() -> Iterator[Row]:
    for name in PROGRAMS:
        bundled = getattr(programs, name)
        compiled, seconds = timed(partial(rasp.compile, bundled.program, bundled.vocab))
        yield f"{name}: compile", seconds, 1, f"{len(compiled.build().setup)} sublayers"
        yield proof_row(name, list(compiled.claims().values()), 12 if name == "sort" else 32, 60)


def main() -> int:
    sys.setrecursionlimit(20_000)
    parts, missed = {"regular": regular_rows, "rasp": rasp_rows}, False
    for part in sys.argv[1:] or parts:
        for what, seconds, target, remark in parts[part]():
            missed |= target is not None and seconds > target
            goal = "" if target is None else f"target {target} s, {'met' if seconds <= target else 'MISSED'}"
            print(f"{what:<42}{seconds:7.2f} s  {goal:<22}{remark}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
