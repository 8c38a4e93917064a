"""A progress bar that appears only for long work, and only where someone can see it."""

import sys
from time import monotonic
from typing import Any

DELAY = 1.5


class Progress:
    """Counts steps, and after `DELAY` seconds shows them in a terminal or a notebook."""

    def __init__(self, label: str, total: int | None = None, show: bool = True) -> None:
        self.label, self.total, self.count = label, total, 0
        self.due = monotonic() + DELAY if show else None
        self.bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def advance(self, steps: int = 1) -> None:
        self.count += steps
        if self.bar is not None:
            self.bar.update(steps)
        elif self.due is not None and monotonic() > self.due:
            from tqdm import tqdm

            self.due = None
            # disable=None leaves the bar off unless standard error is a terminal.
            disable = False if "ipykernel" in sys.modules else None
            self.bar = tqdm(
                desc=self.label, total=self.total, initial=self.count, leave=False, disable=disable
            )
