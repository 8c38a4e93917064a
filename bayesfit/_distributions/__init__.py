"""Probability laws on arrays, and `Distribution`, which puts labels on one."""
