"""Dyck-1 of depth 2 in B-RASP, after Yang, Chiang and Angluin (2024): strict masks, one winner, and no positions."""

from collections.abc import Callable

from ahat import Builder, Flag, construction

# Whether the nearest position that has the first flag also has the second: to the left (1), or to the right (-1).
Nearest = Callable[[Flag, Flag, int], Flag]


def all_paired(m: Builder, nearest: Nearest) -> Flag:
    """Pairs adjacent brackets, and then what becomes adjacent."""
    _anywhere, _opens, _closes = m.constant(True), m.token == "(", m.token == ")"
    inner = (_opens & nearest(_anywhere, _closes, -1)) | (_closes & nearest(_anywhere, _opens, 1))
    outer = (_opens & nearest(~inner, _closes, -1)) | (_closes & nearest(~inner, _opens, 1))
    paired = inner | outer
    return paired & ~m.fetch(~paired, among=~paired, mask="causal", ties="rightmost")


@construction(alphabet="()", mask="mixed", bos=None)
def b_rasp(m: Builder) -> Flag:
    def nearest(among: Flag, wanted: Flag, direction: int) -> Flag:
        # With no such position some other one wins, so the condition is fetched too.
        if direction > 0:
            return m.fetch(among & wanted, among=among, mask="strict", ties="rightmost")
        return m.fetch(among & wanted, among=among, mask="strict-future", ties="leftmost")

    return all_paired(m, nearest)
