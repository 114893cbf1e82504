"""What the transformations of a model's tree share."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator

from ahat import Layer, Repeat, Transformer

Item = Layer | Repeat


def top(model: Transformer) -> list[Item]:
    """The model as one list, in which the block `loop` is a repeat like any other."""
    return [node.item for node in model.tree]


def flattened(items: Iterable[Item]) -> Iterator[Layer]:
    """Each sublayer once, in or out of a repeat."""
    for item in items:
        yield from flattened(item.body) if isinstance(item, Repeat) else [item]


def numerics(model: Transformer) -> dict[str, str]:
    """What it has beyond exact numbers and hard attention under a mask, by place."""
    found = {"round": "rounding"} if model.round else {}
    for place, head in model.heads.items():
        kinds = {"temperature": "softmax", "window": "a window", "rotary": "rotary positions"}
        found |= {f"{place}.{key}": kind for key, kind in kinds.items() if getattr(head, key)}
    return found


def short_name(place: str) -> str:
    """`setup[2].body[0]` as the identifier `setup2_body0`."""
    return re.sub(r"[\[\]]", "", place).replace(".", "_")


def cost(items: Iterable[Item], own: Callable[[Item], int], each_round: int = 0, once: int = 0) -> str:
    """An expression in n: the sum of each item's `own` cost, as often as a run reaches the item.

    Each round of a repeat adds `each_round`, and the whole adds `once`.
    """
    terms = []
    for item in items:
        once += own(item)
        if isinstance(item, Repeat) and (body := cost(item.body, own, each_round, each_round)) != "0":
            terms.append(f"{body if body.isdigit() else f'({body})'}*({ast.unparse(item.count.tree)})")
    return " + ".join([str(once), *terms])
