"""Reading a Dask DataFrame: partitions are reduced where they are, and merged in a tree.

One pass over the columns that the model uses is normally enough. A model that has no sufficient
statistic leaves its rows on the workers, as tasks, unless they are few enough to fetch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import dask
import numpy as np
import pandas as pd

from bayesfit._data.frames import as_frame
from bayesfit._data.schema import Schema
from bayesfit._errors import DataError, ModelError
from bayesfit._fit.reading import Part, Reader
from bayesfit._numeric import FloatArray
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.remote import Remote, later, tree_total
from bayesfit._statistics.rows import Block, Rows

MOST_FETCHED_CELLS = 2**22
"""Rows of up to this many numbers, 32 MB, are brought to the client. A pass over them then takes
about as long as a cluster needs to schedule one, and a fit may make thousands of passes."""
CELLS_BESIDE_X = 4
"""The numbers that a row has beside X: its y, weight and group, and an input such as trials."""


@dataclass(frozen=True, eq=False)
class _Summary:
    """What the workers send back about a run of partitions."""

    part: Part | None
    """Their statistics and labels, or None if no rows were read."""
    lengths: tuple[int, ...]
    """Each partition's number of rows."""
    counts: tuple[float, ...]
    """Each partition's number of observations, or NaN if its data was refused."""
    kept: int = 0
    """How many rows the model keeps, of all these partitions."""

    @property
    def has_refusals(self) -> bool:
        return bool(np.isnan(self.counts).any())

    def merge(self, other: "_Summary") -> "_Summary":
        """The summary of this run of partitions and the next."""
        if self.part is None:
            part = other.part
        elif other.part is None:
            part = self.part
        else:
            part = self.part.merge(other.part)
        lengths, counts = self.lengths + other.lengths, self.counts + other.counts
        return _Summary(part, lengths, counts, self.kept + other.kept)


def read_partitions(reader: Reader, data: Any) -> tuple[Reduced, Schema]:
    """The statistics of a Dask DataFrame, and the schema that has seen all of it."""
    if not hasattr(data, "columns"):
        raise DataError(f"data= takes a Dask DataFrame, not a Dask {type(data).__name__}.")
    no_rows = as_frame(pd.DataFrame(columns=data.columns))
    reader = reader.for_parts(no_rows)
    needed = reader.schema.columns_needed(reader.inputs, no_rows)

    partitions, summary = _first_pass(reader, data, needed)
    if summary.has_refusals:
        _raise_first_refusal(reader, partitions, summary)
    seen = np.zeros(len(partitions))
    if reader.k_fold is not None:
        # A row's fold depends on how many observations came before it, which is known only now.
        seen = np.cumsum(summary.counts) - summary.counts
        summary = _summarise_all(reader, partitions, seen)

    whole = summary.part
    if whole is None:
        whole = Part(*reader(data[needed].head(0)))
    elif whole.reduced.rows is not None:
        rows: Rows = _rows_on_workers(reader, partitions, summary.lengths, seen, whole.reduced)
        if summary.kept * (len(whole.reduced.features) + CELLS_BESIDE_X) <= MOST_FETCHED_CELLS:
            rows = _fetched(rows)
        whole = Part(replace(whole.reduced, statistics=rows), whole.schema)
    return whole.finished(reader)


def _first_pass(reader: Reader, data: Any, needed: Sequence[Any]) -> tuple[Sequence[Any], _Summary]:
    """The partitions as tasks, and their summary.

    Only the `needed` columns are loaded, unless some row is empty in all of those. Such a row is
    skipped only if the other columns are empty too, so the data is then read again in full.
    """
    partitions = data[needed].to_delayed()
    summary = _summarise_all(reader, partitions, seen=np.zeros(len(partitions)))
    if len(needed) < len(data.columns) and _may_have_blank_rows(reader, summary, len(needed)):
        partitions = data.to_delayed()
        summary = _summarise_all(reader, partitions, seen=np.zeros(len(partitions)))
    return partitions, summary


def _may_have_blank_rows(reader: Reader, summary: _Summary, width: int) -> bool:
    """Whether it matters that some row may be empty in all the `width` columns that were read."""
    if reader.schema.missing == "drop":  # such a row is left out in either case
        return False
    if width == 1:  # a frame of one column has no blank rows, so a gap was refused
        return summary.has_refusals
    return summary.part is not None and summary.part.reduced.blank > 0


def _summarise_all(reader: Reader, partitions: Sequence[Any], seen: FloatArray) -> _Summary:
    """One pass over the data. `seen` has the number of observations before each partition."""
    tasks = [
        later(partial(_summarise, reader, before), partition)
        for before, partition in zip(seen, partitions)
    ]
    summary: _Summary = tree_total(tasks, _Summary.merge)
    return summary


def _summarise(reader: Reader, seen: float, frame: Any) -> _Summary:
    """Reduce one partition, on a worker."""
    length = len(frame)
    if length == 0:
        return _Summary(None, lengths=(0,), counts=(0,))
    try:
        reduced, schema = reader(frame, 0, seen)
    except DataError:  # its row cannot be numbered until the earlier partitions are counted
        return _Summary(None, lengths=(length,), counts=(np.nan,))
    kept = 0
    if reduced.rows is not None:  # only their labels are sent back
        kept = len(reduced.rows.whole)
        reduced = replace(reduced, statistics=Rows([]))
    return _Summary(Part(reduced, schema), (length,), (reduced.n.sum(),), kept)


def _raise_first_refusal(reader: Reader, partitions: Sequence[Any], summary: _Summary) -> NoReturn:
    """Read the first partition that was refused again, now that its rows can be numbered."""
    first = int(np.flatnonzero(np.isnan(summary.counts))[0])
    start = sum(summary.lengths[:first])
    dask.compute(later(partial(_read_for_error, reader, start), partitions[first]))
    raise DataError(f"Partition {first} changed while it was being read.")


def _read_for_error(reader: Reader, start: int, frame: Any) -> None:
    reader(frame, start)


def _rows_on_workers(
    reader: Reader,
    partitions: Sequence[Any],
    lengths: Sequence[int],
    seen: FloatArray,
    whole: Reduced,
) -> Remote:
    """A task for each partition that has rows, which makes them into a block when it is run."""
    cross_validating = reader.k_fold is not None or "folds" in reader.inputs
    if reader.keep_rows and not cross_validating:
        raise ModelError("SGD needs the rows in one process. With Dask, leave solver= out.")
    blocks = [
        later(partial(_block, reader, seen[j], whole), partitions[j])
        for j, length in enumerate(lengths)
        if length > 0
    ]
    return Remote(blocks)


def _fetched(rows: Rows) -> Rows:
    """The rows of some tasks as one block in this process."""
    return Rows([Rows(dask.compute(*rows.blocks)).whole])


def _block(reader: Reader, seen: float, whole: Reduced, frame: Any) -> Block:
    """A partition's rows, numbered by the groups, classes and columns of the whole."""
    reduced, _ = reader(frame, 0, seen)
    rows = reduced.like(whole).rows
    assert rows is not None
    return rows.whole
