"""A mixture of multivariate t distributions, as the proposal of a quadrature rule or a sampler.

A point from a proposal q has the weight p / q, where p is the density. The mixture is adapted until
those weights are even: components are added where they are heavy (Raftery and Bao, 2010), and all
are refitted by weighted EM steps (Cappé, Douc, Guillin, Marin and Robert, 2008).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._numeric import LOG_2PI, FloatArray, IntArray, slices
from bayesfit._sampling.normals import CELLS, Normals, fit_frames, refit_normal

EVEN_SHARE = 0.2
"""Of the points, which the components share equally. So a faint mode or tail is still measured."""

HEAVY_WEIGHT = 5.0
"""A point with this many times the mean weight is in a region that the mixture covers poorly."""
MOST_ADDED = 6
"""Components in one round."""
LEAST_SHARE = 1e-6
"""A component with less is dropped."""
NEW_SHARE = 0.02
"""Of a new component, before EM. That is enough for it to claim the points around it."""
COVERED = 2.0
"""In sds of a new component. A heavy point that is this close to one needs no other."""
EM_STEPS = 3
"""In one round. Later rounds have better points, so this one need not converge."""
EM_POINTS = 4096
"""More are resampled down to so many."""
PRIOR_POINTS = 5
"""A refit counts a component's old shape as this many points for each coordinate."""


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """The t distributions with `df` degrees of freedom and the `normals`' centres and factors."""

    normals: Normals
    df: float

    @classmethod
    def of_one(cls, centre: FloatArray, factor: FloatArray, df: float) -> "StudentMixture":
        return cls(Normals(centre[None], factor[None], np.zeros(1)), df)

    @cached_property
    def shares(self) -> FloatArray:
        return (1 - EVEN_SHARE) * self.normals.shares + EVEN_SHARE / len(self.normals)

    def logpdf(self, points: FloatArray, shares: FloatArray | None = None) -> FloatArray:
        """`shares` stand in for its own, for points that were shared out otherwise."""
        log_shares = np.log(self.shares if shares is None else shares)[:, None]
        values = np.empty(len(points))
        for part in slices(len(points), CELLS / self.normals.centres.size):
            distances = self.normals.squared_distances(points[part])
            values[part] = _log_sum(log_shares + self._log_components(distances))
        return values

    def _log_components(self, squared_distances: FloatArray) -> FloatArray:
        """Each component's log density, at points that are so far from it."""
        df, dimension = self.df, self.normals.dimension
        constant = special.gammaln((df + dimension) / 2) - special.gammaln(df / 2)
        constant += dimension * (LOG_2PI - np.log(df * np.pi)) / 2
        tails = (df + dimension) / 2 * np.log1p(squared_distances / df)
        return np.asarray(constant - self.normals.log_volumes[:, None] - tails)

    def nearest(self, points: FloatArray) -> IntArray:
        """For each point, the component that is most likely to have given it."""
        log_components = self._log_components(self.normals.squared_distances(points))
        return np.argmax(np.log(self.shares)[:, None] + log_components, axis=0)

    def sample(self, rng: np.random.Generator, size: int) -> FloatArray:
        normal = rng.standard_normal((size, self.normals.dimension))
        standard = normal * np.sqrt(self.df / rng.chisquare(self.df, (size, 1)))
        return self.place(standard, rng.choice(len(self.normals), size, p=self.shares))

    def place(self, standard: FloatArray, components: IntArray) -> FloatArray:
        """Points of the standard t, each moved to one of the components."""
        points = np.empty(standard.shape)
        for k in np.unique(components):
            own = components == k
            points[own] = self.normals.centres[k] + standard[own] @ self.normals.factors[k].T
        return points

    def fitted_to(self, draws: FloatArray) -> "StudentMixture":
        """Each component is fitted to the draws that it explains best, and its share is theirs."""
        normals, nearest = self.normals, self.nearest(draws)
        fits = [
            refit_normal(centre, factor, draws[nearest == k])
            for k, (centre, factor) in enumerate(zip(normals.centres, normals.factors))
        ]
        centres, factors = map(np.array, zip(*fits))
        counts = np.bincount(nearest, minlength=len(normals))
        return replace(self, normals=Normals(centres, factors, np.log(counts + 1)))

    def adapted(
        self, log_density: LogDensity, points: FloatArray, log_weights: FloatArray
    ) -> "StudentMixture":
        """A mixture that is closer to the distribution of some weighted points from this one."""
        weights = special.softmax(log_weights)
        if not np.isfinite(weights).all():
            return self
        normals = replace(self.normals, log_masses=np.log(self.normals.shares + LEAST_SHARE))
        mixture = replace(self, normals=normals + self._additions(log_density, points, weights))
        # One huge weight would draw every component to its point (Ionides, 2008).
        weights = np.minimum(weights, len(weights) ** -0.5)
        points, weights = _thinned(points, weights)
        for _ in range(EM_STEPS):
            mixture = mixture.refitted(points, weights)
        return mixture

    def covering(self, landmarks: Normals) -> "StudentMixture":
        """With any of the landmarks that it has lost, as when a round's few points missed one."""
        is_lost = self.normals.squared_distances(landmarks.centres).min(axis=0) > COVERED**2
        lost = landmarks[is_lost]
        faint = replace(lost, log_masses=np.full(len(lost), np.log(LEAST_SHARE)))
        return replace(self, normals=self.normals + faint)

    def _additions(
        self, log_density: LogDensity, points: FloatArray, weights: FloatArray
    ) -> Normals:
        """Components at the heaviest points, each with the density's own shape there."""
        heavy = np.flatnonzero(weights > HEAVY_WEIGHT / len(weights))
        centres = points[heavy[np.argsort(-weights[heavy])][: 3 * MOST_ADDED]]
        if not len(centres):
            return self.normals[:0]
        frames = self.normals.factors[self.nearest(centres)]
        found = fit_frames(log_density, centres, frames, climb=False).normals().usable()
        distances = found.squared_distances(found.centres)
        kept: list[int] = []
        for k in range(len(found)):
            if np.all(distances[kept, k] > COVERED**2):
                kept.append(k)
        added = found[np.array(kept[:MOST_ADDED], np.intp)]
        return replace(added, log_masses=np.full(len(added), np.log(NEW_SHARE)))

    def refitted(self, points: FloatArray, weights: FloatArray) -> "StudentMixture":
        """One EM step towards the weighted points.

        A point's weight is split among the components by their densities there. A t is a normal
        with a random precision, whose mean for a point at the squared distance r is
        (df + d) / (df + r). With that as a further weight, the new centre and scale are a mean and
        a covariance. Both are taken in the component's old standard coordinates, and are shrunk
        towards the old values if they rest on few points.
        """
        normals, dimension = self.normals, self.normals.dimension
        whitened = normals.whiten(points)
        distances = np.einsum("kni,kni->kn", whitened, whitened)
        log_joint = normals.log_masses[:, None] + self._log_components(distances)
        split = np.exp(log_joint - _log_sum(log_joint)) * (weights / weights.sum())
        shares = split.sum(1)
        kept = shares > LEAST_SHARE
        whitened, split = whitened[kept], split[kept] / shares[kept, None]

        precise = split * (self.df + dimension) / (self.df + distances[kept])
        precise /= precise.sum(1, keepdims=True)
        n_points = 1 / (split**2).sum(1)
        trust = (n_points / (n_points + PRIOR_POINTS * dimension))[:, None, None]
        means = trust * (precise[:, None] @ whitened)
        deviations = whitened - means
        scatter = (deviations * precise[..., None]).mT @ deviations
        roots = np.linalg.cholesky(trust * scatter + (1 - trust) * np.eye(dimension))

        factors = normals.factors[kept]
        centres = normals.centres[kept] + (means @ factors.mT)[:, 0]
        refitted = Normals(centres, factors @ roots, np.log(shares[kept])).usable()
        return replace(self, normals=refitted) if len(refitted) else self


def _log_sum(values: FloatArray) -> FloatArray:
    """log sum exp down each column. SciPy's takes several times as long."""
    top = values.max(axis=0)
    return np.asarray(top + np.log(np.exp(values - top).sum(axis=0)))


def _thinned(points: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fewer points for the same distribution.

    They are chosen by the roots of the weights, and not by the weights, so that a faint component
    keeps some of its own.
    """
    has_weight = weights > 0
    points, weights = points[has_weight], weights[has_weight]
    if len(points) <= EM_POINTS:
        return points, weights
    roots = np.sqrt(weights)
    levels = (np.arange(EM_POINTS) + 0.5) / EM_POINTS * roots.sum()
    chosen, times = np.unique(np.searchsorted(np.cumsum(roots), levels), return_counts=True)
    return points[chosen], times * roots[chosen]
