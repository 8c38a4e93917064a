"""Which method computes the MAP and the posterior of which model.

In each table the first route that applies is taken. A route may also decline, if its own check of
accuracy fails, and the next is then tried. An MLE that has no formula is the MAP of the model
without its prior.

A closed form, a multilevel route or a stacked one takes all the groups of `by=` at once. Any other
route takes one group at a time.
With `solver=`, the MAP's routes that have no descent are skipped, and the solver does the descent.

Before a numerical posterior is computed, `posterior/existence.py` checks that there is one, and
`posterior/survey.py` looks for its modes and its heavy tails.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.results import Estimate, Posterior
from bayesfit._inference import (
    closed_forms,
    coefficients,
    cut_points,
    direct_search,
    joint_newton,
    nested_search,
    noise_search,
    quadrature,
)
from bayesfit._inference.posterior import collapsed, cubature, gibbs, laplace, mcmc
from bayesfit._inference.stacked import grids, lattice, newton, regressions, ridges
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit.conjugacy._table import find_rule

Result = TypeVar("Result", Estimate, Posterior)


@dataclass(frozen=True)
class Route(Generic[Result]):
    name: str
    applies: Callable[[Model], bool]
    run: Callable[[Task], Result | None]
    all_groups: bool = False
    """Whether it takes all the groups at once. Those routes come first, and are tried only once."""
    with_solver: bool = False
    """Whether it is still tried when the user passes `solver=`."""


def always(model: Model) -> bool:
    return True


def is_hierarchical(model: Model) -> bool:
    """The groups, or the coefficients, come from a population that has a model of its own."""
    return model.joint.is_hierarchical


def is_population(model: Model) -> bool:
    """That model, for a Beta, Dirichlet, Gamma or inverse gamma population."""
    return model.function.is_population


def has_group_effects(model: Model) -> bool:
    """A formula with group terms, or the model of a Gaussian population."""
    return model.function.has_group_effects


def has_flat_prior(model: Model) -> bool:
    return model.joint.is_flat


def is_conjugate(model: Model) -> bool:
    """The pair is in the conjugacy table."""
    return find_rule(model) is not None


def has_conjugate_prior(model: Model) -> bool:
    """The same, unless the prior is flat: the MAP is then the MLE, whatever flat means."""
    return is_conjugate(model) and not has_flat_prior(model)


def has_one_parameter(model: Model) -> bool:
    return model.parameters.size == 1


def has_few_parameters(model: Model) -> bool:
    """At most six, beside any unknown noise."""
    n_coordinates = len(model.transform.has_units)
    return n_coordinates - has_unknown_noise(model) <= cubature.MOST_PARAMETERS


def is_one_parameter_with_a_prior(model: Model) -> bool:
    """Such as a rate under a log-normal prior. A Gaussian mean counts as a regression."""
    return has_one_parameter(model) and model.regression is None and bool(model.joint.terms)


def has_too_many_flat_coefficients(model: Model) -> bool:
    """Telling whether so many have a mode would take a dense matrix of them all."""
    if model.regression is None or model.linear is not None:
        return False
    return len(model.coefficient_prior.flat) > MOST_DENSE_COLUMNS


def has_coefficients_only(model: Model) -> bool:
    """Logistic, Poisson or softmax regression, a loss, or Gaussian noise of known sd."""
    return model.regression is not None and model.n_auxiliary == 0


def has_auxiliary_parameters(model: Model) -> bool:
    """A regression with more than coefficients, such as a dispersion."""
    return model.regression is not None and model.n_auxiliary > 0


def has_unknown_noise(model: Model) -> bool:
    """Gaussian noise whose variance is a parameter, under any prior."""
    return model.noise is not None


def has_noise_to_scan(model: Model) -> bool:
    """The same, except for a curve under a prior, which can have many modes at each variance."""
    is_curve_under_prior = model.curve is not None and bool(model.coefficient_prior.terms)
    return has_unknown_noise(model) and not (is_curve_under_prior and has_independent_noise(model))


def has_independent_noise(model: Model) -> bool:
    """The same, but not under NormalInverseGamma, which ties the coefficients to the noise."""
    return model.noise is not None and not model.noise.scales_coefficients


def is_least_squares(model: Model) -> bool:
    """Linear regression or a Gaussian mean, whose noise is known or independent."""
    return model.linear is not None and (model.n_auxiliary == 0 or has_independent_noise(model))


def is_ridge(model: Model) -> bool:
    return is_least_squares(model) and model.coefficient_prior.is_gaussian


def is_ridge_given_scales(model: Model) -> bool:
    """The priors are Laplace, elastic net, Student's t or Gaussian."""
    return is_least_squares(model) and model.coefficient_prior.is_scale_mixture


