"""The pictures, drawn from an `Estimation`, a table or some losses.

`bayesfit.plots` and the `plot` methods call the `draw_` functions here. Matplotlib is imported
inside the functions that need it, so that `import bayesfit` does not load it.
"""
