"""Comparing fits with each other, and the groups within one."""
