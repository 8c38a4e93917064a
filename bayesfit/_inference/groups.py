"""Putting together results that were computed a group at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayesfit._distributions.base import GROUP_AXIS, ArrayDistribution, Stack
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior
from bayesfit._numeric import FloatArray, Floats


def join_estimates(function: LikelihoodFunction, parts: Sequence[Estimate]) -> Estimate:
    """The estimate for all the groups of `function`, from that of each."""
    return Estimate(
        value=_join_rows([part.value for part in parts], function.shape),
        se=_join_rows([part.se for part in parts], function.shape),
        flags=_join_flags(part.flags for part in parts),
        diagnostic=Diagnostic.worst([part.diagnostic for part in parts], function.groups),
        solution=_join_rows([part.for_prediction for part in parts], function.shape),
        spaces=_join_spaces(part.spaces for part in parts),
        steps=_join_steps(parts, function.shape),
    )


def join_posteriors(function: LikelihoodFunction, parts: Sequence[Posterior]) -> Posterior:
    """The posterior for all the groups of `function`. The evidence still waits to be asked for."""
    if function.groups is None:
        return parts[0]
    distribution: ArrayDistribution
    if parts:
        distribution = Stack([part.distribution for part in parts], GROUP_AXIS)
    else:  # a stack of nothing would not know how many parameters it has
        distribution = Normal(np.empty(function.shape), 1.0)
    working = None
    if any(part.working is not None for part in parts):
        working = Stack([part.for_prediction for part in parts], GROUP_AXIS)
    return Posterior(
        distribution=distribution,
        evidence=partial(_join_evidence, parts),
        flags=_join_flags(part.flags for part in parts),
        diagnostic=Diagnostic.worst([part.diagnostic for part in parts], function.groups),
        working=working,
        spaces=_join_spaces(part.spaces for part in parts),
    )


def _join_evidence(parts: Sequence[Posterior]) -> Evidence:
    by_group = [part.evidence() for part in parts]
    return Evidence(
        value=np.array([np.ravel(evidence.value)[0] for evidence in by_group]),
        error=np.array([np.ravel(evidence.error)[0] for evidence in by_group]),
        flags=_join_flags(evidence.flags for evidence in by_group),
    )


def _join_rows(by_group: Sequence[Floats], shape: tuple[int, int]) -> FloatArray:
    """A table of groups by parameters. One number, such as NaN, stands for a group's whole row."""
    table = np.empty(shape)
    for group, row in enumerate(by_group):
        table[group : group + 1] = row
    return table


def _join_steps(parts: Sequence[Estimate], shape: tuple[int, int]) -> FloatArray | None:
    """A group that has fewer steps than another gets steps of zero, and one without any NaN."""
    found = {group: part.steps[0] for group, part in enumerate(parts) if part.steps is not None}
    if not found:
        return None
    groups, size = shape
    steps = np.full((groups, max(map(len, found.values())), size), np.nan)
    for group, own in found.items():
        steps[group] = 0
        steps[group, : len(own)] = own
    return steps


def _join_flags(by_group: Iterable[tuple[Flag, ...]]) -> tuple[Flag, ...]:
    """One flag for each code, in the words of the first group that has it."""
    first: dict[str, Flag] = {}
    groups: dict[str, list[int]] = {}
    for group, flags in enumerate(by_group):
        for flag in flags:
            first.setdefault(flag.code, flag)
            groups.setdefault(flag.code, []).append(group)
    return tuple(flag._replace(groups=np.array(groups[code])) for code, flag in first.items())


def _join_spaces(by_group: Iterable[tuple[RowSpace, ...]]) -> tuple[RowSpace, ...]:
    """The spaces of the groups that are not fully identified, each under its group's number."""
    return tuple(
        replace(space, groups=np.array([group]))
        for group, spaces in enumerate(by_group)
        for space in spaces
        if len(space.groups)
    )
