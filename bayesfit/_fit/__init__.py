"""`fit` and `Fit`: checking the call, reading the data, and labelling the results."""
