"""One random model and some claims about it, through every engine and against the reference on all words of a length.

A random claim is false on most words, which tests little. So most claims here are made from the reference's own
answers, and are true, or false on one word alone.
"""

import json
import random
import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from flint import fmpq

import ahat
import clockwork
import constructions
import every
import formulas
import rasp_programs
import small
import weights
from ahat import Claim, InputError, Undecided
from ahat.check.jobs import Checker, Job, Options
from ahat.claims.claim import Instance, Statement, with_counts
from ahat.claims.judge import judge
from ahat.claims.vocabulary import Vocabulary
from ahat.derive import piecewise, transport, wide
from ahat.execute import decoding
from ahat.kernel import reference
from ahat.kernel.exact import Surd, sign
from ahat.kernel.moments import rounds_at
from ahat.kernel.reference import Memory
from ahat.kernel.weights import END, written
from ahat.prove.bounded import prover as bounded
from ahat.prove.bounded import solver
from ahat.prove.bounded.graph import FALSE, TRUE
from ahat.prove.bounded.guarded import TooLarge
from ahat.prove.bounded.simulation import Simulation
from ahat.prove.every.extent import SHORTEST
from ahat.transformer.file import from_json
from ahat_models.decoders import automaton_decoder, turing_decoder
from ahat_models.machines import ADD_ONE
from ahat_models.regular import from_regex
from ahat_models.sentences import compile_sentence
from ahat_specs import mutants, random_sentences
from claims import bundled_claims, inner_claims, mutant, with_hints

BACKENDS = ("auto", "sat", "bdd", "z3")
CLAIMS = 10  # about each model
MOST_CELLS = 1200  # words times positions times steps
MOST_SUBLAYERS = 20  # for the prover for every length


class Disagreement(AssertionError):
    pass


# Models. Each maker gives weights, and claims that they should meet.


def _weights(maker):
    def make(rng):
        model = from_json(maker(rng), maker.__name__)
        return with_hints(rng, model) if rng.random() < 0.2 else model, []

    return make


def _program(rng):
    program = constructions.Program(rng)
    model = program.model
    meant = [ahat.Equals(name, term) for name, term in program.named.items()]
    # A false hint must not prove itself.
    hinted = [ahat.Equals(name, hint.means) for name, hint in model.hints.values.items() if hint.means]
    return model, [Claim(model, says) for says in (*[program.formula] * (len(meant) + 1), *meant, *hinted)]


def _clockwork(rng):
    """True of every length, and with the hints that an induction needs."""
    own = clockwork.Clockwork(rng)
    model = replace(own.model, hints=ahat.Hints(values={f"v{k}": x for k, x in enumerate(own.true_states())}))
    inner = [own.of_inside(rng.choice(own.channels), rng.choice([*own.places, END.place])) for _ in range(4)]
    return model, [Claim(model, says) for says in (own.of_output(), *inner)]


def _bundled(rng):
    model = rng.choice(bundled_claims()).model
    return model, [replace(claim, explained_by=()) for claim in bundled_claims() if claim.model == model]


def _sentence(rng):
    text = random_sentences.sentence(rng.getrandbits(32), rng.choice([1, 1, 2]), rng.randint(1, 3))
    model = compile_sentence(text, "ab", causal=rng.random() < 0.2).model
    return model, [Claim(model, text)]


def _regular(rng):
    pattern = formulas.pattern(rng, rng.randint(2, 3), "ab")
    model = from_regex(pattern, "ab")
    return model, [Claim(model, ahat.Regex(pattern))]


def _decoder(rng):
    if rng.random() < 0.3:
        claims = [Claim(turing_decoder, ahat.Transcript("action[t - 1]"), definitions=ADD_ONE.definitions())]
        return turing_decoder.build(), claims
    pattern = formulas.pattern(rng, rng.randint(2, 3), "ab")
    model = automaton_decoder.variant(automaton=ahat.compile_regex(pattern, ("a", "b"))).build()
    return model, [Claim(model, ahat.Regex(pattern)), Claim(model, ahat.Halts("n"))]


def _rasp(rng):
    compiled = ahat.rasp.compile(rasp_programs.program(rng, 1), rasp_programs.VOCAB)
    return compiled.build(), [claim.frozen() for claim in compiled.claims().values()]


