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
        flags=_join_flags(enumerate(part.flags for part in parts)),
        diagnostic=Diagnostic.worst([part.diagnostic for part in parts], function.groups),
        solution=_join_rows([part.for_prediction for part in parts], function.shape),
        spaces=_join_spaces(enumerate(part.spaces for part in parts)),
        steps=_join_steps(parts, function.shape),
    )


def join_posteriors(function: LikelihoodFunction, parts: Sequence[Posterior]) -> Posterior:
    """The posterior for all the groups of `function`. The evidence still waits to be asked for.

    A part may be of several groups, if it has no flags and is fully identified.
    """
    if function.groups is None:
        return parts[0]
    distribution: ArrayDistribution
    if parts:
        distribution = Stack([part.distribution for part in parts], GROUP_AXIS)
    else:  # a stack of nothing would not know how many parameters it has
        distribution = Normal(np.empty(function.shape), 1.0)
    firsts = np.cumsum([0, *(part.distribution.shape[0] for part in parts)]).tolist()
    working = None
    if any(part.working is not None for part in parts):
        working = Stack([part.for_prediction for part in parts], GROUP_AXIS)
    return Posterior(
        distribution=distribution,
        evidence=partial(_join_evidence, parts, firsts),
        flags=_join_flags(zip(firsts, (part.flags for part in parts))),
        diagnostic=Diagnostic.worst([part.diagnostic for part in parts], function.groups),
        working=working,
        spaces=_join_spaces(zip(firsts, (part.spaces for part in parts))),
    )


def _join_evidence(parts: Sequence[Posterior], firsts: Sequence[int]) -> Evidence:
    """`firsts` has the number of each part's first group, and then the number of groups."""
    by_part = [part.evidence() for part in parts]
    value, error = np.empty((2, firsts[-1]))
    for first, end, evidence in zip(firsts, firsts[1:], by_part):
        value[first:end], error[first:end] = np.ravel(evidence.value), np.ravel(evidence.error)
    return Evidence(value, error, _join_flags(zip(firsts, (own.flags for own in by_part))))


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


def _join_flags(by_group: Iterable[tuple[int, tuple[Flag, ...]]]) -> tuple[Flag, ...]:
    """One flag for each code, in the words of the first group that has it."""
    first: dict[str, Flag] = {}
    groups: dict[str, list[int]] = {}
    for group, flags in by_group:
        for flag in flags:
            first.setdefault(flag.code, flag)
            groups.setdefault(flag.code, []).append(group)
    return tuple(flag._replace(groups=np.array(groups[code])) for code, flag in first.items())


def _join_spaces(by_group: Iterable[tuple[int, tuple[RowSpace, ...]]]) -> tuple[RowSpace, ...]:
    """The spaces of the groups that are not fully identified, each under its group's number."""
    return tuple(
        replace(space, groups=np.array([group]))
        for group, spaces in by_group
        for space in spaces
        if len(space.groups)
    )
