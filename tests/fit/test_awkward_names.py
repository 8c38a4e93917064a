"""Names, order and the frame's library are no part of a model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

rng = np.random.default_rng(3)
N = 96
DATA = pd.DataFrame(
    {
        "y": rng.uniform(1, 3, N),
        "x": rng.uniform(1, 3, N),
        "z": rng.normal(size=N),
        "g": np.tile([0, 1, 2], N // 3),
        "a": np.repeat([0, 1], N // 2),
        "b": np.tile(np.repeat([0, 1], N // 4), 2),
        "w": rng.integers(1, 4, N),
    }
)
AWKWARD = [
    *("C", "I", "Q", "np", "log", "scale", "center", "Treatment", "Sum", "contr", "bs", "str"),
    *("class", "lambda", "in", "None", "True", "Intercept", "intercept", "group", "parameter"),
    *("0", "1", "2", "1.5", ".", "~", "-", "t+1", "t-1", "t_1", "a.b", "a b", "a_b", "a:b", "a|b"),
    *("f0", "f1", "_q0", "_q_0", "__other__", "__class__", "x[T.a]", "log(x)", "Q('x')", "{x}"),
    *(
        "it's",
        'say "hi"',
        "back\\slash",
        "tick`",
        "(",
        "%",
        "$5",
        "#",
        "a\nb",
        "\u00b5g",
        "\u03bcg",
    ),
    *("\u2113", "l", "\u5e74\u9f62", "\U0001f600", "Share", "share", " share", "noise_variance"),
]
LIBRARIES = {
    "pandas": lambda frame: frame,
    "dict": lambda frame: frame.to_dict("list"),
    "polars": polars.from_pandas,
    "arrow": pyarrow.Table.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
    "chunks": lambda frame: iter([frame[:30], frame[30:]]),
}
FORMULAS = [
    "{y} ~ .",
    "log({y}) ~ . - {z}",
    "{y} ~ {x} * C({g}) + I({z} / {x})",
    "{y} ~ np.exp({z}) + C({g}, Sum):{x}",
    "{y} ~ scale({x}) + scale({z}) + C({g})",
]


def quoted(name):
    return f"Q({name!r})" if "`" in name else f"`{name}`"


def fitted(formula, names, data, by):
    text = formula.format(**{role: quoted(name) for role, name in names.items()})
    options = {"by": [names[key] for key in by], "frequency": names["w"]}
    return bf.fit(L.LinearRegression(), P.Flat(), formula=text, data=data, **options)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.integers(0, 2**32))
@pytest.mark.filterwarnings("ignore:The labels .* differ only by")
def test_a_fit_is_the_same_or_is_refused_with_the_cause(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    formula, library = FORMULAS[rng.integers(len(FORMULAS))], rng.choice(list(LIBRARIES))
    plain = DATA.assign(g=np.array(list("pqr"))[DATA.g])
    expected = fitted(formula, dict(zip(DATA, DATA)), pd.concat([plain, plain]), "ab")

    names = dict(zip(DATA, rng.choice(AWKWARD, DATA.shape[1], replace=False).tolist()))
    levels = {key: rng.choice(AWKWARD, 3, replace=False).astype(object) for key in "gab"}
    data = DATA.assign(**{key: own[DATA[key]] for key, own in levels.items()}).rename(columns=names)
    shuffled = data.iloc[rng.permutation(N), rng.permutation(data.shape[1])].reset_index(drop=True)
    try:
        fit = fitted(formula, names, LIBRARIES[library](data), "ab")
        if "scale" in formula or "." in formula:
            fit = fit.update(data=LIBRARIES[library](shuffled), by=[names["b"], names["a"]])
        else:
            fit = fit.merge(fitted(formula, names, shuffled, "ba"))
    except (bf.DataError, bf.ModelError) as error:
        causes = {
            "Two parameters would be named": {"intercept", "noise_variance"} & {*names.values()},
            "use C()": "~ ." in formula and {"0", "1", "2", "1.5", "$5"} & {*levels["g"]},
            "depends on all the data": "scale" in formula and library in ("dask", "chunks"),
        }
        assert any(cause in str(error) and applies for cause, applies in causes.items()), error
        return
    path = tmp_path_factory.mktemp("fit") / "fit.json"
    fit.save(path)
    assert fit.n == expected.n and len(fit.mle) == len(expected.mle)
    for own in (fit, bf.load(path)):
        assert_allclose(own.predict(data=data), expected.predict(data=plain), atol=1e-9)
        assert_allclose(own.predictive(data=data).sd(), expected.predictive(data=plain).sd())
