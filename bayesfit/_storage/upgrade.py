"""Turning a document of format 1 into one of format 2, with the same fit in it.

Format 1 left a formula's meaning to formulaic, which read some otherwise than they are read now.
The statistics are of the columns that it made, so such a formula is rewritten to make them again.
"""

import ast
import keyword
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from bayesfit._data.formula.design import Design
from bayesfit._data.formula.functions import TRANSFORMS
from bayesfit._data.formula.syntax import Factor, column_of, function_of, tokenize
from bayesfit._data.formula.terms import parse
from bayesfit._data.labels import declared
from bayesfit._storage.formulas import check_storable
from bayesfit._storage.values import decode, encode

Document = dict[str, Any]
_SIZE_WAS = {
    "likelihoods.LogisticRegression": "trials",
    "likelihoods.PoissonRegression": "exposure",
}
"""What the one `size` of a row stood for. Under any other likelihood it was all ones."""


def from_version_1(document: Document) -> Document:
    _mark_unordered(document)
    schema, data = document["schema"], document["data"]
    del schema["template"]
    # One number that stood for every row was remembered, and used again.
    roles = {"y": None} | decode(schema["roles"], "schema.roles")
    roles = {role: None if isinstance(name, float) else name for role, name in roles.items()}
    schema["roles"] = encode(roles)
    schema["series"] = encode({})
    schema["keys"] = encode(_keys(decode(data["groups"], "data.groups"), roles))
    if document["likelihood"]["type"] == "likelihoods.LogNormal":
        schema["response"] = "positive"
    # A prior's values by position went with the order in the file, which must now be a stated one.
    classes = decode(data["classes"], "data.classes")
    in_order = schema["response"] == "table" or document["prior"].get("by_position")
    if in_order and classes is not None and not isinstance(classes, pd.RangeIndex):
        data["classes"] = encode(declared(classes, "data.classes"))
    if schema["design"] is not None:
        old = {key: decode(part, f"schema.design.{key}") for key, part in schema["design"].items()}
        schema["design"] = encode(_design(old, decode(schema["features"], "schema.features")))
    role = _SIZE_WAS.get(document["likelihood"]["type"])
    for block in data["statistics"].get("blocks", ()):
        size = block.pop("size")
        block["inputs"] = {"type": "dict", "items": [[role, size]] if role else []}
    return document | {"version": 2}


def _mark_unordered(item: Any) -> None:
    if isinstance(item, dict):
        if item.get("type") == "categorical_index":
            item["ordered"] = False
        item = [part for key, part in item.items() if key != "cells"]
    for part in item if isinstance(item, list) else ():
        _mark_unordered(part)


def _keys(groups: pd.Index | None, roles: Mapping[str, Any]) -> tuple[Any, ...]:
    """Keys that had no names were called group, or group0, group1 and so on."""
    names = () if groups is None else tuple(groups.names)
    if roles.get("by") is not None:
        return names
    return tuple(None if name in ("group", f"group{j}") else name for j, name in enumerate(names))


def _design(old: Mapping[str, Any], features: tuple[str, ...]) -> Design:
    text, earlier = _rewritten(old["text"])
    old_levels = {normalize("NFKC", name): levels for name, levels in old["levels"].items()}
    old_levels |= old["levels"]

    # `.` could hold the response's own columns, and never held one named 1.
    lost = {"1", *parse(text, (), ()).response.columns} - {*features, *old["levels"]}
    dot = tuple(name for name in old["available"] if name not in lost)
    design = Design(text, old["intercept"], dot)
    check_storable(design)

    levels, state = {}, {}
    for factor in (design.response, *design.factors):
        name = earlier.get(factor, factor).name
        found = old_levels.get(name, old_levels.get(normalize("NFKC", name)))
        if found is not None and factor in design.factors:
            levels[factor.key] = found
        for old_key, call in zip(_old_state_keys(name, factor), _transforms(factor.tree)):
            if old_key in old["state"]:
                state[ast.unparse(call)] = _side_by_side(old["state"][old_key])
    design = replace(design, levels=levels, state=state)
    design.check_size(0, as_cells=False)
    if design.features == features:
        return design
    return replace(design, kept=_kept(design.features, earlier, features))


