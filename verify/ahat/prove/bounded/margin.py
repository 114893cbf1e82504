"""The smallest lead of a head's winner over another key, on any word of a length."""

from ahat.derive.piecewise import to_term
from ahat.derive.probes import Inspection
from ahat.kernel.exact import Real, by_value, sign
from ahat.kernel.exact.ranking import dot
from ahat.kernel.exact.rounding import rounded
from ahat.kernel.weights import Attention, visible
from ahat.logic.terms import Term
from ahat.prove.bounded.encoder import Encoder
from ahat.prove.bounded.graph import FALSE, Guard
from ahat.prove.bounded.guarded import Cases
from ahat.prove.bounded.tables import Row


def smallest_margin(inspection: Inspection, encoder: Encoder, head: int, where: Term, own: Term) -> Real | None:
    """`own` is the position that has been proved to win alone. None if no other key is ever visible."""
    graph, positions, layout = encoder.graph, encoder.extent.positions, inspection.derivation.layout
    sublayer = inspection.derivation.model.sublayers[inspection.place]
    assert isinstance(sublayer, Attention)
    query, key = ([to_term(x) for x in inspection.side(side, head)] for side in ("query", "key"))
    keys = {j: encoder.together(key, {"i": j}) for j in positions}
    leads: dict[tuple[Row, Row, Row], list[Guard]] = {}
    for i in positions:
        if (claimed := encoder.truth(where, {"i": i})) == FALSE:
            continue
        seen = positions[visible(sublayer.heads[head].view(encoder.extent.n), i - positions.start, len(positions))]
        queries, holders = encoder.together(query, {"i": i}), _holders(keys, seen)
        for w, winner in encoder.cases(layout.clamp(own), {"i": i}).items():
            for q, asked in queries.items():
                if not encoder.solver.possible(both := graph.all((claimed, winner, asked))):
                    continue
                rivals = {k: graph.any(g for j, g in own_holders if j != w) for k, own_holders in holders.items()}
                for best, has in keys[w].items():
                    if encoder.solver.possible(here := graph.both(both, has)):
                        for rival, present in rivals.items():
                            leads.setdefault((q, best, rival), []).append(graph.both(here, present))
    grid = encoder.extent.grid
    margins = {(q, a, b): rounded(dot(q, a), grid) - rounded(dot(q, b), grid) for q, a, b in leads}
    for case in sorted(margins, key=lambda case: by_value(margins[case])):
        if sign(margins[case]) >= 0 and encoder.solver.satisfiable(graph.any(leads[case])):
            return margins[case]
    return None


def _holders(keys: dict[int, Cases[Row]], seen: range) -> dict[Row, list[tuple[int, Guard]]]:
    holders: dict[Row, list[tuple[int, Guard]]] = {}
    for j in seen:
        for key, guard in keys[j].items():
            holders.setdefault(key, []).append((j, guard))
    return holders
