"""Puts small faults into the checker, and prints those that the tests which run the faulty line do not notice.

python benchmarks/mutation.py [--sample COUNT] [--only REGEX] [--log FILE] SOURCE... -- [PYTEST ARGUMENT]...
python benchmarks/mutation.py --referee | --certify [--sample COUNT] SOURCE...

With --referee it puts true claims to each mutant instead, and exits 1 if one of them is refuted.
With --certify it puts false claims, with no sample checks, and exits 1 if one of them is certified.
No file is changed: each mutant lives in a fork. Tests that prove in workers of their own are not traced.
"""

import argparse
import ast
import copy
import gc
import json
import os
import random
import re
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import islice, product
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple
from unittest.mock import patch

import coverage
import pytest
from _pytest.runner import runtestprotocol

from ahat import Claim, Holds, InputError
from ahat.check.document import by_steps, by_words, certify
from ahat.check.jobs import Checker, Job, Options
from ahat.check.results import LengthResult
from ahat.claims.claim import Instance, Statement
from ahat.claims.judge import judge
from ahat.errors import Mismatch
from ahat.prove.bounded.prover import _Proof, prove
from ahat.prove.bounded.solver import Solver
from ahat.prove.every.prover import prove_every

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import every
import formulas
import small
import weights
from claims import bundled_claims
from clockwork import Clockwork
from test_every_length import LATE

QUESTIONS = {"oracle", "holds", "_hits", "valid", "_valid", "proves", "holds_by_induction", "agree", "_dominant"}
OBLIGATIONS = {"require", "_check", "same", "_cross_check"}
SWAPS = [("less", "at_most"), ("all_of", "any_of"), ("all", "any"), ("TRUE", "FALSE")]
SWAPS += [("min", "max"), ("minimum", "maximum")]
NAMES = {a: b for pair in SWAPS for a, b in (pair, pair[::-1])} | {"_own": "_shared"}
ORDERS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.GtE}
# A fault that drops a question or an obligation is the likeliest to give a wrong proof.
WEIGHTS = {"question": 1000, "key": 8, "condition": 4, "comparison": 2, "other": 1}
OUTCOMES = {0: "survived", 1: "killed", -signal.SIGPROF: "slow"}


def name_of(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def without_each(node, field):
    items = getattr(node, field)
    for k in range(len(items) if len(items) > 1 else 0):
        setattr(changed := copy.copy(node), field, rest := items[:k] + items[k + 1 :])
        yield rest[0] if isinstance(node, ast.BoolOp) and len(rest) == 1 else changed


def changes(node, parent):
    """Each kind of fault, with the node that would stand in this one's place."""
    match node:
        case ast.Call(function) if name_of(function) in QUESTIONS | OBLIGATIONS:
            yield "question", ast.Constant(True)
        case ast.BoolOp():
            yield from (("condition", changed) for changed in without_each(node, "values"))
        case ast.Compare(left, [order], rest) if type(order) in ORDERS:
            yield "comparison", ast.Compare(left, [ORDERS[type(order)]()], rest)
        case ast.Tuple() | ast.List() if isinstance(parent, ast.Call) and name_of(parent.func) in ("all_of", "any_of"):
            yield from (("condition", changed) for changed in without_each(node, "elts"))
        case ast.Tuple() if re.match(r"\(?(key|series) :?=", ast.unparse(parent)) and isinstance(node.ctx, ast.Load):
            yield from (("key", changed) for changed in without_each(node, "elts"))
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            yield "other", ast.BinOp(left, ast.Sub() if isinstance(sign, ast.Add) else ast.Add(), right)
        case ast.Attribute(value, name, ast.Load()) if name in NAMES:
            yield "comparison", ast.Attribute(value, NAMES[name], ast.Load())
        case ast.Name("all" | "any" | "min" | "max" as name):
            yield "comparison", ast.Name(NAMES[name], ast.Load())
    if isinstance(parent, ast.If | ast.IfExp) and node is parent.test and not isinstance(node, ast.BoolOp):
        binds = any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))
        yield from (("other", ast.Constant(value)) for value in (False, True) if not binds)


