"""Nonlinear least squares: descending a user's curve, its starts, and its limits."""
