"""Choosing a prior, and seeing how much the choice matters."""
