"""A hash of the responses, which tells whether two fits saw the same data.

It is the sum of the rows' hashes, modulo 2**64. So it is the same in any order of the rows, the
checksums of chunks add up, and a row with a frequency of 3 counts as three rows. Saved fits hold
it, so its value for given data must never change.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesfit._data.batch import Batch
from bayesfit._numeric import FloatArray, slices

CHECKSUM_MODULUS = 2**64
"""Where NumPy's unsigned integers wrap around."""
_BLOCK_ROWS = 2**15
"""Rows hashed at once. Their 256 kB stay in the processor's cache for all the steps."""


def checksum(batch: Batch, is_binary: bool) -> int:
    """The checksum of y, together with its trials and censoring."""
    y = _as_numbers(batch)
    frequency = batch.get("frequency")
    if is_binary:
        # Zero hashes to zero, so all that counts is the number of ones.
        ones = y @ y if frequency is None else y @ frequency
        return int(ones) * _HASH_OF_ONE % CHECKSUM_MODULUS

    total = 0
    for rows in slices(batch.size, _BLOCK_ROWS):
        hashes = _hash_in_place(_one_number_each(y[rows], batch, rows))
        if frequency is not None:
            hashes = hashes.T * frequency[rows].astype(np.uint64)  # a table's rows go last
        total += int(hashes.sum())
    return total % CHECKSUM_MODULUS


def _as_numbers(batch: Batch) -> FloatArray:
    """y, with a label replaced by a hash of its text, since its code differs between chunks."""
    y = batch.y
    if y.levels is None:
        return y.values
    texts = np.array([str(label) for label in y.levels], object)
    return pd.util.hash_array(texts).astype(float)[y.values]


def _one_number_each(y: FloatArray, batch: Batch, rows: slice) -> FloatArray:
    """y + pi (trials - 1) + e censored, as a new array.

    The irrational factors keep different counts apart. One trial without censoring adds nothing,
    so it is the same whether those inputs were given or left out.
    """
    trials = batch.get("trials")
    censored = batch.get("censored")
    # Adding 0.0 makes the copy, and turns -0.0 into 0.0.
    shift = 0.0 if trials is None else np.pi * (trials[rows] - 1)
    combined = y + shift
    if censored is not None:
        combined = combined + np.e * censored[rows]
    return combined


def _hash_in_place(values: FloatArray) -> NDArray[np.uint64]:
    """Mix each float's bits by shift, multiply, shift, with a multiplier from MurmurHash3."""
    bits = np.ascontiguousarray(values, dtype=float).view(np.uint64)
    bits ^= bits >> 33
    bits *= 0xFF51AFD7ED558CCD
    bits ^= bits >> 29
    return bits


_HASH_OF_ONE = int(_hash_in_place(np.ones(1))[0])
