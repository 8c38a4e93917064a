"""The result of a fit."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._data.inputs import ROLES
from bayesfit._distributions.distribution import Distribution, labelled
from bayesfit._errors import ModelError, Note
from bayesfit._estimation import predicting
from bayesfit._estimation.checks import check_new_model
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.log_likelihood import log_likelihood
from bayesfit._estimation.new_rows import read_new
from bayesfit._estimation.start import start_to_save
from bayesfit._fit import merging, printing
from bayesfit._fit.checks import check_inputs, check_kind, prior_for
from bayesfit._fit.diagnostics import Diagnostics
from bayesfit._fit.reading import Part, Reader
from bayesfit._fit.sources import coded_for, read
from bayesfit._numeric import quietly
from bayesfit._usage import no_attribute, usage
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INSTEAD = {
    **dict.fromkeys(("coef_", "coef", "params"), "fit.map or fit.mle"),
    "intercept_": "fit.map['intercept'] or fit.mle['intercept']",
    "bse": "fit.summary()['mle_se']",
    "conf_int": "fit.posterior.interval()",
    "pvalues": "fit.posterior.cdf(0) for the probability of a value below zero",
    "predict_proba": "fit.predict, which gives probabilities",
    "fittedvalues": "fit.predict(data=...)",
    "partial_fit": "fit.update",
    **dict.fromkeys(("ranef", "random_effects"), "fit.group_effects()"),
    **dict.fromkeys(("fixef", "fe_params", "cov_re"), "fit.summary()"),
    "get_prediction": "fit.expected(data=...)",
    "get_margeff": "bayesfit.average_effect(fit, ...)",
    "loo": "bayesfit.loo(fit)",
    "nobs": "fit.n",
    "llf": "fit.log_likelihood()",
    "sample": "fit.posterior.sample(size)",
    "mean": "fit.posterior.mean()",
}
"""For the names of scikit-learn and statsmodels."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A likelihood, a prior and what they need of the data. `bayesfit.fit` makes one.

    It never changes, and each result is computed on first use and kept. Printing it never starts
    a sampler, so it shows the posterior only if that has a closed form.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
    >>> coin
    Bernoulli() with prior Beta(a=2, b=2), n = 4
                mle  mle_se     map   mean      sd   lower  upper
    parameter
    p          0.75  0.2165  0.6667  0.625  0.1614  0.2904  0.901
    lower and upper bound the 95% credible interval.
    """

    _estimation: Estimation

    @property
    def likelihood(self) -> Likelihood:
        """The likelihood. It has `intercept=False` if the formula has no intercept."""
        return self._estimation.likelihood

    @property
    def prior(self) -> Prior:
        """The prior. One from `from_penalty` has been set against the likelihood's noise."""
        return self._estimation.prior

    @property
    def n(self) -> int:
        """The number of observations: rows or else trials, each counted `frequency` times."""
        return self._estimation.n

    @property
    def mle(self) -> pd.Series:
        """The maximum likelihood estimate: ±inf if it diverges, NaN if it is not identified."""
        return self._estimation.labels.series(self._estimation.mle.value, "mle")

    @property
    def map(self) -> pd.Series:
        """The joint mode of the posterior, in the parameters as they are named."""
        return self._estimation.labels.series(self._estimation.map.value, "map")

    @property
    def posterior(self) -> Distribution:
        """The posterior. A closed form is an instance of its prior's class, such as `Beta`."""
        return labelled(self._estimation.posterior.distribution, self._estimation.labels)

    @property
    def log_evidence(self) -> float:
        """log P(data) with all constants, summed over the groups."""
        return float(self._estimation.evidence.value.sum())

    @property
    def log_evidence_error(self) -> float:
        """The Monte Carlo standard error of `log_evidence`: zero unless that was sampled."""
        return float(np.linalg.norm(self._estimation.evidence.error))

    @property
    def diagnostics(self) -> Diagnostics:
        """How `.mle`, `.map` and `.posterior` were computed."""
        return Diagnostics(self._estimation.inference)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What to know of the estimates, and of the draws and the evidence once computed."""
        inference = self._estimation.inference
        return self._estimation.notes(
            posterior=inference.posterior_is_known, evidence=inference.evidence_is_known
        )

    def summary(
        self, level: float = 0.95, *, interval: str = "equal-tailed", posterior: bool = True
    ) -> pd.DataFrame:
        """The estimates side by side.

        Parameters
        ----------
        level
            The credible interval's mass.
        interval
            "equal-tailed", or the shortest, "hdi".
        posterior
            False gives the first three columns alone, and never starts a sampler.

        Returns
        -------
        DataFrame
            A row for each group and parameter. The columns are `mle`, `mle_se` and `map`, the
            posterior's `mean`, `sd`, `lower` and `upper`, and with groups their `n`.

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> coin.summary(0.5).round(3)
                    mle  mle_se    map   mean     sd  lower  upper
        parameter
        p          0.75   0.217  0.667  0.625  0.161  0.514  0.747
        """
        estimation = self._estimation
        posterior = posterior and estimation.inference.has_posterior
        estimation.warn(posterior=posterior)
        return estimation.table(level, interval, posterior)

    def population(
        self, level: float = 0.95, *, interval: str = "equal-tailed", posterior: bool = True
    ) -> pd.DataFrame:
        """The mean and the spread of the population, under `priors.Hierarchical`.

        Parameters
        ----------
        level, interval, posterior
            As for `summary`.

        Returns
        -------
        DataFrame
            With the columns of `summary`. The groups are integrated out, for the MLE too.

        Examples
        --------
        >>> import bayesfit as bf
        >>> pool = bf.priors.Hierarchical(bf.priors.Gaussian)
        >>> trials = bf.fit(bf.likelihoods.Gaussian(), pool, [5, 1, 3, 2], se=2, by=list("abcd"))
        >>> trials.population()[["mle", "map"]].round(2)
                    mle   map
        parameter
        mean       2.75  2.75
        spread     0.00  0.41
        """
        from bayesfit._estimation import levels

        return levels.population(self._estimation, level, interval, posterior)

    def group_effects(
        self,
        factor: Hashable | None = None,
        level: float = 0.95,
        *,
        interval: str = "equal-tailed",
        posterior: bool = True,
        total: bool = False,
    ) -> pd.DataFrame:
        """How far each group is from the coefficients, for a formula with group terms.

        Parameters
        ----------
        factor
            What follows the | in the formula, such as "school" or "school:class". It may be left
            out if there is only one.
        level, interval, posterior
            As for `summary`.
        total
            Whether to add each term's coefficient, which gives each group's own intercept and
            slopes, as lme4's `coef` does. Other factors' effects are not added. `mle_se` then
            allows for not knowing the parameters too.

        Returns
        -------
        DataFrame
            By level and term, with the columns of `summary`. `mle` and `map` are the effect's
            mode given those estimates, and `mle_se` is its sd given the MLE.

        Examples
        --------
        >>> import bayesfit as bf
        >>> plots = {"y": [1, 2, 4, 5, 8, 10], "field": list("aabbcc")}
        >>> fit = bf.fit(bf.likelihoods.LinearRegression(), bf.priors.Flat(),
        ...              formula="y ~ 1 + (1 | field)", data=plots)
        >>> fit.group_effects("field", posterior=False)["mle"].round(2).tolist()
        [-3.32, -0.47, 3.79]
        >>> fit.group_effects("field", posterior=False, total=True)["mle"].round(2).tolist()
        [1.68, 4.53, 8.79]
        """
        from bayesfit._estimation import levels

        return levels.group_effects(self._estimation, factor, level, interval, posterior, total)

    def log_likelihood(self, at: str | Mapping[Any, float] | pd.Series = "mle") -> float:
        """log P(data | parameters) with all constants, summed over the groups.

        Parameters
        ----------
        at
            "mle", "map", or a value for each parameter by name. With groups, those serve every
            group, unless they are indexed by (group, parameter) as `fit.mle` is.

        Returns
        -------
        float
            Where the MLE is infinite or not unique, the height that the likelihood approaches.
            That is inf if y can be fitted exactly while the noise is unknown.

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> [round(coin.log_likelihood(at), 3) for at in ("mle", "map", {"p": 0.5})]
        [-2.249, -2.315, -2.773]
        """
        return log_likelihood(self._estimation, at)

    @usage("fit.update(y, X=X), or fit.update(data=frame).")
    def update(
        self,
        y: Any = None,
        *,
        X: Any = None,
        data: Any = None,
        trials: Any = None,
        exposure: Any = None,
        censored: Any = None,
        se: Any = None,
        frequency: Any = None,
        by: Any = None,
        missing: str | None = None,
    ) -> "Fit":
        """The fit of all the data, old and new, under the original prior.

        Parameters
        ----------
        y, X, data, trials, exposure, censored, se, frequency, by
            The new rows, as for `bayesfit.fit`. Column names and the formula are remembered, so
            `update(data=more)` is enough. An input that was given as values, even as one number,
            must be given again.
        missing
            For these rows alone. By default it is the first fit's.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> coin.update([0, 1]).posterior
        Beta(a=6, b=4)
        """
        if isinstance(y, Fit):
            raise ModelError("update takes data. To add another fit's data, use merge.")
        before = self._estimation
        inputs = dict(zip(ROLES, (y, X, trials, exposure, censored, frequency, by, se)))
        schema = replace(before.schema, missing=missing or before.schema.missing)
        check_inputs(self.likelihood, inputs, schema)
        needs_rows = before.solver is not None and before.solver.needs_rows
        has_choice = self.likelihood.is_linear  # the others that have rows always keep them
        keep_rows = before.stored.rows is not None and (needs_rows or has_choice)
        reader = Reader(self.likelihood, schema, inputs, keep_rows)
        stored, schema = read(reader, data, before.stored)
        schema = replace(schema, missing=before.schema.missing)
        return Fit(replace(before, stored=stored, schema=schema))

    @quietly
    def merge(self, other: "Fit") -> "Fit":
        """The fit of both fits' data, counting their shared prior once.

        Parameters
        ----------
        other
            A fit of the same likelihood and prior. Columns and the keys of `by` are matched by
            name. If the names differ, it is refused.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> coin.merge(bf.fit(coin.likelihood, coin.prior, [0, 1])).posterior
        Beta(a=6, b=4)
        """
        if not isinstance(other, Fit):
            raise ModelError("merge takes another Fit. To add data, use update.")
        if self.likelihood != other.likelihood:
            raise ModelError(
                f"Fits of {self.likelihood!r} and {other.likelihood!r} cannot be merged."
            )
        if self.prior != other.prior:
            raise ModelError(
                f"The priors differ, {self.prior!r} and {other.prior!r}. Choose one with "
                "with_prior, then merge."
            )
        own, theirs = self._estimation, other._estimation
        by_position = self.prior.goes_by_position or self.likelihood.goes_by_position
        both = merging.merge(
            Part(own.stored, own.schema), Part(theirs.stored, theirs.schema), by_position
        )
        start = own.start or theirs.start
        return Fit(replace(own, stored=both.reduced, schema=both.schema, start=start))

    def with_prior(self, prior: Prior) -> "Fit":
        """The same data under another prior, without reading it again.

        Parameters
        ----------
        prior
            As for `bayesfit.fit`.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> coin.with_prior(bf.priors.Jeffreys()).posterior
        Beta(a=3.5, b=1.5)
        """
        prior = prior_for(self.likelihood, prior)
        stored, schema = coded_for(prior, self._estimation.stored, self._estimation.schema)
        estimation = replace(self._estimation, prior=prior, stored=stored, schema=schema)
        check_new_model(estimation.model)
        return Fit(estimation)

    @quietly
    def predict(
        self,
        X: Any = None,
        *,
        data: Any = None,
        using: str = "map",
        trials: Any = None,
        exposure: Any = None,
        se: Any = None,
        by: Any = None,
        new_groups: bool = False,
    ) -> Any:
        """The expected response.

        Parameters
        ----------
        X, data, by
            The new rows, as for `bayesfit.fit`. Without any, there is one for each group.
        using
            "map", "mle" or "posterior".
        trials, exposure
            By default they come from the column of `data` that the fit used, or else are 1.
        se
            It has no effect on an expected value, and may be left out.
        new_groups
            Whether a group that the fit has not seen comes from the population, rather than being
            refused. Its effects are zero at the MLE and the MAP, and the posterior averages them.

        Returns
        -------
        Series, float or DataFrame
            An entry for each row or group, or a float if there are neither. If a response has
            classes or several columns, there is a column for each.

        Examples
        --------
        >>> import bayesfit as bf
        >>> line = bf.fit(bf.likelihoods.LinearRegression(1), bf.priors.Flat(), [1, 3], X=[0, 1])
        >>> line.predict([2, 3]).round(6).tolist()
        [5.0, 7.0]
        """
        given = {"X": X, "trials": trials, "exposure": exposure, "se": se, "by": by}
        rows = read_new(self._estimation, given, data, new_groups=new_groups)
        values = predicting.expected_of(rows, using)
        index = rows.position
        labels = predicting.labels_of(self._estimation, index)
        if index is not None and labels.names is not None:
            return pd.DataFrame(values, index, labels.name_index.rename(None))
        return labels.present(values)

    @quietly
    def predictive(
        self,
        X: Any = None,
        *,
        data: Any = None,
        trials: Any = None,
        exposure: Any = None,
        se: Any = None,
        by: Any = None,
        new_groups: bool = False,
    ) -> Distribution:
        """The distribution of a new observation, with the parameters' uncertainty in it.

        Parameters
        ----------
        X, data, trials, exposure, by, new_groups
            As for `predict`.
        se
            The new rows' standard errors, if the fit had `se=`. By default they come from the
            column of `data` that it used.

        Returns
        -------
        Distribution

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> coin.predictive(trials=100).interval()
        (28.0, 91.0)
        """
        given = {"X": X, "trials": trials, "exposure": exposure, "se": se, "by": by}
        rows = read_new(self._estimation, given, data, with_noise=True, new_groups=new_groups)
        distribution = predicting.predictive_of(rows)
        return labelled(distribution, predicting.labels_of(self._estimation, rows.position))

    @quietly
    def expected(
        self,
        X: Any = None,
        *,
        data: Any = None,
        trials: Any = None,
        exposure: Any = None,
        se: Any = None,
        by: Any = None,
        new_groups: bool = False,
        level: float = 0.95,
        interval: str = "equal-tailed",
        posterior: bool = True,
    ) -> pd.DataFrame:
        """The expected response with its uncertainty, which leaves out a new row's own noise.

        Parameters
        ----------
        X, data, trials, exposure, se, by, new_groups
            As for `predict`.
        level, interval, posterior
            As for `summary`.

        Returns
        -------
        DataFrame
            By row, and by class or column if a response has several, with the columns of
            `summary`. `mle`, `map` and `mean` are what `predict` gives.

        Examples
        --------
        >>> import bayesfit as bf
        >>> line = bf.fit(bf.likelihoods.LinearRegression(1), bf.priors.Flat(), [1, 3], X=[0, 1])
        >>> line.expected([0.5, 3]).round(2)
           mle  mle_se  map  mean    sd  lower  upper
        0  2.0    0.71  2.0   2.0  0.71   0.61   3.39
        1  7.0    3.61  7.0   7.0  3.61  -0.07  14.07
        """
        from bayesfit._estimation.derived import Wanted, expected

        given = {"X": X, "trials": trials, "exposure": exposure, "se": se, "by": by}
        rows = read_new(self._estimation, given, data, new_groups=new_groups)
        return expected(rows, Wanted(level, interval, posterior))

    @quietly
    def derive(
        self,
        functions: Mapping[Hashable, Callable[..., Any]] | None = None,
        /,
        *,
        level: float = 0.95,
        interval: str = "equal-tailed",
        posterior: bool = True,
        **named: Callable[..., Any],
    ) -> pd.DataFrame:
        """The estimates of some functions of the parameters, such as a ratio or an LD50.

        Parameters
        ----------
        functions, **named
            The functions by name, in a mapping or as keywords. Each gets a mapping from the
            parameters' names to arrays, and returns an array with a value for each entry. If it
            returns a comparison, `mean` is the probability of that.
        level, interval, posterior
            As for `summary`.

        Returns
        -------
        DataFrame
            A row for each group and name, with the columns of `summary`. `mle` and `map` are the
            function at those estimates, and `mle_se` is by the delta method.

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(3, 3), [1, 0, 1, 1])
        >>> coin.derive(odds=lambda p: p["p"] / (1 - p["p"])).round(2)
                   mle  mle_se   map  mean    sd  lower  upper
        parameter
        odds       3.0    3.46  1.67   2.0  1.73   0.43    6.3
        """
        from bayesfit._estimation.derived import Wanted, derive

        return derive(self._estimation, functions, named, Wanted(level, interval, posterior))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The natural picture for this fit, as `bayesfit.plots.natural` chooses it.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> coin.plot().get_xlabel()
        'p'
        """
        from bayesfit._drawing.natural import draw_natural

        return draw_natural(self._estimation, ax=ax)

    def save(self, path: str | PathLike[str], *, include_rows: bool = False) -> None:
        """Write the fit to one JSON file, atomically. `bayesfit.load` reads it.

        Parameters
        ----------
        path
            A file there is replaced.
        include_rows
            A model without sufficient statistics needs True, since its rows are written.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import bayesfit as bf
        >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     coin.save(pathlib.Path(folder, "coin.json"))
        ...     bf.load(pathlib.Path(folder, "coin.json")).n
        4
        """
        from bayesfit._storage.file import write

        own = self._estimation
        parts = own.likelihood, own.prior, own.stored, own.schema, own.solver, own.seed
        write(path, (*parts, start_to_save(own.model)), include_rows)

    if not TYPE_CHECKING:  # to a type checker it would make every name exist

        def __getattr__(self, name: str) -> None:
            if hasattr(type(self), name):  # a property that raised: let it raise again
                return object.__getattribute__(self, name)
            raise no_attribute("A Fit", name, _INSTEAD, dir(self))

    def __repr__(self) -> str:
        return printing.as_text(self._estimation)

    def _repr_html_(self) -> str:
        return printing.as_html(self._estimation)


def estimation_of(fit: Fit, example: str = "bayesfit.fit(...)") -> Estimation:
    """What is behind the fit that a function was given as its first argument."""
    check_kind(fit, Fit, "first argument", example)
    return fit._estimation
