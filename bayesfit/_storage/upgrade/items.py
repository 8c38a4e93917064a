"""Reading and making the JSON of tuples, dicts, arrays and indexes, as formats 1 and 2 have it."""

from collections.abc import Iterable, Mapping, Sequence

from bayesfit._storage.codec import Json


def tuple_item(items: Iterable[Json]) -> Json:
    return {"type": "tuple", "items": list(items)}


def dict_item(mapping: Mapping[Json, Json]) -> Json:
    return {"type": "dict", "items": [[key, value] for key, value in mapping.items()]}


def dict_of(item: Json) -> dict[Json, Json]:
    """The entries of a "dict" whose keys are texts or numbers. Its values stay JSON."""
    return dict(item["items"])


def vector_item(cells: Sequence[Json], dtype: str) -> Json:
    return {"type": "array", "dtype": dtype, "shape": [len(cells)], "cells": list(cells)}


def cell_of(number: Json) -> Json:
    """A single number as a cell of an array: a plain number, or "inf", "-inf" or "nan"."""
    match number:
        case {"type": "array", "cells": [cell]} | {"type": "float", "value": cell}:
            return cell
    return number


def labels_of(index: Json) -> list[Json]:
    """The labels of any kind of index, in order."""
    match index["type"]:
        case "range_index":
            return list(range(*index["range"]))
        case "categorical_index":
            return _labels_at(index["categories"], index["codes"])
        case "multi_index":
            by_level = map(_labels_at, index["levels"], index["codes"])
            return [tuple_item(label) for label in zip(*by_level)]
    return index["labels"]


def _labels_at(index: Json, codes: Json) -> list[Json]:
    labels = dict(enumerate(labels_of(index)))  # A list would take the code -1 for its last label.
    return [labels[code] for code in codes["cells"]]


def names_of(index: Json) -> list[Json]:
    """The name of each level of any kind of index."""
    return index["names"] if index["type"] == "multi_index" else [index["name"]]
