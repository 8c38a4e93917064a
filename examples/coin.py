"""A belief about a coin, updated as simulated flips arrive."""

import matplotlib.pyplot as plt
import numpy as np

import bayesfit as bf
from bayesfit import likelihoods, priors

flips = np.random.default_rng(1).random(1000) < 0.7
fits = [bf.fit(likelihoods.Bernoulli(), priors.Beta(10, 10), flips[:1])]
for end in np.unique(np.geomspace(2, 1000, 40).astype(int)):
    fits.append(fits[-1].update(flips[fits[-1].n : end]))
print(fits[-1])
print(f"P(the coin favours heads by over 2 to 1) = {fits[-1].posterior.sf(2 / 3):.3f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
bf.plots.narrowing(fits[8::7], ax=left)
bf.plots.convergence(fits, ax=right)
figure.savefig("coin.png")
