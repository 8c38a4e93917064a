"""All that a `Fit` holds and can work out, on plain arrays. `Fit` adds labels and warnings."""
