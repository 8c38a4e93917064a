"""Conjugate priors for locations together with their variance or covariance."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._distributions import gaussian, wishart
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._distributions.wishart import covariance
from bayesfit._errors import ModelError, real, show
from bayesfit._numeric import quietly
from bayesfit._usage import usage
from bayesfit.parameters import COVARIANCE, REAL, VARIANCE, Support
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._gaussian import WithMatrix
from bayesfit.priors._joint_prior import JointPrior, Term, terms_for


class NormalInverseGamma(WithMatrix):
    """variance ~ InverseGamma(shape, scale), and location | variance ~ N(mean, variance / kappa).

    For a regression, `mean` and `kappa` may have an entry for each coefficient, and `kappa` may
    be a precision matrix.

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
            matrix, names = covariance(kappa, "NormalInverseGamma's kappa")
            loc, factor = (
                self._mean_beside(mean, len(matrix), names),
                wishart.inverse_factor(matrix).T,
            )
        else:
            real(
                list(kappa.values()) if isinstance(kappa, dict) else kappa,
                "NormalInverseGamma's kappa",
                True,
            )
            self._set(Normal, loc=mean, scale=kappa)
            loc, kappas = np.broadcast_arrays(*self.unlabelled.parameters.values())
            self._check_matrix_size(kappas.size)
            factor = np.diag(kappas[0] ** -0.5)
        a, b = (
            self._vector(field, value, None) for field, value in (("a", shape), ("scale", scale))
        )
        if a.size + b.size > 2:
            raise ModelError("NormalInverseGamma's shape and scale are single numbers.")
        self.unlabelled = gaussian.NormalInverseGamma(loc, factor[None], a, b)
        self.labels = Labels(None, (*(self.labels.names or ("mean",)), "variance"))

    @property
    def _has_names(self) -> bool:
        names = (self.labels.names or ())[:-1]
        return names != tuple(range(len(names)))

    @property
    def kappa(self) -> Any:
        """A number for one location, otherwise the precision matrix."""
        root = self.unlabelled.normal.root
        return self._shown(root[:, 0] ** 2) if root.shape[-1] == 1 else self._matrix(root.mT @ root)

    @property
    def shape(self) -> Any:
        return self._shown(self.unlabelled.a)

    @property
    def scale(self) -> Any:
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
        distribution = self.for_groups(groups)
        assert isinstance(distribution, gaussian.NormalInverseGamma)
        count = distribution.loc.shape[1]
        normal = distribution.normal.marginals if count == 1 else distribution.normal
        locations = terms_for(normal, self._cover(parameters, count))
        last = parameters.size - 1
        variance = Term(np.array([last]), distribution.variance)
        return JointPrior(parameters.size, (*locations, variance), scaled_by=last)


class NormalInverseWishart(WithMatrix):
    """cov ~ InverseWishart(df, scale), and the mean vector | cov ~ N(mean, cov / kappa).

    `scale` is a matrix, or a number that multiplies the identity.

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
        matrix, names = covariance(scale, "NormalInverseWishart's scale")
        loc = self._mean_beside(mean, len(matrix), names)
        weight, freedom = self._vector("kappa", kappa, None), self._vector("df", df, None)
        self.unlabelled = _proper(wishart.NormalInverseWishart(loc, weight, freedom, matrix[None]))
        self.labels = Labels(None, wishart.cell_names(self.labels.names or ()))

    @property
    def _has_names(self) -> bool:
        size = self.unlabelled.loc.shape[1]
        return (self.labels.names or ())[:size] != tuple(range(size))

    @property
    def kappa(self) -> Any:
        return self._shown(self.unlabelled.kappa)

    @property
    def df(self) -> Any:
        return self._shown(self.unlabelled.df)

    @property
    def scale(self) -> pd.DataFrame:
        return self._matrix(self.unlabelled.scale)

    def _arguments(self) -> dict[str, Any]:
        return {
            "mean": self._shown(self.unlabelled.loc),
            "kappa": self.kappa,
            "df": self.df,
            "scale": self.scale,
        }

    def _scaled(self, k: float) -> Any:
        """Only the degrees of freedom beyond the least that are proper count as weight."""
        scaled, least = super()._scaled(k), self.unlabelled.loc.shape[1] - 1
        scaled.unlabelled = replace(scaled.unlabelled, df=least + k * (self.unlabelled.df - least))
        return scaled

    def check_values(self) -> None:
        super().check_values()
        _proper(self.unlabelled)

    def supports(self, parameters: ParameterVector) -> bool:
        return _are_locations_and(COVARIANCE, parameters)

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        """With the means and the matrix in the order of the model's columns."""
        own = self.for_groups(groups)
        assert isinstance(own, wishart.NormalInverseWishart)
        count = own.loc.shape[1]
        order = np.argsort(self._cover(parameters, count))
        if count == 1:
            size = len(order)
            own = _proper(replace(own, loc=own.loc * np.ones(size), scale=own.scale * np.eye(size)))
        else:
            own = replace(own, loc=own.loc[:, order], scale=own.scale[:, order][:, :, order])
        return JointPrior(parameters.size, (Term(np.arange(parameters.size), own),))


def _are_locations_and(spread: Support, parameters: ParameterVector) -> bool:
    """Whether they are unbounded numbers, and then an auxiliary parameter in `spread`."""
    *locations, last = parameters.declared
    are_locations = all(own.support == REAL and not own.auxiliary for own in locations)
    return bool(locations) and are_locations and last.auxiliary and last.support == spread


def _proper(distribution: wishart.NormalInverseWishart) -> wishart.NormalInverseWishart:
    least = distribution.loc.shape[1] - 1
    if (distribution.df <= least).any():
        raise ModelError(
            f"For {least + 1} columns NormalInverseWishart's df must be above {least}, not "
            f"{show(distribution.df.min())}."
        )
    return distribution
