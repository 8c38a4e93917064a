"""Rates by group, three regressions side by side, and a picture, on a 1996 US election survey."""

from pathlib import Path

import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

voters = pd.read_csv(Path(__file__).parent / "data" / "election_1996.csv")

rates = bf.fit(
    likelihoods.Bernoulli(), priors.Beta(8, 12), "votes_dole", by="education", data=voters
)
print("The share who vote for Dole, by education")
print(rates.summary().round(3).to_string(), end="\n\n")

formula = "own_leaning ~ party + clinton_leaning + dole_leaning + age + income_band + tv_news"
mle = bf.fit(likelihoods.LinearRegression(sd=1.1), priors.Flat(), formula=formula, data=voters)
ridge = mle.with_prior(priors.Gaussian(sd=0.03))
lasso = mle.with_prior(priors.Laplace(scale=0.01))
print("What goes with a conservative leaning")
print(bf.compare({"mle": mle, "ridge": ridge, "lasso": lasso}).round(4), end="\n\n")

bf.plots.update(rates, group="grades 1-8").figure.savefig("quickstart.png")
print("Saved quickstart.png: prior to posterior for the smallest group.")
