"""Posteriors without a closed form: whether they exist, their shape, and the routes to them."""
