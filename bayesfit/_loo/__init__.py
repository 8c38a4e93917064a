"""Leave-one-out cross-validation: each observation's log density under a fit of all the others.

Module          Job
call            `bayesfit.loo`, and its table
rows            The fit's rows, as it kept them or as they are given again
same_rows       Refusing other rows than the fit's
scores          Which method scores which estimator
approximation   Each row's score, with what is known of its error
closed_forms    Exact scores from sufficient statistics
least_squares   Exact scores of a linear regression, from its leverages
parts           A group that is fitted by itself, as the approximations see it
multilevel      The same for a formula with group terms, and for a population
cavity          A row's density given the others, under Gaussian effects
small_levels    The error of that, in levels of a few rows
newton          An estimate without a row, by one step from the full fit
importance      The posterior without a row, by reweighting draws from the full one
units           The same, where the prior takes its units from the other rows
refits          Which rows are refitted, and their scores then
separation      Rows to which an infinite estimate gives no probability
notes           Why a score is not a number
"""
