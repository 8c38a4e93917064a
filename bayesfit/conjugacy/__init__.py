"""The pairs of likelihood and prior whose posterior has a closed form."""

from bayesfit.conjugacy import _gaussian, _linear, _multivariate, _rates  # noqa: F401
from bayesfit.conjugacy._table import table
from bayesfit.conjugacy._user_rules import rule

__all__ = ["rule", "table"]
