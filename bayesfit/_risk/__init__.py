"""How close the estimates come to a known truth, over repeated samples.

Module      Job
call        `bayesfit.risk`, and its table
plans       The rows that each sample has, and the model that goes with them
truths      The values of the parameters
samples     Every outcome or some simulated ones, and the estimates from each
measures    Bias, variance, mean squared error and coverage
"""
