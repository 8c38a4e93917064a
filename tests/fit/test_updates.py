"""update and merge match every input by name, and neither reuse nor forget one."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

DATA = pd.DataFrame(
    {"y": [1, 0, 1, 1], "a": [1, 1, 2, 2], "b": [2, 2, 1, 1], "t": [1, 2, 5, 5], "c": [0, 0, 1, 1]}
)


def coin(y="y", data=DATA, **options):
    return bf.fit(L.Bernoulli(), P.Flat(), y, data=data, **options)


def test_keys_are_matched_by_name():
    fit = coin(by=["a", "b"])
    for both in (
        fit.merge(coin(by=["b", "a"])),
        fit.merge(coin(by=["B", "A"])),
        fit.update(data=DATA, by=["b", "a"]),
        fit.update(DATA.y, by=[DATA.b, DATA.a]),
        fit.update(DATA.y, by=DATA[["b", "a"]]),
    ):
        assert both.mle.droplevel(-1).to_dict() == {(1, 2): 0.5, (2, 1): 1}
        assert both.mle.index.names == ["a", "b", "parameter"]
    assert fit.predict(by={"b": [2], "a": [1]}, using="mle").item() == 0.5


def test_a_prior_and_sizes_by_group_are_matched_by_name():
    posterior = coin(by=["b", "a"]).posterior
    fit = coin(by=["a", "b"]).with_prior(posterior)
    assert fit.posterior.a.to_dict() == {(1, 2): 3, (2, 1): 5}
    trials = pd.Series([10, 100], pd.MultiIndex.from_tuples([(2, 1), (1, 2)], names=["b", "a"]))
    assert fit.predict(trials=trials, using="mle").to_dict() == {(1, 2): 5, (2, 1): 100}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"by": "a"}, {"by": "b"}),
        ({"by": DATA.a}, {"by": DATA.b}),
        ({"by": DATA.a.rename("group")}, {"by": "b"}),
        ({"by": ["a", "b"]}, {"by": ["a", "t"]}),
        ({"by": ["a", "b"]}, {"by": "a"}),
        ({"by": ["a", "b"]}, {"by": [DATA.b.to_numpy(), DATA.a.to_numpy()]}),
        ({"y": "y"}, {"y": "c"}),
        ({"y": DATA.y}, {"y": DATA.c}),
        ({"y": "y"}, {"y": DATA.c}),
        ({"frequency": "a"}, {"frequency": "t"}),
    ],
)
def test_fits_of_differently_named_columns_are_not_merged(first, second):
    for own, other in ((first, second), (second, first)):
        with pytest.raises(ValueError, match="name"):
            coin(**own).merge(coin(**other))


def test_a_merged_fit_remembers_the_name_that_only_one_side_had():
    unnamed, won, lost = (coin(y=pd.Series([1, 0], name=name)) for name in (None, "won", "lost"))
    for both in (unnamed.merge(won), won.merge(unnamed)):
        assert both.merge(won).n == 6
        with pytest.raises(bf.ModelError, match="different columns"):
            both.merge(lost)


def line(formula=None, prior=P.Flat(), **options):  # noqa: B008
    return bf.fit(L.LinearRegression(sd=1), prior, formula=formula, data=DATA, **options)


@pytest.mark.parametrize("other", ["c ~ t", "I(2 * y) ~ t", "y ~ a"])
def test_regressions_of_other_columns_are_not_merged(other):
    for fit in (line("y ~ t"), line(y="y", X="t")):
        with pytest.raises(bf.ModelError, match="different columns"):
            fit.merge(line(other))


def test_columns_in_another_order_merge_unless_the_prior_goes_by_position():
    expected = line("y ~ a + t", P.Gaussian(sd=[1, 2]), frequency=2).map
    by_name = P.Gaussian(sd={"a": 1, "t": 2})
    assert_allclose(
        line("y ~ a + t", by_name).merge(line(None, by_name, y="y", X=["t", "a"])).map, expected
    )
    with pytest.raises(bf.ModelError, match="by position"):
        line("y ~ a + t", P.Gaussian(sd=[1, 2])).merge(line("y ~ t + a", P.Gaussian(sd=[1, 2])))


def test_several_measurements_keep_their_order_in_an_update():
    model = L.MultivariateGaussian([[1, 0], [0, 9]]), P.Gaussian([0, 5], sd=[1, 2])
    fit = bf.fit(*model, DATA[["t", "a"]]).update(DATA[["a", "t"]])
    assert fit.map.to_dict() == pytest.approx(
        bf.fit(*model, DATA[["t", "a"]], frequency=2).map.to_dict()
    )


def test_an_update_cannot_add_or_rename_keys():
    with pytest.raises(bf.DataError, match="were 'a', and are now 'b'"):
        coin(by="a").update(data=DATA, by="b")
    assert coin(by="a").predict(by=pd.Series([2], name="new"), using="mle").item() == 1
    with pytest.raises(bf.ModelError, match="no by="):
        line("y ~ t").update(data=DATA, by="a")


INPUTS = {
    "frequency": (L.Bernoulli(), "y", "t"),
    "trials": (L.Binomial(), "y", "t"),
    "exposure": (L.Poisson(), "y", "t"),
    "censored": (L.Exponential(), "t", "c"),
    "by": (L.Poisson(), "y", "a"),
}


@pytest.mark.parametrize("role", INPUTS)
def test_an_input_that_was_values_must_be_given_again(role):
    likelihood, y, name = INPUTS[role]

    def fit(value):
        return bf.fit(likelihood, P.Flat(), y, data=DATA, **{role: value})

    for value in (DATA[name].tolist(), DATA[name], *([1] if role != "by" else [])):
        with pytest.raises(bf.ModelError, match=f"had {role}="):
            fit(value).update(data=DATA)
        assert fit(value).update(data=DATA, **{role: value}).n == 2 * fit(value).n
    with pytest.raises(bf.ModelError, match=f"had {role}=.*'{name}'"):
        fit(name).update(DATA[y])
    with pytest.raises(bf.DataError, match=f"no column '{name}'"):
        fit(name).update(data=DATA[[y]])
    assert fit(name).update(data=DATA).posterior == fit(name).merge(fit(name)).posterior


def test_one_frequency_is_not_used_again():
    fit = bf.fit(L.Bernoulli(), P.Flat(), [1], frequency=30)
    with pytest.raises(bf.ModelError, match="frequency=1"):
        fit.update([0])
    assert fit.update([0], frequency=1).posterior == P.Beta(31, 2)


def test_an_input_that_comes_later_is_remembered_too():
    model = L.Exponential(), P.Gamma(1, rate=1)
    plain, censored = (bf.fit(*model, "t", censored=c, data=DATA) for c in (None, "c"))
    for both in (plain.update(data=DATA, censored="c"), plain.merge(censored)):
        assert both.update(data=DATA).posterior == P.Gamma(9, rate=40)
        assert both.update(data=DATA, censored=False).posterior == P.Gamma(11, rate=40)


def test_exposure_is_in_both_fits_or_in_neither():
    model = L.Poisson(), P.Flat()
    with pytest.raises(bf.ModelError, match="exposure=1"):
        bf.fit(*model, [1]).merge(bf.fit(*model, [1], exposure=24))


def test_the_response_is_no_column_of_X():
    for options in ({"y": "y", "X": ["t", "y"]}, {"y": DATA.y, "X": DATA}):
        with pytest.raises(bf.ModelError, match="also a column of X"):
            line(**options)
