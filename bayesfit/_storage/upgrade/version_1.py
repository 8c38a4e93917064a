"""From format 1 to format 2.

Format 1 named the classes and attributes of release 0.1.0. First those get format 2's names, and
then the fields that format 1 lacked or filled otherwise are mended. A tag or field that is not
mentioned here is the same in both, as are all those of likelihoods, losses and solvers.
"""

from collections.abc import Mapping

from bayesfit._storage.codec import Json
from bayesfit._storage.upgrade.items import (
    dict_item,
    dict_of,
    labels_of,
    names_of,
    tuple_item,
    vector_item,
)
from bayesfit._storage.upgrade.version_1_formula import upgraded_formula

RENAMED: Mapping[str, tuple[str, Mapping[str, str]]] = {
    "Schema": (
        "schema",
        {
            "roles": "inputs",
            "design": "formula",
            "named": "features_are_named",
            "counted": "inferred_success",
        },
    ),
    "Design": ("formula", {"available": "dot_columns", "state": "transform_state"}),
    "Reduced": (
        "data",
        {"failures": "failure_labels", "dropped": "dropped_rows", "blank": "blank_rows"},
    ),
    "Tally": ("counts", {"peak": "max_log_likelihood"}),
    "Moments": ("moments", {"squares": "sum_of_squares"}),
    "Factor": ("triangular_factor", {"solution": "least_squares"}),
    "Rows": ("rows", {}),
    "Block": ("block", {"weight": "frequency", "codes": "group"}),
    "scipy": ("priors.from_scipy", {}),
    "law.Beta": ("priors.Beta", {}),
    "law.Dirichlet": ("priors.Dirichlet", {}),
    "law.ElasticNet": ("priors.ElasticNet", {"spread": "sd"}),
    "law.Gamma": ("priors.Gamma", {"a": "shape"}),
    "law.InverseGamma": ("priors.InverseGamma", {"a": "shape"}),
    "law.Laplace": ("priors.Laplace", {}),
    "law.MultivariateNormal": ("priors.Gaussian.correlated", {"loc": "mean"}),
    "law.Normal": ("priors.Gaussian", {"loc": "mean", "scale": "sd"}),
    "law.NormalInverseGamma": ("priors.NormalInverseGamma", {"loc": "mean", "a": "shape"}),
    "law.NormalInverseWishart": ("priors.NormalInverseWishart", {"loc": "mean"}),
    "law.StudentT": ("priors.StudentT", {}),
}
"""For a tag of format 1, its tag in format 2 and the new names of those fields that have one."""

SIZE_STOOD_FOR = {
    "likelihoods.LogisticRegression": "trials",
    "likelihoods.PoissonRegression": "exposure",
}
"""A row had one input beside X and y, its `size`. Under any other likelihood that was always 1."""


def from_version_1(old: Mapping[str, Json]) -> dict[str, Json]:
    """The document of format 2 that holds the same fit."""
    document = {name: _renamed(item) for name, item in old.items()}
    document["version"] = 2
    _mend_schema(document)
    _mend_classes(document)
    _mend_blocks(document)
    return document


def _renamed(item: Json) -> Json:
    """A copy of an item, with it and everything in it under the tags and fields of format 2."""
    if isinstance(item, list):
        return [_renamed(part) for part in item]
    if not isinstance(item, dict) or item.get("type") == "array":
        return item

    old_tag = item["type"]
    tag, new_names = RENAMED.get(old_tag, (old_tag, {}))
    renamed = {new_names.get(field, field): _renamed(part) for field, part in item.items()}
    renamed["type"] = tag
    if tag == "prior":
        return _flattened_prior(renamed)
    if tag == "categorical_index":
        renamed["ordered"] = False
    return renamed


def _flattened_prior(wrapper: Json) -> Json:
    """A proper prior was a wrapper around its distribution, the `law`, and its `labels`."""
    labels = wrapper["labels"]
    prior = wrapper["law"] | {"groups": labels["groups"], "parameters": labels["names"]}
    if prior["type"] == "priors.Dirichlet":
        prior["by_position"] = wrapper["by_position"]
    return prior


def _mend_schema(document: Json) -> None:
    schema = document["schema"]
    del schema["template"]  # It served only while chunks were being read, so it is always null.
    inputs = _inputs(schema["inputs"])
    schema["inputs"] = dict_item(inputs)
    schema["by_names"] = tuple_item(_by_names(document["data"]["groups"], inputs))
    schema["series_names"] = dict_item({})
    if document["likelihood"]["type"] == "likelihoods.LogNormal":
        schema["response"] = "positive"
    if schema["formula"] is not None:
        schema["formula"] = upgraded_formula(schema["formula"], schema["features"]["items"])


def _inputs(old: Json) -> dict[str, Json]:
    """For each input, the name of its column, or None if it was given as values.

    Format 1 left out a formula's y. It also kept one number that stood for every row, as in
    `frequency=30`, which now counts as values.
    """
    inputs: dict[str, Json] = {"y": None}
    for role, column in dict_of(old).items():
        inputs[role] = None if isinstance(column, float) else column
    return inputs


def _by_names(groups: Json, inputs: Mapping[str, Json]) -> list[Json]:
    """The names of the keys of `by`, with None for a key that had none.

    Such a key's level of the index was called "group", or "group0", "group1" and so on.
    """
    if groups is None:
        return []
    names = names_of(groups)
    if inputs.get("by") is not None:  # The keys were columns, so any name is their own.
        return names
    return [None if name in ("group", f"group{j}") else name for j, name in enumerate(names)]


def _mend_classes(document: Json) -> None:
    """Mark the classes as ordered where their order matters.

    In format 1 a prior's values by position went with the classes in whatever order the file had
    them. Format 2 pairs them only with an order that is stated, as that of a table's columns is.
    """
    data = document["data"]
    classes = data["classes"]
    if classes is None or classes["type"] == "range_index":
        return
    if document["schema"]["response"] == "table" or document["prior"].get("by_position"):
        labels = labels_of(classes)
        data["classes"] = {
            "type": "categorical_index",
            "categories": {"type": "index", "labels": labels, "name": None},
            "codes": vector_item(range(len(labels)), "int64"),
            "ordered": True,
            "name": None,
        }


def _mend_blocks(document: Json) -> None:
    """Give each row's `size` the name of the input that it stood for."""
    role = SIZE_STOOD_FOR.get(document["likelihood"]["type"])
    for block in document["data"]["statistics"].get("blocks", ()):
        size = block.pop("size")
        block["inputs"] = dict_item({} if role is None else {role: size})
