"""Circuits as text, their evaluation, and the families, against plain Python."""

import random
import re
from itertools import product
from math import ceil, log2

import pytest

from ahat import InputError
from ahat_models import families
from ahat_models.serialisation import (
    ALPHABET,
    FIRST_EXAMPLE,
    SECOND_EXAMPLE,
    Circuit,
    Gate,
    generate,
    instances,
    parse,
)
from circuits import all_words, cyclic, parses, recursive


def inputs(size):
    return list(product((0, 1), repeat=size))


def test_text_and_tokens():
    expected = (1, 0), Circuit((Gate("X"), Gate("X"), Gate("OR", (1, 2))))
    tokens = ("1", "0", "X", "X", "OR", "&", "1", "&", "1", "1")
    assert parse("1 0 X X OR &1 &11") == parse("10XXOR&1&11") == parse(tokens) == expected
    assert str(expected[1]) == "X X OR &1 &11"
    assert expected[1].tokens([True, False]) == tokens


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a circuit needs a gate"),
        ("1 0", "a circuit needs a gate"),
        ("1 X NAND &1", "token 3 ('N'): the tokens are"),
        ("1 & X", "token 2 ('&'): a pointer is & and ones"),
        ("1 X 1", "token 3 ('1'): a pointer is & and ones"),
        ("1 X OR &10", "token 6 ('0'): a pointer is & and ones"),
        ("1 X &1", "token 3 ('&'): X takes no argument"),
        ("1 X NOT &1 &1", "token 6 ('&'): NOT takes one argument"),
        ("1 X NOT &1 OR", "token 6 ('OR'): OR needs an argument"),
        ("1 X OR &1 &", "token 6 ('&'): it points to gate 0, and the gates are 1 to 2"),
        ("1 X OR &111", "token 4 ('&'): it points to gate 3"),
        ("1 X X", "token 3 ('X'): there are 1 input bits and 2 X gates"),
        ("1 0 X", "token 2 ('0'): there are 2 input bits and 1 X gates"),
    ],
)
def test_errors_name_the_token(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse(text)


def test_circuits_made_in_python_are_validated():
    with pytest.raises(InputError, match=r"gate 2 \(AND\): it points to gate 3"):
        Circuit((Gate("X"), Gate("AND", (1, 3))))
    with pytest.raises(InputError, match=r"gate 1 \(XOR\): a gate is one of"):
        Circuit((Gate("XOR", (1,)),))
    for use in (SECOND_EXAMPLE.tokens, SECOND_EXAMPLE.evaluate):
        for bits in ([1], [1, 0, 1, 1]):
            with pytest.raises(InputError, match=f"has 3 X gates, and was given {len(bits)} bits"):
                use(bits)
        with pytest.raises(InputError, match="a bit is 0 or 1"):
            use([0, 2, 1])


def test_fuzzed_text_is_read_back_or_refused_at_a_token():
    rng, accepted = random.Random(0), 0
    for _ in range(2000):
        drawn = generate(rng, rng.randint(1, 5))
        word = list(drawn.tokens([1] * drawn.inputs))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(word) + 1)
            word[at : at + rng.randrange(2)] = rng.choices([*ALPHABET, "é", "\0", "2"], k=rng.randrange(2))
        try:
            bits, parsed = parse(rng.choice(("", " ", "\n")).join(word))
        except InputError as error:
            named = re.match(r"token (\d+) \((.+?)\): ", str(error))
            assert named[2] == repr(word[int(named[1]) - 1]) if named else set(word) <= {"0", "1"}
        else:
            accepted += 1
            assert list(parsed.tokens(bits)) == word
    assert 200 < accepted < 1800


@pytest.mark.parametrize("size", range(7))
def test_instances_are_what_the_parser_accepts(size):
    assert sorted(instances(size)) == sorted(filter(parses, all_words(size)))


def test_the_papers_examples():
    assert len(SECOND_EXAMPLE.tokens([0, 0, 0])) == 33
    assert (FIRST_EXAMPLE.depth, SECOND_EXAMPLE.depth) == (1, 2)
    for x, y, z in inputs(3):
        assert SECOND_EXAMPLE.evaluate([x, y, z]) == (x + (y or z) + (not z) >= 2)
        assert FIRST_EXAMPLE.evaluate([x, y, z]) == (not z)
        assert list(FIRST_EXAMPLE.rounds([x, y, z]))[-1][3] == SECOND_EXAMPLE.evaluate([x, y, z])


@pytest.mark.parametrize("strict", [False, True])
def test_evaluation_is_plain_recursion(strict):
    rng, seen = random.Random(1), set()
    for _ in range(300):
        drawn = rng.choice((generate, cyclic))(rng, rng.randint(1, 12))
        bits = rng.choices((0, 1), k=drawn.inputs)
        value, depth = recursive(drawn, bits, strict)[-1]
        assert (drawn.evaluate(bits, strict), drawn.depth) == (value, depth)
        assert parse(" ".join(map(str, [*bits, drawn]))) == (tuple(bits), drawn)
        seen.add(value)
    assert seen == {None, False, True}


def test_generated_circuits_are_acyclic_shuffled_and_seeded():
    drawn = generate(random.Random(2), 200)
    assert drawn == generate(random.Random(2), 200)
    assert len(drawn.gates) == 200
    assert drawn.depth > 10
    assert None not in list(drawn.rounds([0] * drawn.inputs))[-1]
    assert any(k > number for number, gate in enumerate(drawn.gates, 1) for k in gate.arguments)


def test_reordering_keeps_the_value():
    moved = SECOND_EXAMPLE.reordered([5, 1, 4, 2, 3, 6])
    assert str(moved) == "NOT &11111 X OR &1111 &11111 X X MAJ &11 &111 &1"
    assert [moved.evaluate(bits) for bits in inputs(3)] == [SECOND_EXAMPLE.evaluate(bits) for bits in inputs(3)]


@pytest.mark.parametrize("size", range(1, 8))
def test_parity(size):
    built = families.parity(size)
    assert [built.evaluate(bits) for bits in inputs(size)] == [sum(bits) % 2 for bits in inputs(size)]
    assert built.depth == 3 * ceil(log2(size))


@pytest.mark.parametrize("width", range(1, 5))
def test_comparison_and_addition(width):
    greater, top = families.comparison(2 * width), families.addition(2 * width)
    for number, bits in enumerate(inputs(2 * width)):
        x, y = divmod(number, 2**width)
        assert greater.evaluate(bits) == (x > y)
        assert top.evaluate(bits) == ((x + y) % 2**width >= 2 ** (width - 1))
    assert greater.depth <= 4
    assert top.depth <= 6


@pytest.mark.parametrize("family", [families.comparison, families.addition])
@pytest.mark.parametrize("size", [0, 1, 3])
def test_two_numbers_need_an_even_input(family, size):
    with pytest.raises(InputError, match=f"not {size}"):
        family(size)


@pytest.mark.parametrize("family", [families.parity, families.comparison, families.addition])
def test_widening_keeps_the_language(family):
    wide = families.widened(family, 4)
    assert sum(1 + len(gate.arguments) for gate in wide(4).gates) > 4**4
    assert wide(4).depth == family(4).depth + 1
    for bits in inputs(4):
        given, parsed = parse(families.reduction(wide, bits))
        assert (given, parsed.evaluate(given)) == (bits, family(4).evaluate(bits))
        assert families.widened(family, 4, restore_output=False)(4).evaluate(bits) == bits[0]
