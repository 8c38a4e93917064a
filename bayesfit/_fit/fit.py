"""The result of a fit."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._data.inputs import ROLES
from bayesfit._data.schema import Schema
from bayesfit._distributions.distribution import Distribution, interval_of, labelled
from bayesfit._distributions.labels import Labels
from bayesfit._errors import FitWarning, ModelError, Note
from bayesfit._fit import merging, notes, predicting
from bayesfit._fit.analysis import Analysis
from bayesfit._fit.checks import check_inputs, check_new_model, check_pair, prior_for
from bayesfit._fit.conflict import conflict_flags
from bayesfit._fit.reading import Part, Reader
from bayesfit._fit.sources import coded_for, read
from bayesfit._functions.results import Diagnostic, Flag
from bayesfit._numeric import Array, quietly
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit._usage import no_attribute, usage
from bayesfit.likelihoods import Likelihood
from bayesfit.optimize import Solver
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
    "nobs": "fit.n",
    "sample": "fit.posterior.sample(size)",
    "mean": "fit.posterior.mean()",
}
"""For the names of scikit-learn and statsmodels."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A likelihood, a prior and what they need of the data. `bayesfit.fit` makes one.

    It never changes, and each result is computed on first use and kept.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1])
    >>> coin
    Bernoulli() with prior Beta(a=2, b=2), n = 4
                mle  mle_se     map   mean      sd   lower  upper
    parameter
    p          0.75  0.2165  0.6667  0.625  0.1614  0.2904  0.901
    >>> coin.update([0, 1]).posterior
    Beta(a=6, b=4)
    """

    likelihood: Likelihood
    prior: Prior
    _stored: Reduced
    _schema: Schema
    _solver: Solver | None
    _seed: int

    def __post_init__(self) -> None:
        check_pair(self.likelihood, self._analysis)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    @cached_property
    def _data(self) -> Reduced:
        """What is stored, in the model's own columns."""
        return self._stored.coded(self._schema.design)

    @cached_property
    @quietly
    def _analysis(self) -> Analysis:
        function = self.likelihood._function(self._data, self.prior)
        return Analysis(function, self.prior, self._solver, self._seed)

    @cached_property
    def _warned(self) -> set[str]:
        return set()

    @property
    def _labels(self) -> Labels:
        return self._analysis.function.labels

    @quietly
    def _result(self, name: str) -> Any:
        """A result of the analysis, with a warning the first time if something is amiss."""
        result = getattr(self._analysis, name)
        if result.flags and name not in self._warned:
            for found in result.flags:
                if found.warn:
                    message = notes.worded(found, self._analysis, name).message
                    warnings.warn(message, FitWarning, stacklevel=4)
            self._warned.add(name)
        return result

    @property
    def n(self) -> int:
        """The number of observations: rows or else trials, each counted `frequency` times."""
        return round(float(self._observations.sum()))

    @cached_property
    def _observations(self) -> Array:
        return self.likelihood._observations(self._data)

    @property
    def mle(self) -> pd.Series:
        """The maximum likelihood estimate: ±inf if it diverges, NaN if it is not identified."""
        return self._labels.series(self._result("mle").value, "mle")

    @property
    def map(self) -> pd.Series:
        """The joint mode of the posterior, in the parameters as they are named."""
        return self._labels.series(self._result("map").value, "map")

    @property
    def posterior(self) -> Distribution:
        """The posterior. A closed form is an instance of its prior's class, such as `Beta`."""
        return labelled(self._result("posterior").distribution, self._labels)

    @property
    def log_evidence(self) -> float:
        """log P(data) with all constants, summed over the groups."""
        self._result("posterior")
        return float(self._result("evidence").value.sum())

    @property
    def log_evidence_error(self) -> float:
        """The Monte Carlo standard error of `log_evidence`: zero unless that was sampled."""
        self._result("posterior")
        return float(np.linalg.norm(self._result("evidence").error))

    @property
    def diagnostics(self) -> "Diagnostics":
        """How `.mle`, `.map` and `.posterior` were computed."""
        return Diagnostics(self._analysis)

    @property
    @quietly
    def notes(self) -> tuple[Note, ...]:
        """What to know of the estimates, and of the draws and the evidence once computed."""
        analysis = self._analysis
        results = ["mle", "map"]
        if analysis.is_direct or "posterior" in vars(analysis):
            results.append("posterior")
        if "evidence" in vars(analysis):
            results.append("evidence")
        found = notes.of_reading(self._data)
        for name in results:
            found += [notes.worded(f, analysis, name) for f in getattr(analysis, name).flags]
        found += [notes.worded(f, analysis, "prior") for f in self._conflicts]
        return tuple(dict.fromkeys(found))

    @cached_property
    def _conflicts(self) -> tuple[Flag, ...]:
        return conflict_flags(self._analysis)

    def summary(
        self, level: float = 0.95, *, interval: str = "equal-tailed", posterior: bool = True
    ) -> pd.DataFrame:
        """The estimates side by side: `mle, mle_se, map, mean, sd, lower, upper`, and `n` by group.

        Parameters
        ----------
        level, interval
            The credible interval's mass, and its kind: "equal-tailed", or the shortest, "hdi".
        posterior
            False gives the first three columns alone, and never starts a sampler.
        """
        posterior = posterior and self._analysis.has_posterior
        for name in ("mle", "map", "posterior")[: 2 + posterior]:
            self._result(name)
        return self._table(level, interval, posterior)

    @quietly
    def _table(self, level: float, interval: str, posterior: bool) -> pd.DataFrame:
        analysis = self._analysis
        columns = {"mle": analysis.mle.value, "mle_se": analysis.mle.se, "map": analysis.map.value}
        if posterior:
            distribution = analysis.posterior.distribution
            lower, upper = interval_of(distribution, level, interval)
            columns |= {
                "mean": distribution.mean(),
                "sd": distribution.sd(),
                "lower": lower,
                "upper": upper,
            }
        values = np.empty((len(columns), *analysis.function.shape))
        for row, column in zip(values, columns.values()):
            row[...] = column
        table = pd.DataFrame(
            values.reshape(len(columns), -1).T, self._labels.index, list(columns), copy=False
        )
        if self._data.groups is not None and posterior:
            n = self._observations.round().astype(np.int64)
            table["n"] = np.repeat(n, analysis.function.shape[1])
        return table

    @usage("fit.update(y, X=X), or fit.update(data=frame).")
    def update(
        self, y: Any = None, *, X: Any = None, data: Any = None, trials: Any = None,
        exposure: Any = None, censored: Any = None, frequency: Any = None, by: Any = None,
        missing: str | None = None,
    ) -> "Fit":  # fmt: skip
        """The fit of all the data, old and new, under the original prior.

        Column names and the formula are remembered, so `update(data=more)` is enough. An input
        that was given as values, even as one number, must be given again.
        """
        if isinstance(y, Fit):
            raise ModelError("update takes data. To add another fit's data, use merge.")
        inputs = dict(zip(ROLES, (y, X, trials, exposure, censored, frequency, by)))
        schema = replace(self._schema, missing=missing or self._schema.missing)
        check_inputs(self.likelihood, inputs, schema, first=False)
        keep_rows = isinstance(self._stored.statistics, Rows)
        new, seen = read(Reader(self.likelihood, schema, inputs, keep_rows), data, self._stored)
        return replace(self, _stored=new, _schema=replace(seen, missing=self._schema.missing))

    @quietly
    def merge(self, other: "Fit") -> "Fit":
        """The fit of both fits' data, counting their shared prior once.

        Columns and the keys of `by` are matched by name. If the names differ, it is refused.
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
        by_position = self.prior.goes_by_position or self.likelihood.goes_by_position
        own, theirs = Part(self._stored, self._schema), Part(other._stored, other._schema)
        both = merging.merge(own, theirs, by_position)
        return replace(self, _stored=both.reduced, _schema=both.schema)

    def with_prior(self, prior: Prior) -> "Fit":
        """The same data under another prior, without reading it again."""
        prior = prior_for(self.likelihood, prior)
        stored, schema = coded_for(prior, self._stored, self._schema)
        fit = replace(self, prior=prior, _stored=stored, _schema=schema)
        check_new_model(fit._analysis)
        return fit

    @quietly
    def predict(
        self, X: Any = None, *, data: Any = None, using: str = "map", trials: Any = None,
        exposure: Any = None, by: Any = None,
    ) -> Any:  # fmt: skip
        """The expected response.

        Trials and exposure come from the column of `data` that the fit used, or else are 1.
        `using` is "map", "mle" or "posterior". The result is a Series with an entry for each row
        or group (a float if there are neither), or a DataFrame with a column for each class.
        """
        given = {"X": X, "trials": trials, "exposure": exposure, "by": by}
        new, index = predicting.read_new(self, given, data)
        values, labels = predicting.expected(self, new, using), predicting.labels_of(self, index)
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
        by: Any = None,
    ) -> Distribution:
        """The distribution of a new observation, with the parameters' uncertainty in it.

        Trials and exposure come from the column of `data` that the fit used, or else are 1.
        """
        given = {"X": X, "trials": trials, "exposure": exposure, "by": by}
        return predicting.predictive(self, *predicting.read_new(self, given, data))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The natural picture for this fit: see `bayesfit.plots`."""
        from bayesfit.plots import natural

        return natural(self, ax=ax)

    def save(self, path: str | PathLike[str], *, include_rows: bool = False) -> None:
        """Write the fit to one JSON file, atomically. `bayesfit.load` reads it.

        A model without sufficient statistics needs `include_rows=True`, since its rows are written.
        """
        from bayesfit._storage.file import write

        parts = self.likelihood, self.prior, self._stored, self._schema, self._solver, self._seed
        write(path, parts, include_rows)

    if not TYPE_CHECKING:  # to a type checker it would make every name exist

        def __getattr__(self, name: str) -> None:
            if hasattr(type(self), name):  # a property that raised: let it raise again
                return object.__getattribute__(self, name)
            raise no_attribute("A Fit", name, _INSTEAD, dir(self))

    def _description(self) -> tuple[str, pd.DataFrame]:
        model = f"{self.likelihood!r} with prior {self.prior!r}, n = {self.n:,}"
        if self._schema.design:
            model += f", {self._schema.design.text}"
        if self._schema.counted is not None:
            model += f", success = {self._schema.counted!r}"
        analysis = self._analysis
        return model, self._table(
            0.95, "equal-tailed", analysis.is_direct or "posterior" in vars(analysis)
        )

    def __repr__(self) -> str:
        model, table = self._description()
        text = table.to_string(float_format="{:.4g}".format, max_rows=40, min_rows=10)
        return "\n".join(
            [model, text, *(f"Note ({code}): {message}" for code, message in self.notes)]
        )

    def _repr_html_(self) -> str:
        model, table = self._description()
        html = table.to_html(float_format="{:.4g}".format, max_rows=40)
        items = "".join(
            f"<li><code>{code}</code> {escape(message)}</li>" for code, message in self.notes
        )
        # Those classes keep a notebook's MathJax away from a $ in a label.
        body = f"<p>{escape(model)}</p>{html}<ul>{items}</ul>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """A `Diagnostic` for each result. Asking for the posterior's computes the posterior."""

    _analysis: Analysis

    @quietly
    def _of(self, name: str) -> Diagnostic:
        found: Diagnostic = getattr(self._analysis, name).diagnostic
        return found

    @property
    def mle(self) -> Diagnostic:
        return self._of("mle")

    @property
    def map(self) -> Diagnostic:
        return self._of("map")

    @property
    def posterior(self) -> Diagnostic:
        return self._of("posterior")

    def __repr__(self) -> str:
        ready = self._analysis.is_direct or "posterior" in vars(self._analysis)
        return "\n".join(
            f"{name}: {self._of(name)!r}" for name in ("mle", "map", "posterior")[: 2 + ready]
        )
