"""What the likelihoods with Gaussian noise share: the three forms that the noise can take."""

from collections.abc import Collection, Hashable
from copy import copy
from typing import ClassVar, Literal, Self

import numpy as np

from bayesfit._errors import ModelError, listing
from bayesfit._numeric import FloatArray, Floats
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._observations import Observations
from bayesfit.parameters import Parameter
from bayesfit.priors import Prior

NoiseForm = Literal["variance", "sd", "se"]
"""Unless `sd=` fixes it, the noise is a parameter of either kind, or each row has its own `se=`."""


class WithNoise(Likelihood):
    """The prior and the data decide the form of the noise, so it is set only by `for_fit`.

    With `se=`, the statistics weigh each row by 1 / se^2. The model is then one with a known
    noise sd of 1, which is that of a row of unit weight.
    """

    sd: float | None
    _form: NoiseForm = "variance"
    _noise_variance: ClassVar[Parameter]
    _noise_sd: ClassVar[Parameter]

    def for_fit(self, data: Reduced, prior: Prior | None = None) -> Self:
        named = () if prior is None else prior.named_parameters
        names = self._noise_variance.name, self._noise_sd.name
        taken = self._coefficient_names(data)
        stated = [name for name in names if name in named and name not in taken]
        has_se = data.log_se is not None
        if stated and (has_se or self.sd is not None):
            raise ModelError(
                f"The prior names {listing(stated)}, but with {'se=' if has_se else 'sd='} the "
                "noise is known, and is no parameter. Leave out one of the two."
            )
        if len(stated) > 1:
            raise ModelError(
                f"The prior names both {listing(stated)}, which are one parameter. Keep one."
            )
        if has_se:
            return self._in_form("se")
        if not stated and prior is not None and prior.is_on_noise_sd:
            return self._in_form("sd")
        return self._in_form("sd" if self._noise_sd.name in stated else "variance")

    def _coefficient_names(self, data: Reduced) -> Collection[Hashable]:
        """A prior that names one of these means the coefficient, even if it is `noise_sd`."""
        return data.features

    def _in_form(self, form: NoiseForm) -> Self:
        if form == self._form:
            return self
        changed = copy(self)
        object.__setattr__(changed, "_form", form)
        return changed

    @property
    def noise_sd(self) -> float | None:
        return 1.0 if self._form == "se" else self.sd

    @property
    def has_unknown_noise(self) -> bool:
        return self.noise_sd is None

    @property
    def _auxiliary(self) -> tuple[Parameter, ...]:
        """The noise's parameter, if it has one."""
        if self.noise_sd is not None:
            return ()
        return (self._noise_sd if self._form == "sd" else self._noise_variance,)

    def log_densities(
        self, theta: FloatArray, rows: Observations, data: Reduced, prior: Prior
    ) -> FloatArray:
        observation = self.observed(self.observation(theta, rows.new, data))
        return observation.logpdf(rows.y[:, None])[..., 0]

    def _known_sd(self, new: NewData) -> Floats | None:
        """The noise sd of new rows, or None if it is a parameter."""
        return None if self.noise_sd is None else self.noise_sd * new.se

    def _sd_at(self, theta: FloatArray, new: NewData) -> Floats:
        """The noise sd of new rows, at parameters along the last axis."""
        known = self._known_sd(new)
        if known is not None:
            return known
        return theta[..., -1:] if self._form == "sd" else np.sqrt(theta[..., -1:])
