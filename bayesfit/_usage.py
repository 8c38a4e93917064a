"""Helpful errors for the calls and names that users of other libraries will try first."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from bayesfit._errors import ModelError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_KEYWORDS = {
    "weights": "frequency",
    "sample_weight": "frequency",
    "freq_weights": "frequency",
    "group": "by",
    "groups": "by",
    "sigma": "sd",
    "std": "sd",
    "scale": "sd",
    "variance": "sd",
    "var": "sd",
    "mu": "mean",
    "loc": "mean",
    "offset": "exposure",
    "n": "trials",
    "x": "X",
    "random_state": "seed",
    "fit_intercept": "intercept",
}
"""Other libraries' keywords, each with ours for the same thing or the nearest."""


class CallError(ModelError, TypeError):
    """Arguments that do not fit the signature. It is a TypeError too, as Python's would be."""


def usage(
    example: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """A decorator that shows `example` to a caller whose arguments do not fit the signature.

    The signature is looked at only after a TypeError, so a correct call does not pay for it.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            try:
                return function(*arguments, **keywords)
            except TypeError:
                problem = _mismatch(function, arguments, keywords)
                if problem is None:  # the error came from inside the function
                    raise
                raise CallError(f"{problem} Write {example}") from None

        return checked

    return decorate


def constructor_usage(example: str) -> Callable[[type[Result]], type[Result]]:
    """`usage` as a class decorator, for a dataclass, whose `__init__` is generated."""

    def decorate(kind: type[Result]) -> type[Result]:
        kind.__init__ = usage(example)(kind.__init__)  # type: ignore[method-assign]
        return kind

    return decorate


def _mismatch(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> str | None:
    """Why the arguments do not fit the function's signature, or None if they do."""
    signature = inspect.signature(function)
    name = function.__qualname__.removesuffix(".__init__")
    for keyword in keywords:
        if keyword in signature.parameters:
            continue
        problem = f"{name} takes no {keyword}=."
        ours = _KEYWORDS.get(keyword)
        if ours in signature.parameters:
            return f"{problem} The nearest is {ours}=."
        return problem
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        return f"{name}: {error}."
    return None


def no_attribute(
    owner: str,
    name: str,
    instead: Mapping[str, str],
    known: Iterable[str],
) -> AttributeError:
    """The error for a missing attribute, with what to use `instead` or the nearest `known` name."""
    message = f"{owner} has no {name}."
    if name in instead:
        return AttributeError(f"{message} Use {instead[name]}.")
    if name.startswith("_"):
        return AttributeError(message)
    public = [other for other in known if not other.startswith("_")]
    nearest = get_close_matches(name, public, n=1)
    if nearest:
        return AttributeError(f"{message} Did you mean {nearest[0]}?")
    return AttributeError(message)
