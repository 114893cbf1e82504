"""Puts an obligation to a solver. Its effort is counted in the solver's own steps, with a clock behind that."""

from collections.abc import Callable, Sequence
from typing import Any

from ahat.kernel.errors import Undecided

STEPS, MILLISECONDS = 50_000_000, 60_000
# Z3's engine for arithmetic, whether a product is more than an unknown, its relevancy, and by what the steps are
# divided. Z3 can lose itself in a product that hardly matters, and then a fresh start does better than more steps.
TRIES = ((2, False, 2, 4), (2, True, 2, 50), (6, True, 0, 25), (6, True, 2, 25), (6, True, 0, 4), (6, True, 2, 1))
TACTICS = ((6, True, 2, 50, "qfnra-nlsat"), (6, True, 2, 1, "qfnra"))  # for polynomials
_idle: dict[object, Any] = {}  # solvers that hold no formula. Making one takes longer than most obligations do.


def _refuted(answer: str) -> bool:
    if answer not in ("sat", "unsat"):
        raise Undecided("the solver gave up")
    return answer == "unsat"


def ask_z3(script: str, steps: int, check: Callable[[Any], Any], tries: Sequence[Any] = TRIES) -> str:
    import z3

    z3.reset_params()  # contexts and solvers read the global settings
    context = _idle[z3] = _idle.get(z3) or z3.Context()
    for own in TACTICS if script.startswith("(set-logic QF_NRA)") else tries:
        engine, multiplies, relevancy, share, *tactic = own
        z3.set_param("smt.arith.solver", engine, "smt.arith.nl", multiplies, "smt.relevancy", relevancy)
        z3.set_param("rewriter.som_blowup", 1000)  # so that it multiplies long sums out too
        if (solver := _idle.pop((own, steps), None)) is None:
            solver = z3.Tactic(*tactic, context).solver() if tactic else z3.SimpleSolver(context)
            solver.set(rlimit=max(steps // share, 1), timeout=MILLISECONDS // share if multiplies else 0)
        solver.push()
        solver.add(z3.parse_smt2_string(script, ctx=context))
        if (answer := str(check(solver))) != "unknown":
            solver.pop()
            _idle[own, steps] = solver
            break
    z3.reset_params()
    return answer


def by_z3(script: str) -> bool:
    return _refuted(ask_z3(script, STEPS, lambda solver: solver.check()))


def by_cvc5(script: str) -> bool:
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("tlimit-per", str(MILLISECONDS))
    parser, answer = cvc5.InputParser(solver), ""
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "obligation")
    while not (command := parser.nextCommand()).isNull():
        answer += command.invoke(solver, parser.getSymbolManager())
    return _refuted(answer.strip())
