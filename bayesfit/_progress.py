"""A progress bar that appears only for long work, and only where someone can see it."""

import sys
import warnings
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")

DELAY = 1.5
"""Seconds of work before a bar appears, so that a quick fit shows none."""


def progress_bar(label: str, total: int | None = None, show: bool = True) -> Any:
    """A tqdm bar, for a `with` block."""
    is_visible = show and _has_display()
    tqdm = _import_tqdm()
    return tqdm(desc=label, total=total, delay=DELAY, leave=False, disable=not is_visible)


def with_progress(label: str, items: Collection[Item]) -> Iterator[Item]:
    """The items, counted off on a bar if there are several."""
    with progress_bar(label, len(items), show=len(items) > 1) as progress:
        for item in items:
            yield item
            progress.update()


def _has_display() -> bool:
    """Whether this is a notebook or a terminal. Left to itself, tqdm would draw in a log file."""
    if "ipykernel" in sys.modules:
        return True
    # Standard error is None under pythonw, and a program may replace it with any object.
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()


@cache
def _import_tqdm() -> Any:
    """The bar's class, imported without the warning that a notebook has no widgets."""
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm
    return tqdm
