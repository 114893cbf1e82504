"""Lemma 7 of Merrill and Sabharwal (arXiv 2505.18948v1): a looped transformer that evaluates threshold circuits."""

from ahat import Builder, Flag, construction
from ahat_models.defects import require_known
from ahat_models.serialisation import ALPHABET, GATES, OPERATIONS

# What a token holds: a gate's value, which may be undefined, or nothing.
FALSE, TRUE, UNDEFINED, NOTHING = VALUES = ("false", "true", "undefined", "nothing")

# Each puts one step back as it is printed.
DEFECTS = (
    "pointer_off_by_one",
    "pointer_runs_on",
    "fetch_ties",
    "gather_ties",
    "no_not",
    "key_counts_start",
    "late_inputs",
    "inputs_gather",
    "no_readout",
    "exact_only",  # every step is repaired, but ties and zeros hold only in real numbers, as under any other defect
)


def definitions(strict: bool = False) -> tuple[str, ...]:
    """The serialisation and its three-valued evaluation, in the claims' syntax. A value is an index into VALUES."""
    return (
        "operation(i) := Q_AND(i) or Q_OR(i) or Q_NOT(i) or Q_MAJ(i)",
        "gate(i) := Q_X(i) or operation(i)",
        "number(i) := count(j: j <= i and gate(j))",
        "input_bit(i) := Q_1(count(j: j <= i and Q_X(j)))",
        'argument(i, j) := Q["&"](j) and number(j) = number(i)',
        'opened(i) := count(j: j <= i and (gate(j) or Q["&"](j)))',
        'pointer(i) := if Q["&"](i) then count(j: opened(j) = opened(i)) - 1 else 0',
        "target(i) := first(j: gate(j) and number(j) = pointer(i))",
        "last_gate := last(j: gate(j))",
        "value[0](i) := if Q_X(i) then (if input_bit(i) then 1 else 0) else if gate(i) then 2 else 3",
        "arguments_with[t](i, x) := count(j: argument(i, j) and value[t](target(j)) = x)",
        f"""holds[t](i) :=
            Q_AND(i) and arguments_with[t](i, 1) = count(j: argument(i, j))
            or Q_OR(i) and arguments_with[t](i, 1) > 0
            or Q_NOT(i) and arguments_with[t](i, 1) = 0
            or Q_MAJ(i) and 2 * arguments_with[t](i, 1) {">" if strict else ">="} count(j: argument(i, j))""",
        """value[t+1](i) :=
            if not operation(i) then value[t](i)
            else if arguments_with[t](i, 2) > 0 then 2
            else if holds[t](i) then 1 else 0""",
    )


@construction(alphabet=ALPHABET, mask="mixed", robust=lambda defects: not defects)
def circuit(m: Builder, rounds: str = "n", strict: bool = False, defects: tuple[str, ...] = ()) -> Flag:
    """Accepts bits followed by a circuit whose last gate has settled on true. `strict` makes MAJ "more than half"."""
    require_known(defects, DEFECTS)
    for text in definitions(strict):
        m.define(text)
    _gate, _input, _pointer = m.token.isin(GATES), m.token == "X", m.token == "&"

    # X gates: the r-th X retrieves the r-th token.
    r = m.count(_input)
    bit = m.fetch(m.token == "1", query=r, key=m.position + int("key_counts_start" in defects), mask="causal")
    bit.means("input_bit(i)")
    _loaded = m.select(bit, TRUE, FALSE)

    # Other gates: an & averages over its segment to get 1/(1 + z), where z is the number of ones that follow it.
    _opens = _pointer if "pointer_runs_on" in defects else _pointer | _gate
    segment = m.count(_opens)
    share = m.average(_opens | m.is_start, key=segment, mask="none")
    z = m.select(_pointer, m.ratio(1 - share, share) + int("pointer_off_by_one" in defects), 0).means("pointer(i)")
    g = m.count(_gate).means("number(i)")

    _undefined = m.select(_gate, UNDEFINED, NOTHING)
    v = m.state(_undefined if "late_inputs" in defects else m.select(_input, _loaded, _undefined), labels=VALUES)
    v.means("value[t](i)")
    with m.loop(rounds):
        # Each & retrieves the value of gate z. Other tokens ask for the start token, which counts as gate 0.
        fetched = m.fetch(v, query=z, key=g, among="fetch_ties" in defects or _gate | m.is_start, mask="none")
        fetched.means("value[t - 1](target(i))")

        # Each gate averages over its arguments. An X and the start token, which have none, attend to themselves.
        _members = _pointer | m.is_start if "inputs_gather" in defects else _pointer | _input | m.is_start
        true, undefined = m.average(
            (fetched == TRUE, fetched == UNDEFINED),
            key=g,
            among="gather_ties" in defects or _members,
            mask="none",
        )
        _half = true > 0.5 if strict else true >= 0.5
        _result = m.case(m.token, {"AND": true >= 1, "OR": true > 0, "NOT": ~(true > 0), "MAJ": _half}, default=False)
        _ruled = m.token.isin([kind for kind in OPERATIONS if kind != "NOT" or "no_not" not in defects])
        v.set(m.select(_result, TRUE, FALSE), when=_ruled)
        v.set(UNDEFINED, when=(undefined > 0) & (_gate if "inputs_gather" in defects else _ruled))
        if "late_inputs" in defects:
            v.set(_loaded, when=_input)

    # The last token is seldom a gate, so it retrieves the last gate's value.
    return v == TRUE if "no_readout" in defects else m.fetch(v == TRUE, key=g, among=_gate | m.is_start, mask="none")
