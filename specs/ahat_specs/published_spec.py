"""Constructions from other papers. A model without a start token has no output on the empty word, so its claims
assume a letter."""

from fractions import Fraction
from typing import Any

from ahat import Attends, Claim, Equals, Formula, Holds, Regex
from ahat_models import chain_of_thought, cookbook, softmax_lookup
from ahat_models.b_rasp import b_rasp
from ahat_models.chiang_cholak import chiang_cholak, with_softmax
from ahat_models.k_hop import k_hop, last_occurrence
from ahat_specs.ledger import Defect, Entry

QUICK = (0, 1, 2, 3, 8)
NONEMPTY: dict[str, Any] = {"assume": "n >= 1", "n": QUICK[1:]}
CONTROL: dict[str, Any] = {"n": range(1, 5), "expect": "refuted"}

parity = {
    "output": Claim(chiang_cholak, Regex("0*1(0|10*1)*"), n=QUICK, thorough=64),
    "score": Claim(
        chiang_cholak,
        Equals(
            "score",
            "(if n = 0 then 0 else if count(j: Q_1(j)) % 2 = 1 then 1 / ((n + 1) // 2) else -1 / (n // 2 + 1))"
            " / (n + 1)",
            where="i = 0",
        ),
        n=QUICK,
        thorough=32,
    ),
    "softmax": Claim(with_softmax, Regex("0*1(0|10*1)*"), n=QUICK, thorough=64),
}


def balanced(pair: str) -> str:
    def depth(end: str) -> str:
        return f'count(j: j <= {end} and Q["{pair[0]}"](j)) - count(j: j <= {end} and Q["{pair[1]}"](j))'

    return f"({depth('n')} = 0 and forall i. {depth('i')} >= 0)"


dyck = {
    "output": Claim(cookbook.dyck, balanced("()"), **NONEMPTY, thorough=(128, "all")),
    "shuffle": Claim(
        cookbook.dyck.variant(pairs=("()", "[]")),
        f"{balanced('()')} and {balanced('[]')}",
        **NONEMPTY,
        thorough=(32, "all"),
    ),
    "one_layer": Claim(cookbook.dyck.variant(layers=1), balanced("()"), **CONTROL),
}

_SHALLOW = Regex(r"(\((\(\))*\))*")
shallow_dyck = {
    "b_rasp": Claim(b_rasp, _SHALLOW, **NONEMPTY, thorough=64),
    "plus": Claim(cookbook.shallow_dyck, _SHALLOW, **NONEMPTY, thorough=64),
    "minus": Claim(cookbook.shallow_dyck.variant(sign=-1), _SHALLOW, **CONTROL),
}

FIND = "find(i) := last(j: 2 <= j and j <= i and letter(j - 1) = letter(i))"
_FOLLOWER = Formula("letter(if find(i) > 0 then find(i) else i)", labels="ABCD")
induction = {
    "rightmost": Claim(cookbook.induction, _FOLLOWER, definitions=FIND, n=QUICK, thorough=(32, "all")),
    **{
        ties: Claim(cookbook.induction.variant(ties=ties), _FOLLOWER, definitions=FIND, n=(1, 2), expect="refuted")
        for ties in ("leftmost", "average")
    },
}

_LATEST = "Q_a(last(j: j <= i and not Q_c(j)))"
_CHOSEN = "if letter(i) >= 4 then letter(i) // 2 % 2 else letter(i) % 2"
gadgets = {
    "lookup": Claim(cookbook.lookup, Attends("fetched", to="j = i"), n=QUICK, thorough=(256, "all")),
    "first_position": Claim(cookbook.first_position, "i = 1", n=QUICK, thorough=(256, "all")),
    "predecessor": Claim(cookbook.predecessor, "Q_a(max(i - 1, 1))", n=QUICK, thorough=(256, "all")),
    "rightmost": Claim(cookbook.rightmost, _LATEST, n=QUICK, thorough=(64, "all")),
    "rightmost_by_reciprocal": Claim(
        cookbook.rightmost.variant(bonus="-1 / i"), _LATEST, n=QUICK, thorough=(64, "all")
    ),
    "conditional": Claim(cookbook.conditional, Equals("chosen", _CHOSEN), n=(1, 2)),
}
misused = {
    "large_bonus": Claim(cookbook.rightmost.variant(gamma=Fraction(2)), _LATEST, **CONTROL),
    "swapped": Claim(cookbook.conditional.variant(swapped=True), Equals("chosen", _CHOSEN), n=1, expect="refuted"),
    "large_branch": Claim(
        cookbook.conditional.variant(size=2), Equals("chosen", f"2 * ({_CHOSEN})"), n=1, expect="refuted"
    ),
}

