"""A cost whose rows see x only through a predictor, design @ x. `SGD` is far quicker on one."""

from collections.abc import Callable
from typing import NamedTuple

from bayesfit._numeric import FloatArray, IntArray


class Gathered(NamedTuple):
    """Some rows, in the order in which they will be used."""

    design: FloatArray
    score_of: Callable[[slice | int], Callable[[FloatArray], FloatArray]]
    """For some of them, minus the derivative of each one's loss, as a function of its predictor."""
    curvature: FloatArray | None
    """Each one's second derivative, if that is constant, as it is for squared loss."""
    takes_scalars: bool
    """Whether it can be given one row's number, and then a float, which is quicker than arrays."""


class LinearRows(NamedTuple):
    """The cost `scale` * mean(loss_i(design_i @ x)) + shared(x)."""

    gather: Callable[[IntArray], Gathered]
    scale: float
    shared_gradient: Callable[[FloatArray], FloatArray] | None
    """None if there is no shared part."""
    ridge: tuple[FloatArray, FloatArray] | None
    """That gradient as `precision * x + at_zero`, if it is so simple."""
