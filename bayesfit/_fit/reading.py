"""From the user's inputs to statistics: one frame, a stream of chunks, or Dask partitions."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data import source
from bayesfit._data.batch import Batch
from bayesfit._data.column import Place
from bayesfit._data.folds import Deal, by_fold
from bayesfit._data.labels import union
from bayesfit._data.schema import Schema
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._numeric import Array, quietly, slices
from bayesfit._statistics.reduced import Reduced, merge_all
from bayesfit._statistics.rows import Rows
from bayesfit.likelihoods import Likelihood


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads one frame. It holds no data, so it can travel to a worker."""

    likelihood: Likelihood
    schema: Schema
    inputs: Mapping[str, Any]
    keep_rows: bool
    deal: Deal | None = None
    open_levels: bool = False
    """Whether a formula's levels may still grow. Each then gets a column, and none is left out."""

    @quietly
    def __call__(self, data: Any, start: int = 0, seen: float = 0) -> tuple[Reduced, Schema]:
        """The frame comes after `start` rows, which held `seen` observations."""
        batch, schema = self.schema.read(self.inputs, data, start, self.open_levels)
        checksum = _checksum(batch, self.schema.response == "binary")
        if self.deal or "folds" in batch.columns:
            batch = by_fold(batch, self.deal, seen)
        statistics = self.likelihood._reduce(batch, self.keep_rows)
        classes = self.likelihood._classes(batch)
        labels = batch.groups, classes, batch.features, batch.y.failures
        reduced = Reduced(statistics, batch.n, *labels, batch.dropped, batch.blank, checksum)
        if isinstance(slots := batch.groups, pd.RangeIndex):
            used = np.flatnonzero(batch.sizes)
            keys = slots.start + slots.step * used
            reduced = reduced.at(used, pd.Index(keys, name=slots.name, copy=False))
        return reduced, schema

    def for_columns(self, data: Any) -> "Reader":
        schema = self.schema.for_columns(data)
        return self if schema is self.schema else replace(self, schema=schema)

    def for_parts(self) -> "Reader":
        """The reader of each part of a larger input."""
        for role, value in self.inputs.items():
            names = value if isinstance(value, list | tuple | pd.Index) else [value]
            if value is not None and not all(
                isinstance(name, str) or np.isscalar(value) for name in names
            ):
                raise DataError(f"With chunks or Dask, {role}= must name columns of the data.")
        design = self.schema.design
        return replace(self, open_levels=design is not None and design.levels is None)


def is_stream(data: Any) -> bool:
    chunk_list = isinstance(data, list | tuple) and len(data) > 0 and hasattr(data[0], "columns")
    return isinstance(data, Iterator) or chunk_list


def read_stream(reader: Reader, chunks: Iterable[Any]) -> tuple[Reduced, Schema]:
    reader, schemas = reader.for_parts(), [reader.schema]

    def parts() -> Iterator[Reduced]:
        nonlocal reader
        start, seen, empty = 0, 0, None
        for chunk in map(source.as_frame, chunks):
            if not (size := source.length(chunk)):
                empty = chunk
                continue
            reader = reader.for_columns(chunk)
            reduced, schema = reader(chunk, start, seen)
            if isinstance(reduced.statistics, Rows):
                raise ModelError(
                    f"{reader.likelihood!r}{' with this solver or score' * reader.keep_rows} has "
                    "to reread its rows, so it needs a DataFrame or a Dask DataFrame, not an "
                    "iterator of chunks."
                )
            schemas[0] = join_schemas(schemas[0], schema) if start else schema
            start, seen = start + size, seen + reduced.n.sum()
            yield reduced
        if not start:
            if empty is None:
                raise DataError(
                    "The iterator of chunks is empty. Was it used up by an earlier call?"
                )
            reduced, schemas[0] = reader(empty)
            yield reduced

    reduced = merge_all(parts())
    assert reduced is not None
    return close_levels(reduced, schemas[0]) if reader.open_levels else (reduced, schemas[0])


def join_schemas(first: Schema, second: Schema) -> Schema:
    """The schema of two parts: a formula has the levels of both."""
    if first.design is None or second.design is None:
        return first
    own, theirs = first.design.levels or {}, second.design.levels or {}
    if first.template is None or second.template is None:
        return second if first.template is None else first
    if mixed := set(own) ^ set(theirs):
        raise DataError(
            f"{listing(mixed)} holds numbers in some parts of the data and text in others. "
            "Mend it, or mark it as a category with C()."
        )
    levels = {name: union(own[name], theirs[name]) for name in own}
    return replace(first, design=replace(first.design, levels=levels))


def close_levels(reduced: Reduced, schema: Schema) -> tuple[Reduced, Schema]:
    """Keep, of the columns for every level, those that one reading of all the rows would make."""
    design = schema.design
    assert design is not None
    if schema.template is None:
        raise DataError("There are no complete rows for the formula to learn its columns from.")
    features, every_level = (
        design.matrix(schema.template, Place(), every).headers or () for every in (False, True)
    )
    sources = tuple(str(name).replace("[T.", "[") for name in features)
    if strangers := [name for name, cell in zip(features, sources) if cell not in every_level]:
        raise ModelError(
            f"The formula's {show(strangers[0])} cannot be built part by part. Use plain C() with "
            "the main effects of each interaction, or fit the first part and update with the rest."
        )
    return replace(reduced.with_features(sources), features=features), replace(
        schema, features=features, template=None
    )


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
