"""Cross-validation folds. A fold is one more group key, so any source of rows reduces by fold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._data.labels import drop_vanished_levels
from bayesfit._errors import ModelError, check_size
from bayesfit._numeric import Array

MOST_FOLDS = 10_000
"""Enough to leave out one row at a time wherever that is affordable."""
GROUP_CELLS = 20
"""What one group of one fold costs at the least, counted in numbers."""


@dataclass(frozen=True)
class KFold:
    """Observations are dealt out like cards, each round starting at a random fold.

    A fold then depends only on an observation's position, however the rows are split or counted.
    """

    count: int
    seed: int

    def _first(self, rounds: Array) -> Array:
        salt = pd.util.hash_array(np.array([self.seed % 2**64], np.uint64))
        return (pd.util.hash_array(rounds.astype(np.uint64) ^ salt) % self.count).astype(np.intp)

    def fold(self, positions: Array) -> Array:
        rounds, turn = np.divmod(positions, self.count)
        return (self._first(rounds) + turn) % self.count

    def shares(self, ends: Array) -> Array:
        """How many of the observations before each end went to each fold."""
        rounds, turn = np.divmod(ends[:, None], self.count)
        place = (np.arange(self.count) - self._first(rounds[:, 0])[:, None]) % self.count
        return rounds + (place < turn)


def check_fold_count(count: int) -> None:
    if count > MOST_FOLDS:
        raise ModelError(f"There are {count:,} folds, over the limit of {MOST_FOLDS:,}.")


def by_fold(batch: Batch, k_fold: KFold | None, seen: float) -> Batch:
    """The batch with the fold as its first key: dealt, or else as its `folds` column says."""
    if k_fold is None:
        folds, labels = batch.columns["folds"].values, batch.columns["folds"].levels
        check_fold_count(len(labels if labels is not None else ()))
    elif "frequency" in batch.columns:
        what = f"Sharing {batch.size:,} rows' frequencies among {k_fold.count:,} folds"
        check_size(4 * batch.size * k_fold.count, what, "Use fewer folds.")
        ends = int(seen) + np.cumsum(np.append(0, batch.get("frequency")), dtype=np.int64)
        shares = np.diff(k_fold.shares(ends), axis=0)
        (rows, folds), labels = np.nonzero(shares), pd.RangeIndex(k_fold.count)
        batch = _repeated(batch, rows, shares[rows, folds].astype(float))
    else:
        folds, labels = k_fold.fold(int(seen) + np.arange(batch.size)), pd.RangeIndex(k_fold.count)
    assert labels is not None
    if isinstance(batch.groups, pd.RangeIndex):
        key = drop_vanished_levels(Column("by", batch.codes, batch.place, batch.groups))
        batch = replace(batch, codes=key.values, groups=key.levels)
    if batch.groups is None:
        return replace(batch, codes=folds, groups=labels.rename("fold"))
    keys, count = batch.groups, len(batch.groups)
    what = f"{len(labels):,} folds of {count:,} groups"
    check_size(GROUP_CELLS * len(labels) * count, what, "Use fewer folds.")
    if not isinstance(keys, pd.MultiIndex):
        keys = pd.MultiIndex([keys], [np.arange(count)], names=keys.names)
    codes = [np.repeat(np.arange(len(labels)), count), *np.tile(keys.codes, len(labels))]
    groups = pd.MultiIndex([labels, *keys.levels], codes, names=["fold", *keys.names])
    return replace(batch, codes=folds * count + batch.codes, groups=groups)


def _repeated(batch: Batch, rows: Array, frequency: Array) -> Batch:
    kept = batch.place.kept
    place = replace(batch.place, kept=rows if kept is None else kept[rows])
    columns = {role: column.subset(place, rows) for role, column in batch.columns.items()}
    columns["frequency"] = Column("frequency", frequency, place)
    codes = None if batch.codes is None else batch.codes[rows]
    return replace(batch, size=len(rows), place=place, columns=columns, codes=codes)
