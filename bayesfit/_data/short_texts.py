"""Numbering a long column of ids, which are short texts with many distinct values.

pandas keeps text in Arrow's format: the bytes of all the rows, and where each row starts. Padded to
one length, a text is a few 64-bit *words*, which NumPy can hash, compare and sort.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesfit._data.hashing import MULTIPLIER, ROWS_AT_ONCE, into_buckets, with_strays
from bayesfit._numeric import IntArray, slices

LEAST_ROWS = 500_000
"""With fewer, pandas' hash table stays in the processor's cache, and pandas is about as quick."""
SAMPLED_ROWS = 2**14
"""The random rows from which it is judged whether there are many distinct texts."""
LEAST_DISTINCT_SHARE = 0.9
"""Of those rows, which takes about 80,000 distinct texts. With fewer, pandas is as quick."""
LONGEST = 40
"""In bytes, which is enough for a UUID. Every text is padded to the longest."""
WORD = 8
"""The bytes of a word."""
PADDING = 0xFF
"""A byte that UTF-8 never uses, so that padded texts are equal only if the texts are."""
MOST_BUCKET_BITS = 24
"""Of the number of a text's bucket. Of a million distinct texts, 3% are then strays."""


class ShortTexts:
    """A Series of text without missing values, read as words."""

    def __init__(self, values: pd.Series, texts: Any, offsets: IntArray, longest: int) -> None:
        self.values = values
        self.starts = offsets[:-1]
        self.ends = offsets[1:]
        width = WORD * max(1, int(np.ceil(longest / WORD)))
        *_, buffer = texts.buffers()
        letters = np.frombuffer(buffer, np.uint8)[offsets[0] : offsets[-1]]
        letters = np.append(letters, np.zeros(width, np.uint8))
        # Entry i holds the `width` bytes from byte i on, so the entries overlap.
        self.windows = np.ndarray(len(letters) - width + 1, f"V{width}", letters, strides=1)
        is_padding = np.arange(width) >= np.arange(width + 1)[:, None]
        self.padding_by_length = (PADDING * is_padding).astype(np.uint8).view(np.uint64)

    @classmethod
    def of(cls, values: Any) -> Self | None:
        """None for other values, and for those that pandas would number as quickly."""
        is_in_arrow = isinstance(getattr(values, "array", None), pd.arrays.ArrowStringArray)
        if not is_in_arrow or len(values) < LEAST_ROWS:
            return None
        sample = values.iloc[np.random.default_rng(0).integers(len(values), size=SAMPLED_ROWS)]
        if sample.nunique() < LEAST_DISTINCT_SHARE * len(sample):
            return None
        chunks = values.array.__arrow_array__()
        if chunks.null_count or chunks.type != "large_string":
            return None
        texts = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        _, buffer, _ = texts.buffers()
        offsets = np.frombuffer(buffer, np.int64, len(texts) + 1, WORD * texts.offset)
        parts = slices(len(texts), ROWS_AT_ONCE)
        longest = max(np.diff(offsets[part.start : part.stop + 1]).max() for part in parts)
        return cls(values, texts, offsets, longest) if longest <= LONGEST else None

    def factorize(self) -> tuple[IntArray, Any]:
        """Each row's code, and the distinct texts in sorted order."""
        codes, examples = into_buckets(self._hashes(), MOST_BUCKET_BITS)
        strays = self._strays(codes, examples)
        codes, examples = with_strays(codes, examples, strays, self.values.array.take(strays))
        order = self._sort_order(examples)
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order))
        for part in slices(len(codes), ROWS_AT_ONCE):
            codes[part] = rank.take(codes[part])
        return codes, self.values.array.take(examples[order])

    def _words(self, rows: slice | IntArray) -> NDArray[np.uint64]:
        """As rows by words."""
        starts = self.starts[rows]
        padding = self.padding_by_length.take(self.ends[rows] - starts, axis=0)
        unpadded = self.windows[starts - self.starts[0]].view(np.uint64)
        return unpadded.reshape(padding.shape) | padding

    def _hashes(self) -> NDArray[np.uint64]:
        hashes = np.zeros(len(self.starts), np.uint64)
        for part in slices(len(hashes), ROWS_AT_ONCE):
            own = hashes[part]
            for word in self._words(part).T:
                own += word
                own *= MULTIPLIER
                own ^= own >> 32
        return hashes

    def _strays(self, codes: IntArray, examples: IntArray) -> IntArray:
        """The rows whose text is not that of their code's example."""
        of_examples = self._words(examples)
        is_stray = np.zeros(len(codes), bool)
        for part in slices(len(codes), ROWS_AT_ONCE):
            differs = self._words(part) != of_examples.take(codes[part], axis=0)
            for in_word in differs.T:
                is_stray[part] |= in_word
        return np.flatnonzero(is_stray)

    def _sort_order(self, rows: IntArray) -> IntArray:
        """The order of UTF-8's bytes is that of the characters."""
        letters = self._words(rows).view(np.uint8) + 1  # the padding wraps round to 0
        words = letters.view(">u8").astype(np.uint64)  # the first letter is the highest byte
        return np.lexsort(words.T[::-1])  # lexsort takes its main key last
