"""Reading a Dask DataFrame: partitions are reduced where they are, and merged in a tree."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np

from bayesfit._data.schema import Schema
from bayesfit._errors import DataError, ModelError
from bayesfit._fit.reading import Reader, close_levels, join_schemas
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.remote import Remote, later, tree_total
from bayesfit._statistics.rows import Block, Rows


@dataclass(frozen=True, eq=False)
class _Summary:
    """What travels from some partitions. It holds no rows."""

    reduced: Reduced | None
    schema: Schema | None
    lengths: tuple[int, ...]
    counts: tuple[float, ...]
    """Each partition's observations: NaN if it could not be read."""

    def merge(self, other: "_Summary") -> "_Summary":
        whole = self if self.reduced else other
        if self.reduced and other.reduced and self.schema and other.schema:
            schema = join_schemas(self.schema, other.schema)
            whole = replace(self, reduced=self.reduced.merge(other.reduced), schema=schema)
        lengths, counts = self.lengths + other.lengths, self.counts + other.counts
        return replace(whole, lengths=lengths, counts=counts)


def _summarise(reader: Reader, seen: float, frame: Any) -> _Summary:
    if not len(frame):
        return _Summary(None, None, (0,), (0,))
    try:
        reduced, schema = reader(frame, 0, seen)
    except DataError:  # its row cannot be named until the earlier partitions are counted
        return _Summary(None, None, (len(frame),), (np.nan,))
    if isinstance(reduced.statistics, Rows):
        reduced = replace(reduced, statistics=Rows([]))
    return _Summary(reduced, schema, (len(frame),), (reduced.n.sum(),))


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
    reader, frames = reader.for_parts().for_columns(data.columns), data.to_delayed()
    seen = np.zeros(len(frames))

    def summarise() -> _Summary:
        tasks = [later(partial(_summarise, reader, k), frame) for k, frame in zip(seen, frames)]
        summary: _Summary = tree_total(tasks, _Summary.merge)
        return summary

    whole = summarise()
    for j in np.flatnonzero(np.isnan(whole.counts))[:1]:
        dask.compute(later(partial(_refuse, reader, sum(whole.lengths[:j])), frames[j]))
        raise DataError(f"Partition {j} changed while it was being read.")
    if reader.deal:  # a row's fold depends on how many came before it
        seen = np.cumsum(whole.counts) - whole.counts
        whole = summarise()
    reduced, schema = whole.reduced, whole.schema
    if reduced is None or schema is None:
        reduced, schema = reader(data.head(0))
    elif isinstance(reduced.statistics, Rows):
        if reader.keep_rows and not reader.deal and "folds" not in reader.inputs:
            raise ModelError("SGD needs the rows in one process. With Dask, leave solver= out.")
        filled = np.flatnonzero(whole.lengths)
        blocks = [later(partial(_block, reader, seen[j], reduced), frames[j]) for j in filled]
        reduced = replace(reduced, statistics=Remote(blocks))
    return close_levels(reduced, schema) if reader.open_levels else (reduced, schema)
