"""Probability distributions on arrays, and `Distribution`, which puts labels on one."""
