"""The parts of the values that JSON lacks: containers, arrays, indexes, labels and SciPy's models.

Each `..._parts` function gives a value's parts in the order in which the table of tags names them,
and the `..._from` function beside it takes them in that order.
"""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayesfit import likelihoods, priors
from bayesfit._numeric import FloatArray, IntArray
from bayesfit.priors._proper import ProperPrior

Parts = tuple[Any, ...]

NUMERIC_KINDS = "biuf"
"""NumPy's codes for booleans, signed and unsigned integers and floats: all that an array may be."""


def text_parts(value: object) -> Parts:
    """For a value that its own text describes exactly, such as a date or a decimal."""
    return (str(value),)


def bytes_parts(value: bytes) -> Parts:
    return (value.hex(),)


def tuple_parts(value: tuple[Any, ...]) -> Parts:
    return (list(value),)


def dict_parts(value: Mapping[Any, Any]) -> Parts:
    """A list of [key, value] pairs, since the keys of a JSON object can only be text."""
    return ([list(pair) for pair in value.items()],)


def is_numeric(array: NDArray[np.generic]) -> bool:
    return array.dtype.kind in NUMERIC_KINDS


def array_parts(array: NDArray[np.generic]) -> Parts:
    return array.dtype.name, list(array.shape), _cells(array.ravel())


def _cells(flat: NDArray[np.generic]) -> list[Any]:
    """Plain numbers, with the texts "inf", "-inf" and "nan" for those that JSON lacks."""
    if flat.dtype.kind != "f":
        return flat.tolist()
    not_finite = ~np.isfinite(flat)
    if not not_finite.any():
        return flat.tolist()
    cells = flat.astype(object)
    cells[not_finite] = [str(cell) for cell in cells[not_finite]]
    return cells.tolist()


def array_from(dtype: str, shape: Sequence[int], cells: Sequence[Any]) -> NDArray[np.generic]:
    if np.dtype(dtype).kind not in NUMERIC_KINDS:
        raise ValueError(f"An array cannot be of type {dtype}.")
    return np.array(cells, dtype).reshape(shape)


def csr_parts(matrix: Any) -> Parts:
    rows = matrix.tocsr()
    return rows.shape, rows.data, rows.indices, rows.indptr


def csr_from(shape: tuple[int, int], data: FloatArray, indices: IntArray, indptr: IntArray) -> Any:
    matrix = sparse.csr_array((data, indices, indptr), shape=shape)
    # SciPy's compiled loops trust the indices, and would read outside the arrays.
    matrix.check_format(full_check=True)
    return matrix


def index_parts(index: pd.Index) -> Parts:
    return index.tolist(), index.name


def index_from(labels: Sequence[Hashable], name: Hashable) -> pd.Index:
    return pd.Index(labels, name=name, tupleize_cols=False)


def range_index_parts(index: pd.RangeIndex) -> Parts:
    return [index.start, index.stop, index.step], index.name


def range_index_from(start_stop_step: Sequence[int], name: Hashable) -> pd.RangeIndex:
    return pd.RangeIndex(*start_stop_step, name=name)


def multi_index_parts(index: pd.MultiIndex) -> Parts:
    return list(index.levels), list(index.codes), list(index.names)


def multi_index_from(
    levels: Sequence[pd.Index], codes: Sequence[IntArray], names: Sequence[Hashable]
) -> pd.MultiIndex:
    return pd.MultiIndex(levels, codes, names=names)


def categorical_index_parts(index: pd.CategoricalIndex) -> Parts:
    return index.categories, index.codes, index.ordered, index.name


def categorical_index_from(
    categories: pd.Index, codes: IntArray, ordered: bool, name: Hashable
) -> pd.CategoricalIndex:
    return pd.CategoricalIndex(pd.Categorical.from_codes(codes, categories, ordered), name=name)


def timestamp_parts(moment: datetime.datetime) -> Parts:
    """The ISO text has the offset from UTC, but not the zone's name, such as Europe/Paris."""
    stamp = pd.Timestamp(moment)
    # zoneinfo calls that name `key`, and pytz calls it `zone`.
    zone = getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)
    return stamp.isoformat(), zone, stamp.unit


def timestamp_from(iso_text: str, zone: str | None, unit: str) -> pd.Timestamp:
    stamp = pd.Timestamp(iso_text).as_unit(unit)
    return stamp.tz_convert(zone) if zone else stamp


def period_parts(period: pd.Period) -> Parts:
    return period.ordinal, period.freqstr


def period_from(ordinal: int, freq: str) -> pd.Period:
    return pd.Period(ordinal=ordinal, freq=freq)


def interval_parts(interval: pd.Interval) -> Parts:
    return interval.left, interval.right, interval.closed


def is_in_scipy(prior: Any) -> bool:
    """Whether a `from_scipy` prior is of a family that can be found again by its name."""
    family = getattr(prior.unlabelled.frozen, "dist", None)  # SciPy's random variables have none.
    return family is not None and type(family) is type(_scipy_family(family.name))


def scipy_prior_parts(prior: Any) -> Parts:
    frozen = prior.unlabelled.frozen
    return frozen.dist.name, frozen.args, frozen.kwds


def scipy_prior_from(name: str, args: Sequence[Any], kwds: Mapping[str, Any]) -> ProperPrior:
    family = _scipy_family(name)
    if family is None:
        raise ValueError(f"SciPy has no continuous distribution named {name!r}.")
    return priors.from_scipy(family(*args, **kwds))


def _scipy_family(name: str) -> Any:
    """The continuous distribution `scipy.stats.<name>`, or None if that is anything else."""
    from scipy import stats

    family = getattr(stats, name, None)
    return family if isinstance(family, stats.rv_continuous) else None


def has_scipy_family(likelihood: Any) -> bool:
    """Whether a `from_scipy` likelihood can be made again from its family's name."""
    try:
        return bool(scipy_likelihood_from(*scipy_likelihood_parts(likelihood)) == likelihood)
    except ValueError:
        return False


def scipy_likelihood_parts(likelihood: Any) -> Parts:
    return likelihood.family.name, likelihood.fixed


def scipy_likelihood_from(name: str, fixed: Mapping[str, float]) -> likelihoods.Likelihood:
    from scipy import stats

    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"SciPy has no distribution named {name!r}.")
    return likelihoods.from_scipy(family, **fixed)


POPULATION_FAMILIES: dict[str, type[priors.Prior]] = {
    "Beta": priors.Beta,
    "Dirichlet": priors.Dirichlet,
    "Gamma": priors.Gamma,
    "Gaussian": priors.Gaussian,
    "InverseGamma": priors.InverseGamma,
}
"""By their names in a file."""


def hierarchical_parts(prior: priors.Hierarchical) -> list[Any]:
    name = next(name for name, family in POPULATION_FAMILIES.items() if family is prior.family)
    return [name, prior.mean, prior.spread, prior.within]


def hierarchical_from(name: str, mean: Any, spread: Any, within: Any) -> priors.Hierarchical:
    return priors.Hierarchical(POPULATION_FAMILIES[name], mean=mean, spread=spread, within=within)
