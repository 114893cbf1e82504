"""Between typed text and words over an alphabet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Any

from ahat.errors import InputError
from ahat.kernel.weights import Word
from ahat.transformer.text import StrPath, read_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Codes beside the alphabet's indices.
_LINE_END, _SPACE, _UNKNOWN = -1, -2, -3
_LAST_SPACE = 0x3000


def split(text: str, alphabet: Sequence[str]) -> Word:
    """Splits at white space, then by longest match, without backtracking."""
    tokens = tuple(alphabet)
    word = _scanner(tokens).findall(text)
    if set(word) <= set(tokens):
        return tuple(word)
    return tuple(token for chunk in re.finditer(r"\S+", text) for token in _split_chunk(chunk, tokens))


def read_input(text: str, alphabet: Sequence[str]) -> Word:
    """`split`, for the one input of a command."""
    try:
        return split(text, alphabet)
    except InputError as error:
        raise InputError(f"the input, {error}") from None


def show_word(word: Sequence[str], alphabet: Sequence[str]) -> str:
    """With spaces between all tokens if any is longer than a character."""
    return (" " if max(map(len, alphabet)) > 1 else "").join(word)


def join(word: Sequence[str], alphabet: Sequence[str]) -> str:
    """The text with the fewest spaces that splits into the word."""
    scanner, longest = _scanner(tuple(alphabet)), max(map(len, alphabet))
    pieces, ahead = [], ""
    # From the right, each space goes as far left as it can, where it also protects the most tokens before it.
    for token in reversed(word):
        piece = token if scanner.findall(token + ahead)[0] == token else token + " "
        pieces.append(piece)
        ahead = (piece + ahead)[:longest]
    return "".join(reversed(pieces))


def read_lines(path: StrPath) -> list[str]:
    """One input a line. A blank line is the empty word, and the final newline does not add one."""
    lines = read_text(path).split("\n")
    return lines if lines[-1] else lines[:-1]


def encode(lines: Sequence[str], alphabet: Sequence[str]) -> list[tuple["NDArray[Any]", "NDArray[Any]"]]:
    """For each length, shortest first: the indices of its lines, and their [lines, n] unsigned alphabet indices."""
    import numpy as np

    if len(lines) == 0:
        return []
    tokens = tuple(alphabet)
    text = "\n".join(lines) + "\n"
    codes = _character_codes(text, tokens) if max(map(len, tokens)) == 1 else _token_codes(text, tokens)
    ends = np.flatnonzero(codes == _LINE_END)
    if codes.min() == _UNKNOWN or len(ends) != len(lines):
        # A mistake, another normal form or a line break inside an input: `split` deals with each.
        codes = _token_codes("".join(_spaced(line, k, tokens) + "\n" for k, line in enumerate(lines, 1)), tokens)
        ends = np.flatnonzero(codes == _LINE_END)
    letters = codes.astype(np.min_scalar_type(len(tokens) - 1))
    lengths = np.diff(ends, prepend=-1) - 1
    # NumPy sorts narrow integers by radix.
    order = np.argsort(lengths.astype(np.min_scalar_type(lengths.max())), kind="stable")
    batches = []
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        n = int(lengths[rows[0]])
        batches.append((rows, np.lib.stride_tricks.sliding_window_view(letters, n)[ends[rows] - n]))
    return batches


@lru_cache(maxsize=64)
def _scanner(tokens: tuple[str, ...], other: str = r"\S") -> re.Pattern[str]:
    """Matches the longest token or, failing that, one character."""
    longer = sorted((token for token in tokens if len(token) > 1), key=len, reverse=True)
    return re.compile("|".join([*map(re.escape, longer), other]))


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


@lru_cache(maxsize=64)
def _spellings(tokens: tuple[str, ...]) -> dict[str, str]:
    """Tokens by their decomposed form, without those that this would confuse with each other."""
    counts = Counter(map(_decomposed, tokens))
    return {_decomposed(token): token for token in tokens if counts[_decomposed(token)] == 1}


def _split_chunk(chunk: re.Match[str], tokens: tuple[str, ...]) -> Iterable[str]:
    """Text without white space, read as it is typed if that works, or else regardless of normal form."""
    text = chunk[0]
    typed, stop = _scan(text, tokens)
    if stop == len(text):
        return typed
    spellings, decomposed = _spellings(tokens), _decomposed(text)
    found, reached = _scan(decomposed, tuple(spellings))
    if reached == len(decomposed):
        return [spellings[spelling] for spelling in found]
    consumed = len(_decomposed(text[:stop]))
    while (consumed := consumed + len(_decomposed(text[stop]))) <= reached:
        stop += 1
    listed = " ".join(tokens[:40]) + (" ..." if len(tokens) > 40 else "")
    mend = "; the longest token is taken first, so put spaces between tokens" if _inside(text[stop], tokens) else ""
    raise InputError(
        f"column {chunk.start() + stop + 1}: no token matches {text[stop : stop + 12]!r}; "
        f"the alphabet is: {listed}{mend if stop else ''}"
    )


def _inside(character: str, tokens: tuple[str, ...]) -> bool:
    return any(character in token[1:] for token in tokens)


def _scan(text: str, tokens: tuple[str, ...]) -> tuple[list[str], int]:
    """The tokens with which the text begins, and how many characters they cover."""
    known, pieces = set(tokens), _scanner(tokens).findall(text)
    count = next((k for k, piece in enumerate(pieces) if piece not in known), len(pieces))
    return pieces[:count], sum(map(len, pieces[:count]))


def _spaced(line: str, number: int, tokens: tuple[str, ...]) -> str:
    try:
        return " ".join(split(line, tokens))
    except InputError as error:
        raise InputError(f"line {number}, {error}") from None


def _token_codes(text: str, tokens: tuple[str, ...]) -> "NDArray[Any]":
    import numpy as np

    codes = {token: k for k, token in enumerate(tokens)} | {"\n": _LINE_END}
    pieces = _scanner(tokens, r"[\S\n]").findall(text)
    return np.fromiter(map(codes.get, pieces, repeat(_UNKNOWN)), np.int32, len(pieces))


def _character_codes(text: str, tokens: tuple[str, ...]) -> "NDArray[Any]":
    """`_token_codes` by table look-up, for tokens of one character."""
    import numpy as np

    if text.isascii():
        points: NDArray[Any] = np.frombuffer(text.encode(), np.uint8)
    else:
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    size = max(int(points.max()), *map(ord, tokens)) + 1
    table = np.full(size, _UNKNOWN, np.min_scalar_type(min(-len(tokens), _UNKNOWN)))
    table[[point for point in range(min(size, _LAST_SPACE + 1)) if chr(point).isspace()]] = _SPACE
    table[ord("\n")] = _LINE_END
    table[list(map(ord, tokens))] = range(len(tokens))
    codes = table[points]
    return np.asarray(codes[codes != _SPACE])
