"""Minimising any function that has a gradient, with or without an `L1` penalty.

`minimize` runs one of the solvers `GD`, `SGD` and `Newton` on an `Objective`, and returns a
`Result`. The same solvers can be passed to `bayesfit.fit`, but nothing here knows of models.

Examples
--------
>>> from bayesfit.optimize import GD, minimize
>>> result = minimize(lambda x: (x[0] - 3) ** 2, [0.0], gradient=lambda x: 2 * (x - 3),
...                   solver=GD(learning_rate=0.25))
>>> result.status, result.x.round(6)
('converged', array([3.]))
"""

from bayesfit.optimize._gd import GD
from bayesfit.optimize._minimize import Result, minimize
from bayesfit.optimize._newton import Newton
from bayesfit.optimize._objective import Objective
from bayesfit.optimize._penalty import L1
from bayesfit.optimize._problem import Step
from bayesfit.optimize._sgd import SGD
from bayesfit.optimize._solver import Solver

__all__ = ["GD", "L1", "SGD", "Newton", "Objective", "Result", "Solver", "Step", "minimize"]