_FETCHED = "Q_b(count(j: j <= i and Q_a(j)))"
_EXACT = Equals("bit", f"if {_FETCHED} then 1 else 0")
soft_lookup = {
    "output": Claim(softmax_lookup.softmax_lookup, _FETCHED, n=QUICK, thorough=64),
    "by_relu": Claim(softmax_lookup.softmax_lookup, _EXACT, n=QUICK, thorough=64),
    "by_grid": Claim(softmax_lookup.on_a_grid, _EXACT, n=QUICK, thorough=64),
}
fixed_temperature = Claim(
    softmax_lookup.softmax_lookup.variant(temperature="1 / 2"), _FETCHED, n=range(1, 9), expect="refuted"
)

hops = {
    k: Claim(
        k_hop.variant(k=k),
        Formula(f"letter({'find(' * k}i{')' * k}) + 1", labels="⊥abcde"),
        definitions=FIND,
        n=(0, 1, 2, 6),
        thorough=16,
    )
    for k in (1, 2, 3)
}
_MATCH = "last(k: k <= i and letter(k) // 4 = letter(i) % 4)"
occurrence = {
    "printed": Claim(last_occurrence, Attends("found", f"j = {_MATCH}", where=f"{_MATCH} > 0"), n=4, expect="refuted"),
    "spaced": Claim(last_occurrence.variant(spacing=2), Attends("found", f"j = {_MATCH}", where="i >= 1"), n=4),
}

_TAPE = (
    "moved(i) := count(j: j <= i and Q_R(j)) - count(j: j <= i and Q_L(j))",
    "visited(i) := count(j in 0..n: j < i and moved(j) = moved(i)) > 0",
)
_LAST_VISIT = Attends("visit", to="j = last(k in 0..n: k < i and moved(k) = moved(i))", where="visited(i)")
_GAP = "2 * i * i * i * i * (1 - x(i) * x(i - 1) - y(i) * y(i - 1)) >= 1"
_tape = chain_of_thought.chain_of_thought
tie_breaker = {
    "latest": Claim(_tape, _LAST_VISIT, definitions=_TAPE, n=(1, 2, 7), thorough=16),
    "miss": Claim(_tape, "visited(i)", definitions=_TAPE, n=(1, 2, 7), thorough=16),
    "far_origin": Claim(_tape.variant(origin=5), _LAST_VISIT, definitions=_TAPE, n=range(4, 8), expect="refuted"),
    "gap": Claim(chain_of_thought.neighbours, Holds(_GAP, where="i >= 2"), n=16, thorough=(200, "all")),
    "gap_at_one": Claim(chain_of_thought.neighbours, Holds(_GAP, where="i >= 1"), n=1, expect="refuted"),
}

