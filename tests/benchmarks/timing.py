"""Clocks, simulated columns and the wording of a row."""

import time

import numpy as np


def best(function, repeats=1, rounds=3):
    """The least time of one call, and its result."""
    result, times = function(), []
    for _ in range(rounds):
        time.sleep(0.2)  # lets the last library's idle threads stop spinning
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        times.append((time.perf_counter() - start) / repeats)
    return min(times), result


def shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def row(ours, theirs, peer, target=None, note=""):
    verdict = (
        ""
        if target is None
        else f" (target {target}: {'met' if theirs >= target * ours else 'MISSED'})"
    )
    return f"{shown(ours):>9} | {peer} {shown(theirs)} | {theirs / ours:.3g}x{verdict} {note}"


def correlated(rows, columns, rho, rng):
    """Standard normal columns with correlation rho^|i - j|."""
    X = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
    return np.ascontiguousarray(X.T)
