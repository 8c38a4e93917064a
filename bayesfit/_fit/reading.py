"""From the user's inputs to statistics: one frame, a stream of chunks, or Dask partitions."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.folds import KFold, by_fold
from bayesfit._data.frames import Frame, as_frame
from bayesfit._data.inputs import Names
from bayesfit._data.schema import Purpose, Schema
from bayesfit._errors import DataError, ModelError
from bayesfit._numeric import Array, quietly, slices
from bayesfit._statistics.reduced import Reduced, check_columns
from bayesfit._statistics.rows import Rows
from bayesfit.likelihoods import Likelihood


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads one frame. It holds no data, so it can travel to a worker."""

    likelihood: Likelihood
    schema: Schema
    inputs: Mapping[str, Any]
    keep_rows: bool
    k_fold: KFold | None = None
    purpose: Purpose = "fit"

    @quietly
    def __call__(self, data: Any, start: int = 0, seen: float = 0) -> tuple[Reduced, Schema]:
        """The frame comes after `start` rows, which held `seen` observations."""
        batch, schema = self.schema.read(self.inputs, data, self.purpose, start)
        checksum = _checksum(batch, self.schema.response == "binary")
        if self.k_fold or "folds" in batch.columns:
            batch = by_fold(batch, self.k_fold, seen)
        statistics = self.likelihood.reduce(batch, self.keep_rows)
        classes = self.likelihood.classes_of(batch)
        labels = batch.groups, classes, batch.features, batch.y.failures
        reduced = Reduced(statistics, batch.n, *labels, batch.dropped, batch.blank, checksum)
        if isinstance(slots := batch.groups, pd.RangeIndex):
            used = np.flatnonzero(batch.sizes)
            keys = slots.start + slots.step * used
            reduced = reduced.at(used, pd.Index(keys, name=slots.name, copy=False))
        return reduced, schema

    def for_parts(self, first: Frame) -> "Reader":
        """The reader of each part of a larger input, whose columns are those of `first`."""
        inputs = {role: _as_names(role, value) for role, value in self.inputs.items()}
        schema = self.schema.bound_to(inputs, first)
        return replace(self, schema=schema, inputs=inputs, purpose="fit a part")


def _as_names(role: str, value: Any) -> Any:
    if value is None or np.isscalar(value):
        return value
    several = role in ("y", "X", "by") and isinstance(value, list | tuple | pd.Index)
    if several and all(isinstance(name, str | int) for name in value):
        return Names(value)
    raise DataError(f"With chunks or Dask, {role}= must name columns of the data.")


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the rows, reduced, and the schema that has seen them."""

    reduced: Reduced
    schema: Schema

    def _schema_with(self, other: "Part") -> Schema:
        """A formula has the levels of both. A part with no complete row says nothing of them."""
        own, theirs = self.schema.design, other.schema.design
        if own is None or theirs is None or own is theirs or not other.reduced.n.any():
            return self.schema
        if not self.reduced.n.any():
            return other.schema
        return replace(self.schema, design=own.joined(theirs))

    def merge(self, other: "Part") -> "Part":
        schema = self._schema_with(other)
        return Part(self.reduced.merge(other.reduced), schema)

    def finished(self, reader: Reader) -> tuple[Reduced, Schema]:
        """Once all the parts are in, a formula's levels are known, and so are its columns."""
        design = self.schema.design
        if design is None:
            return self.reduced, self.schema
        if not reader.schema.is_learnt and not self.reduced.n.any():
            raise DataError("There are no complete rows for the formula to learn its columns from.")
        if reader.schema.is_learnt and not self.reduced.has_cells:
            return self.reduced, self.schema
        # Levels from different parts can make cells that no part had.
        design.check_size(0, as_cells=True)
        check_columns(self.reduced.n.sum(), design.layout.width(as_cells=True))
        return self.reduced, replace(self.schema, features=design.features)


def is_stream(data: Any) -> bool:
    chunk_list = isinstance(data, list | tuple) and len(data) > 0 and hasattr(data[0], "columns")
    return isinstance(data, Iterator) or chunk_list


def read_stream(reader: Reader, chunks: Iterable[Any]) -> tuple[Reduced, Schema]:
    """Parts wait until they are of like size before they merge, as a merge costs as the larger."""
    waiting: list[Part] = []
    n, features = 0.0, set[Hashable]()
    for part in _parts(reader, chunks):
        n += part.reduced.n.sum()
        features.update(part.reduced.features)
        if part.reduced.has_cells:
            check_columns(n, len(features))
        # While new levels keep pace with the rows, as ids do, a merge is slow and saves nothing.
        shrinks = n > 2 * len(features)
        while shrinks and waiting and len(waiting[-1].reduced.n) <= 2 * len(part.reduced.n):
            part = waiting.pop().merge(part)
        waiting.append(part)
    whole = waiting.pop()
    while waiting:
        whole = waiting.pop().merge(whole)
    return whole.finished(reader)


def _parts(reader: Reader, chunks: Iterable[Any]) -> Iterator[Part]:
    start, seen, empty = 0, 0, None
    for chunk in map(as_frame, chunks):
        if not len(chunk):
            empty = chunk
            continue
        reader = reader if start else reader.for_parts(chunk)
        part = Part(*reader(chunk, start, seen))
        if isinstance(part.reduced.statistics, Rows):
            raise ModelError(
                f"{reader.likelihood!r}{' with this solver or score' * reader.keep_rows} has "
                "to reread its rows, so it needs a DataFrame or a Dask DataFrame, not an "
                "iterator of chunks."
            )
        start, seen = start + len(chunk), seen + part.reduced.n.sum()
        yield part
    if not start:
        if empty is None:
            raise DataError("The iterator of chunks is empty. Was it used up by an earlier call?")
        yield Part(*reader.for_parts(empty)(empty))


def _hashed(values: Array) -> Array:
    bits = np.ascontiguousarray(values, dtype=float).view(np.uint64)
    bits ^= bits >> 33
    bits *= 0xFF51AFD7ED558CCD
    bits ^= bits >> 29
    return bits


_ONE = int(_hashed(np.ones(1))[0])


def _checksum(batch: Batch, binary: bool) -> int:
    """A hash of the responses that is the same for any order, split or use of `frequency`."""
    y, total = batch.y, 0
    values = y.values
    if y.levels is not None:
        values = pd.util.hash_array(np.array([str(label) for label in y.levels], object)).astype(
            float
        )[values]
    frequency, trials, censored = map(batch.get, ("frequency", "trials", "censored"))
    if binary:  # a zero hashes to zero, so all that counts is how many ones there are
        return int(values @ (values if frequency is None else frequency)) * _ONE % 2**64
    for part in slices(batch.size, 2**15):
        block = values[part] + (0.0 if trials is None else np.pi * (trials[part] - 1))
        block = block if censored is None else block + np.e * censored[part]
        bits = _hashed(block)
        total += int(
            bits.sum() if frequency is None else (bits.T * frequency[part].astype(np.uint64)).sum()
        )
    return total % 2**64