def _rewritten(text: str) -> tuple[str, dict[Factor, Factor]]:
    """A formula that means what this one did, and for each changed factor the one it was."""
    tokens = tokenize(text, {})
    words = {alias: _typed(factor) for alias, factor in tokens.factors.items()}
    earlier = {}
    for alias, factor in tokens.factors.items():
        tree = _OldMeaning().visit(deepcopy(factor.tree))
        if ast.unparse(tree) != factor.key:
            words[alias] = _typed(Factor.of(ast.unparse(_Backticks().visit(deepcopy(tree))), tree))
            earlier[Factor.of("", tree)] = factor
    left, _, right = (
        " ".join(words.get(word, word) for word in side.split())
        for side in tokens.skeleton.partition("~")
    )
    # `after - before` was a set of terms too, of which one was left.
    sum_on_left = tokens.skeleton.partition("~")[0].strip("( )") not in tokens.factors
    if sum_on_left:
        ((response,),) = parse(f"y ~ {left}", (), ()).terms
        left = _typed(response)
    return (f"{left} ~ {right}" if earlier or sum_on_left else text), earlier


def _typed(factor: Factor) -> str:
    if factor.name == factor.column:
        return _quoted(factor.name)
    return factor.name if isinstance(factor.tree, ast.Call) else f"{{{factor.name}}}"


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


class _Backticks(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = column_of(node)
        return self.generic_visit(node) if name is None else ast.Name(_quoted(name))


class _OldMeaning(ast.NodeTransformer):
    """exp10(x) was x to the tenth; on conditions, + was "or", * was "and" and - was "not"."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if function_of(node) in ("np.maximum", "np.minimum") and all(map(_is_condition, node.args)):
            either = function_of(node) == "np.maximum"
            return ast.BinOp(node.args[0], ast.BitOr() if either else ast.BitAnd(), node.args[1])
        if function_of(node) != "exp10":
            return node
        return ast.Call(ast.Attribute(ast.Name("np"), "power"), [*node.args, ast.Constant(10)], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Mult) and _is_condition(node):
            node.op = ast.BitOr() if isinstance(node.op, ast.Add) else ast.BitAnd()
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and _is_condition(node.operand):
            node.op = ast.Invert()
        return node


def _is_condition(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(
            left, ast.Add() | ast.Mult() | ast.BitAnd() | ast.BitOr() | ast.BitXor(), right
        ):
            return _is_condition(left) and _is_condition(right)
        case ast.UnaryOp(ast.Invert(), operand) | ast.Call(ast.Name("I"), [operand]):
            return _is_condition(operand)
    return isinstance(node, ast.Compare)


def _transforms(tree: ast.AST) -> Iterator[ast.AST]:
    return (node for node in ast.walk(tree) if function_of(node) in TRANSFORMS)


def _old_state_keys(name: str, factor: Factor) -> list[str]:
    """A transform's state went by its call, with `t+1` spelt t_1."""
    from formulaic.utils.code import sanitize_variable_names

    if factor.column is not None:
        return []
    tree = ast.parse(sanitize_variable_names(name, {}, {}), mode="eval")
    return [ast.unparse(call) for call in _transforms(tree)]


def _side_by_side(state: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """scale() of a spline had a state for each of its columns."""
    if not all(isinstance(key, int) for key in state):
        return state
    first: dict[str, Any] = next(iter(state.values()))
    by_column = [name for name in ("center", "scale") if first[name] is not None]
    return first | {name: np.array([part[name] for part in state.values()]) for name in by_column}


def _kept(
    made: Sequence[str], earlier: Mapping[Factor, Factor], features: Sequence[str]
) -> tuple[str, ...]:
    """The present names of the file's columns. It had none for a level such as __other__."""
    present = {}
    for name in made:
        old_name = name
        for new, old in earlier.items():
            old_name = old_name.replace(
                ast.unparse(_Backticks().visit(deepcopy(new.tree))), old.name
            )
        present[normalize("NFKC", old_name)] = present[old_name] = name
    if strangers := [name for name in features if name not in present]:
        raise ValueError(f"schema.design does not make the column {strangers[0]!r}.")
    return tuple(present[name] for name in features)