def may_be_normal(model: Model) -> bool:
    """A regression with coefficients alone, whose rows make every value of the density costly."""
    return has_coefficients_only(model) and not is_ridge_given_scales(model)


def has_one_parameter_by_group(model: Model) -> bool:
    """In many groups, and with a proper prior."""
    return grids.applies(model)


def has_few_coefficients_by_group(model: Model) -> bool:
    """Many small regressions with coefficients alone. A ridge has an exact route."""
    return lattice.applies(model) and not is_ridge(model)


def is_ridge_by_group(model: Model) -> bool:
    """Many small linear regressions with flat or Gaussian coefficients, and unknown noise."""
    return ridges.applies(model)


def _multilevel(name: str) -> Callable[[Task], Any]:
    """A function of `multilevel`, which is loaded on first use since most fits need none of it."""
    return lambda task: resolve_name(f"bayesfit._inference.multilevel.{name}")(task)


MAP_ROUTES: Sequence[Route[Estimate]] = (
    Route(
        "groups given their population",
        is_hierarchical,
        _multilevel("members:mode"),
        all_groups=True,
    ),
    Route("population", is_population, _multilevel("population:mode"), all_groups=True),
    Route("mixed", has_group_effects, _multilevel("mode:mode"), all_groups=True),
    # Declines if the MLE has no formula.
    Route("MLE", has_flat_prior, closed_forms.mle_as_map, all_groups=True),
    # Declines a ridge with over 1,000 columns and fewer rows, or a well-conditioned sparse X.
    Route("conjugate", has_conjugate_prior, closed_forms.conjugate_mode, all_groups=True),
    # These three leave each group that is not plain to the routes below.
    Route("stacked Newton", regressions.can_stack, newton.mode, all_groups=True),
    Route("stacked grid peak", has_one_parameter_by_group, grids.peak, all_groups=True),
    Route("stacked noise peak", is_ridge_by_group, ridges.mode, all_groups=True),
    Route("grid peak", is_one_parameter_with_a_prior, quadrature.peak),
    Route("none", has_too_many_flat_coefficients, coefficients.too_many, with_solver=True),
    Route("proximal Newton", has_coefficients_only, coefficients.mode, with_solver=True),
    Route("noise search", has_noise_to_scan, noise_search.mode, with_solver=True),
    # These two decline if the mode is neither an ordinary peak nor at a limit that they know.
    Route("cut points", cut_points.applies, cut_points.mode, with_solver=True),
    Route("joint Newton", joint_newton.applies, joint_newton.mode, with_solver=True),
    Route("nested search", has_auxiliary_parameters, nested_search.mode, with_solver=True),
    Route("direct search", always, direct_search.mode, with_solver=True),
)

POSTERIOR_ROUTES: Sequence[Route[Posterior]] = (
    Route(
        "groups over their population",
        is_hierarchical,
        _multilevel("members:posterior"),
        all_groups=True,
    ),
    Route("population", is_population, _multilevel("population:posterior"), all_groups=True),
    Route("mixed", has_group_effects, _multilevel("mixed:posterior"), all_groups=True),
    # Declines a ridge with over 1,000 columns and fewer rows.
    Route("conjugate", is_conjugate, closed_forms.conjugate_posterior, all_groups=True),
    # These three leave each group that is not plain to the routes below.
    Route("stacked quadrature", has_one_parameter_by_group, grids.posterior, all_groups=True),
    Route("stacked cubature", has_few_coefficients_by_group, lattice.posterior, all_groups=True),
    Route("stacked collapsed", is_ridge_by_group, ridges.posterior, all_groups=True),
    Route("collapsed", is_ridge, collapsed.posterior),
    Route("quadrature", has_one_parameter, quadrature.posterior),
    # Declines unless there is one mode, and importance sampling confirms that it is normal.
    Route("Laplace", may_be_normal, laplace.posterior),
    # With over three, it declines a log-concave likelihood without heavy tails, or if it fails.
    Route("cubature", has_few_parameters, cubature.posterior),
    Route("Gibbs", is_ridge_given_scales, gibbs.posterior),
    Route("collapsed MCMC", has_independent_noise, mcmc.posterior_without_noise),
    Route("MCMC", always, mcmc.posterior),
)


def find_map(task: Task, *, all_groups: bool) -> Estimate | None:
    routes = [route for route in MAP_ROUTES if route.with_solver or task.solver is None]
    return _first(routes, task, all_groups)


def find_posterior(task: Task, *, all_groups: bool) -> Posterior | None:
    return _first(POSTERIOR_ROUTES, task, all_groups)


def _first(routes: Sequence[Route[Result]], task: Task, all_groups: bool) -> Result | None:
    """The result of the first route that applies and does not decline."""
    for route in routes:
        if route.all_groups == all_groups and route.applies(task.model):
            result = route.run(task)
            if result is not None:
                return result
    return None
