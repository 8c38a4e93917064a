"""The routes of multilevel models: formulas with group terms, and `priors.Hierarchical`.

Module      Job
peaks       A mode that may lie on a bound, and its standard errors
nodes       The posterior of a few hyperparameters, as a table or as weighted nodes
problem     A mixed model under its prior, and where a search of it starts
mode        Its MLE and MAP
tails       Whether its posterior exists, and which moments that has
latent      Its posterior of coefficients and effects, as later questions need it
collapsed   That posterior if they integrate out exactly
weighted    The same by importance sampling, if the effects alone integrate out
sampler     The same by Markov chains, for any mixed model
population  The estimates and the posterior of a conjugate population
members     Those of the groups, from their population's
"""
