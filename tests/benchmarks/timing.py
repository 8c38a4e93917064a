"""Clocks, simulated columns and the wording of a row."""

import time
from typing import NamedTuple

import numpy as np


class Variant(NamedTuple):
    """One of the data sets on which a target must hold."""

    seed: int
    scale: float
    order: str

    def sized(self, size):
        return round(self.scale * size)

    def arranged(self, X):
        return np.asarray(X, order=self.order)

    def __str__(self):
        return f"[seed {self.seed}, {self.scale:.0%} size, {self.order} order]"


VARIANTS = (Variant(0, 1.0, "C"), Variant(1, 1.1, "F"))


def on_variants(workload):
    """Runs a workload on each variant, and names that after each of its rows."""
    return lambda: (f"{line} {variant}" for variant in VARIANTS for line in workload(variant))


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


def above(floor, ours, name):
    """The distance from what no method can beat."""
    seconds = best(floor)[0]
    return f"{ours / seconds:.2f} times {name}, which takes {shown(seconds)}"


def correlated(rows, columns, rho, rng):
    """Standard normal columns with correlation rho^|i - j|."""
    X = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
    return np.ascontiguousarray(X.T)
