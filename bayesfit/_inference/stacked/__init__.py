"""Routes for the many small groups of `by=`, on which a search of each would be all overhead.

Each settles the groups that are plain, and leaves the others to the routes for one group.

- `regressions`: the groups' regressions, stacked as arrays.
- `newton`: their modes.
- `lattice`: their posteriors.
- `surprise`: a first look at whether their data contradicts the prior.
- `grids`: the modes and the posteriors of one parameter.
- `ridges`: those of linear regressions with unknown noise.
"""

import numpy as np

from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, IntArray

LEAST_GROUPS = 8
"""Fewer are quick one by one, and then each has exactly the result of its own fit."""


def has_many_groups(model: Model) -> bool:
    """And a prior that treats them alike, but for its own numbers."""
    joint = model.joint
    is_plain = not joint.jeffreys and not joint.exceptions and not joint.is_point
    return len(model.function.n) >= LEAST_GROUPS and is_plain and joint.power == 1


def runs(groups: IntArray, is_settled: BoolArray) -> list[IntArray]:
    """The positions of the settled among some ascending groups, split wherever one is missed."""
    positions = np.flatnonzero(is_settled)
    breaks = np.flatnonzero(np.diff(groups[positions]) > 1) + 1
    return np.split(positions, breaks) if len(positions) else []
