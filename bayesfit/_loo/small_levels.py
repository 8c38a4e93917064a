"""The error of a normal cavity, in levels whose few rows leave their effects skewed.

A level's likelihood with and without a row is two integrals of the kind that the fit itself takes
by quadrature, and their ratio is the row's density given the others. With several factors that is
done for the one with the most effects, while the others' stay at their modes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesfit._loo.cavity import Cavities, FamilyRows
from bayesfit._multilevel.columns import Columns
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.factors import Factor, Factors, Spread
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._multilevel.hermite import MOST_TERMS, Hermite
from bayesfit._numeric import FloatArray, IntArray, slices

MOST_ROWS = 30
"""Of a level. The error of its rows together falls as one over their number, and the work of
mending it grows as its square."""
ROWS_AT_ONCE = 5000
"""Each brings a copy of its level."""
QUANTILES = (0, 0.1, 0.5, 0.8, 0.95, 0.99, 1)
"""Of the size of the effects. Most are high, where the error and the left-out weights are large."""
STRAIGHT_RANGE = 0.1
"""As a share of that size. Over no more, as in a Newton step, the error is a straight line."""


@dataclass(frozen=True, eq=False)
class SmallLevels:
    cavities: Cavities
    rows: FamilyRows
    frequency: FloatArray

    @cached_property
    def _main(self) -> Factor:
        """The factor with the most effects, on these rows."""
        factors = self.cavities.function.factors
        factor, place = factors[factors.largest], factors.places[factors.largest]
        Z, shape = self.cavities.combinations.Z, (len(self.frequency), -1)
        assert Z is not None  # and each of its rows has an entry for each term of each factor
        columns, entries = Z.indices.reshape(shape), Z.data.reshape(shape)
        is_own = (place.start <= columns) & (columns < place.stop)
        codes = (columns[is_own].reshape(shape)[:, 0] - place.start) // len(factor.terms)
        return replace(factor, codes=codes.astype(np.intp), Z=entries[is_own].reshape(shape))

    def corrections(self, theta: FloatArray, wanted: IntArray) -> FloatArray:
        """What to add to the log densities of the `wanted` rows, as (points, rows).

        It depends mostly on the size of the effects. So it is found at the median point with a few
        multiples of its effects' sd, and interpolated between those.
        """
        function = self.cavities.function
        main = function.factors.largest
        beta, spread = function.split_point(np.median(theta, axis=0))
        sizes = [np.linalg.norm(function.split_point(point)[1].lambdas[main]) for point in theta]
        multiples = np.array(sizes) / (np.linalg.norm(spread.lambdas[main]) or 1.0)
        levels = QUANTILES if np.ptp(multiples) > STRAIGHT_RANGE else (0, 1)
        nodes = np.unique(np.quantile(multiples, levels))
        at_nodes = []
        for node in nodes:
            lambdas = [node * own if k == main else own for k, own in enumerate(spread.lambdas)]
            at_nodes.append(self._at(beta, spread._replace(lambdas=lambdas), wanted))
        shares = np.array([np.interp(multiples, nodes, own) for own in np.eye(len(nodes))])
        return shares.T @ np.array(at_nodes)

    def _at(self, beta: FloatArray, spread: Spread, wanted: IntArray) -> FloatArray:
        main, factors = self._main, self.cavities.function.factors
        found = np.zeros(len(wanted))
        is_small = np.bincount(main.codes)[main.codes[wanted]] <= MOST_ROWS
        if len(main.terms) > MOST_TERMS or not is_small.any():
            return found
        predictors = self.cavities.predictors(beta, spread)
        effects = predictors.effects[0, factors.places[factors.largest]].reshape(main.shape)
        offset = predictors.mode[0] - (main.Z * effects[main.codes]).sum(1)
        own_spread = spread._replace(lambdas=[spread.lambdas[factors.largest]])
        small = np.flatnonzero(is_small)
        for part in slices(len(small), ROWS_AT_ONCE):
            found[small[part]] = self._errors(wanted[small[part]], offset, own_spread)
        return np.nan_to_num(found, posinf=0, neginf=0)

    def _errors(self, rows: IntArray, offset: FloatArray, spread: Spread) -> FloatArray:
        """The ratio of integrals less the cavity's density, if the other effects are an offset."""
        one = np.ones(1)
        levels, level_of_row = np.unique(self._main.codes[rows], return_inverse=True)
        members, copy = self._members(levels)
        whole = self._function(members, copy, self.frequency[members], offset)
        once = FamilyRows(replace(whole, rows=self.rows.function.rows[members]))
        predictors = Combinations(np.zeros(len(members)), offset[members, None], whole.factors.Z)
        by_cavity = np.empty(len(self.frequency))
        by_cavity[members] = Cavities(whole, predictors, once).averaged(one, spread)

        members, copy = self._members(self._main.codes[rows])
        less_one = self.frequency[members] - (members == rows[copy])
        without = self._function(members, copy, less_one, offset)
        of_levels, of_others = (
            Hermite.of(own).by_level(own.whitened(one), spread) for own in (whole, without)
        )
        exact = of_levels[level_of_row] - of_others + self.rows.log_constants[rows]
        return exact - by_cavity[rows]

    @cached_property
    def _by_level(self) -> tuple[IntArray, IntArray]:
        """The rows in the order of their levels, and where each level starts."""
        codes = self._main.codes
        return np.argsort(codes, kind="stable"), np.append(0, np.cumsum(np.bincount(codes)))

    def _members(self, levels: IntArray) -> tuple[IntArray, IntArray]:
        """The rows of each of some levels in turn, and for each row which turn that is."""
        order, starts = self._by_level
        sizes = np.diff(starts)[levels]
        turn = np.repeat(np.arange(len(levels)), sizes)
        within = np.arange(len(turn)) - (np.cumsum(sizes) - sizes)[turn]
        return order[starts[levels][turn] + within], turn

    def _function(
        self, members: IntArray, codes: IntArray, weight: FloatArray, offset: FloatArray
    ) -> GeneralisedMixed:
        """A model of one factor, whose only column is the offset."""
        function, main = self.rows.function, self._main
        levels = pd.RangeIndex(codes[-1] + 1)
        factor = replace(main, levels=levels, codes=codes, Z=main.Z[members])
        X = Columns(np.ones(len(members)), offset[members, None], np.zeros(1))
        rows = replace(function.rows[members], weight=weight)
        return replace(function, rows=rows, X=X, factors=Factors([factor]))
