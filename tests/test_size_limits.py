"""Oversized input is refused before memory is spent on it.

The calls run in a process that can take little more memory than it starts with, so one that
allocates first fails with a MemoryError.
"""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")

SPARE_BYTES = 400_000_000
SETUP = f"""
import json, resource, sys
import numpy as np, pandas as pd, formulaic
from scipy import sparse
import bayesfit as bf
from bayesfit import likelihoods as L, priors as P

n = 20_000
rng = np.random.default_rng(0)
d = pd.DataFrame(rng.normal(size=(n, 20))).add_prefix("x")
d = d.assign(y=d.x0, won=d.x1 > 0, id=[f"u{{i}}" for i in range(n)], k=np.arange(n) % 200)
twenty = "(" + " + ".join(d.columns[:20]) + ")"
flags = (d.iloc[:40, :20] > 0).astype(str).assign(y=1.0)
keys = pd.DataFrame({{k: pd.Categorical(rng.integers(500, size=100), range(500)) for k in "abc"}})
wide = sparse.eye_array(200, 100_000, format="csr")
rates = bf.fit(L.Poisson(), P.Gamma(1, rate=1), np.ones(60_000), by=np.arange(60_000))
crosswise = [d.assign(g="a"), d.assign(g=d.id, id="a")]

def ols(formula, data=d, **options):
    return bf.fit(L.LinearRegression(), P.Flat(), formula=formula, data=data, **options)

ols("y ~ x1").summary()  # starts BLAS, which reserves its own space
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {SPARE_BYTES},) * 2)
messages = {{}}
for call in json.load(sys.stdin):
    try:
        eval(call)
        messages[call] = "accepted"
    except (ValueError, MemoryError) as error:
        messages[call] = f"{{type(error).__name__}}: {{error}}"
print(json.dumps(messages))
"""
CALLS = {
    "ols('y ~ x1 + id')": "'id' has 20,000 levels",
    "ols('y ~ x1 + id', d[:10_000])": "'id' has 10,000 levels",
    "ols('y ~ C(k) * C(k // 1) * x1')": "200 levels",
    "bf.fit(L.LogisticRegression(), P.Flat(), formula='won ~ id', data=d)": "20,000 levels",
    "ols('y ~ id', (d[j : j + 1000] for j in range(0, n, 1000)))": "use by=",
    "ols('y ~ C(k, Poly)')": "degree of 100",
    "ols('y ~ bs(x1, df=100000)')": "1,000 columns",
    "ols('y ~ bs(x1, df=100000)', d[:9])": "1,000 columns",
    "ols('y ~ cr(x1, 100000)')": "1,000 columns",
    "ols('y ~ poly(x1, 100000, raw=True)')": "degree of 100",
    "ols('y ~ bs(x1, knots=np.linspace(0, 1, 10**9))')": "limit of 1,000",
    "ols('y ~ C(k, levels=range(10**10))')": "limit of 1,000",
    "ols('y ~ bs(x1, df=300):bs(x2, df=300)')": "90,000 columns",
    "ols('y ~ ' + ' + '.join(f'bs(x{j}, df=999)' for j in range(20)))": "19,980 columns",
    "ols('y ~ center(x1)', frequency=10**6)": "Repeating the rows",
    "ols(f'y ~ {twenty} ** 20')": "100,000 terms",
    "ols('y ~ ' + ' * '.join(d.columns[:20]))": "100,000 terms",
    "ols(f'y ~ {twenty} ** 5')": "21,699 columns",
    "ols('y ~ ' + ':'.join(flags.columns[:20]), flags)": "too many categories",
    "ols('y ~ I(x1 + 9 ** 9 ** 9)')": "cannot be computed|must be finite",
    "bf.fit(L.Poisson(), P.Flat(), np.ones(100), by=keys)": "empty groups",
    "bf.fit(L.Categorical(), P.Flat(), 'id', by='id', data=d)": "20,000 groups by 20,000",
    "bf.fit(L.Categorical(), P.Flat(), 'id', by='g', data=crosswise)": "groups by",
    "bf.fit(L.SoftmaxRegression(), P.Gaussian(sd=1), 'id', X='x1', data=d)": "to 1000 classes",
    "bf.fit(L.MultivariateGaussian(), P.Flat(), np.ones((3, 20_000)))": "20,000 columns",
    "bf.fit(L.Multinomial(), P.Flat(), wide)": "Only X may be sparse",
    "bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), d.y[:200], X=wide).summary()": "covariance",
    "bf.tune(L.LinearRegression(), P.Laplace, 'y', X='x1', data=d, folds='id')": "20,000 folds",
    "bf.tune(L.LinearRegression(), P.Laplace, 'y', X='x1', data=d, folds=9999, by='id')": "folds",
    "bf.rank_groups(rates)": "50,000",
    "rates.posterior.sample(10**6)": "fewer draws",
    "rates.posterior.quantile(np.linspace(0, 1, 10**5))": "fewer",
    "bf.path(rates, np.arange(1, 10**4))": "fewer strengths",
    "P.Gaussian(sd=np.ones(10**5)).cov": "100,000",
    "P.NormalInverseGamma(np.zeros(10**5), kappa=1, shape=1, scale=1)": "100,000",
}


@pytest.fixture(scope="module")
def messages():
    command = [sys.executable, "-c", SETUP]
    done = subprocess.run(
        command, input=json.dumps([*CALLS]), text=True, capture_output=True, check=True
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize("call", CALLS)
def test_oversized_input_is_refused_under_a_memory_cap(messages, call):
    kind, _, message = messages[call].partition(": ")
    assert kind in ("ModelError", "DataError"), messages[call]
    assert any(cause in message for cause in CALLS[call].split("|")), message
