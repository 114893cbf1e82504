"""Whether random programs with numeric states and loops derive to whole terms, and how their running time grows."""

import sys
from math import log2
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import ahat
from ahat.prove.afresh import start_afresh
from harness import Row, main, random_words, timed
from numeric_loops import drawn, off_the_route


def whole(options):
    """Each program's terms, over 12 rounds."""
    off = []
    for seed in range(options.first, options.first + options.count):
        off += [seed] * bool(off_the_route(drawn(seed).build(), 12))
        if seed % 50 == 0:
            start_afresh()
    yield Row(
        f"of {options.count:,} programs, with nested roots or ranked hashes", f"{len(off)} {off[:20]}", "0", not off
    )


def growth(options):
    """n rounds on n positions, for 20 programs together."""
    engines = [ahat.Engine(drawn(seed)) for seed in range(options.first, options.first + 20)]
    seconds = {n: timed(lambda n=n: [own.run(random_words("ab", n, 1)) for own in engines])[1] for n in (64, 128, 256)}
    yield from (Row(f"n = {n}", f"{taken:.2f} s") for n, taken in seconds.items())
    exponent = log2(seconds[256] / seconds[128])
    yield Row("exponent from 128 to 256", f"{exponent:.1f}", "3", exponent <= 3)


if __name__ == "__main__":
    main(__doc__, (whole, growth), count={"type": int, "default": 1000}, first={"type": int, "default": 1000})
