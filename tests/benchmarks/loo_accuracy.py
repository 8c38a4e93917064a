"""How far `loo` is from real refits, in standard errors, over many models and seeds.

PYTHONPATH=tests python -m benchmarks.loo_accuracy [seeds] [names]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from families.cases import CASES
from refitting import by_density, by_draws, by_likelihood, by_refits, errors_in_se
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def of_family(case, prior, n=30, columns=2):
    def make(seed):
        data = case.simulate(n, columns, seed)
        scores = by_density(case.log_likelihood), by_draws(case.log_likelihood)
        return lambda rows: case.fit(prior, rows), data, *scores

    return make


def design(rng, n, p):
    return pd.DataFrame(rng.normal(size=(n, p)), columns=[f"x{j}" for j in range(p)])


def eta_of(theta, rows):
    X = rows.filter(like="x").to_numpy()
    return theta[0] + X @ theta[1 : 1 + X.shape[1]]


def linear(prior, n, p, df=1000):
    def log_rows(theta, rows):
        return stats.norm.logpdf(rows.y, eta_of(theta, rows), np.sqrt(theta[-1]))

    def make(seed):
        rng = np.random.default_rng(seed)
        data = design(rng, n, p)
        data["y"] = data.x0 - 0.5 * data.x1 + rng.standard_t(df, n)
        return regression(L.LinearRegression(), prior), data, by_density(log_rows)

    return make


def logistic(prior, n, p):
    def log_rows(theta, rows):
        return special.log_expit((2 * rows.y - 1) * eta_of(theta, rows))

    def make(seed):
        rng = np.random.default_rng(seed)
        data = design(rng, n, p)
        data["y"] = rng.binomial(1, special.expit(data.x0 - 0.5 * data.x1))
        return regression(L.LogisticRegression(), prior), data, by_density(log_rows)

    return make


def regression(likelihood, prior):
    return lambda rows: bf.fit(likelihood, prior, formula="y ~ .", data=rows)


def one_sample(family, prior, *arguments):
    def make(seed):
        data = pd.DataFrame({"y": family(*arguments).rvs(26, np.random.default_rng(seed))})
        likelihood = L.from_scipy(family)
        score = by_density(lambda theta, rows: family.logpdf(rows.y, *theta))
        return lambda rows: bf.fit(likelihood, prior, "y", data=rows), data, score

    return make


def mixed(likelihood, draw, formula, levels, size, sd):
    def make(seed):
        rng = np.random.default_rng(seed)
        n = levels * size
        data = design(rng, n, 1).assign(g=np.arange(n) % levels, h=rng.integers(0, 4, n))
        data["y"] = draw(rng, 0.5 * data.x0 + sd * rng.normal(size=levels)[data.g])

        def fit_to(rows):
            return bf.fit(likelihood, P.Gaussian(sd=2), formula=formula, data=rows)

        return fit_to, data, by_likelihood(fit_to(data))

    return make


def gaussian_draw(rng, eta):
    return rng.normal(eta)


def binary_draw(rng, eta):
    return rng.binomial(1, special.expit(eta))


def count_draw(rng, eta):
    return rng.poisson(np.exp(eta))


def t_draw(rng, eta):
    return eta + rng.standard_t(4, len(eta))


NOISE = {"noise_variance": P.InverseGamma(3, scale=2)}
ONE = "y ~ x0 + (1 | g)"
WITH_POSTERIOR = {name: of_family(case, P.Gaussian(sd=2)) for name, case in CASES.items()} | {
    "ridge, heavy noise": linear(P.Gaussian(sd=1), 40, 6, df=2),
    "lasso, few columns": linear(P.Laplace(scale=0.3), 30, 3),
    "Gumbel": one_sample(stats.gumbel_r, P.Flat(), 3, 2),
    "linear, (x | g)": mixed(L.LinearRegression(), gaussian_draw, "y ~ x0 + (x0 | g)", 8, 4, 1),
    "linear, crossed": mixed(L.LinearRegression(), gaussian_draw, f"{ONE} + (1 | h)", 8, 4, 1),
    "logistic, (1 | g)": mixed(L.LogisticRegression(), binary_draw, ONE, 12, 4, 1.5),
    "Poisson, (1 | g)": mixed(L.PoissonRegression(), count_draw, ONE, 12, 3, 1),
}
ESTIMATES_ALONE = {
    "lasso": linear(P.Laplace(scale=0.1), 80, 20),
    "wide lasso": linear(P.ByName(NOISE, P.Laplace(scale=0.1)), 50, 100),
    "Student's t prior": linear(P.StudentT(3, scale=0.2), 60, 10),
    "logistic ridge": logistic(P.Gaussian(sd=1), 200, 20),
    "logistic lasso": logistic(P.Laplace(scale=0.2), 150, 15),
    "Firth": logistic(P.Jeffreys(), 80, 4),
    "Laplace likelihood": one_sample(stats.laplace, P.Flat(), 3, 2),
    "logistic, small groups": mixed(L.LogisticRegression(), binary_draw, ONE, 50, 3, 2.5),
    "Student's t, (1 | g)": mixed(L.StudentTRegression(4), t_draw, ONE, 10, 4, 1),
}


def main(seeds, names):
    warnings.simplefilter("ignore", bf.FitWarning)
    for name, make in (WITH_POSTERIOR | ESTIMATES_ALONE).items():
        if names and not any(own in name for own in names):
            continue
        posterior, errors, seconds = name in WITH_POSTERIOR, [], np.zeros(2)
        for seed in seeds:
            fit_to, data, score, *of_posterior = make(seed)
            oracle = of_posterior[0] if of_posterior else posterior
            start = time.perf_counter()
            table = bf.loo(fit_to(data), data=data, posterior=posterior)
            middle = time.perf_counter()
            with np.errstate(all="ignore"):
                errors.append(errors_in_se(table, by_refits(fit_to, data, score, oracle)))
            seconds += middle - start, time.perf_counter() - middle
        shown = {own: np.round(values, 3).tolist() for own, values in pd.DataFrame(errors).items()}
        print(f"{name:24}{seconds[0]:6.1f} s against {seconds[1]:6.1f} s  {shown}", flush=True)


if __name__ == "__main__":
    main(range(int(sys.argv[1]) if sys.argv[1:] else 2), sys.argv[2:])
