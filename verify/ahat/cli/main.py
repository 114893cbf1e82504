"""The `ahat` command. Each subcommand imports what it needs when it runs, so that the others start quickly."""

import io
import os
import sys
from collections import Counter

import click

from ahat.cli.check import check
from ahat.cli.compilers import causal, compile_, merge
from ahat.cli.explore import explore
from ahat.cli.models import export, info, run
from ahat.cli.new import new
from ahat.cli.output import remark
from ahat.cli.precision import precision
from ahat.cli.recheck import recheck
from ahat.cli.reports import report
from ahat.errors import InputError, Undecided, lacks_memory


class _Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click would keep the last value of a repeated option, and drop the others."""
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            quiet = click.Context(command, ctx, resilient_parsing=True, **command.context_settings)
            for option, uses in Counter(command.make_parser(quiet).parse_args([*rest])[2]).items():
                single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
                if single and uses > 1:
                    raise click.UsageError(f"{option.opts[-1]} takes one value; it was given {uses} times")
        return name, command, rest


@click.group(
    cls=_Commands,
    commands=[check, recheck, report, explore, run, export, compile_, causal, merge, info, precision, new],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ahat")
def ahat() -> None:
    """A model checker for hand-written transformers.

    MODEL is a weights file, FILE.py:NAME, or the name of a bundled construction; `ahat info` lists those. To begin
    with one of your own: `ahat new FOLDER`, and then `ahat check FOLDER`.

    Exit status: 0 as expected, 1 not as expected, 2 bad usage or input, 3 undecided or vacuous, 4 an internal error.
    """


def _fail(status: int, message: str) -> int:
    remark(message)
    return status


def status_of(arguments: list[str] | None = None) -> int:
    try:
        return int(ahat.main(arguments, prog_name="ahat", standalone_mode=False, windows_expand_args=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except InputError as error:
        return _fail(2, f"error: {error}")
    except click.Abort:
        return _fail(3, "interrupted")
    except Undecided as error:
        return _fail(3, f"unknown: {error}")
    except Exception as error:
        import traceback

        if lacks_memory(error):
            return _fail(3, "unknown: out of memory")
        if isinstance(error, OSError) and error.filename is not None:
            return _fail(2, f"error: {error.filename}: {error.strerror}")
        return _fail(4, f"{traceback.format_exc()}internal error: this is a bug in ahat")


def raise_limits() -> None:
    """Terms are deep, and exact numbers long. Each parser has limits of its own."""
    sys.setrecursionlimit(20_000)
    sys.set_int_max_str_digits(0)


def main() -> None:
    # The matrices are small, and parallel work is done in processes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    raise_limits()
    sys.exit(status_of())
