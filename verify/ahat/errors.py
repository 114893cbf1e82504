"""The ways in which work stops without an answer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os.path import dirname, sep

from ahat.kernel.errors import InputError as InputError
from ahat.kernel.errors import Undecided as Undecided
from ahat.kernel.errors import brief as brief


class Mismatch(Exception):
    """Two parts of the checker disagree, so one of them has a bug."""


def lacks_memory(error: BaseException) -> bool:
    """PyTorch, the loader of libraries and the threading module each say so in their own words."""
    signs = "allocate memory", "out of memory", "bad_alloc", "failed to map segment", "start new thread"
    foreign = isinstance(error, RuntimeError | OSError | ImportError)
    return isinstance(error, MemoryError) or (foreign and any(sign in str(error) for sign in signs))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts a place in front of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def authors_code() -> Iterator[None]:
    """Turns an exception in a user's Python into an `InputError` that shows the user's frames only."""
    try:
        yield
    except (Undecided, Mismatch, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        import traceback

        own = (dirname(__file__) + sep, "<frozen", dirname(traceback.__file__) + sep + "contextlib")
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(own)]
        # A dataclass's generated methods have no file.
        frames = [frame for frame in frames if (frame.filename, frame.name) != ("<string>", "__init__")]
        if isinstance(error, InputError) and not frames:
            raise
        last = [str(error)] if isinstance(error, InputError) else traceback.format_exception_only(error)
        lines = "".join([*traceback.format_list(frames[-12:]), *last]).rstrip()
        raise InputError(f"in your code:\n{lines}") from None


def spelt_out(character: str) -> str:
    """Tells a character from those that look like it."""
    from unicodedata import name

    if character.isascii() and character.isprintable():
        return repr(character)
    return f"U+{ord(character):04X} ({name(character, 'not printable').lower()})"


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or a few of them."""
    from difflib import get_close_matches
    from unicodedata import normalize

    names = list(known)
    if alike := [own for own in names if own != name and normalize("NFC", own) == normalize("NFC", name)]:
        return f"it looks like {alike[0]!r}, but is {name!a} where that is {alike[0]!a}; spell them alike"
    if close := get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    if not names:
        return "there are none"
    return "expected one of " + ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
