"""Lets the objects of every layer show themselves in Jupyter."""

from typing import Any


class Displayed:
    def _repr_html_(self: Any) -> str:
        # Jupyter asks the object itself, so this import must go up. The layer contract lists it as its one exception.
        from ahat.report.notebook import display

        return display(self)
