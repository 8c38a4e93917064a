"""An ordinal mixed model, written for a while with an intercept that it does not need.

Raising all the cut points is the same as lowering all the effects, so the two are strongly
correlated. The methods for mixed models handle that for an intercept, and know nothing of cut
points. So the model gets a flat intercept, and a narrow prior that pins its cut points. Only their
differences from the intercept enter the likelihood, and those have just the posterior of the
original cut points. This is parameter expansion (Liu and Wu, 1999).

The search for a mode needs it too: a column far from zero moves all the cut points with its slope.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesfit._distributions.draws import Draws
from bayesfit._distributions.symmetric import Normal
from bayesfit._distributions.weak import CentredCutPoints, CentredNormal, CutPoints
from bayesfit._functions.base import regression_parameters
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.results import Estimate, Posterior
from bayesfit._inference.multilevel.latent import MixedPosterior, Sampled, latent_of
from bayesfit._inference.multilevel.point import MixedEstimate, Point
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._multilevel.combinations import Sample
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._numeric import FloatArray
from bayesfit.priors._joint_prior import Term


@dataclass(frozen=True, eq=False)
class _Pinned(CutPoints):
    """The normal is on one cut point. Their mean would not do, as it swings with an empty end."""

    middle: int

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        pin = Normal(self.typical[:, [self.middle]], self.spread)
        return self._gaps.joint_logpdf(np.diff(x)) + pin.joint_logpdf(x[..., [self.middle]])


def with_intercept(model: Model) -> Model | None:
    """None unless the model has cut points, and their prior lets an intercept move them."""
    function = model.function
    if not isinstance(function, GeneralisedMixed) or not function.family.has_cut_points:
        return None
    plain, size = function.plain, model.joint.size
    first_cut = size - len(function.auxiliary[0].names)
    of_cuts = [term for term in model.joint.terms if term.positions[0] >= first_cut]
    others = [term for term in model.joint.terms if term.positions[0] < first_cut]
    if model.joint.centred_cuts is not None:
        of_spreads = [term for term in others if term.positions[0] >= function.n_coefficients]
        unmoved = [*_shared_with_intercept(function, model.joint.centred_cuts), *of_spreads]
    elif all(term.distribution.is_flat_in_shift for term in of_cuts):
        unmoved = [*others, _pin(function, first_cut, of_cuts)]
    else:
        return None

    terms = tuple(Term(positions + 1, own) for positions, own in unmoved)
    expanded = Generalised.of(None, plain.n, plain.statistics, plain.family, True, plain.features)
    names = expanded.coefficients
    function = replace(
        function,
        parameters=regression_parameters(names, (0,), function.parameters.declared[1:]),
        X=function.X.after_intercept(),
        plain=expanded,
    )
    return replace(model, function=function, joint=replace(model.joint, size=size + 1, terms=terms))


def _pin(function: GeneralisedMixed, first_cut: int, stated: list[Term]) -> Term:
    """About as narrow as the rows would make them, if the effects were known."""
    sd = np.full((1, 1), function.n[0] ** -0.5)
    middle = function.middle_cut
    if stated:
        ((positions, gaps),) = stated
        assert isinstance(gaps, CutPoints)
        return Term(positions, _Pinned(gaps.typical, sd, middle))
    cuts = function.plain.auxiliary_start()
    return Term(np.array([first_cut + middle]), Normal(cuts[None, [middle]], sd))


def _shared_with_intercept(function: GeneralisedMixed, stated: Term) -> tuple[Term, Term]:
    """The priors of the coefficients, with the intercept at position -1, and of the cut points.

    The stated prior is normal in the cut points' mean less the predictor at the columns' means. So
    those two get independent normals whose variances add up to its own.
    """
    positions, cuts = stated
    assert isinstance(cuts, CentredCutPoints)
    pin_sd = np.minimum(function.n[0] ** -0.5, cuts.spread / 2)
    sds = np.hstack([np.sqrt(cuts.spread**2 - pin_sd**2), cuts.slope_sds])
    of_coefficients = CentredNormal(np.zeros(sds.shape), sds, cuts.means)
    return (
        Term(np.arange(-1, function.n_coefficients), of_coefficients),
        Term(positions, CutPoints(cuts.typical, pin_sd)),
    )


def for_search(problem: Problem, seed: int) -> Problem | None:
    """The expanded problem, unless cut points diverge or columns are collinear.

    Its fit without the effects is the original's, so the flags on that keep their positions.
    """
    model, plain = with_intercept(problem.model), problem.plain
    if model is None or plain is None or plain.has_flag("rank_deficient"):
        return None
    count = problem.function.n_coefficients
    cuts = plain.value[0, count:]
    if not np.isfinite(cuts).all():
        return None
    middle = problem.function.middle_cut
    intercept = model.joint.centre()[0, -len(cuts) + middle] - cuts[middle]
    value = np.concatenate([[intercept], plain.value[0, :count], cuts + intercept])
    best = np.concatenate([[intercept], plain.best[0, :count], cuts + intercept])
    moved = Estimate(value[None], flags=plain.flags, solution=best[None])
    return Problem.of(Task(model, None, seed), moved)


def estimate_of(problem: Problem, found: MixedEstimate) -> MixedEstimate:
    """The original problem's, from the expanded one's whose cut points are lowered already."""
    if found.point is None:
        return replace(found, value=found.value[:, 1:])
    intercept, slopes = np.hsplit(found.point.beta, [1])
    spread = found.point.spread._replace(auxiliary=found.point.spread.auxiliary - intercept)
    return replace(
        found,
        value=found.value[:, 1:],
        se=np.asarray(found.se)[:, 1:],
        steps=None if found.steps is None else found.steps[..., 1:],
        solution=found.best[:, 1:],
        spaces=problem.spaces,
        point=Point.at(problem, slopes[0], spread),
    )


def without_intercept(posterior: Posterior, tails: Tails) -> Posterior:
    """From the expanded model's. The `tails` are those of the original."""
    latent, draws = latent_of(posterior), posterior.distribution
    if latent is None:
        return replace(posterior, distribution=draws.columns(np.arange(1, draws.shape[1])))
    assert isinstance(latent, Sampled) and isinstance(draws, Draws)
    n_cuts = len(tails.point.problem.function.auxiliary[0].names)
    indices = draws.tail_indices[:, 1:].copy()
    indices[:, -n_cuts:] = draws.tail_indices[:, :1]
    chains = lowered(draws.chains[..., 1:], draws.chains[..., :1], n_cuts)
    return MixedPosterior(
        replace(draws, chains=chains, tail_indices=indices),
        posterior.evidence,
        posterior.flags,
        posterior.diagnostic,
        latent=Sampled(tails, _converted(latent, n_cuts), latent.seed),
    )


def lowered(values: FloatArray, intercept: FloatArray, n_cuts: int) -> FloatArray:
    """With the intercept taken off the cut points, which are last."""
    return np.concatenate([values[..., :-n_cuts], values[..., -n_cuts:] - intercept], axis=-1)


def _converted(latent: Sampled, n_cuts: int) -> Callable[[], Sample]:
    def make() -> Sample:
        sample = latent.make()
        intercept, slopes = np.hsplit(sample.beta, [1])
        spread = sample.spread._replace(auxiliary=sample.spread.auxiliary - intercept)
        return Sample(slopes, lowered(sample.others, intercept, n_cuts), sample.effects, spread)

    return make
