"""Finding the distinct values of a long column, a few times as fast as `pandas.factorize`.

pandas takes one row at a time to its hash table. Here each step is one operation on many rows. They
are put in buckets by a hash, and each is compared with one example from its bucket. The few that
differ from it, the *strays*, are left to pandas, so the result is exact whatever the hash.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesfit._numeric import FloatArray, IntArray, slices

MULTIPLIER = 0x9E3779B97F4A7C15
"""2^64 over the golden ratio. The top bits of a product with it depend on all those of a number."""
MOST_PAIR_BITS = 16
"""Of the number of a pair's bucket. Counts seldom make more than some thousands of pairs."""
ROWS_AT_ONCE = 2**15
"""The arrays that so many rows need on the way stay in the processor's cache."""


def distinct_pairs(a: FloatArray, b: FloatArray) -> tuple[IntArray, IntArray]:
    """Each row's number among the distinct pairs (a, b), and for each of those a row with it."""
    hashes = (a + np.pi * b).view(np.uint64)
    codes, examples = into_buckets(hashes, MOST_PAIR_BITS)
    strays = np.flatnonzero((a[examples].take(codes) != a) | (b[examples].take(codes) != b))
    return with_strays(codes, examples, strays, a[strays] + 1j * b[strays])


def into_buckets(hashes: NDArray[np.uint64], most_bits: int) -> tuple[IntArray, IntArray]:
    """Each row's number among the buckets in use, and a row from each. It overwrites `hashes`."""
    bits = min(most_bits, len(hashes).bit_length())
    hashes *= MULTIPLIER
    hashes >>= 64 - bits
    codes = hashes.view(np.int64)
    is_used = np.zeros(2**bits, bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used)
    numbers = np.empty(2**bits, np.int32)
    numbers[used] = np.arange(len(used))
    for part in slices(len(codes), ROWS_AT_ONCE):
        codes[part] = numbers.take(codes[part])
    return codes, _examples(codes, len(used))


def with_strays(
    codes: IntArray, examples: IntArray, strays: IntArray, values: Any
) -> tuple[IntArray, IntArray]:
    """Give new numbers to the rows whose `values` are not those of their bucket's example."""
    own_codes, distinct = pd.factorize(values, use_na_sentinel=False)
    codes[strays] = len(examples) + own_codes
    return codes, np.append(examples, strays[_examples(own_codes, len(distinct))])


def _examples(codes: IntArray, count: int) -> IntArray:
    """For each code, a row that has it."""
    examples = np.empty(count, np.intp)
    for part in slices(len(codes), ROWS_AT_ONCE):
        examples[codes[part]] = np.arange(part.start, part.stop)
    return examples
