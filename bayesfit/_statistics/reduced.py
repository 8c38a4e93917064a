"""Statistics with the labels that say how two sets of them line up."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesfit._data.checksum import CHECKSUM_MODULUS
from bayesfit._data.labels import are_unnamed_columns, positions, union
from bayesfit._data.span import Span
from bayesfit._errors import SOLVER_COPIES, TABLE_COPIES, DataError, check_size, listing
from bayesfit._numeric import FloatArray, Floats, IntArray
from bayesfit._statistics.base import Statistics, take
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.rows import Rows

if TYPE_CHECKING:  # only a fit with a formula loads that package
    from bayesfit._data.formula.design import Design

_TOTAL_RTOL = 1e-12
"""How far round-off can part two totals of the same weights that were added in different orders."""


@dataclass(frozen=True, eq=False)
class Reduced:
    """All that a fit knows of its data.

    The statistics are arrays, with axes for the groups, the classes of y and the columns of X. The
    labels here say what each position on those axes is, so that two parts of the data can be
    brought to the same labels and merged. Saved files hold these fields under these names.
    """

    statistics: Statistics
    n: FloatArray
    """The number of observations in each group."""
    groups: pd.Index | None = None
    """The labels of the groups of by=."""
    classes: pd.Index | None = None
    """The response's categories or columns."""
    features: tuple[Hashable, ...] = ()
    """The names of the columns of X."""
    failures: tuple[Hashable, ...] = ()
    """The label that counted as failure, of which all the parts may have only one."""
    dropped: int = 0
    """How many rows were left out because they lacked a value."""
    blank: int = 0
    """How many rows were skipped because they were empty in every column."""
    checksum: int = 0
    """Of the responses, whatever their order: it tells whether two fits saw the same data."""
    log_se: FloatArray | None = None
    """With se=, each group's sum of log se. The statistics then weigh each row by 1 / se^2."""
    span: Span | None = None
    """The range of a regression's only predictor, over all the groups, if it is known."""

    @property
    def log_jacobian(self) -> Floats:
        """What each group's log likelihood gains if its rows are divided by their se."""
        return 0.0 if self.log_se is None else -self.log_se

    @property
    def rows(self) -> Rows | None:
        """The rows themselves, if they were kept in place of a sufficient statistic."""
        return self.statistics if isinstance(self.statistics, Rows) else None

    @property
    def has_fixed_classes(self) -> bool:
        """Whether later data must have exactly these columns of y.

        A category that some data lacks has a count of zero there. That will not do for a
        measurement that is lacking, or for columns that can be matched only by position.
        """
        if self.classes is None:
            return False
        are_measurements = isinstance(self.statistics, TriangularFactor)
        return are_measurements or are_unnamed_columns(self.classes)

    @property
    def has_cells(self) -> bool:
        """Whether X has a column for every level of a formula, and no baseline yet.

        Such a column is called a cell, and its name is a tuple where a feature's is text.
        """
        return bool(self.features) and isinstance(self.features[0], tuple)

    def at(self, index: IntArray, groups: pd.Index) -> "Reduced":
        """The groups at `index`, with -1 for a new, empty one, under the labels `groups`."""
        statistics = self.statistics.regroup(index)
        n = take(self.n, index, 0)
        log_se = None if self.log_se is None else take(self.log_se, index, 0)
        return replace(self, statistics=statistics, n=n, groups=groups, log_se=log_se)

    def with_groups(self, groups: pd.Index) -> "Reduced":
        """These groups, in this order. One that the data lacks is empty."""
        if groups is self.groups:
            return self
        return self.at(positions(self.groups, groups), groups)

    def with_classes(self, classes: pd.Index) -> "Reduced":
        """These classes, in this order. One that the data lacks was seen no times."""
        if classes is self.classes:
            return self
        statistics = self.statistics.reclass(positions(self.classes, classes))
        return replace(self, statistics=statistics, classes=classes)

    def with_features(self, features: tuple[Hashable, ...]) -> "Reduced":
        """These columns of X, in this order. One that the data lacks is all zeros."""
        if features == self.features:
            return self
        position = {name: j for j, name in enumerate(self.features)}
        index = np.array([position.get(name, -1) for name in features], np.intp)
        return replace(self, statistics=self.statistics.refeature(index), features=features)

    def like(self, other: "Reduced") -> "Reduced":
        """With the groups, classes and columns of `other`."""
        reduced = self
        if other.groups is not None:
            reduced = reduced.with_groups(other.groups)
        if other.classes is not None:
            reduced = reduced.with_classes(other.classes)
        return reduced.with_features(other.features)

    def coded(self, design: "Design | None") -> "Reduced":
        """With the model's own columns in place of cells, of which they are a linear map."""
        if design is None or not self.has_cells:
            return self
        layout = design.layout
        by_cell = self.with_features(layout.cells()).statistics
        statistics = by_cell.recoded(layout.cells_to_features())
        return replace(self, statistics=statistics, features=design.features)

    def settled(self, design: "Design | None") -> "Reduced":
        """Coded, unless a level is still empty: its first row could change the baseline."""
        if design is not None and design.empty:
            return self
        return self.coded(design)

    def merge(self, other: "Reduced") -> "Reduced":
        """What reading the rows of both at once would have given."""
        first, second = self._lined_up_with(other)
        own = first._statistics_for(second)
        theirs = second._statistics_for(first)
        failures = tuple(dict.fromkeys(self.failures + other.failures))
        if len(failures) > 1:
            raise DataError(
                "Beside the success label there can be one other, but there are "
                f"{listing(failures)}."
            )
        return replace(
            first,
            statistics=own.merge(theirs),
            n=first.n + second.n,
            failures=failures,
            dropped=self.dropped + other.dropped,
            blank=self.blank + other.blank,
            checksum=(self.checksum + other.checksum) % CHECKSUM_MODULUS,
            log_se=None if first.log_se is None else first.log_se - second.log_jacobian,
            span=self._span_with(other),
        )

    def _span_with(self, other: "Reduced") -> Span | None:
        """A part without rows has no span, and leaves the other's as it is."""
        if not other.n.any():
            return self.span
        if not self.n.any():
            return other.span
        if self.span is None or other.span is None:
            return None
        return self.span.joined(other.span)

    def _lined_up_with(self, other: "Reduced") -> tuple["Reduced", "Reduced"]:
        """Each of the two, with all the groups, classes and columns that either has."""
        all_labels = replace(
            self,
            groups=None if self.groups is None else union(self.groups, other.groups),
            classes=None if self.classes is None else union(self.classes, other.classes),
            features=tuple(dict.fromkeys(self.features + other.features)),
        )
        self._check_merged_size(other, all_labels)
        first = self.like(all_labels)
        second = other.like(all_labels)

        # A group whose label found no match would have lost its observations.
        n_before = self.n.sum() + other.n.sum()
        n_after = first.n.sum() + second.n.sum()
        if not np.isclose(n_after, n_before, rtol=_TOTAL_RTOL, atol=0):
            raise DataError(
                "The groups cannot be matched. Give their keys one type in all the data."
            )
        return first, second

    def _check_merged_size(self, other: "Reduced", all_labels: "Reduced") -> None:
        """Parts that are each small can still make a large table, of all their labels."""
        n_groups = 1 if all_labels.groups is None else len(all_labels.groups)
        n_classes = 1 if all_labels.classes is None else len(all_labels.classes)
        width = len(all_labels.features)
        if self.rows is None:
            check_categories(n_groups, n_classes)
        if width > max(len(self.features), len(other.features)):
            check_columns(self.n.sum() + other.n.sum(), width, n_groups)

    def _statistics_for(self, other: "Reduced") -> Statistics:
        """The statistics in a form that merges with the other's.

        Of two linear regressions, only one may have kept its rows, as a solver such as SGD does.
        Those are then reduced to the triangular factor that the other has.
        """
        if self.rows is not None and other.rows is None:
            return self.rows.factor(len(self.n))
        return self.statistics


def check_categories(groups: int, categories: int) -> None:
    """Refuse a table of counts that is too large to hold."""
    what = f"A table of {groups:,} groups by {categories:,} categories"
    check_size(TABLE_COPIES * groups * categories, what, "Is y an id?")


def check_columns(rows: float, width: int, groups: int = 1) -> None:
    """Refuse parts of the data whose levels, taken together, make too many columns."""
    reduced_rows = min(rows, groups * width)  # a group's factor has at most `width` rows
    check_size(
        SOLVER_COPIES * reduced_rows * width,
        f"Solving for the {width:,} columns of the levels so far",
        "If a category is an id, use by= or leave it out.",
    )
