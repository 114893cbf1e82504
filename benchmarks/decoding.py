"""The figures of docs/decoding.md: CPU seconds to decode, exactly and in dense PyTorch, and to prove."""

import random
import time
from collections.abc import Callable

import torch

import ahat
from ahat.check.jobs import Checker, Job, Options
from ahat_models.decoders import automaton_decoder, turing_decoder
from ahat_specs import decoding_spec as spec


def timed(title: str, work: Callable[..., object], *arguments: object) -> None:
    start = time.process_time()
    result = work(*arguments)
    print(f"{title}: {result}, in {time.process_time() - start:.3f} s")


def word(n: int) -> tuple[str, ...]:
    return tuple(random.Random(0).choices("01", k=n))


def exactly(model: ahat.Transformer, given: tuple[str, ...]) -> str:
    return f"{len(ahat.Engine(model).generated(given)):,} steps"


def densely(model: ahat.Transformer, given: tuple[str, ...]) -> str:
    module = ahat.to_torch(model, check=False)
    return f"{module.generate(torch.tensor([model.letters(given)])).shape[1] - 1:,} steps"


def proved(claim: ahat.Claim, n: int) -> str:
    return Checker([claim], Options())(Job(0, n, "prove")).result.verdict


def certified(claim: ahat.Claim) -> bool | None:
    return Checker([claim], Options())(Job(0, 0, "every")).result.certified


if __name__ == "__main__":
    torch.set_num_threads(1)
    for model in map(ahat.weights, (automaton_decoder, turing_decoder)):
        for n in (4096, 25_000, 100_000):
            timed(f"{model.name}, exact, n = {n:,}", exactly, model, word(n))
        timed(f"{model.name}, PyTorch, n = 4,096", densely, model, word(4096))
    for n in (64, 256):
        timed(f"parity, n = {n}", proved, spec.parity["output"], n)
    timed("parity is certified for every length", certified, spec.parity["output"])
    for name in ("output", "transcript"):
        timed(f"add_one[{name}], n = 12", proved, spec.add_one[name], 12)
    timed("a budget of min(n, 20), n = 21", proved, spec.short_budget, 21)
