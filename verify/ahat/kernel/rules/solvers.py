"""Puts an obligation to a solver. Its effort is counted in the solver's own steps, with a clock behind that."""

from collections.abc import Sequence
from typing import Any

from ahat.kernel.errors import Undecided

STEPS, MILLISECONDS = 50_000_000, 60_000
# Z3's engine for arithmetic, whether a product is more than an unknown, its relevancy, and by what the steps are
# divided. Z3 can lose itself in a product that hardly matters, and then a fresh start does better than more steps.
TRIES = ((2, False, 2, 4), (2, True, 2, 50), (6, True, 0, 25), (6, True, 2, 25), (6, True, 0, 4), (6, True, 2, 1))


def _refuted(answer: str) -> bool:
    if answer not in ("sat", "unsat"):
        raise Undecided("the solver gave up")
    return answer == "unsat"


def ask_z3(script: str, steps: int, switches: Sequence[str] = ()) -> tuple[str, Any]:
    """The answer when some Booleans are true, and the solver."""
    import z3

    polynomial = script.startswith("(set-logic QF_NRA)")
    for engine, multiplies, relevancy, share in TRIES[-1:] if polynomial else TRIES:
        z3.reset_params()  # a solver reads these from the global settings
        z3.set_param("smt.arith.solver", engine, "smt.arith.nl", multiplies, "smt.relevancy", relevancy)
        z3.set_param("rewriter.som_blowup", 1000)  # so that it multiplies long sums out too
        solver = z3.SolverFor("QF_NRA") if polynomial else z3.SimpleSolver()
        solver.set(rlimit=steps // share, timeout=MILLISECONDS // share)
        solver.from_string(script)
        if (answer := str(solver.check(*map(z3.Bool, switches)))) != "unknown":
            break
    z3.reset_params()
    return answer, solver


def by_z3(script: str) -> bool:
    return _refuted(ask_z3(script, STEPS)[0])


def by_cvc5(script: str) -> bool:
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("tlimit-per", str(MILLISECONDS))
    parser, answer = cvc5.InputParser(solver), ""
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "obligation")
    while not (command := parser.nextCommand()).isNull():
        answer += command.invoke(solver, parser.getSymbolManager())
    return _refuted(answer.strip())
