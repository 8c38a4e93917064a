"""MLE or MAP? A small poll, judged on its own rows and over repeated polls."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

voters = pd.read_csv(Path(__file__).parent / "data" / "election_1996.csv")
poll = voters.groupby("education").head(4)

formula = "own_leaning ~ party + education"
model, prior = likelihoods.LinearRegression(sd=1.1), priors.Gaussian(sd=0.3)
fit = bf.fit(model, prior, formula=formula, data=poll)
print(fit.summary().round(2))

scores = bf.loo(fit, data=poll)
print(scores.round(1))
gain = scores["elpd"]["map"] - scores["elpd"]["mle"]
print(f"On voters who were left out, the MAP's log score less the MLE's is {gain:.1f}.")

truth = bf.fit(model, priors.Flat(), formula=formula, data=voters).mle
errors = bf.risk(model, prior, truth, formula=formula, data=poll)["mse"].unstack()
print(errors.round(3))
wins = (errors["map"] < errors["mle"]).sum()
print(f"If all 944 voters give the truth, the MAP is closer for {wins} of {len(errors)} terms.")

# The prior helps while the truth is near it, and while the poll is small.
slopes = {**truth, "party": np.linspace(-1, 1, 21)}
by_slope = bf.risk(model, prior, slopes, formula=formula, data=poll, samples=4000)
sizes = len(poll) * 2 ** np.arange(8)
by_size = bf.risk(model, prior, truth, formula=formula, data=poll, n=sizes, samples=500)
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
bf.plots.risk(by_slope, ax=left)
bf.plots.risk(by_size, "education[T.master's]", ax=right)
figure.savefig("mle_or_map.png")
