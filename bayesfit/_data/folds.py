"""Cross-validation folds. A fold is one more group key, so any source of rows reduces by fold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._data.levels import drop_unused_levels, with_used_levels
from bayesfit._errors import ModelError, check_size
from bayesfit._numeric import FloatArray, IntArray, slices

MOST_FOLDS = 10_000
"""Enough to leave out one row at a time wherever that is affordable."""
GROUP_CELLS = 20
"""The least memory that one group of one fold takes, counted in numbers."""
_SHARING_COPIES = 4
"""Arrays with an entry for each copy of a row, which sharing out the rows' frequencies takes."""
_SHARED_CELLS = 2**15
"""Rows times folds that are shared out at one time, so that no table of them all is made."""


@dataclass(frozen=True)
class KFold:
    """Random folds of equal size, for data whose length is not known in advance.

    Observations are dealt out like cards, one to each fold in a round, and each round starts at a
    random fold. An observation's fold then depends only on its position. It is the same however
    the rows are cut into chunks, and whether they are repeated or have a `frequency`.
    """

    count: int
    seed: int

    def fold(self, positions: IntArray) -> IntArray:
        """The fold of the observation at each position."""
        rounds, turns = np.divmod(positions, self.count)
        return (self._first_fold(rounds) + turns) % self.count

    def shares(self, ends: IntArray) -> IntArray:
        """How many of the first `end` observations go to each fold, with a row for each end."""
        full_rounds, left_over = np.divmod(ends, self.count)
        first_fold = self._first_fold(full_rounds)
        turn_of_fold = (np.arange(self.count) - first_fold[:, None]) % self.count
        has_had_turn = turn_of_fold < left_over[:, None]
        return full_rounds[:, None] + has_had_turn

    def _first_fold(self, rounds: IntArray) -> IntArray:
        """The fold at which each round starts: a hash of the round's number and the seed."""
        salt = pd.util.hash_array(np.array([self.seed % 2**64], np.uint64))
        hashes = pd.util.hash_array(rounds.astype(np.uint64) ^ salt)
        return (hashes % self.count).astype(np.intp)


def check_fold_count(count: int) -> None:
    if count > MOST_FOLDS:
        raise ModelError(f"There are {count:,} folds, over the limit of {MOST_FOLDS:,}.")


def by_fold(batch: Batch, k_fold: KFold | None, seen: float) -> Batch:
    """The batch with the fold as its first group key.

    `k_fold` deals the folds, going on from the `seen` observations of earlier chunks. Without it
    they are in the batch's "folds" column.
    """
    if k_fold is None:
        folds = batch.columns["folds"]
        assert folds.levels is not None
        check_fold_count(len(folds.levels))
        return _with_first_key(batch, folds)

    if "frequency" in batch.columns:
        batch, codes = _shared_among_folds(batch, k_fold, int(seen))
    else:
        codes = k_fold.fold(int(seen) + np.arange(batch.size))
    # A short chunk may leave some of the folds without rows.
    folds = Column("fold", codes, batch.place, pd.RangeIndex(k_fold.count), has_slots=True)
    return _with_first_key(batch, with_used_levels(folds))


def _shared_among_folds(batch: Batch, k_fold: KFold, seen: int) -> tuple[Batch, IntArray]:
    """A copy of each row for every fold that gets some of its frequency, and the copies' folds."""
    what = f"Sharing {batch.size:,} rows' frequencies among {k_fold.count:,} folds"
    frequency = batch.get("frequency")
    most_copies = np.minimum(frequency, k_fold.count).sum()
    check_size(_SHARING_COPIES * most_copies, what, "Use fewer folds.")
    # Row i stands for the observations from bounds[i] up to bounds[i + 1].
    bounds = seen + np.cumsum(np.append(0, frequency), dtype=np.int64)
    copies = []
    for part in slices(batch.size, _SHARED_CELLS / k_fold.count):
        table = np.diff(k_fold.shares(bounds[part.start : part.stop + 1]), axis=0)
        rows, folds = np.nonzero(table)
        copies.append((part.start + rows, folds, table[rows, folds]))
    rows, folds, shares = map(np.concatenate, zip(*copies))
    return _repeated(batch, rows, shares.astype(float)), folds


def _repeated(batch: Batch, rows: IntArray, frequency: FloatArray) -> Batch:
    """The batch's rows at these positions, with a new frequency each."""
    kept = batch.place.kept
    place = replace(batch.place, kept=rows if kept is None else kept[rows])
    columns = {role: column.subset(place, rows) for role, column in batch.columns.items()}
    columns["frequency"] = Column("frequency", frequency, place)
    codes = None if batch.codes is None else batch.codes[rows]
    return replace(batch, size=len(rows), place=place, columns=columns, codes=codes)


def _with_first_key(batch: Batch, folds: Column) -> Batch:
    """The batch with a group for each pair of a fold and one of its present groups."""
    assert folds.levels is not None
    if batch.groups is None:
        groups = folds.levels.rename("fold")
        return replace(batch, codes=folds.values, groups=groups, has_slots=False)

    key = Column("by", batch.codes, batch.place, batch.groups, has_slots=batch.has_slots)
    if key.has_slots:
        key = drop_unused_levels(key)
    assert key.levels is not None
    groups = _every_pair(folds.levels, key.levels)
    codes = folds.values * len(key.levels) + key.values
    return replace(batch, codes=codes, groups=groups, has_slots=False)


def _every_pair(folds: pd.Index, groups: pd.Index) -> pd.MultiIndex:
    """All the groups under the first fold, then all of them under the second, and so on."""
    what = f"{len(folds):,} folds of {len(groups):,} groups"
    check_size(GROUP_CELLS * len(folds) * len(groups), what, "Use fewer folds.")
    if not isinstance(groups, pd.MultiIndex):
        groups = pd.MultiIndex([groups], [np.arange(len(groups))], names=groups.names)
    fold_codes = np.repeat(np.arange(len(folds)), len(groups))
    key_codes = np.tile(groups.codes, len(folds))
    return pd.MultiIndex(
        levels=[folds, *groups.levels],
        codes=[fold_codes, *key_codes],
        names=["fold", *groups.names],
    )
