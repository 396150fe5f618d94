"""The generator, and the distributions at sizes that generated cases do not reach."""

import math

import numpy as np
import pytest
import torch
from support import assert_same, bfloat16, refused, rounded, widened

import aclnn_py as acl
from aclnn_py import ops

COUNT = 200_000
WORD = 2**32 - 1


def philox(counter, key):
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = second >> 32 ^ b ^ k0, second & WORD, first >> 32 ^ d ^ k1, first & WORD
        k0, k1 = k0 + 0x9E3779B9 & WORD, k1 + 0xBB67AE85 & WORD
    return [a, b, c, d]


def stream(seed, offset, blocks):
    key = seed & WORD, seed >> 32
    return np.ravel([philox((i, 0, offset & WORD, offset >> 32), key) for i in range(blocks)])


def test_the_model_gives_the_published_known_answers():
    """They come with Random123, the library of the generator's authors."""
    assert philox([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox([WORD] * 4, [WORD] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    pi = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0]
    assert philox(pi[:4], pi[4:]) == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize(("seed", "offset"), [(0, 0), (0x299F31D0A4093822, 0x0370734413198A2E)])
def test_the_generator_is_the_model(seed, offset, isa):
    words = stream(seed, offset, 320)
    high_words = ops.inplace_random(np.empty(640, np.int64), 0, 2**32, seed, offset)
    np.testing.assert_array_equal(high_words, words[1::2])
    bits = np.unpackbits(ops.dropout_gen_mask([1280], 0.25, seed, offset), bitorder="little")
    np.testing.assert_array_equal(bits, words >= 2**30)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
@pytest.mark.parametrize("count", [5, 1283])
def test_a_uniform_value_is_its_word_rounded_once(count, dtype, isa):
    exact = -3 + 10 * ((stream(7, 2**33, 321)[:count] + 0.5) / 2**32)
    below = float(np.nextafter(dtype(7), dtype(0)))
    drawn = ops.inplace_uniform(np.empty(count, dtype), -3, 7, 7, 2**33)
    assert_same(drawn, rounded(np.minimum(exact, below), dtype))


DRAWS = {
    "uniform": lambda x, *seed: ops.inplace_uniform(x, 0, 1, *seed),
    "normal": lambda x, *seed: ops.inplace_normal(x, 0, 1, *seed),
    "random": lambda x, *seed: ops.inplace_random(x, 0, 1000, *seed),
    "bernoulli": lambda x, *seed: ops.inplace_bernoulli(x, 0.5, *seed),
    "dropout": lambda x, *seed: ops.dropout(x, 0.5, True, *seed)[0],
    "multinomial": lambda x, *seed: ops.multinomial(x, 300, False, *seed),
    "randperm": lambda x, *seed: ops.randperm(x.size, *seed),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", DRAWS)
def test_threads_and_strides_change_nothing(name, dtype):
    with acl.configure(threads=1):
        expected = DRAWS[name](np.ones((301, 503), dtype), 7, 12)
    with acl.configure(threads=3):
        actual = DRAWS[name](np.ones((1006, 301), dtype)[::-2].T, 7, 12)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", DRAWS)
def test_neighbouring_seeds_offsets_and_elements_are_uncorrelated(name):
    """torch_npu moves the offset on by about 10 for a whole tensor."""
    seeds = [(7, 0), (8, 0), (7, 1), (7, 12)]
    draws = [DRAWS[name](np.ones((100, 1000), np.float32), *seed).ravel() for seed in seeds]
    shifted = [np.roll(draws[0], lag) for lag in (1, 2, 4, 12, 48, 512)]
    correlations = np.corrcoef(draws + shifted) - np.eye(10)
    assert np.abs(correlations).max() < 5 / math.sqrt(draws[0].size)


def assert_frequencies(counts, probabilities):
    """Pearson's statistic lies within 5 standard deviations of its mean."""
    expected = np.sum(counts) * np.broadcast_to(probabilities, np.shape(counts))
    freedom = len(counts) - 1
    assert np.sum((counts - expected) ** 2 / expected) < freedom + 5 * math.sqrt(2 * freedom)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_normal_values_fill_equally_likely_bins_and_the_tails(dtype, isa):
    x = widened(ops.inplace_normal(np.empty(5 * COUNT, dtype), 2, 3, 1, 0))
    units = torch.special.ndtr(torch.from_numpy((x - 2) / 3)).numpy()
    assert_frequencies(np.histogram(units, 200, (0, 1))[0], 1 / 200)
    edges = np.array([0, 2e-5, 1e-3, 1 - 1e-3, 1 - 2e-5, 1])
    assert_frequencies(np.histogram(units, edges)[0], np.diff(edges))


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 0), (128, 131)])
def test_rounding_never_reaches_the_upper_bound(dtype, low, high):
    x = widened(ops.inplace_uniform(np.empty(COUNT, dtype), low, high, 1, 0))
    assert low <= x.min() < x.max() < high


