"""Any continuous SciPy distribution as a prior."""

from typing import Any

import numpy as np

from bayesfit._distributions.external import External
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, show
from bayesfit._kernels.base import Kernel
from bayesfit.priors._base import COEFFICIENTS, Family

RANGES = {
    "probability": (0, 1),
    "positive": (0, np.inf),
    **dict.fromkeys(COEFFICIENTS, (-np.inf, np.inf)),
}


class FromScipy(Family):
    _law: External

    def _suits(self, kernel: Kernel) -> bool:
        (least, most), (lower, upper) = RANGES.get(kernel.domain, (0, 0)), self._law.support()
        return bool(least <= lower and upper <= most)

    def _scaled(self, k: float) -> Any:
        raise ModelError("A prior from SciPy has no strength to scale.")

    def _arguments(self) -> dict[str, Any]:
        frozen = self._law.frozen
        return {frozen.dist.name: frozen.args, **frozen.kwds}

    def __repr__(self) -> str:
        frozen = self._law.frozen
        shown = [*map(show, frozen.args), *(f"{name}={show(v)}" for name, v in frozen.kwds.items())]
        return f"from_scipy({frozen.dist.name}({', '.join(shown)}))"


def from_scipy(distribution: Any) -> Family:
    """A frozen, continuous `scipy.stats` distribution as the prior of each parameter.

    Its support must lie within the parameter's range.

    Examples
    --------
    >>> from scipy import stats
    >>> from_scipy(stats.uniform(0.2, 0.6)).mean()
    0.5
    """
    usable = hasattr(distribution, "dist") and hasattr(distribution.dist, "pdf")
    if not usable or np.ndim(median := distribution.ppf(0.5)) or not np.isfinite(median):
        raise ModelError(
            "from_scipy takes one frozen continuous distribution with valid parameters, such as "
            f"scipy.stats.lognorm(1), not {show(distribution)}."
        )
    prior = FromScipy()
    prior._law, prior._labels = External(distribution), Labels()
    return prior
