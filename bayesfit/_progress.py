"""A progress bar that appears only for long work, and only where someone can see it."""

import sys
import warnings
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")

DELAY = 1.5
"""Seconds."""


def progress_bar(label: str, total: int | None = None, show: bool = True) -> Any:
    """A tqdm bar, for a `with` block."""
    # tqdm would draw in a log file, and fails without a standard error, as under pythonw.
    isatty = getattr(sys.stderr, "isatty", lambda: False)
    visible = show and ("ipykernel" in sys.modules or isatty())
    return _tqdm()(desc=label, total=total, delay=DELAY, leave=False, disable=not visible)


def with_progress(label: str, items: Collection[Item]) -> Iterator[Item]:
    """The items, counted off on a bar if there are several."""
    with progress_bar(label, len(items), show=len(items) > 1) as progress:
        for item in items:
            yield item
            progress.update()


@cache
def _tqdm() -> Any:
    with warnings.catch_warnings(action="ignore"):  # of a notebook without widgets
        from tqdm.auto import tqdm
    return tqdm