class Mutant(NamedTuple):
    kind: str
    file: Path
    tree: ast.Module
    old: ast.AST
    new: ast.AST

    def __str__(self):
        old, new = (ast.unparse(node)[:200] for node in (self.old, self.new))
        return f"{self.file.parent.name}/{self.file.name}:{self.old.lineno}:{self.old.col_offset}: {old}  ==>  {new}"

    def apply(self):
        """Gives each live function of the file its new code."""
        old, new = self.old, ast.copy_location(self.new, self.old)

        class Replace(ast.NodeTransformer):
            def visit(self, node):
                return new if node is old else self.generic_visit(node)

        pending, codes = [compile(ast.fix_missing_locations(Replace().visit(self.tree)), self.file, "exec")], {}
        while pending:
            code = pending.pop()
            codes[code.co_filename, code.co_qualname, code.co_firstlineno] = code
            pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        for function in (x for x in gc.get_objects() if type(x) is FunctionType):
            code = function.__code__
            function.__code__ = codes.get((code.co_filename, code.co_qualname, code.co_firstlineno), code)


def mutants(files):
    for file in files:
        tree = ast.parse(file.read_text())
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        for parent in dict.fromkeys(
            node for function in functions for line in function.body for node in ast.walk(line)
        ):
            for node in ast.iter_child_nodes(parent):
                yield from (Mutant(kind, file, tree, node, new) for kind, new in changes(node, parent))


def forked(work):
    if not (child := os.fork()):
        try:
            os._exit(work())
        finally:
            os._exit(3)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def warm_up():
    """What every fork would otherwise make for itself. Nothing is derived, since that would be remembered."""
    import_module("z3")
    import_module("ahat.check.testing")
    Statement(bundled_claims()[0])
    gc.collect()


class Campaign:
    def __init__(self, options):
        self.options, self.files = options, [file.resolve() for file in options.sources]
        # It holds while the sources stay as they are. With it, a second run tries only new tests on the survivors.
        self.log = json.loads(options.log.read_text()) if options.log.exists() else {"tests": {}, "mutants": {}}

    def passes(self, item):
        return not any(report.failed for report in runtestprotocol(item, log=False))

    def allow(self, item):
        signal.setitimer(signal.ITIMER_PROF, 2 * self.log["tests"][item.nodeid][0] + 2)

    def save(self):
        self.options.log.write_text(json.dumps(self.log))

    def trace(self, items):
        for item in items:
            tracer, start = coverage.Coverage(None, include=list(map(str, self.files))), time.process_time()
            with tracer.collect():
                assert self.passes(item), f"{item.nodeid} fails without a mutant"
            lines = {file.name + file.parent.name: tracer.get_data().lines(str(file)) or [] for file in self.files}
            self.log["tests"][item.nodeid] = time.process_time() - start, lines
        self.save()
        return 0

    def attempt(self, mutant, items):
        mutant.apply()
        for item in items:
            self.allow(item)
            if not self.passes(item):
                return 1
        return 0

    def chosen(self, mutant, items, tried):
        """The tests that run the line, quickest first, as far as the time for one mutant goes."""
        spent, span = 0, set(range(mutant.old.lineno, mutant.old.end_lineno + 1))
        for item in sorted(items, key=lambda item: self.log["tests"][item.nodeid][0]):
            seconds, lines = self.log["tests"][item.nodeid]
            runs = not span.isdisjoint(lines[mutant.file.name + mutant.file.parent.name])
            if runs and item.nodeid not in tried and spent < self.options.seconds:
                spent += seconds
                yield item

    def pytest_runtestloop(self, session):
        options, tally, rng = self.options, Counter(), random.Random(self.options.seed)
        gc.set_threshold(100_000)
        if forked(lambda: self.trace([item for item in session.items if item.nodeid not in self.log["tests"]])):
            pytest.exit("a test fails without a mutant")
        self.log = json.loads(options.log.read_text())
        warm_up()
        drawn = sorted(mutants(self.files), key=lambda mutant: rng.expovariate(WEIGHTS[mutant.kind]))
        for mutant in (mutant for mutant in drawn[: options.sample] if re.search(options.only, str(mutant))):
            outcome, tried = self.log["mutants"].get(str(mutant), ("not run", []))
            if outcome in ("not run", "survived") and (items := list(self.chosen(mutant, session.items, tried))):
                outcome = OUTCOMES.get(forked(lambda: self.attempt(mutant, items)), "crashed")  # noqa: B023
                self.log["mutants"][str(mutant)] = outcome, tried + [item.nodeid for item in items]
                self.save()
            tally[outcome] += 1
            if outcome != "killed":
                print(f"{outcome:9}{mutant}", file=sys.__stdout__, flush=True)
        print(f"{tally.total()} of {len(drawn)} mutants:", dict(tally), f"in {sum(os.times()[:4]):.0f} CPU seconds")
        return True


