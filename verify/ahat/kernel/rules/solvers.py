"""Puts an obligation to a solver. Its effort is counted in the solver's own steps, with a clock behind that."""

from ahat.kernel.errors import Undecided

STEPS, MILLISECONDS = 50_000_000, 60_000


def _refuted(answer: str) -> bool:
    if answer not in ("sat", "unsat"):
        raise Undecided("the solver gave up")
    return answer == "unsat"


def by_z3(script: str) -> bool:
    import z3

    solver = z3.SolverFor("QF_NRA") if script.startswith("(set-logic QF_NRA)") else z3.SimpleSolver()
    solver.set(rlimit=STEPS, timeout=MILLISECONDS)
    solver.from_string(script)
    return _refuted(str(solver.check()))


def by_cvc5(script: str) -> bool:
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("tlimit-per", str(MILLISECONDS))
    parser, answer = cvc5.InputParser(solver), ""
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "obligation")
    while not (command := parser.nextCommand()).isNull():
        answer += command.invoke(solver, parser.getSymbolManager())
    return _refuted(answer.strip())
