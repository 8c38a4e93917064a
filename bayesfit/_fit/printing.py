"""A fit as text and as HTML. It shows only what comes at once, so it is always the same."""

from collections.abc import Hashable
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfit._errors import Note, listing
from bayesfit._estimation.estimation import Estimation
from bayesfit._model.model import Model
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block

LEVEL = 0.95
MOST_ROWS, ROWS_IF_CUT = 40, 10
"""Of the table. A longer one shows its first and last few."""
_FOUR_DIGITS = "{:.4g}".format


class _Parts(NamedTuple):
    heading: str
    table: pd.DataFrame
    captions: list[str]
    notes: tuple[Note, ...]


def as_text(estimation: Estimation) -> str:
    heading, table, captions, notes = _parts(estimation)
    text = table.to_string(float_format=_FOUR_DIGITS, max_rows=MOST_ROWS, min_rows=ROWS_IF_CUT)
    return "\n".join([heading, text, *captions, *map(str, notes)])


def as_html(estimation: Estimation) -> str:
    heading, table, captions, notes = _parts(estimation)
    body = f"<p>{escape(heading)}</p>"
    body += table.to_html(float_format=_FOUR_DIGITS, max_rows=MOST_ROWS)
    body += "".join(f"<p>{escape(caption)}</p>" for caption in captions)
    items = "".join(f"<li><code>{code}</code> {escape(message)}</li>" for code, message in notes)
    # These classes keep a notebook's MathJax away from a $ in a label.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}<ul>{items}</ul></div>'


def _parts(estimation: Estimation) -> _Parts:
    inference = estimation.inference
    captions = []
    if inference.is_direct:
        captions.append(f"lower and upper bound the {LEVEL:.0%} credible interval.")
    elif inference.has_posterior:
        captions.append(f"summary() adds the posterior and its {LEVEL:.0%} credible interval.")
    return _Parts(
        _heading(estimation),
        estimation.table(LEVEL, "equal-tailed", posterior=inference.is_direct),
        captions + _explained(estimation.model) + _defaults(estimation),
        estimation.notes(posterior=inference.is_direct, evidence=False),
    )


def _heading(estimation: Estimation) -> str:
    schema = estimation.schema
    heading = f"{estimation.likelihood!r} with prior {estimation.prior!r}, n = {estimation.n:,}"
    if "censored" in schema.roles:
        heading += f" ({_n_censored(estimation.data):,.0f} censored)"
    if schema.design:
        heading += f", {schema.design.text}"
    if schema.counted is not None:
        heading += f", success = {schema.counted!r}"
    return heading


def _n_censored(data: Reduced) -> float:
    """It shows at once if a column of failures was taken for one of censored rows."""
    if data.rows is not None:
        return float(data.rows.total(_censored_in))
    assert isinstance(data.statistics, Counts)
    return float(data.n.sum() - data.statistics.counts[:, 0].sum())


def _censored_in(block: Block) -> float:
    return float(np.sum(block.weight * block.inputs.get("censored", 0)))


def _explained(model: Model) -> list[str]:
    nothing = np.zeros(model.parameters.size, bool)
    return model.prior.explained(model.parameters, nothing) + _left_flat(model)


def _left_flat(model: Model) -> list[str]:
    """What a prior that speaks of some parameters does with the others."""
    if not model.joint.terms:
        return []
    by_kind: dict[str, list[Hashable]] = {"flat": []}
    for parameter, place in model.parameters:
        names = [name for name, flat in zip(parameter.names, model.left_flat[place]) if flat]
        by_kind.setdefault(parameter.support.flat_in_words, []).extend(names)
    clauses = [f"{listing(names)} {kind}" for kind, names in by_kind.items() if names]
    return [f"The prior leaves {', and '.join(clauses)}."] if clauses else []


def _defaults(estimation: Estimation) -> list[str]:
    """The priors that some auxiliary parameters, or those of a population, got unasked."""
    model = estimation.model
    lines = []
    known = {}
    if model.joint.is_hierarchical:
        from bayesfit._inference.multilevel.strata import hierarchical_prior

        known = hierarchical_prior(model).known
        model = estimation.inference.strata[0].inference.model
        lines.append("population() gives the mean and the spread of the population.")
        lines += _left_flat(model)
    by_prior: dict[str, list[Hashable]] = {}
    for name, prior in model.defaults.items():
        if name not in known:
            by_prior.setdefault(repr(prior), []).append(name)
    lines += [f"By default, {listing(names)} ~ {prior}." for prior, names in by_prior.items()]
    return lines + _anchors(model)


def _anchors(model: Model) -> list[str]:
    if not model.function.has_group_effects:
        return []
    from bayesfit._multilevel.coordinates import natural_of

    natural = natural_of(model)
    function = natural.function
    places = []
    for block in function.blocks:
        anchor = natural.anchor(block)
        if anchor is not None:
            terms = function.factors[block.factor].terms[block.terms]
            places += [f"{term} = {at:.6g}" for term, at in zip(terms, anchor) if at]
    if not places:
        return []
    where = ", ".join(dict.fromkeys(places))
    return [f"Those describe the groups' intercepts at {where}, since 0 is far outside the data."]
