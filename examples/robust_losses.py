"""Brownlee's plant had a few odd days. Losses that grow more slowly than r^2 are less swayed."""

from pathlib import Path

import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, losses, priors

plant = pd.read_csv(Path(__file__).parent / "data" / "stack_loss.csv")

chosen = {"squared": losses.Squared(), "huber": losses.Huber(2), "absolute": losses.Absolute()}
fits = {
    name: bf.fit(likelihoods.FromLoss(loss), priors.Flat(), formula="stack_loss ~ .", data=plant)
    for name, loss in chosen.items()
}
print(bf.compare(fits).round(3), end="\n\n")
residuals = plant["stack_loss"] - fits["absolute"].predict(data=plant)
print("Days that the robust fit sets apart:", residuals[residuals.abs() > 5].round(1).to_dict())
bf.plots.losses(list(chosen.values())).figure.savefig("robust_losses.png")
