"""Conjugate priors for locations together with their variance or covariance."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfit._distributions import gaussian, wishart
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import ModelError, real, show
from bayesfit._numeric import FloatArray, quietly
from bayesfit._usage import usage
from bayesfit.parameters import COVARIANCE, REAL, VARIANCE, Support
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._gaussian import WithMatrix
from bayesfit.priors._joint_prior import JointPrior, Term, terms_for


class NormalInverseGamma(WithMatrix):
    """variance ~ InverseGamma(shape, scale), and location | variance ~ N(mean, variance / kappa).

    It is the conjugate prior of a Gaussian mean, or of a linear regression, with unknown noise.

    Parameters
    ----------
    mean
        A number, or one for each coefficient as a sequence or a mapping by name.
    kappa
        How many observations the mean is worth, in any of those forms. For a regression it may
        also be a matrix: the coefficients' precision at a variance of 1.
    shape, scale
        Of the variance's `InverseGamma`. Each is one number.

    Examples
    --------
    >>> NormalInverseGamma(kappa=1, shape=3, scale=4).mean().tolist()
    [0.0, 2.0]
    """

    unlabelled: gaussian.NormalInverseGamma
    _holds = (gaussian.NormalInverseGamma,)
    _powers = {"factor": -0.5, "a": 1, "scale": 1}  # noqa: RUF012

    @usage("NormalInverseGamma(0, kappa=1, shape=3, scale=2).")
    @quietly
    def __init__(self, mean: Any = 0.0, *, kappa: Any, shape: float, scale: float) -> None:
        if np.ndim(kappa) == 2:
            precision, matrix_names = wishart.covariance(kappa, "NormalInverseGamma's kappa")
            loc, names = self._means_and_names(mean, len(precision), matrix_names)
            factor = wishart.inverse_factor(precision).T
        else:
            loc, kappas, names = self._independent_locations(mean, kappa)
            self._check_matrix_size(len(kappas))
            factor = np.diag(kappas**-0.5)
        shapes = self._vector("a", shape, None)
        scales = self._vector("scale", scale, None)
        if shapes.size > 1 or scales.size > 1:
            raise ModelError("NormalInverseGamma's shape and scale are single numbers.")
        self.unlabelled = gaussian.NormalInverseGamma(loc, factor[None], shapes, scales)
        self.labels = Labels(None, (*names, "variance"))

    def _independent_locations(
        self, mean: Any, kappa: Any
    ) -> tuple[FloatArray, FloatArray, tuple[Hashable, ...]]:
        """The row of means, a kappa for each of them, and their names."""
        # They are lined up as a Normal's mean and scale would be. A bad kappa is refused first,
        # so that the message calls it by its own name.
        numbers = list(kappa.values()) if isinstance(kappa, dict) else kappa
        real(numbers, "NormalInverseGamma's kappa", positive=True)
        self._set(Normal, loc=mean, scale=kappa)
        loc, kappas = np.broadcast_arrays(*self.unlabelled.parameters.values())
        return loc, kappas[0], self.labels.names or ("mean",)

    @property
    def _has_names(self) -> bool:
        of_locations = (self.labels.names or ())[:-1]
        return of_locations != tuple(range(len(of_locations)))

    @property
    def named_parameters(self) -> Collection[Hashable]:
        """The last label is the variance's, which the prior does not find by name."""
        return tuple(super().named_parameters)[:-1]

    @property
    def kappa(self) -> Any:
        """A number for one location, and otherwise their precision matrix at a variance of 1."""
        root = self.unlabelled.normal.root
        if root.shape[-1] == 1:
            return self._shown(root[:, 0] ** 2)
        return self._shown_matrix(root.mT @ root)

    @property
    def shape(self) -> Any:
        """The shape of the variance's distribution: a float, or a Series by group."""
        return self._shown(self.unlabelled.a)

    @property
    def scale(self) -> Any:
        """The scale of the variance's distribution: a float, or a Series by group."""
        return self._shown(self.unlabelled.scale)

    def _arguments(self) -> dict[str, Any]:
        return {
            "mean": self._shown(self.unlabelled.loc),
            "kappa": self.kappa,
            "shape": self.shape,
            "scale": self.scale,
        }

    def supports(self, parameters: ParameterVector) -> bool:
        return _are_locations_and(VARIANCE, parameters)

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        """The locations' prior at a variance of 1, and that of the variance which scales it."""
        distribution = self.for_groups(groups)
        assert isinstance(distribution, gaussian.NormalInverseGamma)
        count = distribution.loc.shape[1]
        # The prior of one location serves for each coefficient, independently.
        normal = distribution.normal.marginals if count == 1 else distribution.normal
        locations = terms_for(normal, self._cover(parameters, count))
        last = parameters.size - 1
        variance = Term(np.array([last]), distribution.variance)
        return JointPrior(parameters.size, (*locations, variance), scaled_by=last)


