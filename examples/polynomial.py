"""Nine powers of x on twelve simulated points: the MLE chases the noise, and the MAP does not."""

import numpy as np
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

rng = np.random.default_rng(4)


def sample(x):
    return pd.DataFrame({"x": x, "y": np.sin(2.5 * x) + rng.normal(0, 0.25, len(x))})


train, test = sample(np.append([-1, 1], rng.uniform(-1, 1, 10))), sample(rng.uniform(-1, 1, 1000))
model = likelihoods.LinearRegression(sd=0.25), priors.Gaussian(sd=1)
fit = bf.fit(*model, formula="y ~ poly(x, 9, raw=True)", data=train)
for using in ("mle", "map"):
    error = np.sqrt(((fit.predict(data=test, using=using) - test["y"]) ** 2).mean())
    print(f"{using.upper()}: error on new points {error:.2f}")
bf.plots.curve(fit, data=train).figure.savefig("polynomial.png")
