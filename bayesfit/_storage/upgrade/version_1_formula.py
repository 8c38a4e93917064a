"""The formula of a format 1 file, as format 2 stores it.

The file's statistics are of the columns that the formula made when it was saved. The upgraded
formula must make those columns again, under the same names, so that new rows line up with them.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from unicodedata import normalize

from bayesfit._data.formula.syntax import Factor, function_of
from bayesfit._data.formula.terms import parse
from bayesfit._storage.codec import Json, decode
from bayesfit._storage.formulas import check_storable
from bayesfit._storage.upgrade.items import cell_of, dict_item, dict_of, tuple_item, vector_item
from bayesfit._storage.upgrade.version_1_meaning import expression_text, with_old_meaning

TRANSFORMS = ("center", "scale", "standardize", "poly", "bs", "cc", "cr", "cs")
"""The functions for which format 1 stored what they had learnt from the first data."""


def upgraded_formula(old: Json, features: Sequence[str]) -> Json:
    """`old` has format 1's contents under format 2's names, and made the columns `features`."""
    text, originals = with_old_meaning(old["text"])
    dot_columns = _dot_columns(old, text, features)
    parsed = parse(text, dot_columns, ())
    predictors = list(dict.fromkeys(factor for term in parsed.terms for factor in term))
    # Format 1 filed levels and state under a factor's name as it was typed then.
    old_names = {
        factor: originals.get(factor, factor).name for factor in (parsed.response, *predictors)
    }
    formula = old | {
        "text": text,
        "dot_columns": tuple_item(dot_columns),
        "synonyms": dict_item({}),
        "column_kinds": dict_item({}),
        "level_orders": dict_item({}),
        "levels": _levels(old["levels"], predictors, old_names),
        "empty_levels": dict_item({}),
        "transform_state": _transform_state(old["transform_state"], old_names),
        "kept_features": None,
    }
    made = _features_made_by(formula)
    if list(made) != list(features):
        formula["kept_features"] = tuple_item(_kept_features(made, features, originals))
    return formula


def _dot_columns(old: Json, text: str, features: Sequence[str]) -> tuple[str, ...]:
    """The columns that `.` really stood for.

    Format 1 listed all the frame's columns. Of those, `.` skipped one named "1", and usually the
    response's own. Whether such a column was used shows in the features and the levels.
    """
    doubtful = {"1", *parse(text, (), ()).response.columns}
    used = {*features, *dict_of(old["levels"])}
    skipped = doubtful - used
    return tuple(name for name in old["dot_columns"]["items"] if name not in skipped)


def _levels(old: Json, predictors: Sequence[Factor], old_names: Mapping[Factor, str]) -> Json:
    """The levels of each categorical factor, under its key in place of its name.

    Python normalises the letters of an identifier (NFKC), so a name may be spelt either way.
    """
    exact = dict_of(old)
    by_name = {normalize("NFKC", name): levels for name, levels in exact.items()} | exact
    levels = {}
    for factor in predictors:
        name = old_names[factor]
        found = by_name.get(name, by_name.get(normalize("NFKC", name)))
        if found is not None:
            levels[factor.key] = found
    return dict_item(levels)


def _transform_state(old: Json, old_names: Mapping[Factor, str]) -> Json:
    """What each call of a transform learnt, under the call as it is written now."""
    by_old_call = dict_of(old)
    state = {}
    for factor, old_name in old_names.items():
        if factor.column is not None:
            continue
        for old_call, call in zip(_old_calls(old_name), _transform_calls(factor.tree)):
            if old_call in by_old_call:
                state[call] = _joined_over_columns(by_old_call[old_call])
    return dict_item(state)


def _transform_calls(tree: ast.AST) -> Iterator[str]:
    """The calls of transforms from left to right.

    Rewriting a formula keeps that order. It can change the order of `ast.walk`, which is by depth.
    """
    if function_of(tree) in TRANSFORMS:
        yield ast.unparse(tree)
    for child in ast.iter_child_nodes(tree):
        yield from _transform_calls(child)


def _old_calls(expression: str) -> Iterator[str]:
    """The calls of transforms as formulaic spelt them, with the column `t+1` as t_1."""
    from formulaic.utils.code import sanitize_variable_names

    sanitized = sanitize_variable_names(expression, {}, {})
    return _transform_calls(ast.parse(sanitized, mode="eval"))


def _joined_over_columns(state: Json) -> Json:
    """One state for a transform of several columns, such as `scale(bs(x, df=4))`.

    Format 1 had a state for each column, under its number. Format 2 has one, in which the centre
    and the scale are arrays. Any other state stays as it is.
    """
    entries = dict_of(state)
    is_by_column = bool(entries) and all(isinstance(key, int) for key in entries)
    if not is_by_column:
        return state
    columns = [dict_of(column) for column in entries.values()]
    joined = dict(columns[0])
    for name in ("center", "scale"):
        if joined[name] is not None:
            joined[name] = vector_item([cell_of(column[name]) for column in columns], "float64")
    return dict_item(joined)


def _features_made_by(formula: Json) -> Sequence[str]:
    """The names of the columns that a formula of format 2 makes.

    This is the one question that the upgrade must put to the present code: the names depend on the
    contrasts and splines, which only evaluating the formula shows.
    """
    design = decode(formula, "schema.formula")
    check_storable(design)
    design.check_size(0, as_cells=False)
    return design.features


def _kept_features(
    made: Sequence[str], features: Sequence[str], originals: Mapping[Factor, Factor]
) -> list[str]:
    """The file's `features`, in their order, under the names that the formula now gives them.

    They may be fewer than those `made`: format 1 had no column for a level such as __other__.
    """
    by_old_name = {}
    for name in made:
        old_name = name
        for rewritten, original in originals.items():
            old_name = old_name.replace(expression_text(rewritten.tree), original.name)
        by_old_name[normalize("NFKC", old_name)] = name
        by_old_name[old_name] = name
    for name in features:
        if name not in by_old_name:
            raise ValueError(f"schema.formula does not make the column {name!r}.")
    return [by_old_name[name] for name in features]
