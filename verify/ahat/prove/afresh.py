"""Lets one process prove claim after claim, each as if it were the first."""

import gc
import sys

from ahat.derive import piecewise
from ahat.logic import terms

_LAYERS = ("ahat.logic", "ahat.derive", "ahat.execute", "ahat.prove")


def start_afresh() -> None:
    """Terms are ordered by age, and that order steers the derivation and the solvers. So none may be left over."""
    for module in [module for name, module in sys.modules.items() if name.startswith(_LAYERS)]:
        for own in vars(module).values():
            if not isinstance(own, type) and hasattr(own, "cache_clear"):
                own.cache_clear()
    piecewise.forget()
    terms.forget_unused()
    gc.freeze()  # what is left would only slow the next collection
