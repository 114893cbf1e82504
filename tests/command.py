"""The command, in this process and in one of its own."""

import subprocess
import sys

from ahat.cli.main import status_of

COMMAND = [sys.executable, "-m", "ahat"]


def call(capsys, *arguments):
    """The exit status, and all that was printed."""
    capsys.readouterr()
    status = status_of(list(map(str, arguments)))
    printed = capsys.readouterr()
    return status, printed.out + printed.err


def start(*arguments, **options):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options)
