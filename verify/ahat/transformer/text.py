"""Text files, with failures as errors that name the file."""

import io
import os
from pathlib import Path

from ahat.errors import InputError

MAX_BYTES = 2**29

StrPath = str | os.PathLike[str]


def read_text(path: StrPath) -> str:
    """The name - stands for standard input."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = bytearray()
            while len(data) <= MAX_BYTES and (chunk := file.read1(2**20)):
                data += chunk
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_BYTES // 2**20} MiB")
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None


def encoded(text: str) -> bytes:
    """A byte of a file's name or of an argument that was not UTF-8 becomes a question mark."""
    return text.encode(errors="replace")


def write_text(path: StrPath, text: str) -> None:
    """A file that exists is replaced whole or not at all, and keeps its permissions."""
    data = encoded(text)
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A device or a pipe is written to; renaming over it would remove it.
            Path(path).write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".ahat-{os.urandom(8).hex()}.tmp")
        try:
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder: {error.strerror}") from None
