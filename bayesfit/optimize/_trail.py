"""The iterates between a solver's steps, which a picture of its path needs and a fit does not."""

import math

import numpy as np

from bayesfit._numeric import FloatArray
from bayesfit.optimize._problem import Step

UNTHINNED = 2000
"""So many iterates are all kept. That is about as many strokes as a picture can tell apart."""
MOST_NUMBERS = 2_000_000
"""In those iterates together, 16 MB. A model with many coordinates keeps fewer of them."""


class Trail:
    """Collects the iterate after each mini-batch, ever more sparsely as they go on.

    The first n are all kept. From then on the gap after number k is (k / n)², so that no more than
    another n are ever kept, however long the descent. The last of each epoch is kept as well.
    """

    def __init__(self, size: int) -> None:
        self.unthinned = max(1, min(UNTHINNED, MOST_NUMBERS // max(size, 1)))
        self.count = 0
        self.next_kept = 1
        self.kept: list[FloatArray] = []
        self.skipped: FloatArray | None = None
        """The latest iterate, if it was not kept."""

    def add(self, x: FloatArray) -> None:
        self.count += 1
        if self.count < self.next_kept:
            self.skipped = x
            return
        self.kept.append(x)
        self.skipped = None
        self.next_kept = self.count + math.ceil((self.count / self.unthinned) ** 2)

    def take(self, iteration: int) -> list[Step]:
        """The iterates since the last call, as steps whose cost is NaN, since it is not known."""
        iterates = self.kept if self.skipped is None else [*self.kept, self.skipped]
        self.kept = []
        self.skipped = None
        return [Step(x, np.nan, np.nan, np.nan, iteration=iteration) for x in iterates]
