"""Rows that stay on Dask's workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self, TypeAlias

import dask
import numpy as np

from bayesfit._errors import ModelError
from bayesfit._numeric import quietly, slices
from bayesfit._statistics.rows import Add, Block, Rows, add_terms

Task: TypeAlias = Any
"""A `dask.delayed` value."""

FAN_IN = 8
"""How many results one task adds: enough for a shallow tree, and few to hold at one time."""


def later(function: Callable[..., Any], *tasks: Task) -> Task:
    """`function` of the results of some tasks, as a task."""
    return dask.delayed(_Opaque(function), pure=False)(*tasks)


class _Opaque:
    """Hides a function from Dask, which would search and rebuild whatever the function holds."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__name__ = "bayesfit"  # the tasks' name in the dashboard

    def __call__(self, *arguments: Any) -> Any:
        return quietly(self.function)(*arguments)


def tree_total(tasks: Sequence[Task], add: Add) -> Any:
    """The sum of the tasks' results. The workers add them, in order, and send back only that."""
    add_all = partial(_add_all, add)
    while len(tasks) > 1:
        tasks = [later(add_all, *tasks[part]) for part in slices(len(tasks), FAN_IN)]
    return tasks[0].compute()


def _add_all(add: Add, *terms: Any) -> Any:
    return reduce(add, terms)


@dataclass(frozen=True, eq=False)
class Remote(Rows):
    """Rows whose blocks are Dask tasks.

    `blocks` holds the tasks that make the blocks, and not their results. So a fit can make them
    again after it loses a worker, or its whole cluster.
    """

    is_local = False

    def map(self, function: Callable[[Block], Block]) -> Self:
        return replace(self, blocks=[later(function, block) for block in self.blocks])

    def total(self, function: Callable[[Block], Any], add: Add | None = None) -> Any:
        terms = [later(function, block) for block in self._persisted()]
        return tree_total(terms, add_terms if add is None else add)

    def local_blocks(self, purpose: str) -> Sequence[Block]:
        raise ModelError(
            f"{purpose} needs the rows in one process, and Dask's rows stay on the workers. "
            "If they fit in memory, pass data.compute()."
        )

    def split(self, groups: int) -> list[Self]:
        if groups == 1:
            return [self]
        return [self.regroup(np.array([group])) for group in range(groups)]

    def merge(self, other: Rows) -> Self:
        other_blocks = other.blocks
        if other.is_local:
            other_blocks = [dask.delayed(block, traverse=False) for block in other_blocks]
        return replace(self, blocks=[*self.blocks, *other_blocks])

    def _persisted(self) -> Sequence[Task]:
        """The blocks, held in the memory of whichever scheduler is active now."""
        scheduler = dask.base.get_scheduler()
        if scheduler not in self._blocks_by_scheduler:
            self._blocks_by_scheduler.clear()
            self._blocks_by_scheduler[scheduler] = dask.persist(*self.blocks)
        return self._blocks_by_scheduler[scheduler]

    @cached_property
    def _blocks_by_scheduler(self) -> dict[Any, Sequence[Task]]:
        """A cache for the latest scheduler. It is no field, so copies and pickles leave it out."""
        return {}
