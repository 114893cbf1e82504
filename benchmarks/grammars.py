"""The reach of claims that a context-free grammar states."""

from ahat import Claim, Grammar, construction
from harness import main, proof

VALUES = """
T -> 1 | F~ | TT& | TE"|" | ET"|"
F -> 0 | T~ | FF"|" | FE& | EF&
E -> T | F
"""


@construction(alphabet="([)]")
def brackets(m):
    """An opener stands just after the last earlier position that is no deeper than its closer."""
    depth = m.count(m.token.isin("([")) - m.count(m.token.isin(")]"))
    opener = m.at(m.last(m.position, key=depth, order="<=", mask="strict", default=0) + 1, m.token)
    clash = m.table(lambda left, right: left + right in ("(]", "[)"), opener, m.token)
    return (depth == 0) & (m.min(depth, default=0) >= 0) & ~m.exists(clash)


@construction(alphabet="01&|~")
def postfix(m):
    """An operator's left operand ends at the last earlier position with a stack as high as its own."""
    height = m.count(m.token.isin("01")) - m.count(m.token.isin("&|"))
    left_end = m.last(m.position, key=height, mask="strict", default=0)
    value = m.state(False)
    with m.loop("n"):
        left, right = m.at(left_end, value), m.at(m.position - 1, value)
        value.set(m.case(m.token, {"1": True, "&": left & right, "|": left | right, "~": ~right}, default=False))
    return value


def reach(_):
    claims = {
        "Dyck-2": Claim(brackets, Grammar("S -> (S)S | [S]S | ε")),
        "postfix formulas": Claim(postfix, Grammar(VALUES), definitions=[VALUES], assume="E(1, n)"),
    }
    for name, claim in claims.items():
        yield proof(name, [claim], 12, 30)
        yield proof(name, [claim], 16)


if __name__ == "__main__":
    main(__doc__, [reach])