class NormalInverseWishart(WithMatrix):
    """cov ~ InverseWishart(df, scale), and the mean vector | cov ~ N(mean, cov / kappa).

    It is the conjugate prior of a `MultivariateGaussian` whose covariance is unknown.

    Parameters
    ----------
    mean
        A number, or one for each column as a sequence or a mapping by name.
    kappa
        How many rows the mean is worth.
    df
        The degrees of freedom, which must be above the number of columns less 1.
    scale
        A matrix, or a number that multiplies the identity. A DataFrame's labels name the columns.

    Examples
    --------
    >>> NormalInverseWishart([0, 0], kappa=1, df=5, scale=[[2, 0], [0, 4]]).mean().tolist()
    [0.0, 0.0, 1.0, 2.0, 0.0]
    """

    unlabelled: wishart.NormalInverseWishart
    _holds = (wishart.NormalInverseWishart,)
    _powers = {"kappa": 1, "df": 1, "scale": 1}  # noqa: RUF012

    @usage("NormalInverseWishart([0, 0], kappa=1, df=4, scale=1).")
    def __init__(self, mean: Any = 0.0, *, kappa: float, df: float, scale: Any) -> None:
        if np.ndim(scale) == 0:
            size = len(mean) if hasattr(mean, "__len__") else 1
            self._check_matrix_size(size)
            scale = real(scale, "NormalInverseWishart's scale", positive=True) * np.eye(size)
        matrix, matrix_names = wishart.covariance(scale, "NormalInverseWishart's scale")
        loc, names = self._means_and_names(mean, len(matrix), matrix_names)
        self.unlabelled = wishart.NormalInverseWishart(
            loc=loc,
            kappa=self._vector("kappa", kappa, None),
            df=self._vector("df", df, None),
            scale=matrix[None],
        )
        _check_df(self.unlabelled)
        self.labels = Labels(None, wishart.cell_names(names))

    @property
    def _has_names(self) -> bool:
        size = self.unlabelled.loc.shape[1]
        of_means = (self.labels.names or ())[:size]
        return of_means != tuple(range(size))

    @property
    def kappa(self) -> Any:
        """How many rows the mean is worth: a float, or a Series by group."""
        return self._shown(self.unlabelled.kappa)

    @property
    def df(self) -> Any:
        """The degrees of freedom: a float, or a Series by group."""
        return self._shown(self.unlabelled.df)

    @property
    def scale(self) -> pd.DataFrame:
        """The scale matrix, with each group's under the one before."""
        return self._shown_matrix(self.unlabelled.scale)

    def _arguments(self) -> dict[str, Any]:
        return {
            "mean": self._shown(self.unlabelled.loc),
            "kappa": self.kappa,
            "df": self.df,
            "scale": self.scale,
        }

    def _scaled(self, k: float) -> Self:
        """Only the degrees of freedom above their bound are multiplied, so it stays proper."""
        bound = _df_bound(self.unlabelled)
        df = bound + k * (self.unlabelled.df - bound)
        scaled = super()._scaled(k)
        scaled.unlabelled = replace(scaled.unlabelled, df=df)
        return scaled

    def check_values(self) -> None:
        super().check_values()
        _check_df(self.unlabelled)

    def supports(self, parameters: ParameterVector) -> bool:
        return _are_locations_and(COVARIANCE, parameters)

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        """With the means and the matrix in the order of the model's columns."""
        distribution = self.for_groups(groups)
        assert isinstance(distribution, wishart.NormalInverseWishart)
        count = distribution.loc.shape[1]
        order = np.argsort(self._cover(parameters, count))
        if count == 1:  # one mean and one scale serve for every column
            loc = distribution.loc * np.ones(len(order))
            scale = distribution.scale * np.eye(len(order))
            distribution = replace(distribution, loc=loc, scale=scale)
            _check_df(distribution)
        else:
            loc = distribution.loc[:, order]
            scale = distribution.scale[:, order][:, :, order]
            distribution = replace(distribution, loc=loc, scale=scale)
        return JointPrior(parameters.size, (Term(np.arange(parameters.size), distribution),))


def _are_locations_and(spread: Support, parameters: ParameterVector) -> bool:
    """Whether the parameters are unbounded numbers, and then an auxiliary one in `spread`."""
    *locations, last = parameters.declared
    are_locations = all(own.support == REAL and not own.auxiliary for own in locations)
    is_spread = last.auxiliary and last.support == spread
    return bool(locations) and are_locations and is_spread


def _df_bound(distribution: wishart.NormalInverseWishart) -> int:
    """An inverse Wishart is proper just when its degrees of freedom are above this."""
    return distribution.loc.shape[1] - 1


def _check_df(distribution: wishart.NormalInverseWishart) -> None:
    bound = _df_bound(distribution)
    if (distribution.df <= bound).any():
        raise ModelError(
            f"For {bound + 1} columns NormalInverseWishart's df must be above {bound}, not "
            f"{show(distribution.df.min())}."
        )
