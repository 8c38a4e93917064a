"""Pearson's statistic, which measures how much counts vary about their fitted means."""

from typing import NamedTuple

from bayesfit._numeric import BoolArray, FloatArray, IntArray


class Pearson(NamedTuple):
    """X^2 = sum((y - mean)^2 / variance) by group, and what to expect of it if the model is true.

    Each field is a sum over rows, so those of independent groups add.
    """

    statistic: FloatArray
    df: FloatArray
    """Its expected value. It is 0 for a group that can show nothing, such as one of one row."""
    sparse_variance: FloatArray
    """The part of its variance that comes from small counts, whose tail is no chi-square's."""
    rare_variance: FloatArray
    """The part of that which a single unlikely event could make. Its tail is the heaviest."""

    def of_groups(self, chosen: BoolArray | IntArray) -> "Pearson":
        return Pearson(*(field[chosen] for field in self))

    def pooled(self, chosen: BoolArray) -> "Pearson":
        """The chosen groups as one."""
        return Pearson(*(field[chosen].sum(keepdims=True) for field in self))
