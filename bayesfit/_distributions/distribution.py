"""The public face of a distribution: it checks arguments and puts labels on results."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from bayesfit._distributions.arguments import are_equal, brief
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.labels import Labels
from bayesfit._errors import TABLE_COPIES, ModelError, check_size, listing, show
from bayesfit._numeric import FloatArray, Floats, quietly
from bayesfit._usage import no_attribute

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PUBLIC_CLASSES: dict[type[ArrayDistribution], type["Distribution"]] = {}
"""The prior class that presents each family, so that a Beta posterior is a `priors.Beta`."""
_INSTEAD = {
    "ppf": "quantile(q)",
    "isf": "quantile(1 - q)",
    "median": "quantile(0.5)",
    "rvs": "sample(size, seed)",
    "std": "sd()",
    "var": "sd() ** 2",
    "hdi": "interval(level, 'hdi')",
    "dist": "to_scipy()",
}
"""What to suggest to someone who tries a method of SciPy or a similar library."""


class Distribution:
    """A prior, a posterior or a predictive distribution.

    It is not built directly: take one from `bayesfit.priors`, `Fit.posterior` or `Fit.predictive`.

    Results are floats for one ungrouped parameter, and otherwise Series with one entry for each
    group and parameter. `quantile`, `cdf`, `sf` and `interval` are marginal; `pdf`, `logpdf`,
    `mode` and `sample` are joint.

    Examples
    --------
    >>> from bayesfit import priors
    >>> belief = priors.Beta(1, 3)
    >>> belief.mean(), belief.cdf(0.5)
    (0.25, 0.875)
    """

    unlabelled: ArrayDistribution
    labels: Labels
    _holds: ClassVar[tuple[type[ArrayDistribution], ...]] = ()
    """The families that this class presents."""
    _is_prior = False
    """Whether it was stated as a prior. A posterior may have a prior's class, but is blue."""
    stated_for = "value"
    """What it is the distribution of, as the label of an axis."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The first class to name a family keeps it, so a user's subclass changes no posterior.
        for family in cls._holds:
            _PUBLIC_CLASSES.setdefault(family, cls)

    @quietly
    def mean(self) -> Any:
        """The mean.

        Returns
        -------
        float or Series
            It is inf where the mean diverges, and NaN where it is undefined.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Gamma(3, rate=2).mean()
        1.5
        """
        return self.labels.present(self.unlabelled.mean())

    @quietly
    def sd(self) -> Any:
        """The standard deviation.

        Returns
        -------
        float or Series
            It is inf where the variance diverges.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Gamma(9, rate=2).sd()
        1.5
        """
        return self.labels.present(self.unlabelled.sd())

    @quietly
    def mode(self) -> Any:
        """Where `pdf` or `pmf` is highest: for several parameters, the point where they are so.

        A density that rises all the way to a bound has its mode there. Of equally probable counts
        it is the least, and of equally probable categories the first. A predictive that averages
        over parameters may also have a pole at a bound that holds under 0.1% of its mass, as a
        log-normal's has at 0. That is passed over.

        A posterior's mode need not be `Fit.map`: a noise variance that is left flat is flat in its
        log, and the posterior has that factor where the MAP leaves it out.

        Returns
        -------
        float or Series
            It is NaN where a density is level or has several highest points. For categories it is
            a count of each, so one observation is a 1 among zeros.

        Raises
        ------
        ModelError
            If the distribution is known through draws, or one parameter at a time.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Beta(2, 4).mode(), priors.Beta(0.5, 4).mode(), priors.Beta(1, 1).mode()
        (0.25, 0.0, nan)
        """
        return self.labels.present(np.broadcast_to(self.unlabelled.mode(), self.unlabelled.shape))

    def quantile(self, q: Any) -> Any:
        """The least value with probability `q` at or below it.

        Parameters
        ----------
        q : float or array-like
            Probabilities between 0 and 1.

        Returns
        -------
        float, ndarray, Series or DataFrame
            Several `q` give an array for one ungrouped parameter, and otherwise a DataFrame with
            a column for each.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Gaussian(sd=1).quantile([0.5, 0.975]).round(2)
        array([0.  , 1.96])
        """
        levels = np.asarray(q, dtype=float)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must lie between 0 and 1, not {show(q)}.")
        return self._at(self.unlabelled.quantile, levels, by_cell=False)

    def cdf(self, x: Any) -> Any:
        """The probability of a value at or below `x`.

        Parameters
        ----------
        x : float, array-like, mapping or Series
            One number, or one for each group and parameter, in order or by label. An array of any
            other size is a list of points at which to evaluate every entry.

        Returns
        -------
        float, ndarray, Series or DataFrame
            A list of points gives an array for one ungrouped parameter, and otherwise a DataFrame
            with a column for each point.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Beta(1, 3).cdf(0.5)
        0.875
        """
        return self._at(self.unlabelled.cdf, x)

    def sf(self, x: Any) -> Any:
        """The probability of a value above `x`, accurate even where `1 - cdf(x)` rounds to 0.

        Parameters
        ----------
        x : float, array-like, mapping or Series
            As for `cdf`.

        Returns
        -------
        float, ndarray, Series or DataFrame
            As for `cdf`.

        Examples
        --------
        >>> from bayesfit import priors
        >>> print(f"{priors.Gaussian(sd=1).sf(10):.3g}")
        7.62e-24
        """
        return self._at(self.unlabelled.sf, x)

    def logcdf(self, x: Any) -> Any:
        """The log of `cdf`, which for closed forms stays finite where that underflows.

        Parameters
        ----------
        x : float, array-like, mapping or Series
            As for `cdf`.

        Returns
        -------
        float, ndarray, Series or DataFrame
            As for `cdf`.

        Examples
        --------
        >>> from bayesfit import priors
        >>> round(priors.Gaussian(sd=1).logcdf(-50), 1)
        -1254.8
        """
        return self._at(self.unlabelled.logcdf, x)

    def logsf(self, x: Any) -> Any:
        """The log of `sf`, which for closed forms stays finite where that underflows.

        Parameters
        ----------
        x : float, array-like, mapping or Series
            As for `cdf`.

        Returns
        -------
        float, ndarray, Series or DataFrame
            As for `cdf`.

        Examples
        --------
        >>> from bayesfit import priors
        >>> round(priors.Gamma(1, rate=1).logsf(1000), 6)
        -1000.0
        """
        return self._at(self.unlabelled.logsf, x)

    @quietly
    def pdf(self, x: Any) -> Any:
        """The joint density of each group's parameters. For counts or categories it is the mass.

        Parameters
        ----------
        x : float, array-like, mapping, Series or DataFrame
            As for `logpdf`.

        Returns
        -------
        float, ndarray, Series or DataFrame
            As for `logpdf`.

        Raises
        ------
        ModelError
            If the distribution is known through draws, and so has no density.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Beta(2, 2).pdf([0.25, 0.5]).round(3)
        array([1.125, 1.5  ])
        """
        return _exp(self.logpdf(x))

    @quietly
    def logpdf(self, x: Any) -> Any:
        """The joint log density of each group's parameters.

        Parameters
        ----------
        x : float, array-like, mapping, Series or DataFrame
            With one parameter, as for `cdf`. With several, a value for each: along the last axis
            of an array, by name, or as the DataFrame that `sample` returns.

        Returns
        -------
        float, ndarray, Series or DataFrame
            With one parameter, as for `cdf`. With several, one point gives a float, or a Series
            by group, and many points give an array.

        Examples
        --------
        >>> from bayesfit import priors
        >>> belief = priors.Gaussian(sd={"age": 1, "dose": 10})
        >>> round(belief.logpdf({"dose": 5, "age": 0}), 3)
        -4.265
        """
        groups, count = self.unlabelled.shape
        if count == 1:
            return self._at(self.unlabelled.logpdf, x)
        values = self.unlabelled.joint_logpdf(self._joint_points(x))
        if values.size == groups:
            return Labels(self.labels.groups).present(values)
        if groups == 1:
            return values.reshape(-1)
        return values

    @quietly
    def pmf(self, x: Any) -> Any:
        """The probability of an outcome of a discrete distribution.

        Parameters
        ----------
        x : int, label, array-like, mapping, Series or DataFrame
            As for `logpmf`.

        Returns
        -------
        float, ndarray, Series or DataFrame
            As for `logpmf`.

        Raises
        ------
        ModelError
            If the distribution is continuous.

        Examples
        --------
        >>> import bayesfit as bf
        >>> fit = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(1, 1), [1, 1])
        >>> round(fit.predictive().pmf(1), 4)
        0.75
        """
        return _exp(self.logpmf(x))

    def logpmf(self, x: Any) -> Any:
        """The log probability of an outcome of a discrete distribution.

        Parameters
        ----------
        x : int, label, array-like, mapping, Series or DataFrame
            Counts, given as for `logpdf`. A category's label means one observation of it.

        Returns
        -------
        float, ndarray, Series or DataFrame
            As for `logpdf`.

        Examples
        --------
        >>> import bayesfit as bf
        >>> fit = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(1, 1), [1, 1])
        >>> round(fit.predictive().logpmf(1), 4)  # the log of 3 / 4
        -0.2877
        """
        if not self.unlabelled.discrete:
            raise ModelError("This distribution is continuous: use logpdf or pdf.")
        count = self.unlabelled.shape[1]
        is_one_label = isinstance(x, Hashable) and not isinstance(x, tuple)
        if is_one_label and count > 1:
            counts = np.zeros(count)
            counts[self._position(x)] = 1
            return self.logpdf(counts)
        return self.logpdf(x)

    @quietly
    def interval(self, level: float = 0.95, kind: str = "equal-tailed") -> tuple[Any, Any]:
        """A credible interval for each group and parameter.

        Parameters
        ----------
        level : float, default 0.95
            The probability inside the interval.
        kind : {"equal-tailed", "hdi"}, default "equal-tailed"
            Whether to leave equal probability on both sides, or to take the highest density
            interval, which is the shortest.

        Returns
        -------
        lower, upper : float or Series
            The two ends.

        Examples
        --------
        >>> from bayesfit import priors
        >>> belief = priors.Beta(1, 3)
        >>> [round(end, 3) for end in belief.interval(0.9)]
        [0.017, 0.632]
        >>> [round(end, 3) for end in belief.interval(0.9, "hdi")]
        [0.0, 0.536]
        """
        lower, upper = interval_of(self.unlabelled, level, kind)
        return self.labels.present(lower), self.labels.present(upper)

    @quietly
    def sample(self, size: int, seed: int | np.random.Generator | None = None) -> Any:
        """Random draws of all the groups and parameters together.

        Parameters
        ----------
        size : int
            The number of draws.
        seed : int or numpy.random.Generator, optional
            Makes the draws repeatable.

        Returns
        -------
        ndarray or DataFrame
            An array for one ungrouped parameter, otherwise a DataFrame with a row for each draw.

        Examples
        --------
        >>> from bayesfit import priors
        >>> draws = priors.Gaussian(sd={"age": 1, "dose": 10}).sample(1000, seed=0)
        >>> draws.shape, list(draws.columns)
        ((1000, 2), ['age', 'dose'])
        """
        cells = int(np.prod(self.unlabelled.shape))
        check_size(size * cells, f"{size:,} draws of {cells:,} values", "Ask for fewer draws.")
        rng = np.random.default_rng(seed)
        draws = self.unlabelled.sample(rng, size).reshape(size, cells)
        if self._is_scalar:
            return draws[:, 0]
        return pd.DataFrame(draws, columns=self.labels.index)

    @quietly
    def marginal(self, name: Hashable) -> "Distribution":
        """The distribution of one parameter.

        Parameters
        ----------
        name : hashable
            The parameter's name, or a category's label.

        Returns
        -------
        Distribution
            It has the same groups as this one.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Dirichlet({"a": 1, "b": 3, "c": 2}).marginal("a")
        Beta(a=1, b=5)
        """
        column = self.unlabelled.columns([self._position(name)])
        return labelled(column, Labels(self.labels.groups), is_prior=self._is_prior)

    def plot(self, ax: "Axes | None" = None, *, parameter: Hashable | None = None) -> "Axes":
        """Draw it: a density as a curve, counts as stems, and categories as bars.

        Up to ten parameters, groups or rows get a curve each, and more get an interval each. With
        several groups, one parameter is shown. Draws are smoothed. Call it again with the same
        `ax` to lay the distribution of one number over another.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.
        parameter : hashable, optional
            The one parameter to show. With groups, the default is the first but the intercept.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> from bayesfit import priors
        >>> ax = priors.Beta(2, 5).plot()
        >>> ax = priors.Beta(0.5, 0.5).plot(ax)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['Beta(a=2, b=5)', 'Beta(a=0.5, b=0.5)']
        """
        # Drawing is a higher layer, so it is found by name, and loaded on first use.
        draw = resolve_name("bayesfit._drawing.distribution:draw_distribution")
        title = None if type(self) is Distribution else repr(self)
        return draw(self, parameter, ax, self.stated_for, title, is_prior=self._is_prior)

    def to_scipy(self) -> Any:
        """The same distribution from `scipy.stats`.

        Returns
        -------
        frozen SciPy distribution
            With groups, its parameters are arrays by group.

        Raises
        ------
        ModelError
            If SciPy has no such family, or there are several groups and several parameters.

        Examples
        --------
        >>> from bayesfit import priors
        >>> float(priors.Gamma(3, rate=2).to_scipy().var())
        0.75
        """
        from scipy import stats

        distribution = self.unlabelled
        groups, count = distribution.shape
        if groups > 1 and count > 1:
            raise ModelError("SciPy has no joint distribution by group: take marginal(name) first.")
        if count == 1 and not distribution.is_independent:
            distribution = distribution.columns([0])  # SciPy's univariate family, that is
        return distribution.squeezed().to_scipy(stats)

    if not TYPE_CHECKING:  # to a type checker it would make every name exist

        def __getattr__(self, name: str) -> None:
            raise no_attribute(type(self).__name__, name, _INSTEAD, dir(self))

    @property
    def _is_scalar(self) -> bool:
        """Whether it is the distribution of one ungrouped parameter."""
        return self.labels.groups is None and self.unlabelled.shape[1] == 1

    def _position(self, name: Hashable) -> int:
        names = self.labels.names or ()
        if name not in names:
            raise ModelError(f"There is no parameter {show(name)}. There are: {listing(names)}.")
        return names.index(name)

    @quietly
    def _at(self, function: Callable[[Floats], FloatArray], x: Any, by_cell: bool = True) -> Any:
        """A marginal `function`, such as the cdf, at a user's `x`, with labels on the result.

        If `by_cell`, an array with as many values as there are cells gives each cell its own.
        """
        labels = self.labels
        if isinstance(x, Mapping | pd.Series) and not self._is_scalar:
            x = _by_label(x, labels.index)
        points = np.asarray(x, dtype=float)
        if points.ndim == 0:
            return labels.present(function(points.reshape(1, 1)))
        if self._is_scalar:
            return function(points.reshape(-1, 1, 1)).reshape(points.shape)

        shape = self.unlabelled.shape
        cells = math.prod(shape)
        if by_cell and points.size == cells:
            return labels.present(function(points.reshape(shape)))
        what = f"{points.size:,} points for each of {cells:,} values"
        check_size(TABLE_COPIES * points.size * cells, what, "Ask for fewer points.")
        by_point = function(points.reshape(-1, 1, 1)).reshape(points.size, -1)
        return pd.DataFrame(by_point.T, index=labels.index, columns=points.ravel())

    def _joint_points(self, x: Any) -> FloatArray:
        """A user's `x` as an array whose last axis has the parameters in order."""
        labels = self.labels
        groups, count = self.unlabelled.shape
        if isinstance(x, pd.DataFrame):
            x = x[list(labels.index)].to_numpy(float).reshape(-1, groups, count)
        elif isinstance(x, Mapping | pd.Series):
            names_groups = isinstance(x, pd.Series) and x.index.nlevels > 1
            index = labels.index if names_groups else labels.name_index
            x = _by_label(x, index).reshape(-1, count)
        points = np.asarray(x, dtype=float)
        if points.shape[-1:] != (count,):
            raise ValueError(f"x needs one value for each of {listing(labels.name_index)}.")
        return points

    def _shown(self, values: Floats) -> Any:
        """A field of the distribution, labelled by group and, if it has several, by parameter."""
        groups = self.unlabelled.shape[0]
        count = np.shape(values)[-1] if np.ndim(values) else 1
        names = None
        if self.labels.names and count > 1:
            names = self.labels.names[:count]
        table = np.broadcast_to(values, (groups, count))
        return Labels(self.labels.groups, names).present(table)

    def _arguments(self) -> dict[str, Any]:
        """What the repr shows and `==` compares, under the constructor's names."""
        return {"mean": self.mean(), "sd": self.sd()}

    def __repr__(self) -> str:
        # A distribution with no public class of its own goes by the name of its family.
        kind = type(self.unlabelled) if type(self) is Distribution else type(self)
        shown = ", ".join(f"{name}={brief(value)}" for name, value in self._arguments().items())
        return f"{kind.__name__}({shown})"

    def __eq__(self, other: object) -> bool:
        """Whether both are of one class and have the same arguments."""
        if self is other:
            return True
        if not isinstance(other, Distribution) or type(other) is not type(self):
            return False
        if type(self) is Distribution:  # its mean and sd do not determine it
            return False
        ours = self._arguments()
        theirs = other._arguments()
        if ours.keys() != theirs.keys():
            return False
        return all(are_equal(ours[name], theirs[name]) for name in ours)

    def __hash__(self) -> int:
        return hash(type(self))


