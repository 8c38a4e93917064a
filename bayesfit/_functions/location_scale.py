"""Where to begin a search, for a SciPy family whose `loc` or `scale` is unknown.

Shapes have no units, so a few plain values of each are tried. For each set of shapes the
distribution is laid over the data in many ways, all measured in the data's own spread, and the
best is kept. That needs only the density and the support: a family's quantiles can be very slow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import FloatArray
from bayesfit.parameters import Parameter

REAL_SHAPES = np.array([-2, -0.6, -0.15, 0.1, 0.5, 2.5])
"""They leave out 0, where a skew-normal has a saddle and many formulas change."""
LOG_SHAPES = np.array([-1.5, -0.4, 0.4, 1.2, 2.5])
"""Logs or logits of a bounded shape. They leave out a shape of 1, where many densities jump."""
MOST_SHAPES = 36
"""Sets of shapes. With more, as for three shapes, a random choice of them is tried."""
SCALES = 3.0 ** np.arange(-3, 3)
"""In spreads of the data."""
CENTRES = np.array([-1, -0.3, 0, 0.3, 1])
"""From the data's median to `loc`, in spreads."""
GAPS = np.array([0.01, 0.1, 0.4, 1.5])
"""From the outermost row to an end of the support, in spreads."""
ANGLES = 8
"""The values that are tried of a `loc` on a circle."""

Placing = tuple[float, float]
"""A loc and a scale."""


@dataclass(frozen=True, eq=False)
class LocationScale:
    """A family, with the parameters that are estimated and the values of the others."""

    family: Any
    parameters: Sequence[Parameter]
    known: Mapping[str, float]

    def __call__(self, y: FloatArray, log_likelihood: LogDensity) -> FloatArray:
        """The best guess for each set of shapes, as rows."""
        best = []
        for shapes in self._shapes():
            placed = [shapes | {"loc": loc, "scale": scale} for loc, scale in self._lay(shapes, y)]
            points = np.array([[values[own.name] for own in self.parameters] for values in placed])
            heights = log_likelihood(points)
            best.append(points[np.where(heights < np.inf, heights, -np.inf).argmax()])
        return np.array(best)

    def _shapes(self) -> list[dict[str, float]]:
        free = {
            own.name: own.support.constrain(
                REAL_SHAPES if own.support.has_units(1)[0] else LOG_SHAPES
            )
            for own in self.parameters
            if own.name not in ("loc", "scale")
        }
        sets = np.array(list(product(*free.values())))
        if len(sets) > MOST_SHAPES:
            sets = np.random.default_rng(0).choice(sets, MOST_SHAPES, replace=False)
        return [dict(zip(free, values)) for values in sets]

    def _lay(self, shapes: Mapping[str, float], y: FloatArray) -> list[Placing]:
        """Ways to lay the distribution of these shapes over the data."""
        lower, upper = self.family.support(**{**self.known, **shapes, "loc": 0, "scale": 1})
        if "loc" in self.known:
            loc = self.known["loc"]
            return [(loc, scale) for scale in _scales_about(y - loc, lower, upper)]
        spread = _spread(y)
        scales = [self.known["scale"]] if "scale" in self.known else list(spread * SCALES)
        allowed = next(own.support for own in self.parameters if own.name == "loc")
        if allowed.flat_is_proper:
            angles = np.linspace(allowed.lower, allowed.upper, 2 * ANGLES + 1)[1::2]
            return list(product(angles, scales))

        placings = list(product(np.median(y) + spread * CENTRES, scales))
        for gap in spread * GAPS:
            least, most = y.min() - gap, y.max() + gap
            if np.isfinite(lower):
                placings += [(least - lower * scale, scale) for scale in scales]
            if np.isfinite(upper):
                placings += [(most - upper * scale, scale) for scale in scales]
            if np.isfinite(upper - lower):
                scale = self.known.get("scale", (most - least) / (upper - lower))
                placings.append(((least + most - (lower + upper) * scale) / 2, scale))
        return placings


def _scales_about(distances: FloatArray, lower: float, upper: float) -> FloatArray:
    """For a known loc: scales of the distances' size, and those that just cover the rows."""
    sizes = abs(distances[distances != 0])
    typical = np.median(sizes) if len(sizes) else 1.0
    touching = np.array([distances.min() / lower, distances.max() / upper])
    touching = touching[np.isfinite(touching) & (touching > 0)]
    margins = np.append(1 + GAPS, 1 / (1 + GAPS))
    return np.append(typical * SCALES, np.outer(touching, margins))


def _spread(y: FloatArray) -> float:
    """The interquartile range, or if ties make that zero the first other size that is not."""
    lower, upper = np.quantile(y, [0.25, 0.75])
    return float(upper - lower or np.ptp(y) or abs(lower) or 1.0)
