"""What a likelihood declares, and the general defaults that follow from its log density."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._data.schema import Response
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.scipy_family import as_array_distribution
from bayesfit._errors import ModelError, show
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.by_row import ByRow, read_only
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._statistics.base import Statistics
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit._values import Value, keep_one_density
from bayesfit.likelihoods._declared import check_keywords, check_rows
from bayesfit.likelihoods._inputs import NewData, row_inputs
from bayesfit.likelihoods._observations import Observations
from bayesfit.likelihoods._totals import Total
from bayesfit.parameters import Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior


class Likelihood(Value):
    """How the data arises, given the parameters.

    A new likelihood declares its `parameters`, and defines `logpdf`, or `distribution`, or both.
    The methods work cell by cell, on arrays that broadcast. They get each parameter and each of
    the `inputs` as a keyword. For a regression, write a `families.Family` instead.

    Attributes
    ----------
    parameters
        A tuple of `bayesfit.parameters.Parameter`.
    inputs
        Which of "trials", "exposure" and "censored" a row has. Left out of a call, they are 1,
        1 and False.
    discrete
        Whether `logpdf` is a probability. Those are never compared with densities.

    Examples
    --------
    >>> import bayesfit as bf
    >>> from bayesfit.parameters import POSITIVE
    >>> class Pareto(Likelihood):
    ...     parameters = (Parameter("shape", POSITIVE),)
    ...     def logpdf(self, y, shape):
    ...         return np.log(shape) - (shape + 1) * np.log(y)
    >>> bf.fit(Pareto(), bf.priors.Gamma(2, rate=1), np.exp([0.5, 1.5])).map.round(6).tolist()
    [1.0]
    """

    parameters: tuple[Parameter, ...] = ()
    inputs: tuple[str, ...] = ()
    discrete: bool = False

    def logpdf(self, y: FloatArray, *args: Any, **given: Any) -> FloatArray:
        """Each row's log density or log probability, with all its constants.

        By default it is that of `distribution`, and the log of its `sf` for a censored row.

        Parameters
        ----------
        y
            The responses.
        **given
            The parameters and the inputs.

        Returns
        -------
        ndarray
            Of the shape to which the arguments broadcast.
        """
        censored = given.pop("censored", None)
        rows = as_array_distribution(self.distribution(**given))
        if censored is None:
            return rows.logpdf(y)
        return np.where(censored, rows.logsf(y), rows.logpdf(y))

    def distribution(self, *args: Any, **given: Any) -> Any:
        """The distribution of a new row. `predict` and `predictive` need it.

        Parameters
        ----------
        **given
            As for `logpdf`, but without `censored`.

        Returns
        -------
        frozen scipy.stats distribution
        """
        raise ModelError(
            f"{type(self).__name__} defines no distribution(). It needs that to predict, and also "
            "to be fitted unless it defines logpdf()."
        )

    def check(self, y: Column, *args: Any, **inputs: Any) -> None:
        """Refuse impossible rows, as in `y.require(y.values > 0, "it must be above 0.")`.

        Parameters
        ----------
        y, **inputs
            Columns. An input that the call left out comes only if its argument has no default.
        """

    def __init_subclass__(cls) -> None:
        changed = {"logpdf", "distribution"} & set(vars(cls))
        has_shortcut = cls.likelihood_function is not Likelihood.likelihood_function
        if changed and has_shortcut and not {"reduce", "likelihood_function"} & set(vars(cls)):
            raise TypeError(
                f"{cls.__name__} cannot redefine {changed.pop()}, since a fit would go on using "
                "its parent's statistics. Subclass likelihoods.Likelihood or families.Family."
            )
        if not has_shortcut:
            keep_one_density(cls, Likelihood)

    # Reading the data. By default the rows are kept, and a built-in likelihood keeps statistics.

    required: ClassVar[tuple[str, ...]] = ()
    """The inputs that a call must give."""
    success: Hashable | None = None
    """For two outcomes, the label that counts as 1."""

    def response(self, given: Mapping[str, Any]) -> Response:
        """How y is read, given the other inputs."""
        return "number"

    def reduce(self, batch: Batch, keep_rows: bool) -> Statistics:
        """Check the rows and reduce them. `keep_rows` is set if the solver needs them."""
        inputs = row_inputs(batch, self.inputs)
        names = (parameter.name for parameter in self.parameter_vector().declared)
        check_keywords(self, (), (*names, *inputs))
        check_rows(self, batch, self.inputs)
        return Rows.of(batch, inputs)

    def classes_of(self, batch: Batch) -> pd.Index | None:
        """The labels of the statistics' category axis, if they have one."""
        return None

    def is_possible(self, statistics: Any, n: FloatArray) -> BoolArray:
        """For each group, whether `n` rows could have given these statistics of a saved fit."""
        return np.ones(len(n), bool)

    def sample_sizes(self, data: Reduced) -> FloatArray:
        """Each group's rows, or its trials where a row holds several."""
        return data.n

    @property
    def goes_by_position(self) -> bool:
        """Whether it holds values for the columns of y without naming them."""
        return False

    # Making a model.

    forms: ClassVar[Mapping[str, type[LikelihoodFunction]]] = {}
    """How it is listed in the conjugacy table, for each likelihood function that it can make."""

    overdispersion_advice: str | None = None
    """What to use if the rows vary more than it allows. With None, that is not checked."""

    def for_fit(self, data: Reduced, prior: Prior | None = None) -> Self:
        """The likelihood of this data, with its parameters in the form that the prior speaks of."""
        return self

    def likelihood_function(self, data: Reduced, prior: Prior) -> LikelihoodFunction:
        """The function of the parameters. A prior may add categories that the data lacks."""
        assert isinstance(data.statistics, Rows)
        return ByRow(self.parameter_vector(), data.groups, data.n, data.statistics, self.logpdf)

    def parameter_vector(self) -> ParameterVector:
        try:
            return _vector_of(tuple(self.parameters))
        except TypeError:
            raise ModelError(
                f"{type(self).__name__} must declare its parameters as a tuple, such as "
                f"parameters = (Parameter('rate', POSITIVE),), not {show(self.parameters)}."
            ) from None

    def without_intercept(self) -> Self:
        """The likelihood for a formula that has none."""
        return self

    @property
    def has_intercept(self) -> bool | None:
        """None for a model that is not linear in X."""
        return None

    @property
    def has_baselines(self) -> bool:
        """Whether a formula leaves out a level of each category, as it does beside an intercept."""
        return self.has_intercept is not False

    @property
    def has_unknown_noise(self) -> bool:
        """Whether it has Gaussian noise whose sd `with_noise` can fix."""
        return False

    @property
    def noise_sd(self) -> float | None:
        """That of Gaussian noise, if it is known."""
        return None

    def with_noise(self, sd: float) -> Self:
        return replace(self, sd=sd)  # type: ignore[type-var]

    def penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        """The noise variance that a penalty is set against, and the conventions that follow it.

        For example, a mean-loss penalty of 0.1 is another prior under `sd=2` than under `sd=1`.
        In the other conventions, a prior from `from_penalty` keeps the sd that it was made with.
        """
        return None, ()

    # Predicting. `theta` has the shape (nodes, rows or 1, parameters).

    @property
    def new_inputs(self) -> tuple[str, ...]:
        """The inputs that a row to predict can have."""
        return tuple(role for role in self.inputs if role != "censored")

    def output_names(self, data: Reduced, prior: Prior) -> tuple[Hashable, ...] | None:
        """The names of an observation's parts, if it has several."""
        return None

    def observation(self, theta: FloatArray, new: NewData, data: Reduced) -> ArrayDistribution:
        """The distribution of new rows."""
        by_row = np.broadcast_to(theta, (len(theta), len(new), theta.shape[-1]))
        given = self.parameter_vector().by_name(by_row) | new.given(self.new_inputs)
        return as_array_distribution(self.distribution(**given))

    def expected(self, theta: FloatArray, new: NewData, data: Reduced) -> FloatArray:
        return self.observation(theta, new, data).mean()

    is_linear: ClassVar[bool] = False
    """Whether `expected` is linear in theta, so that its mean is its value at the mean."""

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        """The posterior predictive distribution, if it has a closed form."""
        return None

    def observed(self, predictive: ArrayDistribution) -> ArrayDistribution:
        """The distribution of y, where the methods above describe a transform of it."""
        return predictive

    # Scoring rows that were observed.

    def log_densities(
        self, theta: FloatArray, rows: Observations, data: Reduced, prior: Prior
    ) -> FloatArray:
        """That of one observation of each row, as (nodes, rows). `theta` is as above."""
        by_name = self.parameter_vector().by_name(theta)
        parameters = {name: values[..., 0] for name, values in by_name.items()}
        return self.logpdf(read_only(rows.y), **parameters, **rows.given(self.inputs))

    def predictor_derivatives(
        self, theta: FloatArray, rows: Observations, data: Reduced
    ) -> tuple[FloatArray, FloatArray] | None:
        """For a model that is linear in X, those of each row's log density in its predictors.

        At one vector `theta`, they are the first as (rows, outputs), and minus the second as
        (rows, outputs, outputs).
        """
        return None

    def with_coded_response(self, batch: Batch) -> Batch:
        """The batch whose y is numbered as `classes_of` numbers the classes."""
        return batch

    # Repeated samples, which have each of some `new` rows `frequency` times.

    def total(self, theta: FloatArray, new: NewData, frequency: FloatArray) -> Total | None:
        """The distribution at one vector theta of what is kept of a sample, if that is known."""
        return None

    def classes_in(self, names: Sequence[Hashable]) -> pd.Index | None:
        """The classes or columns of y, going by the names of the parameters."""
        return None

    def _set_number(self, name: str, positive: bool = True) -> None:
        """Check an argument that is a number or None, and keep it as a float."""
        value = getattr(self, name)
        if value is None:
            return
        is_real = isinstance(value, int | float | np.number) and np.isfinite(value)
        if not is_real or (positive and value <= 0):
            wanted = "a finite number above 0" if positive else "a finite number"
            raise ModelError(f"{type(self).__name__}'s {name} must be {wanted}, not {show(value)}.")
        object.__setattr__(self, name, float(value))


@lru_cache
def _vector_of(declared: tuple[Parameter, ...]) -> ParameterVector:
    """Kept, since laying them out would take a tenth of the time of a small fit."""
    if not declared or not all(isinstance(own, Parameter) for own in declared):
        raise TypeError("Not a tuple of parameters.")
    return ParameterVector(declared)
