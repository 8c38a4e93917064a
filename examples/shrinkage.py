"""Rank 24 income bands by their vote, without letting the smallest win by luck."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

voters = pd.read_csv(Path(__file__).parent / "data" / "election_1996.csv")

tuning = bf.tune(likelihoods.Bernoulli(), priors.Beta, "votes_dole", by="income_band", data=voters)
print(tuning)
print(tuning.fit.summary().nlargest(8, "mean")[["n", "mle", "mean", "lower", "upper"]].round(3))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
bf.plots.forest(tuning.fit, top=12, ax=left)
bf.plots.shrinkage(tuning.fit, ax=right)
figure.savefig("shrinkage.png")
