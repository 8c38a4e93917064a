"""The first step of reading: finding the values of each input that a schema calls for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from bayesfit._data import tables
from bayesfit._data.frames import Frame
from bayesfit._data.inputs import Input, key_order, remembered, require_distinct_names, resolve
from bayesfit._errors import ModelError

if TYPE_CHECKING:
    from bayesfit._data.schema import Schema


class Found(NamedTuple):
    """The inputs of one call. A column that a formula uses has the role "variable"."""

    inputs: list[Input]
    roles: dict[str, Any]
    """What to remember of each argument, as in `Schema.roles`."""


def find_inputs(schema: "Schema", arguments: Mapping[str, Any], data: Frame | None) -> Found:
    """The inputs that the arguments give or name, and the columns of the formula, if any.

    An argument that is None is taken as the first fit had it. One that is absent is not looked
    for: to predict, leave out "y".
    """
    design = schema.design
    if design is None:
        return _find_arguments(schema, arguments, data)
    if data is None or arguments.get("X") is not None or arguments.get("y") is not None:
        raise ModelError("A formula reads its columns from data=, in place of y and X.")

    with_response = "y" in arguments
    wanted = [("variable", name) for name in design.variables(with_response)]
    if with_response and design.response.column is not None:
        wanted.append(("y", design.response.column))
    wanted += [("by", name) for name in design.keys]
    if design.keys and arguments.get("by") is not None:
        raise ModelError(
            "A formula with group terms takes no by=. For a model of each group, fit each part "
            "of the data. For effects that vary with it, add it to the group terms."
        )
    others = find_beside_formula(schema, arguments, data)
    of_formula = [Input(role, name, data.column(name), sources=(name,)) for role, name in wanted]
    return Found(of_formula + others.inputs, {"y": None, **others.roles})


def find_beside_formula(schema: "Schema", arguments: Mapping[str, Any], data: Frame) -> Found:
    """The inputs that a formula does not supply, such as by= and trials=."""
    others = {role: value for role, value in arguments.items() if role not in ("y", "X")}
    return _find_arguments(schema, others, data)


def _find_arguments(schema: "Schema", arguments: Mapping[str, Any], data: Frame | None) -> Found:
    found: list[Input] = []
    roles: dict[str, Any] = {}
    for role, given in arguments.items():
        value = _given_or_remembered(schema, role, given, data)
        if value is None:
            continue
        is_table = schema.is_table(role)
        roles[role], inputs = resolve(role, value, data, is_table)
        if is_table:
            found.append(tables.as_table(inputs[0], schema.features, schema.named))
        elif role == "by":
            found.extend(_as_first_fit_had(schema, inputs))
        else:
            found.extend(inputs)
    if not schema.is_learnt:
        tables.refuse_response_in_X(found)
    return Found(found, roles)


def _given_or_remembered(schema: "Schema", role: str, given: Any, data: Frame | None) -> Any:
    if given is not None:
        if schema.is_learnt and role in ("by", "X", "se") and role not in schema.roles:
            raise ModelError(f"The first fit had no {role}=, so this call cannot have one.")
        return given
    roles = schema.roles
    if schema.named:  # the columns of X are looked for in data=, even if they first came as a frame
        roles = {**roles, "X": list(schema.features or ())}
    return remembered(role, roles, data)


def _as_first_fit_had(schema: "Schema", keys: list[Input]) -> list[Input]:
    """The keys of by= in the first fit's order, and under its names.

    With the same names, nothing later can pair them in another way.
    """
    require_distinct_names(keys)
    if not schema.is_learnt:
        return keys
    order = key_order(schema.keys, [key.source for key in keys])
    return [
        keys[j] if name is None else keys[j]._replace(name=name)
        for j, name in zip(order, schema.keys)
    ]
