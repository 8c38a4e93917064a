"""A warning about labels that are probably one label typed in two ways."""

import warnings
from collections.abc import Hashable
from unicodedata import normalize

import numpy as np
import pandas as pd

from bayesfit._data.labels import levels_by_key
from bayesfit._data.text import spelling
from bayesfit._errors import FitWarning, listing
from bayesfit._numeric import FloatArray

FEW_DIGITS = 1e4
"""A larger label, such as a time, may be a float32 by chance, and near another by design."""
SEPARATOR = "\0"
"""It is no space, has no case and joins with no accent, so spelling leaves it and its sides be."""


def warn_of_lookalikes(labels: pd.Index) -> None:
    """Warn of labels such as "Paris" and "paris ", which are kept apart."""
    for levels in levels_by_key(labels):
        values = levels.categories if isinstance(levels, pd.CategoricalIndex) else levels
        if values.dtype.kind == "f":
            looks = _looks_of_floats(levels.to_numpy(float))
        elif values.dtype.kind == "O":
            if values.inferred_type == "string" and _look_distinct(levels.tolist()):
                continue
            looks = pd.Index([_look(label) for label in levels.tolist()], dtype=object)
        else:
            continue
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


def _looks_of_floats(labels: FloatArray) -> pd.Index:
    """A fraction that was once a float32, such as 0.10000000149, as the decimal it stood for."""
    narrow = labels.astype(np.float32)
    was_narrow = (narrow == labels) & (abs(labels) < FEW_DIGITS)
    looks = labels.copy()
    looks[was_narrow] = narrow[was_narrow].astype(str).astype(float)
    return pd.Index(looks)


def _look_distinct(texts: list[str]) -> bool:
    """Whether no two of some distinct texts have the same `_look`. False may mean "not known".

    The texts are spelt as one, with a separator after each, which is ten times as fast.
    """
    joined = SEPARATOR.join([*texts, ""])
    if joined.count(SEPARATOR) != len(texts):
        return False
    plain = spelling(joined)
    plain = plain.replace(f" {SEPARATOR}", SEPARATOR).replace(f"{SEPARATOR} ", SEPARATOR)
    plain = normalize("NFKC", plain.replace(f".{SEPARATOR}", SEPARATOR))
    if plain == joined:
        return True
    *looks, _ = plain.split(SEPARATOR)
    return len(set(looks)) == len(texts)


def _look(label: Hashable) -> str:
    """A label's spelling, without a last full stop, and with full-width letters as plain ones."""
    plain = spelling(label).removesuffix(".")
    return plain if plain.isascii() else normalize("NFKC", plain)
