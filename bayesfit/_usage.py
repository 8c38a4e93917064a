"""Answering the calls and names that users of other libraries will try first."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from bayesfit._errors import ModelError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_KEYWORDS = {
    **dict.fromkeys(("weights", "sample_weight", "freq_weights"), "frequency"),
    **dict.fromkeys(("group", "groups"), "by"),
    **dict.fromkeys(("sigma", "std", "scale", "variance", "var"), "sd"),
    **dict.fromkeys(("mu", "loc"), "mean"),
    "offset": "exposure",
    "n": "trials",
    "x": "X",
    "random_state": "seed",
    "fit_intercept": "intercept",
}
"""Other libraries' keywords, and ours for the same thing or the nearest."""


class CallError(ModelError, TypeError):
    """Arguments that do not fit the signature. It is a TypeError too, as Python's would be."""


def usage(
    example: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Show `example` to a caller whose arguments do not fit the signature."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            try:
                return function(*arguments, **keywords)
            except TypeError:
                if problem := _mismatch(function, arguments, keywords):
                    raise CallError(f"{problem} Write {example}") from None
                raise

        return checked

    return decorate


def constructor_usage(example: str) -> Callable[[type[Result]], type[Result]]:
    """`usage` for a dataclass, whose constructor is written for it."""

    def decorate(kind: type[Result]) -> type[Result]:
        kind.__init__ = usage(example)(kind.__init__)  # type: ignore[method-assign]
        return kind

    return decorate


def _mismatch(function: Callable[..., Any], arguments: Any, keywords: Mapping[str, Any]) -> str:
    """Why the arguments do not fit, or nothing if they do."""
    signature, name = inspect.signature(function), function.__qualname__.removesuffix(".__init__")
    for keyword in keywords:
        if keyword not in signature.parameters:
            ours = _KEYWORDS.get(keyword)
            nearest = f" The nearest is {ours}=." if ours in signature.parameters else ""
            return f"{name} takes no {keyword}=.{nearest}"
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        return f"{name}: {error}."
    return ""


def no_attribute(
    owner: str, name: str, instead: Mapping[str, str], known: Iterable[str]
) -> AttributeError:
    """The error for a missing attribute, with what to use `instead` or else the nearest name."""
    message = f"{owner} has no {name}."
    if name in instead:
        return AttributeError(f"{message} Use {instead[name]}.")
    public = [other for other in known if not other.startswith("_")]
    nearest = [] if name.startswith("_") else get_close_matches(name, public, n=1)
    return AttributeError(f"{message} Did you mean {nearest[0]}?" if nearest else message)
