"""Checks that the methods of a likelihood or a family agree with what the class declares."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._errors import ModelError, listing
from bayesfit.likelihoods._inputs import IF_LEFT_OUT


def check_keywords(owner: object, first: tuple[str, ...], keywords: tuple[str, ...]) -> None:
    """`logpdf` and `distribution` must take the declared parameters and inputs by name.

    Before the `keywords` come y, which `distribution` lacks, and the `first` arguments.
    """
    kind: type = type(owner)
    _check_class(kind, first, keywords)


@lru_cache
def _check_class(kind: Any, first: tuple[str, ...], keywords: tuple[str, ...]) -> None:
    uncensored = tuple(name for name in keywords if name != "censored")
    _check_call(kind, "logpdf", kind.logpdf, ("y", *first), keywords)
    _check_call(kind, "distribution", kind.distribution, first, uncensored)


def _check_call(
    kind: type,
    name: str,
    method: Callable[..., Any],
    positional: tuple[str, ...],
    keywords: tuple[str, ...],
) -> None:
    try:
        inspect.signature(method).bind(
            *_self_of(kind, name), *positional, **dict.fromkeys(keywords)
        )
    except TypeError as problem:
        call = ", ".join(("self", *positional, *keywords))
        declared = listing(keywords) or "none"
        raise ModelError(
            f"By the parameters and inputs that {kind.__name__} declares ({declared}), it needs "
            f"{name}({call}). As it is, {problem}. A likelihood declares parameters = (...), and "
            "a family auxiliary = (...)."
        ) from None


def _self_of(kind: type, name: str) -> tuple[str, ...]:
    """A static or class method is called without an instance."""
    is_plain = inspect.isfunction(inspect.getattr_static(kind, name))
    return ("self",) if is_plain else ()


def check_rows(owner: Any, batch: Batch, roles: tuple[str, ...]) -> None:
    """Call its `check` with the given inputs, and with the default of any other that it needs."""
    columns = {}
    for role in roles:
        if role in batch.columns:
            columns[role] = batch.columns[role]
        elif _needs(type(owner).check, role):
            columns[role] = Column(role, np.full(batch.size, IF_LEFT_OUT[role]), batch.place)
    owner.check(batch.y, **columns)


@lru_cache
def _needs(method: Callable[..., None], name: str) -> bool:
    argument = inspect.signature(method).parameters.get(name)
    return argument is not None and argument.default is argument.empty
