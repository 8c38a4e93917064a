"""Each row's score, with what is known of its error."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesfit._numeric import BoolArray, FloatArray, Floats, IntArray


@dataclass(eq=False)
class Scores:
    """A refit of a row writes its score here, and its `influence` becomes 0."""

    values: FloatArray
    influence: FloatArray
    """What a row's error is about proportional to. It is 0 if the score is exact, and infinite if
    the row must be refitted."""
    doubt: FloatArray
    """A generous guess at the size of that error."""
    errors_are_random: bool = False
    """Whether they tend to cancel, as those of draws do."""
    refitted: list[int] = field(default_factory=list)
    is_unconverged: bool = False
    """Whether a refit was, or the refits ran out."""

    @classmethod
    def exact(cls, values: FloatArray, but: BoolArray | bool = False) -> "Scores":
        """Apart from any rows that `but` marks."""
        influence = np.where(but, np.inf, np.zeros(len(values)))
        return cls(values, influence, influence.copy())

    @classmethod
    def joined(cls, parts: list["Scores"], places: Sequence[IntArray | slice]) -> "Scores":
        """From those of the rows at each of some places, which hold every row once."""
        if len(parts) == 1 and isinstance(places[0], slice):
            return parts[0]
        arrays = np.empty((3, sum(len(part.values) for part in parts)))
        for part, place in zip(parts, places):
            arrays[:, place] = part.values, part.influence, part.doubt
        values, influence, doubt = arrays
        return cls(values, influence, doubt, any(part.errors_are_random for part in parts))


def total(scores: FloatArray, frequency: FloatArray) -> float:
    """A row of no probability makes it -inf, whatever the others are."""
    return -np.inf if np.isneginf(scores).any() else float(scores @ frequency)


def standard_error(scores: Floats, frequency: FloatArray) -> float:
    """Of the total: sqrt(n) times the sd of the observations' scores."""
    n = frequency.sum()
    deviations = scores - np.sum(scores * frequency) / n
    return float(np.sqrt(n / (n - 1) * (deviations**2 @ frequency)))
