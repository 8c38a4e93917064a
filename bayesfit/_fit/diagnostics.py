"""How a fit's results were computed."""

from dataclasses import dataclass

from bayesfit._functions.results import Diagnostic
from bayesfit._inference.inference import Inference
from bayesfit._numeric import quietly


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """A `Diagnostic` for each result. Asking for the posterior's computes the posterior."""

    _inference: Inference

    @property
    @quietly
    def mle(self) -> Diagnostic:
        return self._inference.mle.diagnostic

    @property
    @quietly
    def map(self) -> Diagnostic:
        return self._inference.map.diagnostic

    @property
    @quietly
    def posterior(self) -> Diagnostic:
        return self._inference.posterior.diagnostic

    def __repr__(self) -> str:
        lines = [f"mle: {self.mle!r}", f"map: {self.map!r}"]
        if self._inference.is_direct:
            lines.append(f"posterior: {self.posterior!r}")
        elif self._inference.has_posterior:
            lines.append("posterior: computed when .posterior is asked for")
        return "\n".join(lines)
