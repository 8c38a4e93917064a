"""Objects that are equal, and print alike, when they were made from the same arguments."""

from collections.abc import Collection
from dataclasses import fields, is_dataclass

import numpy as np

from bayesfit._errors import show


class Value:
    """The base of likelihoods, families and priors. A subclass need not be a dataclass.

    Equality matters because two fits are merged only if their models are equal.
    """

    def _settings(self) -> dict[str, object]:
        """What it was made from, less the defaults and whatever it keeps for itself."""
        if not is_dataclass(self):
            return {name: value for name, value in vars(self).items() if not name.startswith("_")}
        settings = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if not _same(value, field.default):
                settings[field.name] = value
        return settings

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return False
        own, theirs = vars(self), vars(other)
        return own.keys() == theirs.keys() and all(_same(own[name], theirs[name]) for name in own)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in self._settings().items())
        return f"{type(self).__name__}({shown})"


def _same(first: object, second: object) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(np.asarray(first), np.asarray(second))
    return bool(np.all(first == second))


def _brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return getattr(value, "__name__", show(value))


def keep_one_density(subclass: type, base: type, resting_on_it: Collection[str] = ()) -> None:
    """If a subclass states another density than its parent, drop what it would inherit of that.

    `logpdf` and `distribution` must describe one density, so the one that the subclass leaves out
    goes back to the default of `base`. To add a `distribution` that the parent lacks changes none.
    """
    own = set(vars(subclass))
    inherited = next(
        vars(kind)["distribution"] for kind in subclass.__mro__[1:] if "distribution" in vars(kind)
    )
    replaces_distribution = "distribution" in own and inherited is not vars(base)["distribution"]
    if "logpdf" not in own and not replaces_distribution:
        return
    for name in {"logpdf", "distribution", *resting_on_it} - own:
        setattr(subclass, name, vars(base)[name])
