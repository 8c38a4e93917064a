"""A dose that splits the outcomes perfectly: the MLE is infinite, and a prior gives an answer."""

import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

trial = pd.DataFrame({"dose": [1, 2, 3, 4, 5, 6], "cured": ["no"] * 3 + ["yes"] * 3})

model = likelihoods.LogisticRegression()
fit = bf.fit(model, priors.Gaussian(sd=2.5), formula="cured ~ dose", data=trial)
print(fit.summary().round(2))
print(*(note.message for note in fit.notes))
print("Firth's estimate:", fit.with_prior(priors.Jeffreys()).map.round(2).to_dict())
bf.plots.curve(fit, data=trial).figure.savefig("separation.png")
