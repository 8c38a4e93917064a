"""A first guess at how a solution moves with the parameters, from the moves already seen.

A gradient and a Hessian by differences solve one problem at many points about a centre. So near,
the solution is nearly linear in the point. Its slopes are learnt along each new direction by
Broyden's rank-one update, which is projected so as to keep what the earlier directions showed.
"""

from dataclasses import dataclass, field

import numpy as np

from bayesfit._numeric import FloatArray, norm

LONGEST = 0.01
"""A longer move is no difference. The slopes are neither used for it nor learnt from it."""
SHORTEST = 1e-7
"""Of a move's new part. The solutions' own errors would swamp the slopes along a shorter one."""
LEAST_NOVELTY = 0.1
"""The share of a move that must be new. Less may be only the curve of the coordinates."""


@dataclass(eq=False)
class Secants:
    slopes: FloatArray | None = None
    """Of the solution, with a row for each coordinate of a move."""
    directions: list[FloatArray] = field(default_factory=list)
    """Orthonormal, and spanning the moves that were made from the present centre."""

    def recentre(self) -> None:
        """The slopes serve at the new centre until they are measured there."""
        self.directions = []

    def guess(self, move: FloatArray) -> FloatArray | None:
        """The change in the solution."""
        if self.slopes is None or not norm(move) < LONGEST:
            return None
        return move @ self.slopes

    def learn(self, move: FloatArray, change: FloatArray) -> None:
        new = move - sum((move @ own) * own for own in self.directions)
        length = float(norm(new))
        if not max(SHORTEST, LEAST_NOVELTY * float(norm(move))) < length < LONGEST:
            return
        if self.slopes is None:
            self.slopes = np.zeros((len(move), len(change)))
        self.slopes += np.outer(new / length**2, change - move @ self.slopes)
        self.directions.append(new / length)
