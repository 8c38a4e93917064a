"""Reading a Dask DataFrame: partitions are reduced where they are, and merged in a tree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd

from bayesfit._data.frames import as_frame
from bayesfit._data.schema import Schema
from bayesfit._errors import DataError, ModelError
from bayesfit._fit.reading import Part, Reader
from bayesfit._numeric import Array
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.remote import Remote, later, tree_total
from bayesfit._statistics.rows import Block, Rows


@dataclass(frozen=True, eq=False)
class _Summary:
    """What travels from some partitions. It holds no rows."""

    part: Part | None
    lengths: tuple[int, ...]
    counts: tuple[float, ...]
    """Each partition's observations: NaN if it could not be read."""

    def merge(self, other: "_Summary") -> "_Summary":
        part = self.part.merge(other.part) if self.part and other.part else self.part or other.part
        return _Summary(part, self.lengths + other.lengths, self.counts + other.counts)


def _summarise(reader: Reader, seen: float, frame: Any) -> _Summary:
    if not len(frame):
        return _Summary(None, (0,), (0,))
    try:
        reduced, schema = reader(frame, 0, seen)
    except DataError:  # its row cannot be named until the earlier partitions are counted
        return _Summary(None, (len(frame),), (np.nan,))
    if isinstance(reduced.statistics, Rows):
        reduced = replace(reduced, statistics=Rows([]))
    return _Summary(Part(reduced, schema), (len(frame),), (reduced.n.sum(),))


def _summary(reader: Reader, frames: Sequence[Any], seen: Array) -> _Summary:
    tasks = [later(partial(_summarise, reader, k), frame) for k, frame in zip(seen, frames)]
    summary: _Summary = tree_total(tasks, _Summary.merge)
    return summary


def _block(reader: Reader, seen: float, whole: Reduced, frame: Any) -> Block:
    """A partition's rows, numbered by the groups, classes and columns of the whole."""
    rows = reader(frame, 0, seen)[0].like(whole).statistics
    assert isinstance(rows, Rows)
    return rows.whole


def _refuse(reader: Reader, start: int, frame: Any) -> None:
    reader(frame, start)


def read_partitions(reader: Reader, data: Any) -> tuple[Reduced, Schema]:
    if not hasattr(data, "columns"):
        raise DataError(f"data= takes a Dask DataFrame, not a Dask {type(data).__name__}.")
    no_rows = as_frame(pd.DataFrame(columns=data.columns))
    reader = reader.for_parts(no_rows)
    needed = reader.schema.columns_needed(reader.inputs, no_rows)
    frames = data[needed].to_delayed()
    seen = np.zeros(len(frames))
    whole = _summary(reader, frames, seen)
    if len(needed) < len(data.columns) and _may_have_blank_rows(whole, reader, len(needed)):
        frames = data.to_delayed()
        seen = np.zeros(len(frames))
        whole = _summary(reader, frames, seen)
    if (unread := np.flatnonzero(np.isnan(whole.counts))).size:
        j = unread[0]
        dask.compute(later(partial(_refuse, reader, sum(whole.lengths[:j])), frames[j]))
        raise DataError(f"Partition {j} changed while it was being read.")
    if reader.k_fold:  # a row's fold depends on how many came before it
        seen = np.cumsum(whole.counts) - whole.counts
        whole = _summary(reader, frames, seen)
    if whole.part is None:
        return Part(*reader(data[needed].head(0))).finished(reader)
    reduced = whole.part.reduced
    if isinstance(reduced.statistics, Rows):
        if reader.keep_rows and not reader.k_fold and "folds" not in reader.inputs:
            raise ModelError("SGD needs the rows in one process. With Dask, leave solver= out.")
        filled = np.flatnonzero(whole.lengths)
        blocks = [later(partial(_block, reader, seen[j], reduced), frames[j]) for j in filled]
        reduced = replace(reduced, statistics=Remote(blocks))
    return Part(reduced, whole.part.schema).finished(reader)


def _may_have_blank_rows(whole: _Summary, reader: Reader, width: int) -> bool:
    """A row is skipped only if it is empty in every column, which the needed ones cannot show."""
    if reader.schema.missing == "drop":
        return False
    if width == 1:  # then a gap was refused
        return bool(np.isnan(whole.counts).any())
    return whole.part is not None and whole.part.reduced.blank > 0