SLIPS = [("<=", "<"), (" > ", " >= "), ("1", "2"), ("2", "3"), ("first", "last"), (r"\bn\b", "(n - 1)"), ("_a", "_b")]


def _logic(rng):
    """Claims about the word alone: that a formula is its twin with a slip, or that it is true at one position."""
    model, generator = small.raw(padding=rng.choice(["0", "n"])), formulas.Generator(rng, ("a", "b"))

    def claim():
        f, g = (generator.formula(rng.randint(1, 3), ("i",)).text for _ in "fg")
        slips = [(found.span(), new) for old, new in SLIPS for found in re.finditer(old, f)]
        if slips and rng.random() < 0.6:
            (start, end), new = rng.choice(slips)
            says = f"({f}) <-> ({f[:start]}{new}{f[end:]})"
        else:
            says = f"i != {rng.choice([0, 1, 2, 'n', 'N'])} or ({f}) or ({g})"
        assume = [f"count(i in {rng.randint(0, 3)}..n: {generator.formula(1, ('i',)).text}) = 0"] * (rng.random() < 0.3)
        return Claim(model, ahat.Holds(says), assume=assume)

    return model, [claim() for _ in range(CLAIMS)]


# With each one's share of the seeds.
MODELS = {
    "numeric": (_weights(weights.numeric), 0),
    "decoding": (_weights(weights.decoding), 0),
    "decoder": (_decoder, 0),
    "unstructured": (_weights(weights.unstructured), 22),
    "structured": (_weights(weights.structured), 22),
    "repeating": (_weights(weights.repeating), 22),
    "clockwork": (_clockwork, 10),
    "program": (_program, 36),
    "bundled": (_bundled, 12),
    "sentence": (_sentence, 2),
    "regular": (_regular, 3),
    "rasp": (_rasp, 3),
    "logic": (_logic, 0),  # on request, for the prover for every length
}


def _changed(rng, model):
    if not model.sublayers or rng.random() < 0.3:
        return mutants.mutant(model, rng.getrandbits(32))[1]
    return every.mutant(rng, model) if rng.random() < 0.7 else replace(mutant(rng, model), alphabet=model.alphabet)


def _out_of_budget(*_):
    raise TooLarge("the campaign asks for enumeration")


# Settings that may change how a verdict is reached, and never which. They bring rare rules within reach of short words.
DERIVING = {
    "wide tables": (0.2, wide, "FEWEST_UNITS", 1),
    "condensing": (0.15, piecewise, "is_large", lambda _: True),
    "few cases": (0.1, piecewise, "MAX_CASES", 40),
    "hashing tables": (0.1, transport, "FEW_CASES", 1),
    "stepping": (0.6, decoding, "LONGEST_SHORT", 0),
    "few codes": (0.1, transport, "MAX_CODES", 2),
}
PROVING = {
    # On short words the samples would find every counterexample.
    "no samples": (0.7, solver.Solver, "_sampled", lambda *_: 0),
    "few samples": (0.5, solver, "SAMPLES", solver.SOLVED_SAMPLES),
    "enumeration": (0.05, bounded.SymbolicRun, "stages", _out_of_budget),
}


def _drawn(rng, settings):
    stack = ExitStack()
    for share, *change in settings.values():
        if rng.random() < share:
            stack.enter_context(patch.object(*change))
    return stack


class Watched(solver.Solver):
    """Whatever it answers, each back end must answer too; and their witnesses must be witnesses."""

    def __init__(self, trial, graph, backend):
        super().__init__(graph, backend)
        self.trial, self.asked = trial, set()

    @cached_property
    def others(self):
        return [make(self.graph) for make in (solver.Bdd, solver.Sat, solver.Z3)]

    def satisfiable(self, goal, effort=None):
        answer, guards = super().satisfiable(goal, effort), (self.assumption, goal)
        if guards in self.asked or guards in ((TRUE, TRUE), (TRUE, FALSE)):
            return answer
        self.asked.add(guards)
        for other in self.others:
            own = other.satisfiable(guards, 2)
            self.trial.tally[f"questions to {other.name}", {True: "yes", False: "no", None: "open"}[own]] += 1
            self.trial.require(own in (answer, None), f"{other.name} answers {own}, and the solver {answer}")
            if own:
                witness = Simulation(self.graph, 1, np.array(other.witness())[:, None].__getitem__)
                self.trial.require(all(map(witness.bits, guards)), f"the witness of {other.name} is none")
        return answer