class TrueClaim(NamedTuple):
    nodeid: str
    claim: Claim
    job: Job

    def outcome(self):
        try:
            verdict = Checker([self.claim], Options(samples=8))(self.job).result.verdict
        except InputError:
            return "exit 2"
        except (MemoryError, RecursionError):
            return "unknown"
        except Exception as error:
            replayed = isinstance(error, Mismatch) and "does not replay" in str(error)
            return "exit 4, a counterexample that the kernel rejects" if replayed else "exit 4, another internal error"
        return {"tested": "proved", "refuted": "wrong refuted"}.get(verdict, verdict)


def true_claims():
    """Their truth is known apart from the checker: from the papers, from closed forms and from plain Python."""
    rng, words = random.Random(0), list(weights.words("ab", 3))
    groups = [("bundled", [replace(x, explained_by=()) for x in bundled_claims() if x.expect == "holds"], 5)]
    groups.append(("small", [claim.frozen() for claim in every.true_claims().values()], 6))
    loops = [Clockwork(rng) for _ in range(8)]
    ends = [(x, [place for place in x.places if x.model.runs(place, x.model.extent(4))][-1]) for x in loops]
    groups.append(("loops", [Claim(x.model, x.of_inside(x.channels[-1], place)) for x, place in ends], 4))
    texts = []
    for f in (formulas.Generator(rng, ("a", "b")).formula(3) for _ in range(40)):
        table = sum(bool(f.value(word, {})) << k for k, word in enumerate(words))
        texts.append(f"({f.text}) <-> bit({table}, 1 + 4 * letter(1) + 2 * letter(2) + letter(3))")
    groups.append(("formulas", [Claim(small.raw(), Holds(text)) for text in texts], 3))
    for name, claims, n in groups:
        for k, claim in enumerate(claims):
            modes = ["prove", *["test"] * (k % 3 == 0), *["every"] * (name == "small" and k < 4)]
            yield from (TrueClaim(f"{name} {k} {mode}", claim, Job(0, n, mode, *claim.sweep[0])) for mode in modes)


class Refereeing(Campaign):
    """A mutant counts under the last of these outcomes that one of its claims has."""

    OUTCOMES = (
        *("proved", "unknown", "vacuous", "exit 2", "exit 4, another internal error"),
        *("exit 4, a counterexample that the kernel rejects", "wrong refuted"),
    )

    def checks(self):
        return true_claims()

    def shuffled(self, drawn):
        random.Random(self.options.seed).shuffle(drawn)
        return drawn

    def passes(self, item):
        return item.outcome() == self.OUTCOMES[0]

    def attempt(self, mutant, items):
        """A claim that never ends leaves the outcome of those before it."""
        mutant.apply()
        worst = 0
        signal.signal(signal.SIGPROF, lambda *_: os._exit(10 + max(worst, self.OUTCOMES.index("unknown"))))
        for item in items:
            self.allow(item)
            worst = max(worst, self.OUTCOMES.index(item.outcome()))
        return 10 + worst

    def run(self):
        options, tally, items = self.options, Counter(dict.fromkeys(self.OUTCOMES, 0)), list(self.checks())
        gc.set_threshold(100_000)
        warm_up()
        if forked(lambda: self.trace([item for item in items if item.nodeid not in self.log["tests"]])):
            sys.exit("a claim has the wrong outcome without a mutant")
        self.log = json.loads(options.log.read_text())
        drawn = self.shuffled(list(mutants(self.files)))
        reached = ((mutant, own) for mutant in drawn if (own := list(self.chosen(mutant, items, ()))))
        for mutant, own in islice(reached, options.sample):
            status = forked(partial(self.attempt, mutant, own))
            tally[outcome := self.OUTCOMES[status - 10] if status >= 10 else "crashed"] += 1
            if outcome in (self.OUTCOMES[-1], "crashed"):
                print(f"{outcome}: {mutant}", flush=True)
        print(f"{tally.total()} of {len(drawn)} mutants, {len(items)} checks, {sum(os.times()[:4]):.0f} CPU seconds")
        print(*(f"{count:5} {outcome}" for outcome, count in tally.items()), sep="\n")
        return int(tally[self.OUTCOMES[-1]] > 0)


