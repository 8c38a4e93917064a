"""Saving and loading: exact, atomic and without running code."""

import datetime
import json
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from frozen import assert_same, numbers
from models import ALL, CONJUGATE, ITERATIVE, quick_summary
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD

line = CONJUGATE["LinearRegression(sd)"]
FRAME = line.data.assign(g=list("pqr") * 8, h=[1, 2] * 12)


def _formula(terms):
    return bf.fit(line.likelihood, P.Gaussian(sd=1), formula=f"y ~ {terms}", data=FRAME)


def tuned_by_stratum():
    tuning = bf.tune(L.Gaussian(), P.Gaussian, "y", by="g", prior_by="h", data=FRAME)
    return bf.fit(tuning.likelihood, tuning.prior, "y", by=["h", "g"], data=FRAME)


KINDS = {name: model.fit for name, model in ALL.items() if name != "nonlinear"} | {
    "formula": lambda: _formula(
        "center(a) + bs(b, df=4) + C(g, Treatment('q')) + I(2 * 3.5 * a ** 2) + poly(h, 1)"
    ),
    "groups": lambda: line.fit(data=FRAME, by=["g", "h"]),
    "sparse": lambda: bf.fit(
        line.likelihood, P.Laplace(scale=1), FRAME.y, X=sparse.csr_array(FRAME[["a", "b"]])
    ),
    "solver": lambda: line.fit(solver=SGD(batch_size=6), seed=3),
    "by name": lambda: line.fit(
        P.ByName({"a": P.StudentT(3, scale=1), "intercept": P.Flat()}, P.ElasticNet(scale=1, sd=2))
    ),
    "from SciPy": lambda: CONJUGATE["Poisson"].fit(P.from_scipy(stats.lognorm(1, scale=2))),
    "Jeffreys": lambda: ITERATIVE["logistic"].fit(P.Jeffreys()),
    "tuned by stratum": tuned_by_stratum,
}
FIXTURES = Path(__file__).parent / "version_1"


def file_name(kind):
    name = "".join(c if c.isalnum() else "_" for c in kind).strip("_").lower()
    suffix = "_regression" if kind in ITERATIVE else ""
    return f"{name}{suffix}.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_comes_back_exactly(kind, path):
    fit = KINDS[kind]()
    fit.save(path, include_rows=True)
    loaded = bf.load(path)
    assert_frame_equal(quick_summary(loaded), quick_summary(fit), check_exact=True)
    assert (loaded.likelihood, loaded.prior, repr(loaded)) == (fit.likelihood, fit.prior, repr(fit))
    json.loads(path.read_text(), parse_constant=pytest.fail)


def opened_and_updated(kind):
    """A file of format 1, and the same after five more rows."""
    fit = bf.load(FIXTURES / file_name(kind))
    if kind == "sparse":
        return fit, fit.update(FRAME.y[:5], X=sparse.csr_array(FRAME[["a", "b"]][:5]))
    like = {"from SciPy": "Poisson", "Jeffreys": "logistic"}.get(kind, kind)
    return fit, fit.update(data=(ALL[like].data if like in ALL else FRAME)[:5])


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_1_file_opens_and_updates_with_the_numbers_of_its_release(kind):
    frozen = json.loads((FIXTURES / "results.json").read_text())
    for step, fit in zip(("opened", "updated"), opened_and_updated(kind)):
        # Which notes a fit gets has changed since, and which method; its numbers have not.
        then = frozen[f"{kind}, {step}"]
        words = {name: then[name] for name in ("notes", "posterior_method") if name in then}
        assert_same(numbers(fit) | words, then)


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_1_file_is_the_fit_that_the_same_call_makes_now(kind):
    loaded, fresh = bf.load(FIXTURES / file_name(kind)), KINDS[kind]()
    assert_frame_equal(
        quick_summary(loaded), quick_summary(fresh), check_index_type=False, rtol=1e-6, atol=1e-8
    )
    both = (quick_summary(fit.merge(fit)) for fit in (loaded, fresh))
    assert_allclose(*both, 1e-6, 1e-8)


def test_a_loaded_formula_predicts_and_updates_as_before(path):
    fit = KINDS["formula"]()
    fit.save(path)
    assert fit.merge(bf.load(path)).n == 2 * fit.n
    assert bf.load(path).predict(data=FRAME[:3]).equals(fit.predict(data=FRAME[:3]))
    assert bf.load(path).update(data=FRAME[:5]).map.equals(fit.update(data=FRAME[:5]).map)


