"""π, exp, log and cos, as opaque atoms with reduced arguments, and the identities that the kernel knows of them."""

from math import lcm

from flint import fmpq, fmpq_poly, fmpz_poly

from ahat.kernel.exact.surd import Atom, Monomial, Real, Surd, factors, leading, root, terms_of, total

LONGEST_PERIOD = 10_000  # for a test of roots of unity


def opaque(function: str, argument: Real) -> Surd:
    return Surd({(1, ((Atom.of(argument, function), 2),)): fmpq(1)})


PI = opaque("pi", 0)
_HALF = fmpq(1, 2)
_COSINES = {fmpq(0): 1, fmpq(1, 6): root(fmpq(3, 4), 1), fmpq(1, 4): root(_HALF, 1), fmpq(1, 3): _HALF, _HALF: 0}


def exp(x: Real) -> Real:
    return opaque("exp", x) if x != 0 else 1


def log(x: Real) -> Real:
    """Of x > 0."""
    if isinstance(x, Surd):
        return opaque("log", x)
    sides = (1, fmpq(x).p), (-1, fmpq(x).q)
    return total(side * power * opaque("log", p) for side, k in sides for p, power in factors(int(k)))


def _split_angle(x: Real) -> tuple[fmpq, Real]:
    """(r, y) with x = rπ + y."""
    r = terms_of(x).get(leading(PI)[0], fmpq(0))
    return r, total((x, -r * PI))


def cos(x: Real) -> Real:
    """It is even, and changes its sign with each π."""
    r, y = _split_angle(x)
    if y != 0 and leading(y)[1] < 0:
        r, y = -r, -y
    side, r = -1 if r.floor() % 2 else 1, r - r.floor()
    if y == 0 and r > _HALF:
        side, r = -side, 1 - r
    return side * (_COSINES[r] if y == 0 and r in _COSINES else opaque("cos", total((r * PI, y))))


def sin(x: Real) -> Real:
    return cos(x - PI * _HALF)


def _as_sum(monomial: Monomial) -> Real:
    """By exp a·exp b = exp(a + b) and 2·cos a·cos b = cos(a + b) + cos(a - b)."""
    radicand, powers = monomial
    exponent = total(atom.value * (halves // 2) for atom, halves in powers if atom.function == "exp")
    cosines: list[Real] = [0]
    for angle in [atom.value for atom, halves in powers if atom.function == "cos" for _ in range(halves // 2)][:12]:
        cosines = [total((known, side * angle)) for known in cosines for side in (1, -1)]
    if len(cosines) == 1 << 12:
        return Surd({monomial: fmpq(1)})
    others = tuple(power for power in powers if power[0].function not in ("exp", "cos"))
    return Surd({(radicand, others): fmpq(1, len(cosines))}) * exp(exponent) * total(map(cos, cosines))


def vanishes(x: Surd) -> bool:
    """Whether the identities show that a polynomial in opaque atoms is 0.

    2·cos(aπ/q) is zᵃ + z^(2q - a) at z = exp(iπ/q), which is a root of the 2q-th cyclotomic polynomial.
    """
    sums: dict[Monomial, list[tuple[fmpq, fmpq]]] = {}  # for each cofactor: its cos(rπ) as r, with their coefficients
    for (radicand, powers), c in terms_of(total(c * _as_sum(m) for m, c in x.terms.items())).items():
        cosines = (p for p in powers if p[0].function == "cos" and p[1] == 2)
        own = next((p for p in cosines if _split_angle(p[0].value)[1] == 0), None)
        r = _split_angle(own[0].value)[0] if own else fmpq(0)
        sums.setdefault((radicand, tuple(p for p in powers if p is not own)), []).append((r, c))
    for summands in sums.values():
        if (q := lcm(*(int(r.q) for r, _ in summands))) > LONGEST_PERIOD:
            return False
        z = fmpq_poly([0, 1])
        if sum(c * (z ** int(r * q) + z ** int(2 * q - r * q)) for r, c in summands) % fmpz_poly.cyclotomic(2 * q):
            return False
    return True