class FalseClaim(NamedTuple):
    nodeid: str
    claim: Claim
    n: int | None  # without it, for every length

    def proofs(self, statement):
        """If the search takes the claim for true, a way to write its proofs."""
        if self.n is not None:
            outcome = prove(Instance(statement, self.n, self.n))
            return outcome.counterexample is None and partial(by_words, statement, self.n)
        found = prove_every(statement, [])
        return lambda: [by_steps(statement, found)]

    def outcome(self):
        statement, write = Statement(self.claim.frozen()), None
        with every.hurry(), patch.object(Solver, "_sampled", lambda *_: 0), patch.object(_Proof, "_cross_check"):
            with suppress(Exception):
                write = self.proofs(statement)
            if not write:
                return "not proved"
            with suppress(Exception):
                result, _ = certify(LengthResult(0, "proved"), statement, write)
                if result.certified or result.internal_error:
                    return "certified" if result.certified else "proved by the search, and rejected by the kernel"
        return "proved by the search, with no steps for the kernel"


def false_claims():
    """Each fails only beyond n = 1000, or on one word, or for a changed weight."""
    rng, true = random.Random(0), every.true_claims()
    for name, late in LATE.items():
        yield FalseClaim(name, late()[0], None)
    for name in (*small.FORMULAS, "parity", "nearest key", "padding", "no aa", "last", "three in order"):
        claim = true[name].frozen()
        word = rng.choices(range(len(claim.model.alphabet)), k=5)
        spelt = " and ".join(f"letter({p}) = {x}" for p, x in enumerate(word, 1))
        rare = replace(claim, says=f"({claim.says.text}) <-> not (n = 5 and {spelt})")
        changed = (replace(claim, model=every.mutant(rng, claim.model)) for _ in range(20))
        for k, false in enumerate([rare, *islice(filter(fails, changed), 2)]):
            assert fails(false)
            yield from (FalseClaim(f"{name} {k} {n}", false, n) for n in (None, 5))


def fails(claim):
    instance = Instance(Statement(claim.frozen()), 5, 5)
    return any(judge(instance, word).violation for word in product(claim.model.alphabet, repeat=5))


class Certifying(Refereeing):
    OUTCOMES = (
        *("not proved", "unknown", "proved by the search, with no steps for the kernel"),
        *("proved by the search, and rejected by the kernel", "certified"),
    )

    def checks(self):
        controls = [FalseClaim("true", every.true_claims()["majority"], n) for n in (None, 5)]
        if forked(lambda: int(any(control.outcome() != "certified" for control in controls))):
            sys.exit("a true claim is not certified")
        return false_claims()

    def shuffled(self, drawn):
        rng = random.Random(self.options.seed)
        return sorted(drawn, key=lambda mutant: rng.expovariate(WEIGHTS[mutant.kind]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--referee", action="store_true", help="count the verdicts on true claims")
    parser.add_argument("--certify", action="store_true", help="count the verdicts on false claims")
    parser.add_argument("--sample", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="of the sample, those whose description matches")
    parser.add_argument("--seconds", type=float, default=3, help="of tests for each mutant")
    parser.add_argument("--log", type=Path, default=Path("mutation.json"))
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    if options.referee or options.certify:
        return (Certifying if options.certify else Refereeing)(options).run()
    campaign = Campaign(options)
    return pytest.main(["-q", "-s", "--tb=no", *sys.argv[split + 1 :]], [campaign])


if __name__ == "__main__":
    sys.exit(main())
