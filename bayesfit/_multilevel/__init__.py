"""Likelihoods in which group effects are integrated out.

A mixed model has the linear predictor eta = X beta + Z b. The effects of each level of a grouping
factor are b = Lambda u, where u is normal with the noise's variance in each entry, and Lambda is
the factor's *relative covariance factor* (Bates, Mächler, Bolker and Walker, 2015).

    Module         Job
    columns        X and Z about a typical row, and the maps that whiten them
    factors        The grouping factors, and where their effects stand in b
    function       `Mixed`: the parameters' names, and the rows, from a fit's statistics
    coordinates    From unbounded coordinates to Lambda, with the priors on sds and correlations
    coefficients   From whitened coordinates to beta, with its prior
    elimination    The one step: at a given Lambda, integrate u out of a linear model
    crossed        That step for all the factors but the largest
    gaussian       The likelihood under Gaussian noise, which that step gives exactly
    hermite        The likelihood of another family with one factor, by quadrature
    laplace        The same with several factors, by Laplace's method
    propagation    The same by expectation propagation, where Laplace's method is too rough
    secants        Where its search starts, at each of the points of a difference
    given          The Gaussian distribution of beta and b, given Lambda and the noise
    pooling        The population that `priors.Hierarchical` gives each likelihood function
    pooled*        How each is built. A Gaussian one, and ridge, are written as mixed models
    populations    Beta, Dirichlet, Gamma and inverse gamma populations, which are conjugate

Nearly every function takes many values of Lambda at once. They are called *nodes*.
"""
