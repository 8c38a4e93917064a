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
from bayesfit._functions.base import LikelihoodFunction, Regression
from bayesfit._numeric import Array, quietly
from bayesfit._usage import usage
from bayesfit.priors._base import spread
from bayesfit.priors._gaussian import WithMatrix
from bayesfit.priors._terms import JointPrior, Noise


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
    _supports = frozenset({"location-variance"})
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
    def _named(self) -> bool:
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

    def _terms(self, function: Regression) -> JointPrior:
        distribution = self._for_groups(function.labels.groups)
        assert isinstance(distribution, gaussian.NormalInverseGamma)
        count = distribution.loc.shape[1]
        index = self._cover(function.coefficients, function.intercepts, count)
        terms = spread(distribution.normal.marginals if count == 1 else distribution.normal, index)
        return JointPrior(
            len(function.intercepts),
            terms,
            Noise(distribution.a[:, 0], distribution.scale[:, 0], True, False),
        )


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
    _supports = frozenset({"location-covariance"})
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
    def _named(self) -> bool:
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

    def _distribution_of(self, function: LikelihoodFunction) -> wishart.NormalInverseWishart:
        return self._for_columns(function.labels, function.statistics.origin.shape[1])

    def _for_columns(self, labels: Labels, size: int) -> wishart.NormalInverseWishart:
        distribution = self._for_groups(labels.groups)
        assert isinstance(distribution, wishart.NormalInverseWishart)
        count = distribution.loc.shape[1]
        order: Array = np.argsort(
            self._cover((labels.names or ())[:size], np.zeros(size, bool), count)
        )
        if count == 1:
            return _proper(
                replace(
                    distribution,
                    loc=distribution.loc * np.ones(size),
                    scale=distribution.scale * np.eye(size),
                )
            )
        return replace(
            distribution,
            loc=distribution.loc[:, order],
            scale=distribution.scale[:, order][:, :, order],
        )


def _proper(distribution: wishart.NormalInverseWishart) -> wishart.NormalInverseWishart:
    least = distribution.loc.shape[1] - 1
    if (distribution.df <= least).any():
        raise ModelError(
            f"For {least + 1} columns NormalInverseWishart's df must be above {least}, not "
            f"{show(distribution.df.min())}."
        )
    return distribution
