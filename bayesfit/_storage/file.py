"""Writing a fit atomically, and reading it back with its version and its values checked."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar

import numpy as np

from bayesfit._data.schema import Schema
from bayesfit._errors import ModelError
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit._storage.checks import check_loaded
from bayesfit._storage.codec import Json, decode, encode
from bayesfit._storage.formulas import check_storable
from bayesfit._storage.upgrade import from_version_1
from bayesfit.likelihoods import Likelihood
from bayesfit.optimize import Solver
from bayesfit.priors import Prior

FORMAT = "bayesfit"
VERSION = 2
PARTS: Mapping[str, type | UnionType] = {
    "likelihood": Likelihood,
    "prior": Prior,
    "data": Reduced,
    "schema": Schema,
    "solver": Solver | None,
    "seed": int,
    "start": dict | None,
}
"""The top-level fields beside `format` and `version`, in the order in which a fit takes them."""
OPTIONAL = {"start": None}
"""A file leaves out such a field if it has this value."""

Built = TypeVar("Built")


def write(path: str | os.PathLike[str], values: Sequence[Any], include_rows: bool) -> None:
    """Save a fit. `values` are its `PARTS`, in order."""
    likelihood, prior, data, schema, solver, seed, start = values
    if schema.design is not None:
        check_storable(schema.design)
    # The data goes last, so that the model is at the top of a long file.
    document = {
        "format": FORMAT,
        "version": VERSION,
        "likelihood": encode(likelihood),
        "prior": encode(prior),
        "schema": encode(schema),
        "solver": encode(solver),
        "seed": encode(seed),
    }
    if start is not None:
        document["start"] = encode(start)
    if len(schema.keys) > 1 and schema.has_group_terms and not include_rows:
        raise ModelError(
            "With several grouping columns a fit keeps each combination of them apart, which is "
            "often one row, so the file would hold the raw data. If that is acceptable, pass "
            "include_rows=True."
        )
    document["data"] = encode(_data_to_store(data, likelihood, include_rows))
    text = json.dumps(document, allow_nan=False) + "\n"
    _write_atomically(Path(path).expanduser().resolve(), text)


def _data_to_store(data: Reduced, likelihood: Likelihood, include_rows: bool) -> Reduced:
    """The data in a form that holds no raw rows, unless the user has allowed them."""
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
        span = None if data.span is None else data.span.rounded()
        return replace(data, statistics=_with_rows_hidden(statistics), span=span)
    return data


def _with_rows_hidden(factor: TriangularFactor) -> TriangularFactor:
    """The same scatter matrix, from a root that is triangular.

    With fewer rows than columns, the root is the centred rows themselves. If root = QR, then
    root'root = R'R, so R serves as well, and the rows cannot be had from it without Q.
    """
    if not factor.root.size:
        return factor
    return replace(factor, root=np.asarray(np.linalg.qr(factor.root, mode="r")))


def _write_atomically(path: Path, text: str) -> None:
    """Write a draft beside the file, and rename it over the file once it is safely on disk."""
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
        error.filename = str(path)  # The draft's name would mean nothing to the user.
        raise
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], build: Callable[..., Built]) -> Built:
    """Load a fit: `build` is called with the file's `PARTS`, in order."""
    document = _read_document(path)
    is_old = document["version"] < VERSION
    try:
        # Damaged numbers may overflow on their way to the check that refuses them.
        with np.errstate(all="ignore"):
            if is_old:
                document = from_version_1(document)
            return build(*_checked_parts(document))
    except Exception as error:  # A damaged file can trip over anything.
        cause = str(error) if isinstance(error, ValueError) else repr(error)
        if is_old:
            cause += f" (The file is of an older format. Fields are named as in format {VERSION}.)"
        raise ValueError(f"{path} is damaged or unsafe: {cause}") from error


def _read_document(path: str | os.PathLike[str]) -> dict[str, Json]:
    """The file's JSON, if it is a fit in a format that this release knows."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut short, or is not a JSON file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is JSON, but not a fit that bayesfit saved.")
    version = document.get("version")
    if version not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} has format version {version!r}, and this release reads up to version "
            f"{VERSION}. If a newer release wrote it, upgrade bayesfit."
        )
    return document


def _checked_parts(document: Mapping[str, Json]) -> list[Any]:
    document = {**OPTIONAL, **document}
    parts = {name: decode(document[name], name) for name in PARTS}
    for name, kind in PARTS.items():
        if not isinstance(parts[name], kind):
            raise ValueError(f"Its {name} is of the wrong type.")
    check_loaded(parts["likelihood"], parts["data"], parts["schema"], parts["seed"])
    return list(parts.values())
