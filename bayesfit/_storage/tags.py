"""The format: every tag that a file may hold, and the names of its fields.

Nothing here is derived from a class, so renaming a class or an attribute cannot change a file.
In `field="attribute"` the left side is the file's and stays, while the right side follows the code.
Changing a released tag or field takes a new format version and an upgrade: see docs/files.md.
"""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from types import MappingProxyType
from uuid import UUID

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit import families, likelihoods, losses, optimize, priors
from bayesfit._data.formula.design import Design
from bayesfit._data.schema import Schema
from bayesfit._data.span import Span
from bayesfit._distributions import (
    beta,
    gamma,
    gaussian,
    half,
    log_normal,
    spreads,
    symmetric,
    uniform,
    wishart,
)
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit._statistics.scatter import ScatteredCounts
from bayesfit._storage import values
from bayesfit._storage.forms import DirichletRecord, Form, PriorRecord, Record, Value
from bayesfit.likelihoods._scipy import FromScipy as ScipyLikelihood
from bayesfit.priors._scipy import FromScipy

SOLVER_FIELDS = ("max_iter", "tol", "callback", "keep_iterates", "progress")
"""What every solver has. A `callback` is listed so that one is refused, and not silently lost."""

TAGS: Mapping[str, Form] = {
    # Likelihoods, under their constructors' arguments.
    "likelihoods.Bernoulli": Record(likelihoods.Bernoulli, "success"),
    "likelihoods.Binomial": Record(likelihoods.Binomial),
    "likelihoods.Categorical": Record(likelihoods.Categorical, "categories"),
    "likelihoods.Exponential": Record(likelihoods.Exponential),
    "likelihoods.FromLoss": Record(likelihoods.FromLoss, "loss", "intercept", "success"),
    "likelihoods.GammaRegression": Record(likelihoods.GammaRegression, "intercept"),
    "likelihoods.Gaussian": Record(likelihoods.Gaussian, "mean", "sd"),
    "likelihoods.Geometric": Record(likelihoods.Geometric, "start"),
    "likelihoods.LinearRegression": Record(likelihoods.LinearRegression, "sd", "intercept"),
    "likelihoods.LogNormal": Record(likelihoods.LogNormal, "mean", "sd"),
    "likelihoods.LogisticRegression": Record(
        likelihoods.LogisticRegression, "success", "intercept", "link"
    ).with_defaults(link="logit"),
    "likelihoods.LogNormalRegression": Record(likelihoods.LogNormalRegression, "intercept"),
    "likelihoods.Multinomial": Record(likelihoods.Multinomial, "categories"),
    "likelihoods.MultivariateGaussian": Record(likelihoods.MultivariateGaussian, "cov", "columns"),
    "likelihoods.NegativeBinomial": Record(likelihoods.NegativeBinomial, "successes"),
    "likelihoods.NegativeBinomialRegression": Record(
        likelihoods.NegativeBinomialRegression, "intercept"
    ),
    "likelihoods.OrdinalRegression": Record(likelihoods.OrdinalRegression, "categories"),
    "likelihoods.Poisson": Record(likelihoods.Poisson),
    "likelihoods.PoissonRegression": Record(likelihoods.PoissonRegression, "intercept"),
    "likelihoods.Regression": Record(likelihoods.Regression, "family", "intercept", "success"),
    "likelihoods.SoftmaxRegression": Record(
        likelihoods.SoftmaxRegression, "reference", "intercept"
    ),
    "likelihoods.StudentTRegression": Record(likelihoods.StudentTRegression, "df", "intercept"),
    "likelihoods.WeibullRegression": Record(likelihoods.WeibullRegression, "intercept"),
    "likelihoods.from_scipy": Value(
        ScipyLikelihood,
        ["name", "fixed"],
        values.scipy_likelihood_parts,
        values.scipy_likelihood_from,
        only_if=values.has_scipy_family,
    ),
    # Families.
    "families.Binomial": Record(families.Binomial),
    "families.Cloglog": Record(families.Cloglog),
    "families.Gamma": Record(families.Gamma),
    "families.LogNormal": Record(families.LogNormal, "in_sd"),
    "families.NegativeBinomial": Record(families.NegativeBinomial),
    "families.Ordinal": Record(families.Ordinal, "classes"),
    "families.Poisson": Record(families.Poisson),
    "families.Probit": Record(families.Probit),
    "families.Softmax": Record(families.Softmax, "reference", "classes"),
    "families.StudentT": Record(families.StudentT, "df"),
    "families.Weibull": Record(families.Weibull),
    # Priors. A `factor` stands in for `cov` or `kappa`, from which it would come back rounded.
    "priors.Beta": PriorRecord(priors.Beta, beta.Beta, "a", "b"),
    "priors.BoundaryAvoiding": Record(priors.BoundaryAvoiding),
    "priors.ByName": Record(priors.ByName, "priors", "default"),
    "priors.Cauchy": PriorRecord(priors.Cauchy, symmetric.Cauchy, "loc", "scale"),
    "priors.Dirichlet": DirichletRecord(beta.Dirichlet, "alpha"),
    "priors.ElasticNet": PriorRecord(
        priors.ElasticNet, symmetric.ElasticNet, "loc", "scale", sd="spread"
    ),
    "priors.Flat": Record(priors.Flat),
    "priors.Gamma": PriorRecord(priors.Gamma, gamma.Gamma, shape="a", rate="rate"),
    "priors.Gaussian": PriorRecord(priors.Gaussian, symmetric.Normal, mean="loc", sd="scale"),
    "priors.Gaussian.correlated": PriorRecord(
        priors.Gaussian, gaussian.MultivariateNormal, mean="loc", factor="factor"
    ),
    "priors.HalfCauchy": PriorRecord(priors.HalfCauchy, half.HalfCauchy, "scale"),
    "priors.HalfNormal": PriorRecord(priors.HalfNormal, half.HalfNormal, sd="scale"),
    "priors.HalfStudentT": PriorRecord(priors.HalfStudentT, half.HalfStudentT, "df", "scale"),
    "priors.Hierarchical": Value(
        priors.Hierarchical,
        ["family", "mean", "spread", "within"],
        values.hierarchical_parts,
        values.hierarchical_from,
    ),
    "priors.InverseGamma": PriorRecord(
        priors.InverseGamma, gamma.InverseGamma, shape="a", scale="scale"
    ),
    "priors.Jeffreys": Record(priors.Jeffreys),
    "priors.LKJ": PriorRecord(priors.LKJ, spreads.LKJ, "eta"),
    "priors.Laplace": PriorRecord(priors.Laplace, symmetric.Laplace, "loc", "scale"),
    "priors.LogNormal": PriorRecord(priors.LogNormal, log_normal.LogNormal, mean="loc", sd="scale"),
    "priors.NormalInverseGamma": PriorRecord(
        priors.NormalInverseGamma,
        gaussian.NormalInverseGamma,
        mean="loc",
        factor="factor",
        shape="a",
        scale="scale",
    ),
    "priors.NormalInverseWishart": PriorRecord(
        priors.NormalInverseWishart,
        wishart.NormalInverseWishart,
        mean="loc",
        kappa="kappa",
        df="df",
        scale="scale",
    ),
    "priors.Standardized": Record(priors.Standardized, "prior"),
    "priors.StudentT": PriorRecord(priors.StudentT, symmetric.StudentT, "df", "loc", "scale"),
    "priors.Uniform": PriorRecord(priors.Uniform, uniform.Uniform, "lower", "upper"),
    "priors.Weak": Record(priors.Weak, "scale"),
    "priors.from_scipy": Value(
        FromScipy,
        ["name", "args", "kwds"],
        values.scipy_prior_parts,
        values.scipy_prior_from,
        only_if=values.is_in_scipy,
    ),
    # Losses.
    "losses.Absolute": Record(losses.Absolute),
    "losses.CrossEntropy": Record(losses.CrossEntropy, "cost"),
    "losses.EpsilonInsensitive": Record(losses.EpsilonInsensitive, "epsilon"),
    "losses.Exponential": Record(losses.Exponential, "cost"),
    "losses.Hinge": Record(losses.Hinge, "cost"),
    "losses.Huber": Record(losses.Huber, "delta"),
    "losses.HuberisedSquaredHinge": Record(losses.HuberisedSquaredHinge, "cost"),
    "losses.Logistic": Record(losses.Logistic, "cost"),
    "losses.Misclassification": Record(losses.Misclassification, "cost"),
    "losses.Squared": Record(losses.Squared),
    "losses.SquaredHinge": Record(losses.SquaredHinge, "cost"),
    # Solvers.
    "optimize.GD": Record(optimize.GD, *SOLVER_FIELDS, "learning_rate", "stop"),
    "optimize.Newton": Record(optimize.Newton, *SOLVER_FIELDS),
    "optimize.SGD": Record(
        optimize.SGD,
        *SOLVER_FIELDS,
        "learning_rate",
        "batch_size",
        "schedule",
        "decay",
        "momentum",
        "adam",
        "average",
        "validation",
        "patience",
    ),
    # How rows are read.
    "schema": Record(
        Schema,
        response="response",
        success="success",
        inferred_success="counted",
        missing="missing",
        inputs="roles",
        by_names="keys",
        series_names="series",
        formula="design",
        features="features",
        features_are_named="named",
        whole_frequency="whole_frequency",
    ),
    "formula": Record(
        Design,
        text="text",
        intercept="intercept",
        dot_columns="dot",
        synonyms="synonyms",
        column_kinds="kinds",
        level_orders="orders",
        levels="levels",
        empty_levels="empty",
        transform_state="state",
        kept_features="kept",
    ),
    # What is kept of the rows.
    "data": Record(
        Reduced,
        statistics="statistics",
        n="n",
        groups="groups",
        classes="classes",
        features="features",
        failure_labels="failures",
        dropped_rows="dropped",
        blank_rows="blank",
        checksum="checksum",
        sum_of_log_se="log_se",
        predictor_range="span",
    ).with_defaults(sum_of_log_se=None, predictor_range=None),
    "range": Record(Span, "least", "greatest"),
    "counts": Record(Counts, counts="counts", exposure="exposure", max_log_likelihood="peak"),
    "scattered_counts": Record(
        ScatteredCounts,
        counts="counts",
        exposure="exposure",
        max_log_likelihood="peak",
        rows="rows",
        scatter="scatter",
        sum_of_inverse_exposure="inverse_exposure",
        greatest_inverse_exposure="greatest_inverse",
    ),
    "moments": Record(
        Moments,
        n="n",
        origin="origin",
        offset="offset",
        sum_of_squares="squares",
        log_jacobian="log_jacobian",
    ),
    "triangular_factor": Record(
        TriangularFactor,
        n="n",
        origin="origin",
        offset="offset",
        root="root",
        least_squares="solution",
    ),
    "rows": Record(Rows, blocks="blocks"),
    "block": Record(
        Block,
        X="X",
        origin="origin",
        y="y",
        inputs="inputs",
        frequency="weight",
        group="codes",
    ),
    # Containers.
    "tuple": Value(tuple, ["items"], values.tuple_parts, tuple),
    "dict": Value((dict, Mapping, MappingProxyType), ["items"], values.dict_parts, dict),
    "array": Value(
        np.ndarray,
        ["dtype", "shape", "cells"],
        values.array_parts,
        values.array_from,
        only_if=values.is_numeric,
    ),
    "csr": Value(
        (sparse.sparray, sparse.spmatrix),
        ["shape", "data", "indices", "indptr"],
        values.csr_parts,
        values.csr_from,
    ),
    "index": Value(pd.Index, ["labels", "name"], values.index_parts, values.index_from),
    "range_index": Value(
        pd.RangeIndex, ["range", "name"], values.range_index_parts, values.range_index_from
    ),
    "multi_index": Value(
        pd.MultiIndex,
        ["levels", "codes", "names"],
        values.multi_index_parts,
        values.multi_index_from,
    ),
    "categorical_index": Value(
        pd.CategoricalIndex,
        ["categories", "codes", "ordered", "name"],
        values.categorical_index_parts,
        values.categorical_index_from,
    ),
    # Single values. A float needs a tag only if it is infinite or NaN.
    "float": Value(float, ["value"], values.text_parts, float),
    "decimal": Value(Decimal, ["value"], values.text_parts, Decimal),
    "bytes": Value(bytes, ["value"], values.bytes_parts, bytes.fromhex),
    "uuid": Value(UUID, ["value"], values.text_parts, UUID),
    "date": Value(datetime.date, ["value"], values.text_parts, datetime.date.fromisoformat),
    "time": Value(datetime.time, ["value"], values.text_parts, datetime.time.fromisoformat),
    "timedelta": Value(datetime.timedelta, ["value"], values.text_parts, pd.Timedelta),
    "timestamp": Value(
        datetime.datetime, ["value", "zone", "unit"], values.timestamp_parts, values.timestamp_from
    ),
    "period": Value(pd.Period, ["ordinal", "freq"], values.period_parts, values.period_from),
    "interval": Value(pd.Interval, ["left", "right", "closed"], values.interval_parts, pd.Interval),
}

HOLDS_A_FUNCTION: Mapping[type, str] = {
    likelihoods.FromLogDensity: "function",
    likelihoods.NonlinearRegression: "function",
}
"""The built-in classes that can never be stored, with the attribute that the refusal names."""
