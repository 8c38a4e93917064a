"""Markov chains for any log density, many of them advanced as one array."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import Array
from bayesfit._progress import progress_bar
from bayesfit._sampling.importance import location_and_factor, log_student, student

CHAINS = 32


class Chains:
    """Independence Metropolis from a fitted t if that is accepted often, else Hamiltonian moves.

    `origin` is where heavy tails radiate from.
    """

    def __init__(
        self, log_density: LogDensity, gradient: Callable[[Array], Array], mode: Array,
        factor: Array, origin: Array, rng: np.random.Generator,
    ) -> None:  # fmt: skip
        self.log_density, self.gradient, self.origin, self.rng = log_density, gradient, origin, rng
        self.centre, self.factor, self.step = mode, factor, 0.9 * len(mode) ** -0.25
        self.df = 4 + len(mode)
        self.points = np.tile(mode, (CHAINS, 1))
        self.log_densities = log_density(self.points)
        self.hamiltonian = False

    @property
    def method(self) -> str:
        return "Hamiltonian Monte Carlo" if self.hamiltonian else "independence Metropolis"

    @property
    def evaluations(self) -> float:
        """About how many values of the log density a draw takes, a gradient counting as two."""
        return 2 + 2 * min(30, 2.5 / self.step) if self.hamiltonian else 1

    def warm_up(self) -> None:
        for _ in range(2):
            window, accepted = self._independent(40)
            if accepted > 0.25 and len(self.centre) <= 12:
                self._refit(window[10:])
        self.hamiltonian = bool(accepted < 0.45)
        with progress_bar("warm-up", 150) as progress:
            for length in (15, 20, 35, 60, 20) * self.hamiltonian:
                window = []
                for iteration in range(length):
                    self.step *= np.exp((self._mixed_move() - 0.8) * 3 / (3 + iteration) ** 0.6)
                    window.append(self.points)
                    progress.update()
                if length != 20:
                    self._refit(np.array(window[length // 4 :]))

    def _refit(self, window: Array) -> None:
        """Move the metric towards the draws' covariance, as far as their number warrants."""
        whitened = np.linalg.solve(
            self.factor, (window.reshape(-1, len(self.centre)) - self.centre).T
        ).T
        shift, factor = location_and_factor(whitened)
        if np.isfinite(factor).all():
            trust = len(whitened) / (len(whitened) + 10 * len(shift))
            cov = factor @ factor.T
            self.centre = self.centre + self.factor @ shift
            self.factor = self.factor @ np.linalg.cholesky(
                trust * cov + (1 - trust) * np.diag(np.diagonal(cov))
            )

    def _accept(self, points: Array, log_densities: Array, correction: Array) -> Array:
        chance = np.exp(
            np.minimum(
                np.nan_to_num(log_densities - self.log_densities + correction, nan=-np.inf), 0
            )
        )
        taken = self.rng.random(CHAINS) < chance
        self.points = np.where(taken[:, None], points, self.points)
        self.log_densities = np.where(taken, log_densities, self.log_densities)
        return chance

    def _independent(self, length: int, df: float | None = None) -> tuple[Array, float]:
        """Proposals that do not depend on the state can all be evaluated at once."""
        proposal = student(self.centre, self.factor, df or self.df)
        points = proposal.sample(self.rng, length * CHAINS)[:, 0]
        log_densities, proposed = self.log_density(points), log_student(proposal, points)
        current, window, accepted = log_student(proposal, self.points), [], 0.0
        for part in np.arange(len(points)).reshape(length, CHAINS):
            accepted += self._accept(
                points[part], log_densities[part], current - proposed[part]
            ).mean()
            current = np.where((self.points == points[part]).all(1), proposed[part], current)
            window.append(self.points)
        return np.array(window), accepted / length

    def _mixed_move(self) -> float:
        """A jump, a stretch about the origin for heavy tails, and a leapfrog trajectory."""
        rng, count = self.rng, len(self.centre)
        self._independent(1, df=3)
        stretch = 1.5 * rng.standard_normal(CHAINS) / np.sqrt(count) * rng.random(CHAINS)
        points = self.origin + (self.points - self.origin) * np.exp(stretch)[:, None]
        self._accept(points, self.log_density(points), count * stretch)

        step = self.step * np.exp(rng.uniform(-1, 0.3, (CHAINS, 1)))
        first = rng.standard_normal(self.points.shape)
        points, momentum = (
            self.points,
            first + step / 2 * (self.gradient(self.points) @ self.factor),
        )
        for left in range(int(np.clip(np.ceil(rng.uniform(1.5, 3) / self.step), 1, 30)), 0, -1):
            points = points + step * (momentum @ self.factor.T)
            momentum = momentum + step / (1 + (left == 1)) * (self.gradient(points) @ self.factor)
        log_densities = self.log_density(points)
        chance = self._accept(points, log_densities, ((first**2).sum(1) - (momentum**2).sum(1)) / 2)
        # Running into the edge of the support says nothing about the step size.
        return (
            float(chance[np.isfinite(log_densities)].mean())
            if np.isfinite(log_densities).mean() > 0.3
            else 0.0
        )

    def states(self) -> Iterator[Array]:
        while True:
            if self.hamiltonian:
                self._mixed_move()
                yield self.points
            else:
                yield from self._independent(50)[0]
