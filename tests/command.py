"""The command, in this process and in one of its own."""

import subprocess
import sys

import psutil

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


def processes_left():
    """Python's own resource tracker stays for as long as this process does."""
    return [child for child in psutil.Process().children() if "resource_tracker" not in str(child.cmdline())]
