"""Which of three pages to keep, on made-up counts."""

import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods, priors

pages = pd.DataFrame({"page": ["old", "bold", "short"], "sales": [118, 152, 131], "visits": 3000})

prior = priors.Beta.from_interval(0.02, 0.06, mass=0.9)
test = bf.fit(likelihoods.Binomial(), prior, "sales", trials="visits", by="page", data=pages)
ranking = bf.rank_groups(test)
print(ranking.round(5), end="\n\n")
print("Lift over the old page")
print(bf.contrast(test, baseline="old", kind="relative").round(3), end="\n\n")
print(f"Keep {ranking['expected_loss'].idxmin()!r}: it has the least expected loss.")
test.plot().figure.savefig("ab_test.png")
