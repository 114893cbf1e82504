"""The folder that `--certify` writes."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ahat.check.results import Results
from ahat.errors import InputError
from ahat.transformer.text import StrPath, make_folder, write_text

SUFFIX = ".certificate.json"
LONGEST_NAME = 100


def prepare(folder: StrPath | None) -> None:
    """Before any work."""
    if folder is not None:
        make_folder(Path(folder))
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: the folder is read-only")


def _stem(name: str) -> str:
    """The name itself if every file system takes it. Otherwise what is safe of it, and a hash of the whole."""
    safe = re.sub(r"[^\w.,=+\[\]-]+", "_", name, flags=re.ASCII).lstrip(".-")[:LONGEST_NAME]
    safe = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d|)(?=\.|$)", r"_\1", safe)  # Windows keeps these for devices
    return safe if safe == name else f"{safe}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def write(folder: StrPath | None, results: Results, texts: Sequence[str | None]) -> Results:
    """Each claim's certificate, if it has one. Earlier ones of these claims are removed."""
    if folder is None:
        return results
    stems, uses, claims = [_stem(claim.name) for claim in results.claims], Counter[str](), []
    for file in list(Path(folder).glob(f"*{SUFFIX}")):
        if re.sub(r"~\d+$", "", file.name.removesuffix(SUFFIX)) in stems:
            file.unlink()
    for claim, stem, text in zip(results.claims, stems, texts, strict=True):
        uses[stem.lower()] += 1
        name = stem + (f"~{uses[stem.lower()]}" if uses[stem.lower()] > 1 else "") + SUFFIX
        if text is not None:
            write_text(Path(folder, name), text)
        claims.append(replace(claim, certificate=text and name))
    return replace(results, claims=claims)
