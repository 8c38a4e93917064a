"""The routes of multilevel models: formulas with group terms, and `priors.Hierarchical`.

Module            Job
peaks             A mode that may lie on a bound, and its standard errors
nodes             The posterior of a few hyperparameters, as a table or as weighted nodes
straightened      A funnel in two of them, made fit for a table

problem           A mixed model under its prior, and where a search of it starts
mode              Its MLE and MAP
point             Either of those, with what the effects and predictions need
categories        Those of an ordinal model in which some categories have no rows
mixed             Its posterior, by the first of `collapsed`, `weighted` and `sampler` to apply
tails             Whether that exists, and which moments it has
latent            That of the coefficients and effects, as later questions need it
collapsed         The posterior if those integrate out exactly
saturated         Its shape if the effects can fit nearly every row
weighted          The posterior by importance sampling, if the effects alone integrate out
surrogate         A polynomial that stands in for many rows there
sampler           The posterior by Markov chains, for any mixed model
proposal          Their moves of the sds
expansion         An ordinal model with an intercept, as those methods need it

strata            The populations of a hierarchical fit, each with a model of its own
population        The estimates and the posterior of a conjugate population
shares            Those of a Dirichlet's many mean shares
members           Those of the groups, from their population's
conjugate_groups  The groups' mixtures, under a conjugate population
"""
