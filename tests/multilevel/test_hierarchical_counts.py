"""Beta, Dirichlet, Gamma and inverse gamma populations, against grids of SciPy's densities."""

import numpy as np
import pytest
from multilevel.population_oracles import (
    assert_agrees,
    assert_is_mixture,
    boundary_avoiding,
    middles,
    of_axis,
    peak,
)
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

K = np.array([1, 9, 4, 14, 6, 0])
N = np.array([20, 25, 12, 30, 40, 9])
Y = np.random.default_rng(0).normal(size=(6, 12)) * np.geomspace(0.5, 2, 6)[:, None]


class Proportions:
    family, given = P.Beta, stats.beta

    def fit(self, prior):
        return bf.fit(L.Binomial(), prior, K, trials=N, by=range(6))

    def means(self):
        """Nodes, and the log of their masses under the default prior."""
        return middles(0, 1, 150)

    def log_likelihood(self, mean, weight):
        return stats.betabinom.logpmf(K, N, mean * weight, (1 - mean) * weight).sum(-1)

    def arguments(self, mean, weight, j):
        return mean * weight + K[j], (1 - mean) * weight + N[j] - K[j]

    def mode(self, a, b):
        return max(a - 1, 0) / (a + b - 2)


class Rates:
    family, given = P.Gamma, stats.gamma

    def fit(self, prior):
        return bf.fit(L.Poisson(), prior, K, exposure=N, by=range(6))

    def means(self):
        u, step = middles(-3, 4, 180)
        return np.exp(np.sinh(u) - 1.5), step + np.log(np.cosh(u))

    def log_likelihood(self, mean, weight):
        return stats.nbinom.logpmf(K, weight, weight / (weight + mean * N)).sum(-1)

    def arguments(self, mean, weight, j):
        return weight + K[j], 0, 1 / (weight / mean + N[j])

    def mode(self, shape, _, scale):
        return max(shape - 1, 0) * scale


class Variances:
    family, given = P.InverseGamma, stats.invgamma

    def fit(self, prior):
        return bf.fit(L.Gaussian(mean=0), prior, Y.ravel(), by=np.repeat(range(6), 12))

    def means(self):
        u, step = middles(-4, 2, 180)
        return np.exp(np.sinh(u)), step + np.log(np.cosh(u))

    def log_likelihood(self, mean, weight):
        """A multivariate t, whose mean square over the `mean` has an F distribution."""
        squares = (Y**2).sum(1)
        of_squares = stats.f.logpdf(squares / 12, 12, 2 * weight, scale=mean) - np.log(12)
        return (of_squares + special.gammaln(6) - 6 * np.log(np.pi) - 5 * np.log(squares)).sum(-1)

    def arguments(self, mean, weight, j):
        return weight + 6, 0, weight * mean + Y[j] @ Y[j] / 2

    def mode(self, shape, _, scale):
        return scale / (shape + 1)


CASES = [Proportions(), Rates(), Variances()]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.family.__name__)


def default_spreads():
    z, step = middles(-7, 4, 130)
    return np.exp(z), boundary_avoiding(np.exp(z)) + z + step


def check_posterior(case, fit, means, of_means, spreads, of_spreads):
    mean, weight = np.meshgrid(means, spreads**-2.0, indexing="ij")
    logs = case.log_likelihood(mean[..., None], weight[..., None])
    logs = logs + np.reshape(of_means, (-1, 1)) + of_spreads
    masses = special.softmax(logs)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=2e-3)
    table, population = fit.summary(), fit.population()
    for j in (0, 3):
        assert_is_mixture(table.iloc[j], case.given, case.arguments(mean, weight, j), masses)
    if len(spreads) > 1:
        assert_agrees(population.loc["spread"], of_axis(spreads, masses.sum(0)))
    if len(means) > 1:
        ends = of_axis(means, masses.sum(1))[2:]
        assert_allclose(population.loc["mean", ["lower", "upper"]], ends, atol=np.ptp(ends) / 200)


@each_case
def test_the_default_posterior(case):
    check_posterior(case, case.fit(P.Hierarchical(case.family)), *case.means(), *default_spreads())


@each_case
@pytest.mark.parametrize("column", ["mle", "map"])
def test_the_estimates(case, column):
    def log_density(u):
        prior = boundary_avoiding(np.exp(u[1])) if column == "map" else 0
        return case.log_likelihood(np.exp(u[0]), np.exp(-2 * u[1])) + prior

    mean, spread = np.exp(peak(log_density, [-1.5, -1]))
    fit = case.fit(P.Hierarchical(case.family))
    assert_allclose(fit.population()[column], [mean, spread], 1e-5)
    if column == "map":
        modes = [case.mode(*case.arguments(mean, spread**-2, j)) for j in range(6)]
        assert_allclose(fit.map, modes, 1e-5)


@each_case
def test_a_known_mean(case):
    fit = case.fit(P.Hierarchical(case.family, mean=0.4))
    check_posterior(case, fit, np.array([0.4]), 0, *default_spreads())
    assert fit.population().loc["mean"].tolist() == [0.4, 0, 0.4, 0.4, 0, 0.4, 0.4]


@each_case
def test_a_known_spread(case):
    fit = case.fit(P.Hierarchical(case.family, spread=0.3))
    check_posterior(case, fit, *case.means(), np.array([0.3]), 0)


