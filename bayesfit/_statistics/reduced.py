"""Statistics with the labels that say how two sets of them line up."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesfit._data.formula.design import Design
from bayesfit._data.labels import positions, union
from bayesfit._errors import SOLVER_COPIES, TABLE_COPIES, DataError, check_size, listing
from bayesfit._numeric import Array
from bayesfit._statistics.base import Statistics, take
from bayesfit._statistics.rows import Rows


@dataclass(frozen=True, eq=False)
class Reduced:
    """All that a fit knows of its data."""

    statistics: Statistics
    n: Array
    groups: pd.Index | None = None
    classes: pd.Index | None = None
    """The response's categories or columns."""
    features: tuple[Hashable, ...] = ()
    failures: tuple[Hashable, ...] = ()
    """The label that counted as failure, of which all the parts may have only one."""
    dropped: int = 0
    blank: int = 0
    checksum: int = 0
    """Of the responses, whatever their order: it tells whether two fits saw the same data."""

    def with_groups(self, groups: pd.Index) -> "Reduced":
        return self if groups is self.groups else self.at(positions(self.groups, groups), groups)

    def at(self, index: Array, groups: pd.Index) -> "Reduced":
        """The groups at `index`, with -1 for a new one, under the labels `groups`."""
        statistics = self.statistics.regroup(index)
        return replace(self, statistics=statistics, n=take(self.n, index, 0), groups=groups)

    def with_classes(self, classes: pd.Index) -> "Reduced":
        if classes is self.classes:
            return self
        statistics = self.statistics.reclass(positions(self.classes, classes))
        return replace(self, statistics=statistics, classes=classes)

    def with_features(self, features: tuple[Hashable, ...]) -> "Reduced":
        if features == self.features:
            return self
        own = {name: j for j, name in enumerate(self.features)}
        index = np.array([own.get(name, -1) for name in features], np.intp)
        return replace(self, statistics=self.statistics.refeature(index), features=features)

    @property
    def has_cells(self) -> bool:
        """Whether X has a column for every level of a formula, and no baseline yet."""
        return bool(self.features) and isinstance(self.features[0], tuple)

    def coded(self, design: Design | None) -> "Reduced":
        """With the model's own columns in place of cells."""
        if design is None or not self.has_cells:
            return self
        layout = design.layout
        statistics = self.with_features(layout.cells()).statistics
        statistics = statistics.recoded(layout.cells_to_features())
        return replace(self, statistics=statistics, features=design.features)

    def settled(self, design: Design | None) -> "Reduced":
        """Coded, unless a level is still empty: its first row could change the baseline."""
        return self if design and design.empty else self.coded(design)

    def like(self, other: "Reduced") -> "Reduced":
        """With the groups, classes and columns of `other`."""
        own = self if other.groups is None else self.with_groups(other.groups)
        own = own if other.classes is None else own.with_classes(other.classes)
        return own.with_features(other.features)

    def _check_merged_size(self, other: "Reduced", both: "Reduced") -> None:
        """Parts that are each small can still make a large table, of all their labels."""
        groups, classes = (
            1 if labels is None else len(labels) for labels in (both.groups, both.classes)
        )
        if not isinstance(self.statistics, Rows):
            check_categories(groups, classes)
        if (width := len(both.features)) > max(len(self.features), len(other.features)):
            check_columns(self.n.sum() + other.n.sum(), width, groups)

    def merge(self, other: "Reduced") -> "Reduced":
        both = replace(
            self,
            groups=None if self.groups is None else union(self.groups, other.groups),
            classes=None if self.classes is None else union(self.classes, other.classes),
            features=tuple(dict.fromkeys(self.features + other.features)),
        )
        self._check_merged_size(other, both)
        first, second = self.like(both), other.like(both)
        if not np.isclose(first.n.sum() + second.n.sum(), self.n.sum() + other.n.sum(), 1e-12, 0):
            raise DataError(
                "The groups cannot be matched. Give their keys one type in all the data."
            )
        own, theirs = first.statistics, second.statistics
        if isinstance(own, Rows) != isinstance(theirs, Rows):  # only one linear fit kept its rows
            own, theirs = (
                s.factor(len(first.n)) if isinstance(s, Rows) else s for s in (own, theirs)
            )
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
            checksum=(self.checksum + other.checksum) % 2**64,
        )


def check_categories(groups: int, categories: int) -> None:
    what = f"A table of {groups:,} groups by {categories:,} categories"
    check_size(TABLE_COPIES * groups * categories, what, "Is y an id?")


def check_columns(rows: float, width: int, groups: int = 1) -> None:
    """Refuse parts of the data whose levels, taken together, make too many columns."""
    check_size(
        SOLVER_COPIES * min(rows, groups * width) * width,
        f"Solving for the {width:,} columns of the levels so far",
        "If a category is an id, use by= or leave it out.",
    )
