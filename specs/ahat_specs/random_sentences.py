"""Seeded random sentences, for claims, tests and benchmarks that were not tuned to their subject."""

from random import Random


def sentence(seed: int, variables: int, size: int = 5) -> str:
    """Over a and b, with sums, counts and bit. It has about `size` atoms, and binds all its variables around them."""
    random, names = Random(f"{seed} {variables}"), "ijklm"[:variables]

    def simple(scope: str) -> str:
        return random.choice(scope) if random.random() < 0.8 else random.choice(["1", "2", "n"])

    def term(scope: str, budget: int) -> str:
        kind = random.random()
        if kind < 0.6:
            return simple(scope)
        if kind < 0.72:
            return f"{simple(scope)} {random.choice('+-')} {random.randint(1, 3)}"
        if kind < 0.87 or not budget:
            return f"{simple(scope)} {random.choice('+-')} ({term(scope, 0)})"
        name = random.choice(names)
        return f"count({name}: {formula(scope + name, 2, budget - 1)})"

    def atom(scope: str, budget: int) -> str:
        kind = random.random()
        if kind < 0.55:
            return f"Q_{random.choice('ab')}({term(scope, budget)})"
        if kind < 0.65:
            return f"bit({term(scope, budget)}, {term(scope, budget)})"
        return f"{term(scope, budget)} {random.choice(['=', '!=', '<', '<=', '>', '>='])} {term(scope, budget)}"

    def quantified(scope: str, atoms: int, budget: int) -> str:
        fresh = [name for name in names if name not in scope] or random.sample(names, len(names))
        kind = random.choice(["exists", "forall", "most"])
        bound = fresh[: 2 if kind == "most" and random.random() < 0.5 else 1]
        return f"({kind} {', '.join(bound)}. {formula(scope + ''.join(bound), atoms, budget)})"

    def formula(scope: str, atoms: int, budget: int) -> str:
        if not scope or random.random() < (0.15 if set(scope) == set(names) else 0.7 if atoms < size else 1):
            return quantified(scope, atoms, budget)
        if atoms == 1:
            return f"{'not ' * (random.random() < 0.2)}{atom(scope, budget)}"
        left = random.randint(1, atoms - 1)
        connective = random.choice(["and", "or", "->", "<->"])
        return f"({formula(scope, left, budget)} {connective} {formula(scope, atoms - left, budget)})"

    return formula("", size, 1)[1:-1]
