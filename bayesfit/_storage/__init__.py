"""Fits as JSON files."""
