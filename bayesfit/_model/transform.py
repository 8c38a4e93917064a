"""The map from unbounded coordinates z to one group's parameters theta."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfit._functions.coordinates import Coordinates
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.parameters import Support
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._joint_prior import JointPrior


@dataclass(frozen=True, eq=False)
class Centred(Support):
    """A regression's coefficients. The map is a shear, so its Jacobian is 1."""

    coordinates: Coordinates
    constraint: SumToZero

    def constrain(self, z: FloatArray) -> FloatArray:
        return self.constraint.fix(self.coordinates.uncentre(z))

    def unconstrain(self, x: FloatArray) -> FloatArray:
        return self.constraint.fix(self.coordinates.centre(x))

    def log_jacobian(self, z: FloatArray) -> FloatArray:
        return np.zeros(z.shape[:-1])

    def has_units(self, entries: int) -> BoolArray:
        return np.ones(entries, bool)


class Piece(NamedTuple):
    support: Support
    of_theta: slice
    of_z: slice


@dataclass(frozen=True, eq=False)
class Transform:
    """Each parameter has its own support's map. Arrays hold theta or z along their last axis."""

    pieces: Sequence[Piece]

    @classmethod
    def of(
        cls, parameters: ParameterVector, prior: JointPrior, coefficients: Centred | None
    ) -> "Transform":
        """Where the prior bounds a number, so does the map. Coefficients' bounds are a penalty."""
        supports: list[tuple[Support, int]] = []
        lower, upper = prior.bounds()
        for position, (parameter, place) in enumerate(parameters):
            if coefficients is not None and position == 0:
                supports.append((coefficients, place.stop))
                continue
            entries = [parameter.support.entry(*ends) for ends in zip(lower[place], upper[place])]
            if entries[0] is None:
                supports.append((parameter.support, len(entries)))
            else:
                supports += [(entry, 1) for entry in entries if entry is not None]
        pieces, theta, z = [], 0, 0
        for support, count in supports:
            free = len(support.has_units(count))
            pieces.append(Piece(support, slice(theta, theta + count), slice(z, z + free)))
            theta += count
            z += free
        return cls(pieces)

    def constrain(self, z: FloatArray) -> FloatArray:
        parts = [piece.support.constrain(z[..., piece.of_z]) for piece in self.pieces]
        return np.concatenate(parts, -1)

    def unconstrain(self, theta: FloatArray) -> FloatArray:
        parts = [piece.support.unconstrain(theta[..., piece.of_theta]) for piece in self.pieces]
        return np.concatenate(parts, -1)

    def log_jacobian(self, z: FloatArray) -> FloatArray:
        return np.sum([piece.support.log_jacobian(z[..., piece.of_z]) for piece in self.pieces], 0)

    @cached_property
    def has_units(self) -> BoolArray:
        """For each coordinate, whether it is in the data's units, and no log or logit."""
        return np.concatenate(
            [support.has_units(place.stop - place.start) for support, place, _ in self.pieces]
        )

    def in_coordinates(self, values: FloatArray) -> FloatArray:
        """Values by parameter, for those that are their own coordinate, with 0 for the others."""
        placed = np.zeros(len(self.has_units))
        for _, of_theta, of_z in self.pieces:
            if self.has_units[of_z].all():
                placed[of_z] = values[of_theta]
        return placed

    def coordinates_of(self, chosen: BoolArray) -> BoolArray:
        """Marks the coordinates of the chosen parameters. A simplex's, say, belong to all of it."""
        mask = np.zeros(len(self.has_units), bool)
        for _, of_theta, of_z in self.pieces:
            are_own = self.has_units[of_z].all()
            mask[of_z] = chosen[of_theta] if are_own else chosen[of_theta].any()
        return mask

    def parameters_of(self, chosen: BoolArray) -> BoolArray:
        """Marks the parameters of the chosen coordinates."""
        each = np.eye(self.pieces[-1].of_theta.stop, dtype=bool)
        return np.array([np.any(self.coordinates_of(own) & chosen) for own in each])
