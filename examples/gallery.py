"""The pictures of the manual's gallery that no other example draws."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, losses, plots, priors

voters = pd.read_csv(Path(__file__).parent / "data" / "election_1996.csv")


def pair():
    return plt.subplots(1, 2, figsize=(10, 4), layout="constrained")


coin = bf.fit(likelihoods.Binomial(), priors.Beta(8, 8), [15], trials=20)
coin.plot(plt.subplots(figsize=(7.5, 3.4), layout="constrained")[1]).figure.savefig("update.png")

figure, (left, right) = pair()
for prior in [priors.Beta(0.5, 0.5), priors.Beta(2, 5), priors.Beta(8, 8)]:
    prior.plot(left)
noise = {"intercept": priors.Gaussian(100, sd=20), "noise_sd": priors.HalfCauchy(scale=2.5)}
priors.ByName(noise, default=priors.Laplace(scale=0.1)).plot(right)
figure.savefig("priors.png")

figure, (left, right) = pair()
coin.predictive(trials=20).plot(left)
line = bf.fit(likelihoods.LinearRegression(), priors.Weak(), formula="party ~ age", data=voters)
line.posterior.plot(right)
figure.savefig("distributions.png")

figure, (left, right) = pair()
beliefs = {"flat": priors.Flat(), "fair": priors.Beta(20, 20), "tails": priors.Beta(2, 8)}
plots.compare_priors(coin, beliefs, ax=left)
trial = {"dose": [0, 1, 2, 3, 4, 5], "gain": [0.8, 2.9, 3.1, 5.6, 5.2, 7.9]}
slope = bf.fit(likelihoods.LinearRegression(sd=1), priors.Flat(), formula="gain ~ dose", data=trial)
sceptics = {"Gaussian": priors.Gaussian(sd=0.25), "Cauchy": priors.Cauchy(scale=0.25)}
plots.compare_priors(slope, sceptics, "dose", ax=right)
figure.savefig("compare_priors.png")

figure, (left, right) = pair()
camp = pd.cut(voters["party"], [-1, 1, 4, 6], labels=["Democrat", "Independent", "Republican"])
shares = bf.fit(likelihoods.Categorical(), priors.Dirichlet(4), camp[:40])
plots.overlay(shares, ax=left)
plots.simplex(shares, ax=right)
figure.savefig("shares.png")

figure, axes = pair()
rng = np.random.default_rng(3)
X = pd.DataFrame(rng.normal(size=(20, 2)), columns=["strong", "weak"])
y = X @ [1.5, 0.4] + rng.normal(size=20)
for ax, prior in zip(axes, [priors.Gaussian(sd=0.3), priors.Laplace(scale=0.09)]):
    plots.contours(bf.fit(likelihoods.LinearRegression(sd=1), prior, y, X=X), ax=ax)
figure.savefig("contours.png")

figure, (left, right) = pair()
plots.sensitivity(coin, ax=left)
news = bf.fit(likelihoods.Poisson(), priors.Gamma(1, rate=1), "tv_news", data=voters)
with warnings.catch_warnings():  # The picture is there to show this misfit.
    warnings.filterwarnings("ignore", "The counts have", bf.FitWarning)
    plots.predictive(news, data=voters, ax=right)
figure.savefig("checks.png")

figure, (left, right) = pair()
flat = priors.ByName({}, default=priors.Flat())
formula = "votes_dole ~ party + (1 | age)"
ages = bf.fit(likelihoods.LogisticRegression(), flat, formula=formula, data=voters)
plots.group_effects(ages, ax=left)
plots.shrinkage(ages, ax=right)
figure.savefig("many_levels.png")

figure, (left, right) = pair()
pool = priors.Hierarchical(priors.Beta)
bands = bf.fit(likelihoods.Bernoulli(), pool, "votes_dole", by="income_band", data=voters)
plots.group_sd(bands, ax=left)
plots.update(bands, group=8, ax=right)
figure.savefig("population.png")

figure, (left, right) = pair()
plots.losses(ax=left)
margins = [losses.Misclassification, losses.Logistic, losses.Exponential, losses.Hinge]
margins += [losses.SquaredHinge, losses.HuberisedSquaredHinge]
plots.losses([kind() for kind in margins], ax=right)
figure.savefig("losses.png")
