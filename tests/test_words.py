from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ahat.errors import InputError
from ahat.transformer.words import encode, join, read_lines, split

alphabets = st.one_of(
    st.lists(st.text("ab", min_size=1, max_size=3), min_size=1, max_size=5, unique=True),
    st.lists(st.sampled_from("ab.\\é□𝔸\0"), min_size=1, unique=True),
)


def decoded(lines, alphabet):
    words = {}
    for rows, letters in encode(lines, alphabet):
        words |= {row: tuple(alphabet[k] for k in word) for row, word in zip(rows, letters, strict=True)}
    return [words[row] for row in range(len(lines))]


def splits_to(text, word, alphabet):
    try:
        return split(text, alphabet) == word
    except InputError:
        return False


def test_longest_match():
    alphabet = ("0", "1", "X", "OR", "&", "&1")
    assert split(" 0X\tOR &11& 1\n", alphabet) == ("0", "X", "OR", "&1", "1", "&", "1")
    assert split(" ", alphabet) == ()


def test_errors_name_the_column():
    with pytest.raises(InputError, match="column 5: no token matches 'ca'; the alphabet is: a b"):
        split("ab aca", "ab")
    with pytest.raises(InputError, match=r"column 3: .* put spaces between tokens"):
        split("abc", ("a", "ab", "bc"))
    with pytest.raises(InputError, match="column 3: no token matches 'x'"):
        split("e\u0301x", ("é",))
    for alphabet in (("a", "b"), ("a", "bb")):
        with pytest.raises(InputError, match="line 3, column 2"):
            encode(["a", "", "a?"], alphabet)


def test_normal_forms():
    assert decoded(["e\u0301e", "ée"], ("e", "é")) == [("é", "e")] * 2
    assert split("ée", ("e", "e\u0301")) == ("e\u0301", "e")
    # Tokens that differ only in normal form stay apart.
    assert split("e\u0301é", ("é", "e\u0301")) == ("e\u0301", "é")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(alphabets, st.data())
def test_join_is_the_shortest_text(alphabet, data):
    word = tuple(data.draw(st.lists(st.sampled_from(alphabet), max_size=6)))
    spacings = ("".join(map(str.__add__, word, gaps)) for gaps in product(["", " "], repeat=len(word)))
    text = join(word, alphabet)
    assert split(text, alphabet) == word
    assert len(text) == min(len(other) for other in spacings if splits_to(other, word, alphabet))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(alphabets, st.data())
def test_encode_agrees_with_split(alphabet, data):
    pieces = st.sampled_from([*alphabet, *alphabet, " ", "\t", "\u3000", "\n"])
    lines = data.draw(st.lists(st.lists(pieces, max_size=5).map("".join), max_size=5))
    try:
        expected = [split(line, alphabet) for line in lines]
    except InputError:
        with pytest.raises(InputError):
            encode(lines, alphabet)
    else:
        assert decoded(lines, alphabet) == expected


@pytest.mark.parametrize(("size", "dtype"), [(128, np.uint8), (129, np.uint8), (256, np.uint8), (257, np.uint16)])
def test_large_alphabets(size, dtype):
    alphabet = [chr(0x4E00 + k) for k in range(size)]
    [(_, letters)] = encode(["".join(alphabet)], alphabet)
    assert (letters.dtype, letters.tolist()) == (dtype, [list(range(size))])


@pytest.mark.parametrize(
    ("content", "lines"),
    [(b"", []), (b"\n", [""]), (b"a", ["a"]), (b"a\n\n", ["a", ""]), (b"\xef\xbb\xbfa\r\n\r\nb\r\n", ["a", "", "b"])],
)
def test_read_lines(tmp_path, content, lines):
    (tmp_path / "inputs").write_bytes(content)
    assert read_lines(tmp_path / "inputs") == lines
