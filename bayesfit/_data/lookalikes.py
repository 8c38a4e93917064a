"""A warning about labels that are probably one label typed in two ways."""

import warnings
from collections.abc import Hashable
from unicodedata import normalize

import numpy as np
import pandas as pd

from bayesfit._data.labels import levels_by_key
from bayesfit._data.text import spelling
from bayesfit._errors import FitWarning, listing


def warn_of_lookalikes(labels: pd.Index) -> None:
    """Warn of labels such as "Paris" and "paris ", which are kept apart."""
    for levels in levels_by_key(labels):
        values = levels.categories if isinstance(levels, pd.CategoricalIndex) else levels
        if values.dtype.kind != "O":
            continue
        looks = pd.Index([_look(label) for label in levels.tolist()], dtype=object)
        if looks.is_unique:
            continue
        alike = np.flatnonzero(looks.duplicated(keep=False))
        side_by_side = alike[looks[alike].argsort()]
        warnings.warn(
            f"The labels {listing(levels[side_by_side])} differ only by case, spaces, "
            "punctuation or type, and are kept apart. If they mean the same, make them equal.",
            FitWarning,
            stacklevel=2,
        )


def _look(label: Hashable) -> str:
    """A label's spelling, without a last full stop, and with full-width letters as plain ones."""
    plain = spelling(label).removesuffix(".")
    return plain if plain.isascii() else normalize("NFKC", plain)
