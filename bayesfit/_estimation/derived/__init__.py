"""Tables of quantities that follow from the parameters, with the columns of a summary.

Module       Job
functions    `Fit.derive`: a user's functions of the parameters
expected     `Fit.expected`, and weighted sums of expected responses
responses    What those need of a fit, row by row
mixed        The same for a formula with group terms
delta        The MLE's standard error, by the delta method
linear       Whether a quantity is linear, and its exact posterior if so
points       Its posterior otherwise, from draws or quadrature nodes
far_tails    Its moments that diverge beyond those points
growth       How fast a function grows there, or a density falls
columns      The table
"""

from bayesfit._estimation.derived.columns import Wanted
from bayesfit._estimation.derived.expected import expected, weighted_sums
from bayesfit._estimation.derived.functions import derive

__all__ = ["Wanted", "derive", "expected", "weighted_sums"]
