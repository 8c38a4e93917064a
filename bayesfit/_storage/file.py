"""Writing a fit atomically, and reading it back with its version checked."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bayesfit._data.schema import Schema
from bayesfit._errors import ModelError
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit._storage.checks import check_loaded
from bayesfit._storage.formulas import check_storable
from bayesfit._storage.upgrade import from_version_1
from bayesfit._storage.values import decode, encode
from bayesfit.likelihoods import Likelihood
from bayesfit.optimize import Solver
from bayesfit.priors import Prior

FORMAT, VERSION = "bayesfit", 2
PARTS: dict[str, Any] = {
    "likelihood": Likelihood,
    "prior": Prior,
    "data": Reduced,
    "schema": Schema,
    "solver": Solver | None,
    "seed": int,
}
Built = TypeVar("Built")


def write(path: str | os.PathLike[str], values: Sequence[Any], include_rows: bool) -> None:
    """`values` are the `PARTS`, in order."""
    parts = dict(zip(PARTS, values, strict=True))
    if parts["schema"].design:
        check_storable(parts["schema"].design)
    document = {"format": FORMAT, "version": VERSION}
    document |= {name: encode(parts[name]) for name in PARTS if name != "data"}
    document["data"] = encode(_storable(parts["data"], parts["likelihood"], include_rows))
    _replace(Path(path).expanduser().resolve(), json.dumps(document, allow_nan=False) + "\n")


def _storable(data: Reduced, likelihood: object, include_rows: bool) -> Reduced:
    statistics = data.statistics
    if isinstance(statistics, Rows):
        blocks = statistics.local_blocks("Saving this fit")
        if not include_rows:
            raise ModelError(
                f"This fit of {likelihood!r} keeps its rows, so the file would hold the raw data. "
                "If that is acceptable, pass include_rows=True."
            )
        return replace(data, statistics=Rows(list(blocks)))
    if isinstance(statistics, TriangularFactor) and not include_rows:
        # With fewer rows than columns the root is the centred rows. This leaves only their scatter.
        root = np.linalg.qr(statistics.root, mode="r") if statistics.root.size else statistics.root
        return replace(data, statistics=replace(statistics, root=root))
    return data


def _replace(path: Path, text: str) -> None:
    """The old file stays whole until the new one is safely on disk."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file, so a fit cannot be saved there.")
    draft = path.with_name(f".bayesfit-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], build: Callable[..., Built]) -> Built:
    """`build` of the file's parts."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut short, or is not a JSON file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is JSON, but not a fit that bayesfit saved.")
    if (version := document.get("version")) not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} has format version {version!r}, and this release reads up to version "
            f"{VERSION}. If a newer release wrote it, upgrade bayesfit."
        )
    try:
        with np.errstate(all="ignore"):
            document = from_version_1(document) if version == 1 else document
            parts = {name: decode(document[name], name) for name in PARTS}
            if wrong := [name for name, kind in PARTS.items() if not isinstance(parts[name], kind)]:
                raise ValueError(f"Its {wrong[0]} is of the wrong type.")
            check_loaded(parts["likelihood"], parts["data"], parts["schema"], parts["seed"])
            return build(*parts.values())
    except Exception as error:  # whatever a damaged file trips over
        cause = str(error) if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{path} is damaged or unsafe: {cause}") from error
