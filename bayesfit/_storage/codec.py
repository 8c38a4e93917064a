"""Values to JSON and back. What JSON lacks is an object whose `type` is in the table of tags."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, show
from bayesfit._storage.tags import HOLDS_A_FUNCTION, TAGS
from bayesfit.losses import Loss

Json = Any
"""What `json.loads` gives: None, a boolean, a number, a text, or a list or dict of such."""

ARRAY_CELLS = "cells"
"""The one field that is plain JSON as it stands. It can be millions long, so it is not walked."""
PLAIN_TYPES = frozenset({type(None), bool, int, str})
"""The types that JSON has, and that need no second look."""


def _tags_by_class() -> dict[type, list[str]]:
    tags: dict[type, list[str]] = {}
    for tag, form in TAGS.items():
        for kind in form.classes:
            tags.setdefault(kind, []).append(tag)
    return tags


_TAGS_BY_CLASS = _tags_by_class()
_KEYS_BY_TAG = {tag: {"type", *form.fields} for tag, form in TAGS.items()}


def encode(value: Any) -> Json:
    """The value as JSON. A ModelError says so if it holds something that a file cannot."""
    if type(value) in PLAIN_TYPES:
        return value
    if isinstance(value, np.generic):
        value = _from_numpy(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]

    tag = _tag_of(value)
    form = TAGS[tag]
    item = {"type": tag}
    for field, part in zip(form.fields, form.take_apart(value)):
        if field in form.defaults and _is_default(part, form.defaults[field]):
            continue
        item[field] = part if field == ARRAY_CELLS else encode(part)
    return item


def _is_default(part: Any, default: str | None) -> bool:
    return isinstance(part, str | None) and part == default


def stored_fields(value: Any) -> dict[str, Any]:
    """The parts that a file holds of a value, by their names in the file."""
    form = TAGS[_tag_of(value)]
    return dict(zip(form.fields, form.take_apart(value)))


def _from_numpy(scalar: np.generic) -> Any:
    if isinstance(scalar, np.datetime64 | np.timedelta64):
        return pd.Index([scalar])[0]  # At nanosecond resolution `item` would give a bare integer.
    return scalar.item()


def _tag_of(value: Any) -> str:
    """The tag of the value's class, or else of the nearest parent that can stand in for it."""
    for kind in type(value).__mro__:
        for tag in _TAGS_BY_CLASS.get(kind, ()):
            if TAGS[tag].holds(value):
                return tag
    raise _refusal(value)


def _refusal(value: Any) -> ModelError:
    for kind, attribute in HOLDS_A_FUNCTION.items():
        if isinstance(value, kind):
            return _refusal(getattr(value, attribute))
    is_function = callable(value) and not isinstance(value, Loss)
    what = "a function" if is_function else "an object"
    name = getattr(value, "__name__", show(value))
    return ModelError(
        f"This fit holds {what} of your own, {name}, and a saved file holds no code. "
        "Use pickle if you trust whoever can write to the file."
    )


def decode(item: Json, where: str) -> Any:
    """The value of an item. `where` is its place in the document, such as "data.groups"."""
    if isinstance(item, list):
        return [decode(part, where) for part in item]
    if not isinstance(item, dict):
        return item

    form = TAGS[_checked_tag(item, where)]
    item = {**form.defaults, **item}
    parts = [
        item[field] if field == ARRAY_CELLS else decode(item[field], f"{where}.{field}")
        for field in form.fields
    ]
    try:
        return form.put_together(parts)
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"{where}: {error}") from error


def _checked_tag(item: Mapping[str, Json], where: str) -> str:
    """The item's tag, if that is in the table and the item has just the fields listed there."""
    tag = item.get("type")
    if not isinstance(tag, str) or tag not in TAGS:
        raise ValueError(f"{where}: {item.get('type', 'type')!r} is missing or is no known type.")
    keys = _KEYS_BY_TAG[tag]
    if item.keys() == keys:
        return tag
    missing = keys - item.keys() - TAGS[tag].defaults.keys()
    if missing:
        raise ValueError(f"{where}.{min(missing)} is missing.")
    strangers = item.keys() - keys
    if strangers:
        raise ValueError(f"{where}.{min(strangers)} is no field of {tag!r}.")
    return tag