def test_whole_numbers_stay_in_range_where_the_dtype_has_gaps():
    x = ops.inplace_random(np.empty(1000, np.float16), 4097, 4112, 1, 0)
    assert set(x) == {4100, 4104, 4108}
    with refused("attribute-range"):
        ops.inplace_random(x, 4097, 4100, 1, 0)


def test_every_permutation_is_equally_likely():
    orders = [tuple(ops.randperm(4, 5, offset)) for offset in range(2400)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert_frequencies(counts, 1 / 24)


def test_pairs_without_replacement_have_their_exact_probabilities():
    weights = np.array([0.1, 0.2, 0.3, 0.4])
    first, second = ops.multinomial(np.tile(weights, (COUNT // 4, 1)), 2, False, 1, 0).T
    counts, is_pair = np.bincount(4 * first + second, minlength=16), np.eye(4).ravel() == 0
    assert not counts[~is_pair].any()
    assert_frequencies(counts[is_pair], np.outer(weights / (1 - weights), weights).ravel()[is_pair])


@pytest.mark.parametrize("scale", [5e-324, 5e307])
def test_weights_may_be_of_any_size(scale):
    drawn = ops.multinomial(np.array([1, 0, 3]) * scale, 4000, True, 1, 0)
    assert_frequencies(np.array([np.sum(drawn == 0), np.sum(drawn == 2)]), [0.25, 0.75])
    assert 1 not in drawn


def test_dropout_is_its_two_halves():
    x = np.arange(1, 1001, dtype=np.float32).reshape(8, 125)
    out, mask = ops.dropout(x, 0.75, True, 3, 4)
    np.testing.assert_array_equal(ops.dropout_gen_mask_v2([1000], 0.75, 3, 4, "float16"), mask)
    np.testing.assert_array_equal(ops.dropout_do_mask(x, mask, 0.75), out)
    np.testing.assert_array_equal(ops.dropout_backward(x, mask, 4), out)


@pytest.mark.parametrize("p", [0, 0.1, 0.5, 0.9, 1])
@pytest.mark.parametrize("count", [144, 70_001])
def test_bernoulli_keeps_what_a_dropout_mask_keeps(p, count):
    """torch_npu makes a dropout in place with Bernoulli, and any other with a mask."""
    x, seed = np.ones(count, np.float32), (2, 12)
    masks = [
        ops.dropout_gen_mask([count], p, *seed),
        ops.dropout_gen_mask_v2([count], p, *seed, np.float32),
        ops.dropout(x, p, True, *seed)[1],
    ]
    chances = np.full(count, 1.0 - p)
    draws = [
        ops.bernoulli(x, 1.0 - p, *seed),
        ops.bernoulli_tensor(x, chances, *seed),
        ops.inplace_bernoulli(x.astype(np.float16), 1.0 - p, *seed),
        ops.inplace_bernoulli_tensor(x.astype(np.float64), chances, *seed),
    ]
    for kept in (*(np.unpackbits(each, count=count, bitorder="little") for each in masks), *draws):
        np.testing.assert_array_equal(kept, draws[0])
    assert abs(draws[0].mean() - (1 - p)) <= 4 * math.sqrt(p * (1 - p) / count)