_COOKBOOK = '"The Transformer Cookbook" (arXiv 2510.00368)'
_DRAFT = '"The Transformer Cookbook" (draft of February 2025)'
_SECOND_HAND = "The recipe comes from other people's accounts of the published text, which was not read."
_SANFORD = 'Sanford, Hsu and Telgarsky, "Transformers, Parallel Computation, and Logarithmic Depth" (arXiv 2402.09268)'
LEDGER = [
    Entry(
        "Chiang and Cholak, PARITY (the authors' code, ndnlp/parity)",
        "Two unmasked layers with the position features i/n and (−1)ⁱ recognise PARITY.",
        proved_by=["published.parity"],
        remark="published.parity[softmax] is about the real softmax, at temperature 1; the other claims are about the "
        "same weights under hard attention. CLS comes first, where the code has it last.",
    ),
    Entry(
        f"{_COOKBOOK} and its draft of February 2025: Dyck-1",
        "Two causal layers without a norm recognise Dyck-1, and a copy for each kind of bracket shuffle-Dyck.",
        proved_by=["published.dyck[output]", "published.dyck[shuffle]"],
        defects=[
            Defect(
                "The draft misses a bad prefix",
                "error",
                "The draft has one layer, so its last position sees only the final balance.",
                "Average the errors in a second layer, as the published version is reported to do.",
                "published.dyck[one_layer]",
            )
        ],
        remark=f"{_SECOND_HAND} The draft was. Acceptance is an exact test for zero, outside the two layers.",
    ),
    Entry(
        f"{_COOKBOOK}: the most-recent induction head",
        "Two layers predict the token that last followed the present one.",
        proved_by=["published.induction[rightmost]"],
        remark=f"{_SECOND_HAND} The tie rule matters: with leftmost or averaged ties the claim is refuted.",
    ),
    Entry(
        f"B-RASP (Yang, Chiang and Angluin) and {_COOKBOOK}: Dyck-1 of depth 2",
        "Strict masks and one winner recognise Dyck-1 of depth 2.",
        proved_by=["published.shallow_dyck[b_rasp]", "published.shallow_dyck[plus]"],
        remark="Neither text was read, so no defect is attributed. Two accounts of the Cookbook print the score as "
        "j/n − (a − 1), where a is 1 at an unpaired bracket. That reading is refuted, by "
        "published.shallow_dyck[minus]; with a plus it is proved.",
    ),
    Entry(
        f"{_DRAFT}: lookup, positions, ties and the conditional",
        "Keys (2j, −j²) fetch a position; (−1)ʲ finds the first position and the predecessor; a small bonus turns "
        "averaged ties into rightmost ones; two ReLUs choose between values in [0, 1].",
        proved_by=["published.gadgets"],
        defects=[
            Defect(
                "The conditional's branches are swapped",
                "typo",
                "In the draft, a true test gives the `else` value.",
                "ReLU(x + p − 1) + ReLU(y − p), as the published version is reported to have.",
                "published.misused[swapped]",
            )
        ],
        remark="Both side conditions are needed: a bonus above the score gap, and a branch above 1, are refuted.",
    ),
    Entry(
        f"Lookup by softmax and rounding (the keys are those of {_DRAFT})",
        "Under softmax the keys (2j, −j²) fetch a bit almost exactly, and rounding makes it exact.",
        proved_by=["published.soft_lookup"],
        remark="The query, the temperatures and the bits are this project's. The query is a running count over i + 1. "
        "Two ReLUs round the result at temperature 1/(3(n + 1)). A fixed grid of b = 2⌈log₂(n + 1)⌉ + 3 bits rounds it "
        "by itself at temperature 1/((b + 3)(n + 1)). The constant temperature 1/2 is refuted, by "
        "published.fixed_temperature.",
    ),
    Entry(
        f"{_SANFORD}: k-hop",
        "Squaring pointers follows k induction hops in logarithmically many layers.",
        proved_by=["published.hops"],
        remark="Checked for k = 1, 2 and 3, with hashes and hard attention where the paper has cosines and softmax.",
    ),
    Entry(
        f"{_SANFORD}: Lemma D.2",
        "One head finds the last key that equals the query, by placing symbols and positions on a circle.",
        proved_by=["published.occurrence[spaced]"],
        defects=[
            Defect(
                "A recent wrong symbol beats an old right one",
                "error",
                "Symbol μ at position j has the angle 2π(Nμ + j)/(NS), for S symbols.",
                "Use 2π(2Nμ + j)/(2NS).",
                "published.occurrence[printed]",
            )
        ],
        remark="Checked for N = S = 4 only, with a rational score that ranks keys as the cosine does. The copy that "
        "was read was a noisy extraction of the text, and the authors have not confirmed the defect.",
    ),
    Entry(
        'Merrill and Sabharwal, "The Expressive Power of Transformers with Chain of Thought" (arXiv 2310.07923): '
        "the tie-breaker",
        "A penalty below 1/(2j⁴) makes the latest position with a matching hash win.",
        proved_by=[f"published.tie_breaker[{name}]" for name in ("latest", "miss", "gap")],
        remark="The recipe comes from other people's accounts, so no defect is attributed. It needs the key at j to "
        "be at most j in size: a head that starts at cell 5 is refuted. The bound on neighbouring hashes, as quoted, "
        "fails at i = 1 (published.tie_breaker[gap_at_one]), which does the construction no harm.",
    ),
]
