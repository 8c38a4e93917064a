"""Likelihood functions: statistics together with the parameters that they inform."""
