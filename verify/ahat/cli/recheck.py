"""The command that checks a certificate. It imports the kernel, and none of the code that searches for proofs."""

from importlib.util import find_spec
from itertools import count
from pathlib import Path

import click

from ahat.cli.arguments import positive
from ahat.cli.output import remark, show
from ahat.errors import InputError, Mismatch, Undecided
from ahat.report.text import one_line
from ahat.transformer.text import make_folder, read_text, write_text


@click.command(short_help="Check a certificate with the kernel alone.")
@click.argument("file")
@click.option("--solver", type=click.Choice(["z3", "cvc5"]), default="z3", help="Who decides the obligations.")
@click.option("--smtlib", metavar="FOLDER", help="Write every obligation as SMT-LIB.")
@click.option("--timeout", metavar="SECONDS", type=float, callback=positive, default=600, help="[default: 600]")
def recheck(file: str, solver: str, smtlib: str | None, timeout: float) -> int:
    """Check a FILE that `ahat check --certify` wrote, and print what it establishes.

    Exit status: 0 it holds, 1 a step does not follow, 2 the file is malformed, 3 the solver gave up or a limit was hit.
    """
    from ahat.check import machine
    from ahat.check.workers import Stopped, run_jobs

    if find_spec(solver) is None:
        raise InputError(f"--solver {solver} is not installed; install ahat's extra: pip install '.[{solver}]'")
    job = read_text(file), solver, smtlib
    if smtlib is not None:
        make_folder(Path(smtlib))
    # A certificate may be anyone's, so it is checked under limits on time and memory.
    ((_, outcome),) = filter(None, run_jobs(_recheck, [(job, timeout)], 1, machine.memory()))
    if isinstance(outcome, Stopped):
        raise {"input": InputError, "limit": Undecided, "bug": Mismatch}[outcome.kind](f"{file}: {outcome.reason}")
    status, text = outcome
    remark(f"{file}: {text}") if status else show(text)
    return status


def _recheck(job: tuple[str, str, str | None]) -> tuple[int, str]:
    """The exit status, and what to print."""
    from ahat.kernel import certificate
    from ahat.kernel.rules import solvers
    from ahat.kernel.rules.logic import Rejected
    from ahat.report.certificate import established

    (text, solver, folder), serials = job, count(1)
    for earlier in list(Path(folder).glob("obligation-[0-9]*.smt2")) if folder is not None else ():
        earlier.unlink()

    def refutes(script: str) -> bool:
        if folder is not None:
            write_text(Path(folder, f"obligation-{next(serials):05}.smt2"), script)
        return (solvers.by_z3 if solver == "z3" else solvers.by_cvc5)(script)

    try:
        return 0, established(*certificate.recheck(text, refutes), solver)
    except Rejected as error:
        return 1, f"rejected: {one_line(str(error))}"
    except Undecided as error:
        return 3, f"unknown: {one_line(str(error))}"