@pytest.mark.parametrize(
    "labels",
    [
        ["1", "inf", "caf\u00e9 \U0001f600"],
        [1, "1x", 2.5],
        [2**62 + 1, -3, 0],
        [True, False, True],
        [(1, "a"), (1, "b"), (2, "a")],
        [datetime.date(2026, 1, d) for d in (1, 2, 3)],
        pd.date_range("2026-03-28", periods=3, tz="Europe/Paris"),
        pd.to_datetime([1, 2, 3], unit="ns"),
        pd.to_timedelta([1, 2, 3], unit="h"),
        pd.period_range("2026-01", periods=3, freq="M"),
        pd.cut([1, 5, 9], [0, 2, 6, np.inf]),
        pd.Categorical(["z", "a", "a"], ["z", "unused", "a"]),
        [Decimal("1.10"), Decimal(2), Decimal(3)],
    ],
    ids=lambda labels: repr(labels[0]),
)
def test_labels_come_back_as_they_were(labels, path):
    fit = bf.fit(L.Poisson(), P.Gamma(2, rate=1), [1, 2, 3], by=labels)
    fit.save(path)
    loaded = bf.load(path)
    assert_frame_equal(loaded.summary(), fit.summary(), check_exact=True)
    assert_frame_equal(
        loaded.update([0, 1, 0], by=labels).summary(), fit.update([0, 1, 0], by=labels).summary()
    )


def test_infinite_numbers_come_back(path):
    fit = bf.fit(L.Poisson(), P.Flat(), [1, 2], by=pd.cut([1, 9], [0, 2, np.inf]))
    fit.save(path)
    assert bf.load(path).mle.index[1][0].right == np.inf


def test_rows_are_written_only_on_request(path):
    with pytest.raises(bf.ModelError, match="include_rows=True"):
        ITERATIVE["logistic"].fit().save(path)
    assert not path.exists()


@pytest.mark.parametrize("columns", [2, 40])
def test_statistics_give_away_no_row(columns, path):
    X = np.random.default_rng(0).normal(size=(12, columns))
    fit = bf.fit(line.likelihood, P.Gaussian(sd=1), X.sum(1), X=X)
    fit.save(path)
    stored = json.loads(path.read_text())["data"]["statistics"]
    cells = np.concatenate([stored[name]["cells"] for name in ("origin", "root")])
    assert not np.isclose(cells[:, None], np.append(X, X - X.mean(0)), 1e-9, 0).any()
    assert_allclose(bf.load(path).summary(), fit.summary(), 1e-9)


@pytest.mark.parametrize(
    "fit",
    [ITERATIVE["nonlinear"].fit(), line.fit(solver=GD(callback=lambda step: None))],
    ids=["model", "solver"],
)
def test_a_function_of_the_users_is_refused(fit, path):
    with pytest.raises(bf.ModelError, match=r"function of your own, (decay|<lambda>), and"):
        fit.save(path, include_rows=True)


@pytest.mark.parametrize("terms", ["I(a.abs())", "np.cbrt(a)", "I([v for v in a][0] * 0 + a)"])
def test_a_formula_beyond_the_list_is_refused_at_save(terms, path):
    with pytest.raises(ValueError, match=r"could run code|no column"):
        _formula(terms).save(path)


@pytest.mark.parametrize(
    "terms",
    [
        "I(open('mark', 'w') and a)",
        "I(a + np.save('mark', a))",
        "I(a.to_csv('mark'))",
        "I((lambda: open('mark', 'w'))())",
        "I(a + ('`' + open('mark', 'w').name + '`' == 1))",
        "center(a, '\"+open(chr(109),chr(119)).name+\"')",
        "I(f'{open(chr(109), chr(119))}')",
        "I(a + 9 ** 9 ** 9)",
        "I(a + (9 ** 9999) ** 999)",
    ],
)
def test_a_formula_that_was_put_into_a_file_is_refused_at_load(terms, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    _formula("a").save(path)
    document = json.loads(path.read_text())
    document["schema"]["formula"]["text"] = f"y ~ {terms}"
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"fit\.json is damaged or unsafe"):
        bf.load(path)
    assert os.listdir() == ["fit.json"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace('"seed": 0', '"seed": "a"'), "seed"),
        (lambda text: '{"a": 1}', "not a fit"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3"),
        (lambda text: text.replace("likelihoods.LinearRegression", "os.system"), "damaged"),
        (lambda text: text.replace('"shape": [1, 3]', '"shape": [3, 1]'), "damaged"),
        (lambda text: text.replace('"sd": 1.2, ', ""), r"likelihood\.sd is missing"),
        (
            lambda text: text.replace('"sd": 1.2', '"sd": 1.2, "df": 3'),
            r"likelihood\.df is no field",
        ),
        (lambda text: text.replace('"type": "data", ', ""), "data: 'type' is missing"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(damage, cause, path):
    line.fit().save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=f"fit.json.*{cause}"):
        bf.load(path)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it uses POSIX signals and limits")
@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        (
            "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)",
            -getattr(signal, "SIGKILL", 9),
        ),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", 1),
    ],
    ids=["killed", "disk full"],
)
def test_a_save_that_fails_leaves_the_old_file_whole(mishap, status, path):
    line.fit().save(path)
    before = path.read_bytes()
    script = (
        "import os, resource, signal, sys, bayesfit as bf;"
        f"fit = bf.load(sys.argv[1]); {mishap}; fit.merge(fit).save(sys.argv[1])"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=False)
    assert done.returncode == status and (status < 0 or b"too large" in done.stderr)
    assert path.read_bytes() == before and bf.load(path).n == 24


def test_saving_keeps_a_link_and_the_files_permissions(path):
    link = path.with_name("link.json")
    path.touch(0o600)
    link.symlink_to(path)
    line.fit().save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600 and bf.load(path).n == 24
