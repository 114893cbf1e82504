"""Guards as clauses for CaDiCaL."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations, count

from pysat.solvers import Cadical195

from ahat.prove.bounded.backend import Assignment
from ahat.prove.bounded.graph import TRUE, AtLeast, Graph, Guard, Is

CONFLICTS = 1500  # at no effort
ENCODED = 40_000  # thresholds at no effort, which take about as long to load as those conflicts take


class Sat:
    """To a `shallow` solver a threshold is a free variable, so only its "no" counts."""

    name = "CaDiCaL"
    finds_first = False

    def __init__(self, graph: Graph, shallow: bool = False) -> None:
        self.graph = graph
        self._children = graph.above_thresholds if shallow else graph.children
        self._fresh = count(2)
        self._variables = {TRUE: 1}
        self._inputs: dict[int, list[int]] = {}

    @cached_property
    def solver(self) -> Cadical195:
        return Cadical195(bootstrap_with=[[1]])

    def _literal(self, guard: Guard) -> int:
        return self._variables[guard] if guard > 0 else -self._variables[-guard]

    def _input(self, input_: int) -> list[int]:
        """A literal for each value, of which exactly one is true."""
        if input_ not in self._inputs:
            literals = self._inputs[input_] = [next(self._fresh) for _ in range(self.graph.sizes[input_])]
            self.solver.append_formula([literals, *([-a, -b] for a, b in combinations(literals, 2))])
        return self._inputs[input_]

    def _load(self, guards: Iterable[Guard], thresholds: int) -> bool:
        """Encodes at most so many thresholds, and says whether that was enough. A later call goes on from there."""
        add, literal, nodes = self.solver.add_clause, self._literal, self.graph.nodes
        for number, below in self.graph.cone(guards, self._variables, self._children):
            node = nodes[number]
            if below and isinstance(node, AtLeast) and (thresholds := thresholds - 1) < 0:
                return False
            own = self._variables[number] = next(self._fresh)
            if isinstance(node, AtLeast):
                tests, rests = [literal(guard) for guard in below[::2]], [literal(guard) for guard in below[1::2]]
                for test, rest, next_test in zip(tests, rests, [*tests[1:], -1], strict=False):
                    add([-test, -rest, own])
                    add([-own, rest, next_test])
            elif isinstance(node, Is):
                values = self._input(node.input)
                for side in (1, -1):
                    members = [x for k, x in enumerate(values) if (node.values >> k & 1) == (side > 0)]
                    self.solver.append_formula([[-side * own, *members], *([side * own, -x] for x in members)])
            else:
                parts = [literal(guard) for guard in below]
                add([own, *[-part for part in parts]])
                for part in parts:
                    add([-own, part])
        return True

    def require(self, guard: Guard, effort: int) -> bool:
        """Limits all further questions, unless the guard is too large to load."""
        if loaded := self._load([guard], ENCODED * 4**effort):
            self.solver.add_clause([self._literal(guard)])
        return loaded

    def satisfiable(self, guards: Sequence[Guard], effort: int) -> bool | None:
        if not self._load(guards, ENCODED * 4**effort):
            return None
        self.solver.conf_budget(CONFLICTS * 4 ** min(effort, 10))
        literals = [self._literal(guard) for guard in guards]
        answer: bool | None = self.solver.solve_limited(assumptions=literals)
        if answer is False:
            self.solver.add_clause([-literal for literal in literals])
        return answer

    def witness(self) -> Assignment:
        model = self.solver.get_model()
        return [
            next((k for k, x in enumerate(self._inputs.get(input_, ())) if model[x - 1] > 0), 0)
            for input_ in range(len(self.graph.sizes))
        ]
