"""A likelihood function and a prior together: the log posterior, and the solvers' view of it."""
