"""From the user's inputs to statistics, for one frame or for a stream of chunks."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._data.checksum import checksum
from bayesfit._data.folds import KFold, by_fold
from bayesfit._data.frames import Frame, as_frame
from bayesfit._data.inputs import as_names
from bayesfit._data.levels import slot_labels
from bayesfit._data.schema import Purpose, Schema
from bayesfit._errors import DataError, ModelError
from bayesfit._statistics.reduced import Reduced, check_columns
from bayesfit.likelihoods import Likelihood

_SIZE_RATIO = 2
"""A part waits rather than merge with one that has over this many times its groups. The waiting
parts then halve in size, so there are few of them."""
_ROWS_PER_COLUMN = 2
"""Parts merge as they come only if there are more rows than this for each column so far. With
fewer, as where a category is an id, a merge is slow and its result hardly smaller."""


@dataclass(eq=False)
class Reader:
    """Reduces one frame to statistics. It holds no frame, so it can travel to a Dask worker."""

    likelihood: Likelihood
    schema: Schema
    inputs: Mapping[str, Any]
    """The user's arguments, by role."""
    keep_rows: bool
    """Whether a solver or a score needs the rows, even if the model has a sufficient statistic."""
    k_fold: KFold | None = None
    purpose: Purpose = "fit"

    def __call__(self, data: Any, start: int = 0, seen: float = 0) -> tuple[Reduced, Schema]:
        """Read a frame that comes after `start` rows, which held `seen` observations."""
        batch, schema = self.schema.read(self.inputs, data, self.purpose, start)
        response_checksum = checksum(batch, is_binary=schema.response == "binary")
        if self.k_fold is not None or "folds" in batch.columns:
            batch = by_fold(batch, self.k_fold, seen)

        reduced = Reduced(
            statistics=self.likelihood.reduce(batch.weighted_by_se(), self.keep_rows),
            n=batch.n,
            groups=batch.groups,
            classes=self.likelihood.classes_of(batch),
            features=batch.features,
            failures=batch.y.failures,
            dropped=batch.dropped,
            blank=batch.blank,
            checksum=response_checksum,
            log_se=batch.total(np.log(batch.get("se"))) if "se" in batch.columns else None,
            span=batch.span,
        )
        if batch.has_slots:
            reduced = _without_unused_slots(reduced, batch)
        return reduced, schema

    def for_parts(self, first: Frame) -> "Reader":
        """The reader of each part of a larger input, whose columns are those of `first`."""
        inputs = {role: as_names(role, value) for role, value in self.inputs.items()}
        schema = self.schema.bound_to(inputs, first)
        return replace(self, schema=schema, inputs=inputs, purpose="fit a part")


def _without_unused_slots(reduced: Reduced, batch: Batch) -> Reduced:
    used = np.flatnonzero(batch.sizes)
    return reduced.at(used, slot_labels(batch.groups, used))


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the rows, reduced, and the schema that has seen them."""

    reduced: Reduced
    schema: Schema

    def merge(self, other: "Part") -> "Part":
        """The part that has the rows of both."""
        schema = self._schema_with(other)
        return Part(self.reduced.merge(other.reduced), schema)

    def _schema_with(self, other: "Part") -> Schema:
        """The schema whose formula has the levels of both parts."""
        own = self.schema.design
        theirs = other.schema.design
        if own is None or theirs is None or own is theirs:
            return self.schema
        # A part with no complete row says nothing about the columns' types or levels.
        if not other.reduced.n.any():
            return self.schema
        if not self.reduced.n.any():
            return other.schema
        return replace(self.schema, design=own.joined(theirs))

    def finished(self, reader: Reader) -> tuple[Reduced, Schema]:
        """The result once all the parts are in. Only then are a formula's columns known."""
        design = self.schema.design
        if design is None:
            return self.reduced, self.schema
        is_update = reader.schema.is_learnt
        if is_update and not self.reduced.has_cells:
            return self.reduced, self.schema
        if not is_update and not self.reduced.n.any():
            raise DataError("There are no complete rows for the formula to learn its columns from.")

        # In an interaction, levels from different parts make cells that no one part had.
        design.check_size(0, as_cells=True)
        check_columns(self.reduced.n.sum(), design.layout.width(as_cells=True))
        return self.reduced, replace(self.schema, features=design.features)


def read_stream(reader: Reader, chunks: Iterable[Any]) -> tuple[Reduced, Schema]:
    """Reduce each chunk in turn, and merge the results.

    A merge costs as much as the larger part has groups. If every chunk brought new groups and went
    straight into one total, the time would grow with the square of the data. So parts wait on a
    stack and merge with others of like size, as the runs of a merge sort do.
    """
    waiting: list[Part] = []
    n = 0.0
    features: set[Hashable] = set()
    for part in _parts(reader, chunks):
        n += part.reduced.n.sum()
        features.update(part.reduced.features)
        if part.reduced.has_cells:
            check_columns(n, len(features))
        merging_pays = n > _ROWS_PER_COLUMN * len(features)
        while merging_pays and waiting and not _is_much_larger(waiting[-1], part):
            part = waiting.pop().merge(part)
        waiting.append(part)

    whole = waiting.pop()
    while waiting:
        whole = waiting.pop().merge(whole)
    return whole.finished(reader)


def _is_much_larger(part: Part, other: Part) -> bool:
    return len(part.reduced.n) > _SIZE_RATIO * len(other.reduced.n)


def _parts(reader: Reader, chunks: Iterable[Any]) -> Iterator[Part]:
    """A part for each chunk that has rows. If none has, there is one part without any."""
    start = 0
    seen = 0.0
    empty_chunk = None
    for chunk in map(as_frame, chunks):
        if not len(chunk):
            empty_chunk = chunk
            continue
        if start == 0:
            reader = reader.for_parts(chunk)
        reduced, schema = reader(chunk, start, seen)
        if reduced.rows is not None:
            raise _cannot_stream(reader)
        start += len(chunk)
        seen += reduced.n.sum()
        yield Part(reduced, schema)

    if start == 0:
        if empty_chunk is None:
            raise DataError("The iterator of chunks is empty. Was it used up by an earlier call?")
        reader = reader.for_parts(empty_chunk)
        yield Part(*reader(empty_chunk))


def _cannot_stream(reader: Reader) -> ModelError:
    model = repr(reader.likelihood)
    if reader.keep_rows:
        model += " with this solver or score"
    return ModelError(
        f"{model} has to reread its rows, so it needs a DataFrame or a Dask DataFrame, not an "
        "iterator of chunks."
    )
