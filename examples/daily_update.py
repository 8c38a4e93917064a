"""Each run adds a simulated day of orders to a saved fit. The file holds counts, and no rows."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

store = Path("returns.json")
rng = np.random.default_rng()
today = pd.DataFrame(
    {"shop": rng.choice(["north", "south"], 200), "returned": rng.random(200) < 0.1}
)

if store.exists():
    fit = bf.load(store).update(data=today)
else:
    fit = bf.fit(likelihoods.Bernoulli(), priors.Beta(2, 18), "returned", by="shop", data=today)
fit.save(store)
print(fit)