@each_case
def test_bounded_priors(case):
    prior = P.Hierarchical(case.family, mean=P.Uniform(0.3, 0.6), spread=P.Uniform(0, 0.5))
    means, spreads = middles(0.3, 0.6, 150)[0], middles(0, 0.5, 150)[0]
    check_posterior(case, case.fit(prior), means, -np.log(150), spreads, -np.log(150))


@pytest.mark.parametrize(
    ("case", "pooled"),
    [
        (CASES[0], stats.beta(K.sum() + 1, (N - K).sum() + 1)),
        (CASES[1], stats.gamma(K.sum(), scale=1 / N.sum())),
        (CASES[2], stats.invgamma(Y.size / 2, scale=(Y**2).sum() / 2)),
    ],
)
def test_a_spread_of_zero_is_complete_pooling(case, pooled):
    fit = case.fit(P.Hierarchical(case.family, spread=0))
    assert_agrees(fit.summary().iloc[2], [pooled.mean(), pooled.std(), *pooled.interval(0.95)])
    assert_allclose(bf.rank_groups(fit)["prob_best"], 1 / 6, atol=0.01)


@pytest.mark.parametrize("counts", [[3, 9], [0, 0, 1], [0, 0, 50]])
def test_few_rates_have_a_posterior_though_their_mean_may_be_beyond_floats(counts):
    """With q = b / (b + 1), the integral over a flat log mean is a Beta function."""
    k = np.array(counts)
    z, step = middles(-9, 16, 500)
    shape = np.exp(-2 * z)
    terms = special.gammaln(shape[:, None] + k) - special.gammaln(shape[:, None])
    logs = (terms - special.gammaln(k + 1)).sum(1) + special.betaln(len(k) * shape, k.sum())
    logs += boundary_avoiding(np.exp(z)) + z + step
    masses = special.softmax(logs)
    fit = bf.fit(L.Poisson(), P.Hierarchical(P.Gamma), k, by=range(len(k)))
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=2e-3)
    population = fit.population()
    assert_allclose(
        population.loc["spread", ["lower", "upper"]], of_axis(np.exp(z), masses)[2:], 0.02
    )
    assert population.loc["mean", "mean"] == np.inf
    means = masses @ ((shape[:, None] + k) * (k.sum() / (k.sum() + len(k) * shape))[:, None])
    assert (abs(fit.posterior.mean() - means) < 0.02 * fit.posterior.sd()).all()


COUNTS = np.array([[9, 2, 1], [3, 6, 3], [1, 1, 10], [6, 6, 0], [2, 7, 3]])


def dirichlet_multinomial(alpha):
    return stats.dirichlet_multinomial.logpmf(COUNTS, alpha[..., None, :], 12).sum(-1)


def test_a_dirichlets_posterior():
    """Its intervals are good to 0.03 sd."""
    fit = bf.fit(L.Multinomial(), P.Hierarchical(P.Dirichlet), COUNTS, by=range(5))
    nodes, step = middles(0, 1, 32)
    z, z_step = middles(-6, 2, 60)
    first, split, spread = np.meshgrid(nodes, nodes, np.exp(z), indexing="ij")
    shares = np.stack([first, (1 - first) * split, (1 - first) * (1 - split)], -1)
    alpha = shares / spread[..., None] ** 2
    logs = dirichlet_multinomial(alpha) + np.log(2 * (1 - first)) + 2 * step
    logs += boundary_avoiding(spread) + z + z_step
    masses = special.softmax(logs)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=0.01)
    assert_agrees(fit.population().iloc[0], of_axis(nodes, masses.sum((1, 2))), 0.03)
    assert_agrees(fit.population().iloc[-1], of_axis(np.exp(z), masses.sum((0, 1))), 0.03)
    for group, outcome in [(0, 0), (3, 2)]:
        own = alpha[..., outcome] + COUNTS[group, outcome]
        assert_is_mixture(
            fit.summary().iloc[3 * group + outcome],
            stats.beta,
            (own, spread**-2 + 12 - own),
            masses,
            tolerance=0.03,
        )


@pytest.mark.parametrize("column", ["mle", "map"])
def test_a_dirichlets_estimates(column):
    def log_density(u):
        prior = boundary_avoiding(np.exp(u).sum() ** -0.5) if column == "map" else 0
        return dirichlet_multinomial(np.exp(u)) + prior

    alpha = np.exp(peak(log_density, [0.5, 0.5, 0.5]))
    fit = bf.fit(L.Multinomial(), P.Hierarchical(P.Dirichlet), COUNTS, by=range(5))
    assert_allclose(fit.population()[column], [*alpha / alpha.sum(), alpha.sum() ** -0.5], 1e-5)


@pytest.mark.parametrize("spread", [None, 0, 0.3, P.Uniform(0, 0.4)])
def test_a_dirichlet_of_two_outcomes_is_a_beta(spread):
    """Its intervals are good to 0.03 sd."""
    beta = CASES[0].fit(P.Hierarchical(P.Beta, spread=spread))
    counts = np.column_stack([K, N - K])
    fit = bf.fit(L.Multinomial(), P.Hierarchical(P.Dirichlet, spread=spread), counts, by=range(6))
    estimates = ["mle", "mle_se", "map"]
    assert_allclose(fit.population()[estimates].iloc[[0, 2]], beta.population()[estimates], 1e-3)
    assert fit.log_evidence == pytest.approx(beta.log_evidence, abs=0.01)
    assert_agrees(fit.summary().iloc[0], beta.summary().iloc[0, 3:7].to_numpy(float), 0.03)
