"""The values that a user gives as `start=`."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from bayesfit._errors import ModelError, listing, real, show
from bayesfit._model.model import Model
from bayesfit.priors._proper import NAMES_SHOWN, is_named


def read_start(start: Any) -> dict[Hashable, float] | None:
    """A mapping or a Series, as a plain dict of finite numbers."""
    if start is None:
        return None
    if not is_named(start):
        raise ModelError(
            f"start takes the parameters by name, as in start={{'x': 1.5}}, not {show(start)}."
        )
    values = {}
    for name, value in start.items():
        number = real(value, f"The start of {show(name)}", positive=False)
        if number.ndim:
            raise ModelError(f"The start of {show(name)} must be one number.")
        values[name] = float(number)
    return values


def with_start(model: Model, start: dict[Hashable, float]) -> Model:
    """The model whose searches begin there. A saved file may hold anything, so it is read again."""
    values = read_start(start) or {}
    return replace(model, function=model.function.starting_at(values), start=values)


def start_to_save(model: Model) -> dict[Hashable, float] | None:
    """Without the value of any parameter that a new prior or new levels have since renamed."""
    names = set(model.parameters.names)
    return {name: value for name, value in model.start.items() if name in names} or None


def check_start(model: Model) -> None:
    """Each value must be for one of the model's parameters, and be one that it can take."""
    names = model.parameters.names
    strangers = [name for name in model.start if name not in names]
    if strangers:
        raise ModelError(
            f"start names {listing(strangers)}, but the parameters are "
            f"{listing(names, NAMES_SHOWN)}."
        )
    lower, upper = model.bounds()
    for name, value in model.start.items():
        j = names.index(name)
        if not lower[j] <= value <= upper[j]:
            raise ModelError(
                f"The start of {show(name)} must lie between {lower[j]:g} and {upper[j]:g}, not "
                f"at {value:g}."
            )
