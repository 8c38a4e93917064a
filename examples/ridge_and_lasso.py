"""Ridge and the lasso with tuned priors and with intervals, on standardised survey answers."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

voters = pd.read_csv(Path(__file__).parent / "data" / "election_1996.csv").sample(
    100, random_state=0
)
X = voters[["party", "clinton_leaning", "dole_leaning", "age", "income_band", "tv_news"]]
X, y = (X - X.mean()) / X.std(), voters["own_leaning"]

ridge = bf.tune(likelihoods.LinearRegression(), priors.Gaussian, y, X=X)
lasso = bf.tune(likelihoods.LinearRegression(), priors.Laplace, y, X=X)
print(ridge, lasso, sep="\n")
fits = {"ridge": ridge.fit, "lasso": lasso.fit}
print(bf.compare(fits, ["map", "lower", "upper"]).round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
bf.plots.path(lasso.fit, ax=left)
lasso.plot(ax=right)
figure.savefig("ridge_and_lasso.png")