def labelled(
    distribution: ArrayDistribution, labels: Labels, *, is_prior: bool = False
) -> Distribution:
    """A distribution with labels: an instance of its family's prior class, if there is one."""
    kind = _PUBLIC_CLASSES.get(type(distribution), Distribution)
    result = object.__new__(kind)  # the constructor would refuse a posterior that is NaN
    result.unlabelled = distribution
    result.labels = labels
    result._is_prior = is_prior
    return result


def labelled_rows(rows: Sequence[ArrayDistribution], labels: Labels) -> Distribution:
    """The same for priors of one family, one below the other."""
    first = rows[0]
    fields = [np.vstack([row.parameters[name] for row in rows]) for name in first.parameters]
    return labelled(type(first)(*fields), labels, is_prior=True)


def interval_of(
    distribution: ArrayDistribution, level: float, kind: str
) -> tuple[FloatArray, FloatArray]:
    """The interval that a user asks for by `level` and `kind`, without labels."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {show(level)}.")
    if kind == "equal-tailed":
        return distribution.equal_tailed(level)
    if kind == "hdi":
        return distribution.hdi(level)
    raise ValueError(f"An interval is 'equal-tailed' or 'hdi', not {show(kind)}.")


def _exp(logs: Any) -> Any:
    """With the same labels, and a plain float for a plain float."""
    values = np.exp(logs)
    return float(values) if isinstance(logs, float) else values


def _by_label(x: Any, index: pd.Index) -> FloatArray:
    """A mapping's or Series' values in the order of `index`.

    If `x` has fewer levels than the index, it is by group, and each value serves the whole group.
    """
    given = pd.Series(x, dtype=float)
    if given.index.equals(index):
        return given.to_numpy()
    wanted = index.droplevel(-1) if given.index.nlevels < index.nlevels else index
    absent = wanted[~wanted.isin(given.index)]
    if len(absent):
        raise ValueError(f"x has no value for {listing(absent)}.")
    return given.reindex(wanted).to_numpy()
