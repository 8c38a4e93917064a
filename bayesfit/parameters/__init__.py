"""Declaring the parameters of your own likelihood or family, and where each one lives.

| Support | Values | What `Flat()` means |
|---|---|---|
| `REAL` | Any number | Constant |
| `POSITIVE` | Above 0, such as a rate | Constant |
| `SCALE` | Above 0, such as an sd or a shape | Constant in its log |
| `VARIANCE` | Above 0 | Constant in the log of its square root |
| `DEGREES` | Above 0, for degrees of freedom | Constant in its reciprocal |
| `UNIT` | Between 0 and 1 | Uniform |
| `SIMPLEX` | Shares that sum to 1 | Uniform |
| `ORDERED` | Numbers that rise | Constant |
| `COVARIANCE` | Variances, then the covariances row by row | Jeffreys' prior |

Examples
--------
>>> from bayesfit.parameters import SCALE, Parameter
>>> Parameter("scale", SCALE, auxiliary=True).names
('scale',)
"""

from bayesfit.parameters._parameter import Parameter
from bayesfit.parameters._supports import (
    COVARIANCE,
    DEGREES,
    ORDERED,
    POSITIVE,
    REAL,
    SCALE,
    SIMPLEX,
    UNIT,
    VARIANCE,
    Interval,
    Support,
)

__all__ = [
    "COVARIANCE",
    "DEGREES",
    "ORDERED",
    "POSITIVE",
    "REAL",
    "SCALE",
    "SIMPLEX",
    "UNIT",
    "VARIANCE",
    "Interval",
    "Parameter",
    "Support",
]
