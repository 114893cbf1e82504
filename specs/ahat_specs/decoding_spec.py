"""Chain of thought: decoders for a finite automaton and for Turing machines, against plain simulators."""

from ahat import Claim, Equals, Halts, Holds, Regex, Transcript, compile_regex
from ahat_models.decoders import automaton_decoder, turing_decoder
from ahat_models.machines import ADD_ONE, PALINDROMES
from ahat_models.regular import from_regex
from ahat_models.sentences import compile_sentence
from ahat_specs.ledger import Entry

QUICK = (0, 1, 2, 3, 8)
ODD_ONES = Regex("0*1(0|10*1)*")
_STATE = "if t <= n then count(j in 1..t: Q_1(j)) % 2 else 2 + count(j: Q_1(j)) % 2"

parity = {
    "output": Claim(automaton_decoder, ODD_ONES, n=QUICK, thorough=(64, "all")),
    "halts": Claim(automaton_decoder, Halts("n"), n=QUICK, thorough=64),
    "transcript": Claim(automaton_decoder, Transcript(_STATE, ["q0", "q1", "0", "1"]), n=QUICK, thorough=64),
    "step": Claim(automaton_decoder, Equals("step", "i - n", where="i = N"), n=QUICK, thorough=32),
}
short_budget = Claim(automaton_decoder.variant(budget="min(n, 20)"), ODD_ONES, n=(20, 21), expect="refuted")

_PATTERN = "(a(ab)*b)*"
automaton = Claim(
    automaton_decoder.variant(automaton=compile_regex(_PATTERN, ("a", "b"))),
    Regex(_PATTERN),
    n=QUICK,
    thorough=(64, "all"),
)

# The other two of the three ways in docs/decoding.md.
by_padding = Claim(compile_sentence("bit(count(i: Q_1(i)), 1)", "01", causal=True), ODD_ONES, n=QUICK[:4], thorough=16)
by_looping = Claim(from_regex(ODD_ONES.pattern, "01"), ODD_ONES, n=QUICK[:4], thorough=16)

_SIMULATOR = ADD_ONE.definitions()
add_one = {
    "output": Claim(turing_decoder, "exists i. Q_0(i)", n=QUICK[:4], thorough=12),
    "halts": Claim(turing_decoder, Halts("2*n + 2 - last(j: Q_0(j))"), n=QUICK[:4], thorough=12),
    "transcript": Claim(turing_decoder, Transcript("action[t - 1]"), definitions=_SIMULATOR, n=QUICK[:4], thorough=12),
    "simulator": Claim(turing_decoder, Transcript(ADD_ONE.run), n=QUICK[:4], thorough=12),
    "head": Claim(
        turing_decoder, Holds("head(i) = at[i - n - 1]", where="i = N"), definitions=_SIMULATOR, n=(0, 3), thorough=8
    ),
}

_mirror = turing_decoder.variant(machine=PALINDROMES)
palindromes = {
    "output": Claim(_mirror, "forall i. Q_a(i) <-> Q_a(n + 1 - i)", n=QUICK[:4], thorough=8),
    "simulator": Claim(_mirror, Transcript(PALINDROMES.run), n=QUICK[:4], thorough=8),
}

_PAPER = 'Merrill and Sabharwal, "The Expressive Power of Transformers with Chain of Thought" (arXiv 2310.07923)'
_SECOND_HAND = (
    "The plan comes from other people's accounts of the paper, which was not read, so no defect is attributed."
)
LEDGER = [
    Entry(
        f"{_PAPER}: finite automata",
        "A causal decoder recognises a regular language in a linear number of steps, by writing the state after each "
        "letter.",
        proved_by=["decoding.parity", "decoding.automaton", "decoding.by_padding", "decoding.by_looping"],
        remark=f"{_SECOND_HAND} They give neither the offsets nor the end test. Here an end token follows the input "
        "and stands for the first state, so n tokens come before the verdict. With a budget of min(n, 20), parity is "
        "refuted at n = 21 (decoding.short_budget). The last two claims decide parity by padding and by looping; "
        "[Decoding](../docs/decoding.md#one-language-three-ways) compares the three.",
    ),
    Entry(
        f"{_PAPER}: Turing machines",
        "A causal decoder simulates a Turing machine with one token for each step. The head's place is a sum of "
        "moves, and a cell holds the latest write to it.",
        proved_by=["decoding.add_one", "decoding.palindromes"],
        remark=f"{_SECOND_HAND} This differs from them in three ways. The machine has one tape, which starts with the "
        "input, where the paper has an input tape and work tapes. The mask is not strict. And the latest write is "
        "found by counting the writes to its cell, not by the paper's tie-breaker, which has an entry of its own. "
        "The claims are about two machines; that the compiler is right for every machine is not proved.",
    ),
]
