"""Values to JSON and back. What JSON lacks is an object whose `type` is listed here."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit import likelihoods, losses, optimize, priors
from bayesfit._data.formula.design import Design
from bayesfit._data.schema import Schema
from bayesfit._distributions.distribution import labelled
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, show
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit.priors._base import ProperPrior
from bayesfit.priors._scipy import FromScipy


def _exported(module: Any) -> dict[str, Any]:
    prefix = module.__name__.removeprefix("bayesfit.")
    return {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}


_OWN = (Schema, Design, Reduced, Counts, Moments, TriangularFactor, Rows, Block, Labels)
_TAGS = {Counts: "Tally", TriangularFactor: "Factor"}
_PUBLIC = _exported(likelihoods) | _exported(priors) | _exported(losses) | _exported(optimize)
_RECORDS: dict[str, Any] = {
    **{_TAGS.get(kind, kind.__name__): kind for kind in _OWN},
    **{name: kind for name, kind in _PUBLIC.items() if is_dataclass(kind)},
    **{
        f"law.{distribution.__name__}": distribution
        for k in _PUBLIC.values()
        for distribution in getattr(k, "_holds", ())
    },
}
"""Dataclasses, stored field by field."""
_NAMES = {kind: name for name, kind in _RECORDS.items()}


def encode(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Index([value])[0]
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else {"type": "float", "value": str(value)}
    if isinstance(value, list):
        return [encode(item) for item in value]
    name, parts = _parts(value)
    return {"type": name} | {key: _encoded(key, part) for key, part in parts.items()}


def _encoded(key: str, part: Any) -> Any:
    """An array's `cells` are plain numbers, and "inf", "-inf" and "nan" where JSON has none."""
    if key != "cells":
        return encode(part)
    if part.dtype.kind == "f" and not (finite := np.isfinite(part)).all():
        part = part.astype(object)
        part[~finite] = [str(cell) for cell in part[~finite]]
    return part.tolist()


def _parts(value: Any) -> tuple[str, dict[str, Any]]:
    if type(value) in _NAMES:
        return _NAMES[type(value)], {f.name: getattr(value, f.name) for f in fields(value)}
    if isinstance(value, FromScipy):
        frozen = value.unlabelled.frozen
        if hasattr(frozen, "dist") and type(frozen.dist) is type(_scipy_family(frozen.dist.name)):
            return "scipy", {"name": frozen.dist.name, "args": frozen.args, "kwds": frozen.kwds}
    elif isinstance(value, ProperPrior) and type(value) in _PUBLIC.values():
        by_position = getattr(value, "by_position", False)
        return "prior", {
            "law": value.unlabelled,
            "labels": value.labels,
            "by_position": by_position,
        }
    if isinstance(value, tuple):
        return "tuple", {"items": list(value)}
    if isinstance(value, Mapping):
        return "dict", {"items": [list(item) for item in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return "array", {"dtype": value.dtype.name, "shape": [*value.shape], "cells": value.ravel()}
    if sparse.issparse(value):
        arrays = {name: getattr(value.tocsr(), name) for name in ("data", "indices", "indptr")}
        return "csr", {"shape": value.shape, **arrays}
    return _index_parts(value) if isinstance(value, pd.Index) else _label_parts(value)


def _index_parts(index: pd.Index) -> tuple[str, dict[str, Any]]:
    if isinstance(index, pd.MultiIndex):
        parts = {"levels": [*index.levels], "codes": [*index.codes], "names": [*index.names]}
        return "multi_index", parts
    if isinstance(index, pd.CategoricalIndex):
        return "categorical_index", {"categories": index.categories, "codes": index.codes,
                                     "ordered": index.ordered, "name": index.name}  # fmt: skip
    if isinstance(index, pd.RangeIndex):
        return "range_index", {"range": [index.start, index.stop, index.step], "name": index.name}
    return "index", {"labels": index.tolist(), "name": index.name}


_AS_TEXT: dict[str, tuple[type, Callable[[str], Any]]] = {
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "decimal": (Decimal, Decimal),
    "uuid": (UUID, UUID),
}


def _label_parts(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, datetime.datetime):
        stamp = pd.Timestamp(value)
        zone = getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)
        return "timestamp", {"value": stamp.isoformat(), "zone": zone, "unit": stamp.unit}
    if isinstance(value, pd.Period):
        return "period", {"ordinal": value.ordinal, "freq": value.freqstr}
    if isinstance(value, pd.Interval):
        return "interval", {"left": value.left, "right": value.right, "closed": value.closed}
    if isinstance(value, bytes):
        return "bytes", {"value": value.hex()}
    for name, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return name, {"value": str(value)}
    what = "a function" if callable(value) and not is_dataclass(value) else "an object"
    raise ModelError(
        f"This fit holds {what} of your own, {getattr(value, '__name__', show(value))}, and a "
        "saved file holds no code. Use pickle if you trust whoever can write to the file."
    )


def _scipy_family(name: str) -> Any:
    from scipy import stats

    family = getattr(stats, name, None)
    return family if isinstance(family, stats.rv_continuous) else None


def _prior(law: Any, labels: Labels, by_position: bool) -> Any:
    prior = labelled(law, labels)
    if not isinstance(prior, ProperPrior):
        raise ValueError("Its law is no prior's.")
    prior.check_values()
    vars(prior).update({"by_position": True} if by_position else {})
    return prior


def _array(dtype: str, shape: list[int], cells: list[Any]) -> Any:
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"An array cannot be of type {dtype}.")
    return np.array(cells, dtype).reshape(shape)


def _csr(shape: tuple[int, int], data: Any, indices: Any, indptr: Any) -> Any:
    matrix = sparse.csr_array((data, indices, indptr), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _timestamp(value: str, zone: str | None, unit: str) -> pd.Timestamp:
    stamp = pd.Timestamp(value).as_unit(unit)
    return stamp.tz_convert(zone) if zone else stamp


_BUILDERS: dict[str, Callable[..., Any]] = {
    **_RECORDS,
    "float": lambda value: float(value),
    "bytes": lambda value: bytes.fromhex(value),
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "array": _array,
    "csr": _csr,
    "prior": _prior,
    "scipy": lambda name, args, kwds: priors.from_scipy(_scipy_family(name)(*args, **kwds)),
    "index": lambda labels, name: pd.Index(labels, name=name, tupleize_cols=False),
    "range_index": lambda range, name: pd.RangeIndex(*range, name=name),
    "multi_index": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "categorical_index": lambda categories, codes, ordered, name: pd.CategoricalIndex(
        pd.Categorical.from_codes(codes, categories, ordered), name=name
    ),
    "timestamp": _timestamp,
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "interval": pd.Interval,
}


def decode(item: Any, field: str) -> Any:
    """The value of an item, which stands at `field` in the document."""
    if isinstance(item, list):
        return [decode(part, field) for part in item]
    if not isinstance(item, dict):
        return item
    parts = {
        key: part if key == "cells" else decode(part, f"{field}.{key}")
        for key, part in item.items()
        if key != "type"
    }
    try:
        if (name := item["type"]) in _AS_TEXT:
            return _AS_TEXT[name][1](item["value"])
        return _BUILDERS[name](**parts)
    except KeyError as error:
        raise ValueError(f"{field}: {error} is missing or is no known type.") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"{field}: {error}") from error
