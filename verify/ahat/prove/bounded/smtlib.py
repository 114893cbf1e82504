"""Guards as SMT-LIB: for Z3 as a back end, and for files that any solver can check."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ahat.prove.bounded.backend import Assignment
from ahat.prove.bounded.graph import TRUE, AtLeast, Graph, Guard, Is

RESOURCES = 3_000_000  # Z3's own measure of work, at no effort


class Obligation(NamedTuple):
    """Where the assumption holds, the two guards of each pair agree."""

    title: str
    pairs: Sequence[tuple[Guard, Guard]]


def _name(guard: Guard) -> str:
    if abs(guard) == TRUE:
        return "true" if guard == TRUE else "false"
    return f"g{guard}" if guard > 0 else f"(not g{-guard})"


def _joined(connective: str, parts: Sequence[str]) -> str:
    if not parts:
        return "true" if connective == "and" else "false"
    return parts[0] if len(parts) == 1 else f"({connective} {' '.join(parts)})"


class _Writer:
    """Declares each input and each node once. x3_1 says that input 3 has the value 1."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.inputs, self.nodes = graph, 0, {TRUE}

    def declarations(self, guards: Iterable[Guard]) -> Iterator[str]:
        for input_ in range(self.inputs, len(self.graph.sizes)):
            values = [f"x{input_}_{k}" for k in range(self.graph.sizes[input_])]
            yield from (f"(declare-const {value} Bool)" for value in values)
            one = [_joined("or", values), *(f"(not (and {a} {b}))" for a, b in combinations(values, 2))]
            yield f"(assert {_joined('and', one)})"
        self.inputs = len(self.graph.sizes)
        for number, below in self.graph.cone(guards, self.nodes):
            self.nodes.add(number)
            node, names = self.graph.nodes[number], [_name(guard) for guard in below]
            if isinstance(node, Is):
                body = _joined(
                    "or", [f"x{node.input}_{k}" for k in range(node.values.bit_length()) if node.values >> k & 1]
                )
            elif isinstance(node, AtLeast):
                body = _joined(
                    "or", [names[1], *(f"(and {a} {b})" for a, b in zip(names[2::2], names[3::2], strict=True))]
                )
            else:
                body = _joined("and", names)
            yield f"(declare-const g{number} Bool)\n(assert (= g{number} {body}))"


def script(graph: Graph, assumption: Guard, obligation: Obligation, notes: Iterable[str]) -> str:
    """A file that is unsatisfiable exactly if the obligation holds."""
    comments = [f"; {line}" for note in (obligation.title, *notes) for line in note.splitlines()]
    guards = [assumption, *(guard for pair in obligation.pairs for guard in pair)]
    differences = [f"(xor {_name(a)} {_name(b)})" for a, b in obligation.pairs]
    goal = [f"(assert {_name(assumption)})", f"(assert {_joined('or', differences)})", "(check-sat)"]
    return "\n".join([*comments, "(set-logic QF_UF)", *_Writer(graph).declarations(guards), *goal, ""])


class Z3:
    name = "Z3"
    finds_first = False

    def __init__(self, graph: Graph) -> None:
        import z3

        self.graph, self.writer, self.z3, self.context = graph, _Writer(graph), z3, z3.Context()
        self._run("(set-logic QF_FD)")

    def _run(self, text: str) -> str:
        return str(self.z3.Z3_eval_smtlib2_string(self.context.ref(), text))

    def satisfiable(self, guards: Sequence[Guard], effort: int) -> bool | None:
        if -TRUE in guards:
            return False
        self._run("\n".join(self.writer.declarations(guards)))
        limit = RESOURCES * 4**effort if effort < 5 else 0
        names = " ".join(_name(guard) for guard in guards if guard != TRUE)
        answer = self._run(f"(set-option :rlimit {limit})(check-sat-assuming ({names}))(set-option :rlimit 0)")
        return {"sat": True, "unsat": False, "unknown": None}[answer.strip()]

    def witness(self) -> Assignment:
        def value(input_: int, size: int) -> int:
            return next(k for k in range(size) if "true" in self._run(f"(get-value (x{input_}_{k}))"))

        return [value(input_, size) for input_, size in enumerate(self.graph.sizes)]
