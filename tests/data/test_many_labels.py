"""The quick ways with many labels, against pandas and against one label at a time."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._data import hashing, lookalikes, short_texts

AWKWARD = ["", " ", "a", "a\0", "a\0\0", "A", "é", "\U0001f600", "\x7f", "abcdefgh", "abcdefghi"]


@pytest.fixture
def texts(monkeypatch):
    """Ids of one to three words, for which the quick way is taken although they are few."""
    pytest.importorskip("pyarrow")
    monkeypatch.setattr(short_texts, "LEAST_ROWS", 1)
    monkeypatch.setattr(short_texts, "LEAST_DISTINCT_SHARE", 0)
    labels = AWKWARD + [f"{'id_' * (j % 7)}{j}" for j in range(3000)]
    return pd.Series(labels * 12, dtype="string[pyarrow]").sample(frac=1, random_state=0)


@pytest.mark.parametrize("bits", [1, 24])
@pytest.mark.parametrize(
    "stored", [lambda s: s, lambda s: s.iloc[777:-5], lambda s: pd.concat([s.iloc[9:], s.iloc[:4]])]
)
def test_texts_get_the_codes_that_pandas_gives(texts, stored, bits, monkeypatch):
    monkeypatch.setattr(short_texts, "MOST_BUCKET_BITS", bits)
    codes, levels = short_texts.ShortTexts.of(stored(texts)).factorize()
    expected_codes, expected_levels = pd.factorize(stored(texts), sort=True)
    assert_array_equal(codes, expected_codes)
    assert list(levels) == list(expected_levels)


@pytest.mark.parametrize("extra", ["id_1", None, "x" * 100])
def test_a_fit_by_text_is_that_by_the_same_objects(texts, extra):
    texts.iloc[5] = extra
    y = np.random.default_rng(0).integers(2, size=len(texts))
    with pytest.warns(bf.FitWarning, match="differ only by case"):
        found, expected = (
            bf.fit(L.Bernoulli(), P.Beta(2, 2), y, by=keys, missing="drop").summary()
            for keys in (texts, texts.astype(object))
        )
    pd.testing.assert_frame_equal(found, expected)


def test_a_column_of_empty_texts_has_one_level(texts):
    codes, levels = short_texts.ShortTexts.of(texts.str.slice(0, 0)).factorize()
    assert not codes.any() and list(levels) == [""]


@pytest.mark.parametrize("bits", [1, 16])
def test_equal_pairs_share_a_number_and_no_others_do(bits, monkeypatch):
    monkeypatch.setattr(hashing, "MOST_PAIR_BITS", bits)
    a, b = np.random.default_rng(0).choice([0.5, 1, 1 + 1e-15, np.pi, 1e300], (2, 900))
    codes, examples = hashing.distinct_pairs(a, b)
    assert_array_equal([a[examples][codes], b[examples][codes]], [a, b])
    assert len(examples) == len(set(zip(a, b)))


@settings(max_examples=300)
@given(
    st.lists(st.text("aAe .\t\0\u0301\xe9\uff41\uff0e\u2019'\xdfs\xa8", max_size=3), unique=True)
)
def test_the_quick_check_clears_just_the_labels_that_look_distinct(labels):
    are_distinct = len({lookalikes._look(label) for label in labels}) == len(labels)
    has_separator = lookalikes.SEPARATOR in "".join(labels)
    assert lookalikes._look_distinct(labels) == (are_distinct and not has_separator)


def test_distinct_labels_are_not_spelt_one_by_one(monkeypatch):
    monkeypatch.setattr(lookalikes, "_look", None)
    with warnings.catch_warnings(action="error"):
        lookalikes.warn_of_lookalikes(pd.Index([f"Caf\xe9  {j}." for j in range(50)]))


@pytest.mark.parametrize("keys", [np.arange(1500)[::-1], 2 * np.arange(1500)])
def test_groups_of_one_row_have_scipys_likelihood(keys):
    rng = np.random.default_rng(0)
    n = rng.integers(1, 40, len(keys))
    k = rng.binomial(n, 0.2)
    order = np.argsort(keys)
    binomial = bf.fit(L.Binomial(), P.Beta(2, 3), k, trials=n, by=keys)
    assert_array_equal(binomial.mle.index.get_level_values(0), keys[order])
    assert_allclose(binomial.log_evidence, stats.betabinom.logpmf(k, n, 2, 3).sum(), 1e-12)
    poisson = bf.fit(L.Poisson(), P.Gamma(2, rate=3), k, exposure=n, by=keys)
    assert_allclose(poisson.log_evidence, stats.nbinom.logpmf(k, 2, 3 / (3 + n)).sum(), 1e-12)


@pytest.mark.parametrize("dtype", [object, "string[python]"])
def test_labels_that_differ_only_after_a_nul_are_different_groups(dtype):
    keys = pd.Series(["a\0x", "a\0y", "a\0y", "b"], dtype=dtype)
    mle = bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 0, 0, 1], by=keys).mle
    assert list(mle.index.get_level_values(0)) == ["a\0x", "a\0y", "b"]
    assert_array_equal(mle, [1, 0, 1])
