"""Putting together results that were computed a group at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesfit._distributions.base import Stack
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior


def _flags(by_group: Sequence[tuple[Flag, ...]]) -> tuple[Flag, ...]:
    """One flag for each code, in the words of the first group that has it."""
    found: dict[str, tuple[Flag, list[int]]] = {}
    for group, flags in enumerate(by_group):
        for flag in flags:
            found.setdefault(flag.code, (flag, []))[1].append(group)
    return tuple(flag._replace(groups=np.array(groups)) for flag, groups in found.values())


def _spaces(parts: Sequence[Estimate | Posterior]) -> tuple[RowSpace, ...]:
    return tuple(
        replace(space, groups=np.array([g]))
        for g, part in enumerate(parts)
        for space in part.spaces
        if len(space.groups)
    )


def join_estimates(function: LikelihoodFunction, parts: Sequence[Estimate]) -> Estimate:
    def rows(name: str) -> np.ndarray:
        stacked = [np.broadcast_to(getattr(part, name), (1, function.shape[1])) for part in parts]
        return np.reshape(stacked, function.shape)

    diagnostic = Diagnostic.worst([part.diagnostic for part in parts], function.groups)
    return Estimate(
        rows("value"),
        rows("se"),
        _flags([p.flags for p in parts]),
        diagnostic,
        rows("for_prediction"),
        _spaces(parts),
    )


def join_posteriors(function: LikelihoodFunction, parts: Sequence[Posterior]) -> Posterior:
    if function.groups is None:
        return parts[0]

    def evidence() -> Evidence:
        each = [part.evidence() for part in parts]
        value = np.array([np.ravel(part.value)[0] for part in each])
        error = np.array([np.ravel(part.error)[0] for part in each])
        return Evidence(value, error, _flags([part.flags for part in each]))

    distribution = (
        Stack([part.distribution for part in parts], -2)
        if parts
        else Normal(np.empty(function.shape), 1.0)
    )
    diagnostic = Diagnostic.worst([part.diagnostic for part in parts], function.groups)
    working = None
    if any(part.working for part in parts):
        working = Stack([part.working or part.distribution for part in parts], -2)
    flags = _flags([part.flags for part in parts])
    return Posterior(distribution, evidence, flags, diagnostic, working, _spaces(parts))
