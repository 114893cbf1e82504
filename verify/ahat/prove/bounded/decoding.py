"""Decoding, on all words of a length at once. A generated token is an unknown letter: the label of the run before.

The side conditions of a run's terms speak of all its positions, so its tokens must be there first. A model that looks
ahead gets one run for each token. For another, the terms of the latest run propose a block of tokens, position by
position, and one run on all of them gives every label (see `execute/decoding.py`). Nothing rests on a proposal: a token
is kept only once the solver has shown that it is the label before it.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ahat.derive.layout import appended
from ahat.derive.shared import shared_derivation
from ahat.derive.walk import Program, Unrolling
from ahat.errors import InputError, Undecided
from ahat.execute.decoding import FIRST_BLOCK, GROWTH, lengthened
from ahat.kernel.conditions import Chooses, OfLabel, Stops
from ahat.logic import build
from ahat.logic.formula import term_of
from ahat.prove.bounded.encoder import Encoder
from ahat.prove.bounded.graph import FALSE, TRUE, Guard
from ahat.prove.bounded.guarded import Cases, merge
from ahat.prove.bounded.solver import MOST_EFFORT
from ahat.prove.bounded.symbolic import SymbolicRun
from ahat.transformer.model import Transformer

MOST_PROPOSED = 256  # tokens in a block


class Decoded:
    """Run k + 1 takes place where `reached[k]` holds, and there its label's index is `choices[k]`.

    Elsewhere `tokens[k]` is some label that does not stop, so that every word has a sequence of the full length.
    """

    def __init__(self, model: Transformer, prompt: Encoder) -> None:
        self.model, self.prompt, self.graph, self.solver = model, prompt, prompt.graph, prompt.solver
        self.names = [*model.readout, None]
        self.going = {k for k, label in enumerate(model.readout) if model.answer(label) is None}
        self.reached: list[Guard] = []
        self.choices: list[Cases[int]] = []
        self.tokens: list[Cases[int]] = []
        if prompt.extent.positions:
            self._decode()

    def _encoder(self, tokens: Sequence[Cases[int]], room: int = 0) -> tuple[Encoder, list[Cases[int]]]:
        """Of a run with some tokens; and its slot's values from position 1 on, to which `room` more may be added."""
        extent = lengthened(self.prompt.extent, len(tokens) + room)
        self.model.check_positions(extent)
        values = [*[{len(self.model.readout): TRUE}] * self.prompt.extent.last, *tokens]
        return Encoder(self.prompt.tables, self.prompt.letters, extent).with_slot(appended(self.model), values), values

    def _following(self, reached: Guard, choice: Cases[int]) -> tuple[Guard, Cases[int]]:
        """Where one more run takes place, and its new token. Labels that no word chooses are left out."""
        both, satisfiable = self.graph.both, self.solver.satisfiable
        chosen = [k for k, guard in choice.items() if satisfiable(both(reached, guard))]
        if not (going := [k for k in chosen if k in self.going]):
            return FALSE, {}
        token = merge(self.graph, [(k if k in going else going[0], guard) for k, guard in choice.items()])
        return self.graph.all([reached, *(-choice[k] for k in chosen if k not in going)]), token

    def _decode(self) -> None:
        budget, start, block = self.prompt.extent.budget, self.prompt.extent.last, FIRST_BLOCK
        reached, proposed = TRUE, list[Cases[int]]()
        while True:
            walk = Unrolling(shared_derivation(self.model), self._encoder([*self.tokens, *proposed])[0])
            deque(walk.stages(), maxlen=0)
            program = walk.program()
            for token in (*proposed, None):
                choice = walk.frame.cases(program.label, {"i": start + len(self.tokens)})
                self.reached.append(reached)
                self.choices.append(choice)
                reached, own = self._following(reached, choice) if len(self.tokens) < budget else (FALSE, {})
                if reached == FALSE:
                    return
                is_kept = token is not None and self._is_chosen(token, choice, reached)
                if not is_kept and not self._is_chosen(own, choice, reached):
                    raise Undecided("the Boolean problem is too hard for the back end")
                self.tokens.append(token if token is not None and is_kept else own)
                if not is_kept:
                    block = min(GROWTH * len(self.tokens), MOST_PROPOSED) if token is None else FIRST_BLOCK
                    break
            room = 0 if self.model.looks_ahead else min(block, budget - len(self.tokens))
            proposed = self._proposal(program, reached, room)

    def _is_chosen(self, token: Cases[int], choice: Cases[int], reached: Guard) -> bool:
        graph = self.graph
        same = [graph.any((-reached, -guard, token.get(k, FALSE))) for k, guard in choice.items()]
        return self.solver.valid(same, f"generated token {len(self.tokens) + 1} is the label before it", MOST_EFFORT)

    def _proposal(self, program: Program, reached: Guard, room: int) -> list[Cases[int]]:
        """The next tokens, if the side conditions of a run's terms go on holding."""
        found: list[Cases[int]] = []
        with suppress(InputError, IndexError):  # a position has no embedding, or a term reads a later one
            encoder, values = self._encoder(self.tokens, room)
            rounds = [encoder]
            for own in program.rounds:
                rounds.append(rounds[-1].next_round(*own))
            while len(found) < room:
                for encoder in rounds:
                    encoder.end_at(len(values))
                reached, token = self._following(reached, rounds[-1].cases(program.label, {"i": len(values)}))
                if reached == FALSE:
                    break
                found.append(token)
                values.append(token)
        return found

    def output(self) -> Cases[str | None]:
        graph, answers = self.graph, list[tuple[str | None, Guard]]()
        for reached, choice in zip(self.reached, self.choices, strict=True):
            stops = (
                (self.names[k], guard) for k, guard in choice.items() if self.model.answer(self.names[k]) is not None
            )
            answers += [(label, graph.both(reached, guard)) for label, guard in stops]
        return merge(graph, [*answers, (None, -graph.any(guard for _, guard in answers))])

    def runs(self) -> Iterator[tuple[SymbolicRun, Guard]]:
        """Each run by itself, with where it takes place."""
        for steps, reached in enumerate(self.reached):
            yield SymbolicRun(self.model, self._encoder(self.tokens[:steps])[0], ()), reached

    def breaches(self, condition: OfLabel) -> Iterator[Guard]:
        """For each run, where its label is not as a condition says."""
        assert isinstance(condition, Chooses | Stops)
        graph, term = self.graph, term_of(condition.term, {"t": build.var("t", 1)})
        for t, (reached, choice) in enumerate(zip(self.reached, self.choices, strict=True), 1):
            values = self.prompt.cases(term, {"t": t}).items()
            for k, chosen in choice.items():
                allows = (
                    own for x, own in values if condition.allows(self.model, self.prompt.extent, t, x, self.names[k])
                )
                yield graph.all([reached, chosen, -graph.any(allows)])
