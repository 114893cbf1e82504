"""Regular languages in logarithmic depth, and single steps of the paper that shows it can be done."""

from ahat import Claim, Construction, Equals, Flag, Regex, ScratchIsZero
from ahat_models import little_depth
from ahat_models.regular import A5, S3, from_automaton, from_regex
from ahat_specs.ledger import Defect, Entry

# The empty word, and both sides of a power of two.
EDGES = (0, 1, 2, 3, 4, 5, 8, 9)
PATTERN = "(ab|b*a)*abb"

_s3 = from_automaton(S3, "S3")
s3 = {
    "output": Claim(_s3, S3, n=(*EDGES, 32), thorough=(64, 128)),
    "scratch": Claim(_s3, ScratchIsZero(), n=3),
    "one_round_less": Claim(_s3, S3, loops="max(clog2(n) - 1, 0)", n=range(4), expect="refuted"),
}
s3_state_by_state = Claim(from_automaton(S3, "S3, state by state", spelling="states"), S3, n=(0, 1, 5), thorough=32)
a5 = Claim(from_automaton(A5, "A5"), A5, n=(0, 1, 5), thorough=32)
regex = Claim(from_regex(PATTERN, "ab"), Regex(PATTERN), n=EDGES, thorough=128)

_steps: dict[str, tuple[Construction[..., Flag], Equals | str]] = {
    "offset": (little_depth.offset, Equals("shifted", "i - 2", where="i >= 2")),
    "sign_to_bit": (little_depth.sign_to_bit, Equals("bit", 'if Q["+"](i) then 1 else 0', where="i >= 1")),
    "toggle": (little_depth.toggle, "n % 2 = 1"),
}
repaired = {name: Claim(model, says, n=range(1, 6), thorough=64) for name, (model, says) in _steps.items()}
printed = {
    name: Claim(model.variant(printed=True), says, n=(1, 2), expect="refuted") for name, (model, says) in _steps.items()
}

_PAPER = 'Merrill and Sabharwal, "A Little Depth Goes a Long Way" (arXiv 2503.03961, NeurIPS text)'
LEDGER = [
    Entry(
        f"{_PAPER}: regular languages",
        "A causal transformer whose block is repeated ⌈log₂ n⌉ times recognises any regular language.",
        proved_by=[
            "regular.s3[output]",
            "regular.s3[scratch]",
            "regular.s3_state_by_state",
            "regular.a5",
            "regular.regex",
        ],
        remark="The statement is checked, on the word problems of S₃ and A₅ and on a regular expression, but the "
        "paper's recipe and layer counts are not: these weights multiply by doubling, need no end marker, and read "
        "through projections where the paper has diagonal masks. The text gives no loop count for the empty word; "
        "here it is 0.",
    ),
    Entry(
        f"{_PAPER}: Lemma 7",
        "Two uniform heads give the hash of i − k for a fixed k.",
        proved_by=["regular.repaired[offset]"],
        defects=[
            Defect(
                "Off by one",
                "typo",
                "The second head averages [j ≥ k], which gives i − k + 1 when the start token is position 0.",
                "Average [j > k].",
                "regular.printed[offset]",
            )
        ],
        remark="The text counts positions from 0 in some places and from 1 in others. Checked for k = 2.",
    ),
    Entry(
        f"{_PAPER}: two steps of graph connectivity",
        "A sign becomes a bit, and a phase bit flips in each round.",
        proved_by=["regular.repaired[sign_to_bit]", "regular.repaired[toggle]"],
        defects=[
            Defect(
                "A negative sign gives one half",
                "typo",
                "The bit is (1 + ReLU(σ))/2.",
                "The bit is ReLU(σ).",
                "regular.printed[sign_to_bit]",
            ),
            Defect(
                "The phase sticks at 1",
                "typo",
                "Each round adds 1 − r to the phase r.",
                "Add 1 − 2r.",
                "regular.printed[toggle]",
            ),
        ],
        remark="Each step is checked by itself. The connectivity construction as a whole is not built here.",
    ),
]
