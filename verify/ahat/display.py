"""Lets the objects of every layer show themselves in Jupyter."""

from importlib import import_module


class Displayed:
    def _repr_html_(self) -> str:
        # By name, since reports rest on every other layer and are not needed outside a notebook.
        return str(import_module("ahat.report.notebook").display(self))
