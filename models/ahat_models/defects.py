"""Defects: names for the steps of a construction that can be put back as the paper prints them."""

from collections.abc import Collection

from ahat import InputError


def require_known(defects: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(defects) - set(known)):
        raise InputError(f"there is no defect {unknown[0]!r}; they are {', '.join(known)}")


def with_defects(name: str, defects: Collection[str]) -> str:
    return name + "".join(f" [{defect}]" for defect in defects)
