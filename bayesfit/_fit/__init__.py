"""`fit` and `Fit`: reading the data, and choosing between the table and the solvers."""
