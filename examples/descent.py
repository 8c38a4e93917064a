"""GD against SGD on simulated data, and early stopping as a kind of prior."""

import matplotlib.pyplot as plt
import numpy as np

import bayesfit as bf
from bayesfit import likelihoods, priors
from bayesfit.optimize import GD, SGD

rng = np.random.default_rng(0)
model = likelihoods.LinearRegression(sd=1), priors.Flat()

X = rng.normal(size=(60, 2)) @ [[1, 0.5], [0, 0.6]]
y = X @ [3, -2] + rng.normal(size=60)
solvers = {"GD": GD(0.9), "SGD": SGD(0.3, batch_size=4, schedule="inverse", decay=1, tol=0.01)}
fits = {name: bf.fit(*model, y, X=X, solver=solver) for name, solver in solvers.items()}
print(bf.compare(fits).round(3), end="\n\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
bf.plots.learning_rates(fits["GD"], ax=left)
bf.plots.descent(fits, ax=right)
figure.savefig("descent.png")

# With nearly as many columns as rows, stopping early keeps the coefficients small, as ridge does.
truth = rng.normal(0, 0.2, 90)
X = rng.normal(size=(100, 90))
y = X @ truth + rng.normal(size=100)
rivals = {
    "MLE": bf.fit(*model, y, X=X),
    "stopped early": bf.fit(*model, y, X=X, solver=SGD(0.01, batch_size=8, validation=0.2)),
    "ridge": bf.fit(model[0], priors.Gaussian(sd=0.2), y, X=X),
}
for name, fit in rivals.items():
    print(f"{name}: distance from the truth {np.linalg.norm(fit.map[1:] - truth):.2f}")
