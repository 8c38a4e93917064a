"""Samplers, and the measures of how far to trust them. They see a log density, and no model."""
