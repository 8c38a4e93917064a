"""Multilevel models: a group sd whose MLE is 0, random slopes, and a group that is new."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, plots, priors

# The effect of coaching on test scores in eight schools (Rubin, 1981).
effects = [28, 8, -3, 7, -1, 1, 18, 12]
errors = [15, 10, 16, 11, 9, 11, 10, 18]
pool = priors.Hierarchical(priors.Gaussian)
schools = bf.fit(likelihoods.Gaussian(), pool, effects, se=errors, by=list("ABCDEFGH"))

# The MLE of the spread is 0, as if the schools were all alike. The MAP and the posterior allow
# that they differ.
print(schools.population()[["mle", "map", "lower", "upper"]].round(2))
figure, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
plots.group_sd(schools, ax=ax)
figure.savefig("group_sd.png")

# Simulated patients, each with their own line, who come for 1 to 14 weekly visits.
rng = np.random.default_rng(1)
patients = []
for name, n_visits in zip("ABCDEFGHIJKLMN", range(1, 15)):
    week = np.arange(n_visits)
    start, gain = rng.normal([50, 2], [6, 1])
    score = start + gain * week + rng.normal(0, 3, n_visits)
    patients.append(pd.DataFrame({"patient": name, "week": week, "score": score}))
visits = pd.concat(patients, ignore_index=True)

flat = priors.ByName({}, default=priors.Flat())  # the sds and the correlation keep their defaults
formula = "score ~ week + (week | patient)"
recovery = bf.fit(likelihoods.LinearRegression(), flat, formula=formula, data=visits)
print(recovery.summary()[["mle", "map", "lower", "upper"]].round(2))
slopes = recovery.group_effects("patient").xs("week", level="term")
print(slopes[["n", "map", "lower", "upper"]].round(2))

# A new patient comes from the population, so their interval is far wider than a known one's.
ahead = pd.DataFrame({"patient": ["N", "new"], "week": 14}, index=["known", "new"])
lower, upper = recovery.predictive(data=ahead, new_groups=True).interval()
print(pd.DataFrame({"lower": lower, "upper": upper}).round(1))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plots.group_effects(recovery, term="week", ax=left)
plots.shrinkage(recovery, "week", ax=right)
figure.savefig("multilevel.png")
