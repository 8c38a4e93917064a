"""Rows that stay on Dask's workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import dask

from bayesfit._errors import ModelError
from bayesfit._numeric import quietly, slices
from bayesfit._statistics.rows import Block, Rows, add_terms

FAN_IN = 8


def later(function: Callable[..., Any], *tasks: Any) -> Any:
    """`function` of the results of some tasks, as a task."""
    # The wrapper keeps Dask from searching, and rebuilding, what the function holds.
    return dask.delayed(_Opaque(function), pure=False)(*tasks)


class _Opaque:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__ = function, "bayesfit"  # the tasks' name in the dashboard

    def __call__(self, *arguments: Any) -> Any:
        return quietly(self.function)(*arguments)


def tree_total(tasks: Sequence[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Add the tasks' results, in order, on the workers."""
    while len(tasks) > 1:
        tasks = [later(partial(_add, add), *tasks[part]) for part in slices(len(tasks), FAN_IN)]
    return tasks[0].compute()


def _add(add: Callable[[Any, Any], Any], *terms: Any) -> Any:
    return reduce(add, terms)


@dataclass(frozen=True, eq=False)
class Remote(Rows):
    """Each block is a task. The recipe is kept, so a fit outlives a worker, or its cluster."""

    is_local = False

    @cached_property
    def _kept(self) -> dict[Any, Sequence[Any]]:
        return {}

    def _persisted(self) -> Sequence[Any]:
        """The blocks, held in the memory of whichever scheduler is active now."""
        scheduler = dask.base.get_scheduler()
        if scheduler not in self._kept:
            self._kept.clear()
            self._kept[scheduler] = dask.persist(*self.blocks)
        return self._kept[scheduler]

    def map(self, function: Callable[[Block], Block]) -> Self:
        return replace(self, blocks=[later(function, block) for block in self.blocks])

    def total(
        self, function: Callable[[Block], Any], add: Callable[[Any, Any], Any] | None = None
    ) -> Any:
        return tree_total([later(function, block) for block in self._persisted()], add or add_terms)

    def local_blocks(self, purpose: str) -> Sequence[Block]:
        raise ModelError(
            f"{purpose} needs the rows in one process, and Dask's rows stay on the workers. "
            "If they fit in memory, pass data.compute()."
        )

    def split(self, groups: int) -> list[Any]:
        return [self] if groups == 1 else [self.regroup([g]) for g in range(groups)]

    def merge(self, other: Rows) -> Self:
        theirs = other.blocks
        if other.is_local:
            theirs = [dask.delayed(block, traverse=False) for block in theirs]
        return replace(self, blocks=[*self.blocks, *theirs])