class Case(NamedTuple):
    claim: Claim
    general: bool = False  # it is not cut to one length
    wrong: set | None = None  # the words on which it was made to be false


class Trial:
    """`tally` counts what each engine said. A share of the claims that allow it go to the prover for every length."""

    def __init__(self, seed, every_share=0.0, kind=None):
        self.seed, self.every_share, self.tally = seed, every_share, Counter()
        self.rng = rng = random.Random(seed)
        self.memory, self.general = Memory(), []
        self.kind = kind or rng.choices(list(MODELS), [share for _, share in MODELS.values()])[0]
        self.model = None
        while self.model is None:
            try:
                self.model, self.meant = MODELS[self.kind][0](rng)
            except InputError:
                if self.kind != "rasp":  # which refuses numbers that grow too fast
                    raise
        self.original = self.model
        if self.meant and rng.random() < (0.9 if self.kind == "bundled" else 0.4):
            self.model = _changed(rng, self.model)
        # A copy has a derivation of its own, under this trial's settings.
        self.model = model = replace(self.model, readout=dict(self.model.readout))
        self.n = rng.choice([0, 1, 2, *[3] * 6, *[4] * 8, 5, 5, 5])
        while self.n > 2 and self.cells(self.n) > MOST_CELLS:
            self.n -= 1
        self.extent, self.words = model.extent(self.n), list(product(model.alphabet, repeat=self.n))

    def cells(self, n):
        extent = self.model.extent(n)
        return (
            len(self.model.alphabet) ** n
            * (len(extent.positions) + 3 * extent.budget)
            * max(self.model.depth(extent), 4)
        )

    @cached_property
    def stages(self):
        return {word: list(reference.stages(self.model, word)) for word in self.words}

    @cached_property
    def runs(self):
        if self.model.generate:
            return {word: reference.run(self.model, word) for word in self.words}
        streams = {word: own[-1][1] for word, own in self.stages.items()}
        return {
            word: reference.Run(reference.read_out(self.model, self.extent, x), x, ()) for word, x in streams.items()
        }

    @cached_property
    def outputs(self):
        return {word: own.output for word, own in self.runs.items()}

    def require(self, agreed, what):
        if not agreed:
            raise Disagreement(f"seed {self.seed} ({self.kind}, n = {self.n}): {what}")

    def run(self):
        with _drawn(self.rng, DERIVING):
            try:
                self.tally["models", self.kind] += 1
                self.batch()
                for _ in range(CLAIMS):
                    self.decide(self.narrowed(self.case()))
                for claim, wanted, said in self.general:
                    # Only a false claim can show a false rule.
                    if self.rng.random() < self.every_share / (1 if isinstance(wanted, tuple) else 3):
                        self.every_length(claim, wanted, said)
            except Undecided:
                self.tally["models", "left at a limit"] += 1
        return self.tally

    def batch(self):
        """A word alone meets more side conditions than a batch does, so other rules fire."""
        engine = ahat.Engine(self.model)
        self.require(engine.run(self.words) == list(self.outputs.values()), "the batch engine's outputs")
        for word in self.rng.sample(self.words, min(len(self.words), 2)):
            self.require(engine.generated(word) == self.runs[word].generated, f"the batch engine's tokens on {word}")
            for got, wanted in zip(engine.stream(word), self.runs[word].stream, strict=True):
                wrong = [channel for channel, x in got.items() if sign(x - wanted.get(channel, 0))]
                self.require(not wrong, f"the batch engine's {wrong} on {word}")
        self.tally["batch engine", "words"] += len(self.words)

    # Claims

    def by_word(self, leaves, position=1):
        """A text that is a word's leaf."""
        if len(set(leaves)) == 1:
            return leaves[0]
        size = len(leaves) // len(self.model.alphabet)
        *parts, last = (self.by_word(leaves[k : k + size], position + 1) for k in range(0, len(leaves), size))
        tests = [f"Q[{json.dumps(token)}]({position})" for token in self.model.alphabet]
        return "(" + "".join(f"if {test} then {x} else " for test, x in zip(tests, parts, strict=False)) + f"{last})"

    def among(self, chosen):
        if self.rng.random() < 0.7:
            return self.by_word([str(word in chosen).lower() for word in self.words])
        size, bits = len(self.model.alphabet), sum((word in chosen) << k for k, word in enumerate(self.words))
        return f"bit({bits}, 1" + "".join(f" + {size**k} * letter({self.n - k})" for k in range(self.n)) + ")"

    def at_most_one(self, words):
        return set(self.rng.sample(words, bool(words) and self.rng.random() < 0.5))

    def case(self):
        model = self.model
        if self.kind == "logic":
            return Case(replace(self.meant.pop(), model=model), general=True)
        makers = [self.labels, self.values, self.values, self.same_as, self.inner]
        makers += [self.winners] * bool(model.heads)
        if model.generate:  # the tables of values and winners are those of one run
            makers = [self.labels, self.same_as, self.inner, self.inner, self.transcript, self.transcript, self.halts]
        makers += [self.as_meant] * 5 * bool(self.meant)
        if set(model.readout) == {"0", "1"} and not model.outputs_list:
            makers += [self.formula, self.rng.choice([self.formula, self.regex])]
        return self.rng.choice(makers)()

    def as_meant(self):
        claim = replace(self.rng.choice(self.meant), model=self.model)
        if (
            isinstance(claim.says, ahat.Formula)
            and not claim.says.labels
            and {"a", "b"} <= {*self.model.alphabet}
            and self.rng.random() < 0.3
        ):
            rare = f"exists i. {constructions.rarely(self.rng)}"
            claim = replace(claim, says=f"({claim.says.text}) <-> not {rare}")
        return Case(claim, general=True)

    def labels(self):
        names, wrong = list(self.model.readout), self.at_most_one(self.words)

        def leaf(word):
            own = self.outputs[word] if self.model.outputs_list else [self.outputs[word]]
            codes = [names.index(label) if label else 0 for label in own] or [0]
            codes[self.rng.randrange(len(codes))] += word in wrong
            return "(" + "".join(f"if i = {i} then {x} else " for i, x in enumerate(codes[:-1], 1)) + f"{codes[-1]})"

        return Case(Claim(self.model, ahat.Formula(self.by_word(list(map(leaf, self.words))), names)))

    def transcript(self):
        names, wrong = list(self.model.readout), self.at_most_one(self.words)

        def leaf(word):
            run = self.runs[word]
            last = reference.label(self.model, run.stream[-1]) if run.stream else None
            codes = [names.index(label) if label else 0 for label in (*run.generated, last)]
            codes[self.rng.randrange(len(codes))] += word in wrong
            return "(" + "".join(f"if t = {t} then {x} else " for t, x in enumerate(codes[:-1], 1)) + f"{codes[-1]})"

        return Case(Claim(self.model, ahat.Transcript(self.by_word(list(map(leaf, self.words))))))

    def halts(self):
        wrong = self.at_most_one(self.words)
        steps = [str(len(self.runs[word].generated) - (word in wrong)) for word in self.words]
        wrong |= {word for word in self.words if self.outputs[word] is None}
        return Case(Claim(self.model, ahat.Halts(self.by_word(steps))), wrong=wrong if self.extent.positions else set())

    def formula(self):
        """A random formula, corrected word by word. Its values are not the checker's own."""
        f, wrong = formulas.Generator(self.rng, self.model.alphabet).formula(3), self.at_most_one(self.words)
        right = {word for word in self.words if bool(f.value(word, {})) == (self.outputs[word] == "1")}
        ties = {word for word in self.words if self.outputs[word] is None}
        return Case(Claim(self.model, f"({f.text}) <-> {self.among(right ^ wrong)}"), wrong=wrong | ties)

    def regex(self):
        accepted = {word for word in self.words if self.outputs[word] == "1"} ^ self.at_most_one(self.words)
        return Case(Claim(self.model, ahat.Regex("|".join(re.escape("".join(word)) for word in sorted(accepted)))))

    def same_as(self):
        """The two share terms, which may mean something else in a longer sequence."""
        model, rng = self.model, self.rng
        longer = with_counts(model, None, f"{model.padding.text} + {rng.choice(['1', 'n'])}")
        others = [*[self.original] * bool(self.meant), mutant(rng, model), longer]
        return Case(Claim(model, rng.choice(others)), general=True)

    def inner(self):
        model = replace(self.model, hints=ahat.Hints()) if self.meant else self.model  # a name would hide its channel
        return Case(Claim(model, self.rng.choice([*inner_claims(self.rng, model)])), general=True)

    def tabulated(self, place, truths, index):
        """A formula with the truths that `truths` finds before and after a sublayer, in any round; but for one."""
        wrong = self.at_most_one(self.words)
        steps = [step for step in self.model.steps(self.extent) if step.place == place]
        # Rounds of a loop that has no name cannot be told apart, so there the claim may be false on more words.
        rounds = [rounds_at(self.model, step, self.extent) for step in steps]
        tests = [" and ".join(f"{name} = {t}" for name, t in own.items()) for own in rounds]

        def leaf(word):
            own = self.stages[word]
            found = [truths(own[k - 1][1], own[k][1]) for k in range(len(own)) if own[k][0] in steps]
            if word in wrong and found and found[0]:
                self.rng.choice(found)[self.rng.randrange(len(found[0]))] ^= True
            *early, last = [f"bit({sum(x << k for k, x in enumerate(row))}, {index})" for row in found] or ["true"]
            return (
                "(" + "".join(f"if {test} then {x} else " for test, x in zip(tests, early, strict=False)) + f"{last})"
            )

        text = self.by_word(list(map(leaf, self.words)))
        return text, None if len(set(tests)) < len(tests) else wrong if steps and self.extent.positions else set()

    def values(self):
        """How a channel compares with another, or with a value that it takes."""
        rng, channels = self.rng, self.model.channels
        if not self.model.sublayers:
            return self.labels()
        name, sublayer = rng.choice([*self.model.sublayers.items()][-8:])
        channel, other = rng.choice(written(sublayer) or channels), rng.choice(channels)
        taken = [cell.get(channel, 0) for _, stream in self.stages[rng.choice(self.words)][-2:] for cell in stream]
        constant = rng.choice([x for x in taken if not isinstance(x, Surd) and len(str(x)) < 100] or [0])
        c, (symbol, signs) = rng.choice([0, 0, 1, -1]), rng.choice([("=", [0]), (">", [1]), (">=", [0, 1])])

        def truths(_, after):
            return [sign(cell.get(channel, 0) - c * cell.get(other, 0) - constant) in signs for cell in after]

        # A channel's own name need not be an identifier.
        named = {key: ahat.Hint(kind="raw", forms=({x: fmpq(1)},)) for key, x in (("xx", channel), ("yy", other))}
        model = replace(self.model, hints=replace(self.model.hints, values={**self.model.hints.values, **named}))
        table, wrong = self.tabulated(name, truths, f"i + {1 - self.extent.first}")
        text = f"xx(i) {symbol} {c} * yy(i) + ({constant}) <-> {table}"
        return Case(Claim(model, ahat.Holds(text, after=name)), wrong=wrong)

    def winners(self):
        name, head = self.rng.choice(list(self.model.heads.items()))
        place, first, size = Vocabulary(self.model).head(name)[0], self.extent.first, len(self.extent.positions)
        sublayer = self.model.sublayers[place]

        def truths(before, _):
            pattern = (
                reference.Pattern(head, *reference.Applied(sublayer, self.extent.grid).read(before), self.extent)
                if size
                else None
            )
            return [j in own for own in (pattern.winners(i).tolist() for i in range(size)) for j in range(size)]

        table, wrong = self.tabulated(place, truths, f"{size} * (i - {first}) + j + {1 - first}")
        return Case(Claim(self.model, ahat.Attends(name, table)), wrong=wrong)

    # Verdicts

    def judged(self, claim):
        """For each word to which the claim applies, whether it holds."""
        instance = Instance(Statement(claim, *claim.sweep[0], self.memory), self.n, self.n)
        judgements = {word: judge(instance, word) for word in self.words if instance.admits(word)}
        return {word: not own.violation for word, own in judgements.items() if own.applies}

    def narrowed(self, case):
        """With its truths, and perhaps under an assumption: a random one, or one that leaves few wrong words."""
        claim, rng = case.claim, self.rng
        if self.model.repeats and case.general and rng.random() < 0.2:
            count, loop = rng.choice(["0", "1", "3", "n"]), rng.choice(list(self.model.repeats))
            claim = replace(claim, loops=count if loop == "loop" else {loop: count})
        if case.general and rng.random() < 0.1:
            claim = replace(claim, padding=rng.choice(["0", "2", "n"]))
        truths = self.judged(claim)
        wrong = [word for word, holds in truths.items() if not holds]
        self.require(case.wrong in (None, set(wrong)), f"the reference's judge finds {wrong} wrong in {claim.says}")
        if len(wrong) > 1 and self.kind != "logic" and rng.random() < (0.5 if case.general else 0.9):
            kept = {*self.words} - {*wrong} | self.at_most_one(wrong)
            text, case = self.among(kept), case._replace(general=False)
        elif rng.random() < 0.15:
            f = formulas.Generator(rng, self.model.alphabet).formula(2)
            text, kept = f.text, {word for word in self.words if f.value(word, {})}
        else:
            return case._replace(claim=claim), truths
        claim = replace(claim, assume=(*claim.assume, text))
        return case._replace(claim=claim), {word: holds for word, holds in truths.items() if word in kept}

    def result(self, claim, n, backend):
        checker = Checker([claim], Options(backend))
        checker._memory = self.memory
        return checker(Job(0, n, "prove", *claim.sweep[0])).result

    def proof(self, claim, n, backend):
        """The verdict, or the counterexample. The back end is the run's choice, or else the claim's."""
        if backend != "z3" and self.rng.random() < 0.5:
            claim, backend = replace(claim, backend=backend), "auto"
        result = self.result(claim, n, backend)
        if result.counterexample is None:
            return result.verdict, result
        self.require(result.counterexample.minimal, f"the counterexample to {claim.says} is not marked as the first")
        return tuple(result.counterexample.input), result

    def decide(self, narrowed):
        (claim, general, _), truths = narrowed
        wrong = [word for word, holds in truths.items() if not holds]
        wanted = wrong[0] if wrong else "proved" if truths else "vacuous"
        self.tally["reference", wanted if not wrong else "false on one word" if len(wrong) == 1 else "false"] += 1
        self.tally["claims", type(claim.says).__name__] += 1
        said = f"{claim.says}, assuming {claim.assume}, over {claim.sweep}"
        backend = self.rng.choice(BACKENDS)
        with _drawn(self.rng, PROVING), patch.object(bounded, "Solver", partial(Watched, self)):
            got, result = self.proof(claim, self.n, backend)
        self.require(got in (wanted, "unknown"), f"{backend} gives {got}, not {wanted}, for {said}")
        self.tally[f"prover, {backend}", result.verdict] += 1
        self.tally["routes", (result.method or "none").split(",")[0]] += 1
        if general and self.n >= SHORTEST and len(self.model.sublayers) <= MOST_SUBLAYERS:
            self.general.append((claim, wanted, said))

    def every_length(self, claim, wanted, said):
        """No sample keeps a false goal from the solver."""
        verdict = every.attempt(claim, filtered=not isinstance(wanted, tuple), hurried=True)
        verdict = verdict if verdict in ("proved", "vacuous") else "unknown"
        self.tally["every length", f"{verdict} of a {'false claim' if isinstance(wanted, tuple) else 'claim'}"] += 1
        if verdict != "unknown":
            longer = [self.result(claim, n, "auto").verdict for n in (5, 9)]
            allowed = {verdict, "vacuous", "unknown"}
            self.require({wanted, *longer} <= allowed, f"{verdict} for every length, but {wanted}, {longer}: {said}")
        if verdict == "proved":
            with every.hurry():
                result = Checker([claim], Options())(Job(0, 0, "steps", *claim.sweep[0])).result
            self.require(not result.internal_error, f"{result.reason}: {said}")
            self.tally[
                "certificates", "certified" if result.certified else str(result.uncertified or result.reason)
            ] += 1
