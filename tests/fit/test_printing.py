"""A printed fit never changes, and says what its interval and its defaults are."""

import warnings

import pytest
from models import ALL

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def printed(fit):
    return repr(fit), fit._repr_html_(), repr(fit.diagnostics)


@pytest.mark.parametrize("name", ["Bernoulli", "LinearRegression", "lasso", "ridge, unknown noise"])
def test_reading_results_changes_nothing(name):
    fit = ALL[name].fit()
    before = printed(fit)
    fit.summary(0.5), fit.log_evidence, fit.notes
    assert printed(fit) == before
    assert "95% credible interval" in before[0] and "95% credible interval" in before[1]


def test_a_note_on_the_posterior_does_not_appear_later():
    fit = bf.fit(L.LogisticRegression(), P.Flat(), [0, 0, 1, 1], X=range(4))
    before = printed(fit)
    with pytest.warns(bf.FitWarning):
        fit.summary()
    assert printed(fit) == before and "improper_posterior" in dict(fit.notes)


def test_what_the_prior_leaves_flat_is_shown():
    model = ALL["LinearRegression"]
    line = "The prior leaves 'intercept' flat, and 'noise_variance' flat in its log."
    assert line in repr(model.fit(P.Gaussian(sd=1)))
    assert "leaves" not in repr(model.fit(P.Flat())) + repr(ALL["Gaussian"].fit())


def test_a_loss_promises_no_interval():
    assert "interval" not in repr(ALL["huber"].fit())


@pytest.mark.parametrize(
    "read",
    [
        lambda fit: fit.map,
        lambda fit: fit.summary(),
        lambda fit: fit.log_evidence,
        lambda fit: fit.predict([1]),
        lambda fit: fit.log_likelihood("map"),
    ],
)
def test_a_warning_points_at_the_users_line(read):
    fit = bf.fit(L.LogisticRegression(), P.Flat(), [0, 0, 1, 1], X=range(4))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        read(fit)
    assert {warning.filename for warning in caught} == {__file__}
