"""The tiled engine gives an element the same bytes wherever it lies."""

import subprocess
import sys

import numpy as np
import pytest
from support import HALVES, assert_same, rounded, spacing, widened

import aclnn_py as acl

inf, nan = np.inf, np.nan
# Around each vector width, the block, the tile, the 16-bit tables and a thread's piece.
EDGES = [4, 8, 16, 32, 64, 256, 512, 1024, 4096, 8192, 65536, 131072]
SIZES = sorted({1, 2, *(edge + step for edge in EDGES for step in (-1, 0, 1))})
CALLS = {
    "abs": lambda a, b, out=None: acl.ops.abs(a, out=out),
    "add": lambda a, b, out=None: acl.ops.add(a, b, out=out),
    "add_scaled": lambda a, b, out=None: acl.ops.add(a, b, 0.3, out=out),
    "cast": lambda a, b, out=None: acl.ops.cast(a, np.float16, out=out),
    "cosh": lambda a, b, out=None: acl.ops.cosh(a, out=out),
    "exp": lambda a, b, out=None: acl.ops.exp(a, out=out),
    "is_inf": lambda a, b, out=None: acl.ops.is_inf(a, out=out),
    "logaddexp": lambda a, b, out=None: acl.ops.logaddexp(a, b, out=out),
    "logical_or": lambda a, b, out=None: acl.ops.logical_or(a, b, out=out),
    "reciprocal": lambda a, b, out=None: acl.ops.reciprocal(a, out=out),
}


def operands(dtype, size):
    values = np.random.default_rng(0).standard_normal((2, size)) * 3
    values[:, ::7], values[0, 3::11] = 0, inf
    return values.astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
@pytest.mark.parametrize("name", CALLS)
def test_any_size_and_offset(name, dtype, isa):
    a, b = operands(dtype, SIZES[-1] + 1)
    whole = CALLS[name](a, b)
    for size in SIZES:
        memory = np.ones(size + 65, whole.dtype)
        CALLS[name](a[1 : size + 1], b[1 : size + 1], out=memory[1 : size + 1])
        expected = np.concatenate([np.ones(1), widened(whole[1 : size + 1]), np.ones(64)])
        assert memory.tobytes() == expected.astype(whole.dtype).tobytes(), size


@pytest.mark.parametrize("name", CALLS)
def test_any_layout_and_thread_count(name):
    a, b = operands(np.float32, 300 * 700).reshape(2, 300, 700)
    with acl.configure(threads=1):
        plain = CALLS[name](a, b)
    with acl.configure(threads=3):
        assert CALLS[name](a, b).tobytes() == plain.tobytes()
        assert CALLS[name](a.T, b.T.copy()).tobytes() == plain.T.tobytes()
        assert CALLS[name](a[::-2, ::3], b[::-2, ::3]).tobytes() == plain[::-2, ::3].tobytes()
        assert CALLS[name](a, b, out=np.empty_like(plain, order="F")).tobytes() == plain.tobytes()


@pytest.mark.parametrize("shift", [-513, -1, 1, 513])
def test_an_output_that_overlaps_its_input_is_still_right(shift):
    memory = np.arange(4000, dtype=np.float32)
    x, out = memory[1000:3000], memory[1000 + shift : 3000 + shift]
    expected = x + x[::-1]
    with acl.configure(checks="off"):
        acl.ops.add(x, x[::-1], out=out)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
def test_logaddexp_is_within_3_ulp(dtype, isa):
    random = np.random.default_rng(0)
    a = random.standard_normal(2**19) * 10.0 ** random.uniform(-3, 3, 2**19)
    b = a + random.standard_normal(2**19) * 10.0 ** random.uniform(-4, 2, 2**19)
    a, b = a.astype(dtype), b.astype(dtype)
    exact = np.logaddexp(widened(a), widened(b))
    scale = np.maximum(np.abs([exact, widened(a), widened(b)]).max(axis=0), 0.5)
    assert np.max(np.abs(widened(acl.ops.logaddexp(a, b)) - exact) / spacing(scale, dtype)) <= 3


@pytest.mark.parametrize("dtype", [np.float64, np.float32, *HALVES])
def test_logaddexp_is_exact_on_special_values(dtype, isa):
    special = np.array([inf, -inf, nan, 0, -0.0, 1, -1, 60000, -60000]).astype(dtype)
    a, b = np.meshgrid(special, special)
    involved = ~(np.isfinite(widened(a)) & np.isfinite(widened(b)))
    with np.errstate(invalid="ignore"):
        exact = rounded(np.logaddexp(widened(a), widened(b)), dtype)
    assert_same(acl.ops.logaddexp(a, b)[involved], exact[involved])


def random_view(random, shape, dtype):
    """Its axes lie in memory in any order, and some are reversed, spaced out or repeated."""
    order = random.permutation(len(shape))
    steps = random.choice([1, 1, 1, 1, 1, 1, -1, 2, 0], len(shape))
    extents = [max(1, n * abs(step)) for n, step in zip(shape, steps, strict=True)]
    memory = random.integers(-9, 9, [extents[axis] for axis in order]).astype(dtype)
    view = memory.transpose(np.argsort(order))[tuple(slice(None, None, s or 1) for s in steps)]
    return np.broadcast_to(view, shape)


@pytest.mark.parametrize("dtype", [np.int8, *HALVES, np.float32, np.int64, np.complex128])
def test_transposed_and_repeated_inputs(dtype, isa):
    random = np.random.default_rng(np.dtype(dtype).itemsize)
    for threads in [1, 3] * 12:
        extents = [1, 2, 3, 16, 17, 33, 64, 100, 257, 520, 1030]
        shape = [2**20]
        while np.prod(shape) > 300_000:
            shape = random.choice(extents, random.integers(2, 5)).tolist()
        a, b = random_view(random, shape, dtype), random_view(random, shape, dtype)
        margins = np.ones([*shape[:-1], shape[-1] + 2], dtype)
        with acl.configure(threads=threads):
            acl.ops.inplace_copy(margins[..., 1:-1], a)
            assert (acl.ops.add(a, b) == a + b).all()
            assert (acl.ops.cast(a, np.complex64) == a.astype(np.complex64)).all()
        assert (margins[..., 1:-1] == a).all()
        assert (margins[..., [0, -1]] == 1).all()


def test_streamed_rows_start_and_end_at_any_byte():
    x = np.random.default_rng(0).integers(0, 99, (4100, 4097), np.int8)
    memory = np.ones((4100, 4099), np.int8)
    acl.ops.neg(x, out=memory[:, 1:-1])
    np.testing.assert_array_equal(memory, np.pad(-x, [(0, 0), (1, 1)], constant_values=1))


@pytest.mark.parametrize("columns", [1025, 2049])
def test_outputs_too_large_for_the_cache(columns):
    """They are streamed, here from an odd address and with gaps between their rows."""
    rows = 2**22 // columns + 2
    x = np.random.default_rng(0).integers(-99, 99, (rows, columns)).astype(np.float32)
    memory = np.ones((rows, columns + 2), np.float32)
    out = memory[:, 1:-1]
    for call, expected in [
        (lambda: acl.ops.inplace_copy(out, x), x),
        (lambda: acl.ops.inplace_fill_scalar(out, 3), 3),
        (lambda: acl.ops.inplace_copy(out, x[0]), x[0]),
        (lambda: acl.ops.inplace_copy(out, np.asfortranarray(x)), x),
        (lambda: acl.ops.add(x, x[1], out=out), x + x[1]),
        (lambda: acl.ops.cast(x.astype(np.int8), np.float32, out=out), x),
        (lambda: acl.ops.neg(x.astype(np.float16), out=out), -x),
    ]:
        call()
        assert (out == expected).all()
        assert (memory[:, [0, -1]] == 1).all()


def test_the_stated_stack_is_enough():
    script = """
import threading, numpy as np, aclnn_py as acl
def work():
    for dtype in (np.float16, np.float32):
        x = np.ones((300, 500), dtype).T
        acl.ops.add(x, x.astype(np.int8), out=np.empty(x.shape, np.float64))
        acl.ops.softmax(x, 0), acl.ops.amax(x, [0], False), acl.ops.sort(x), acl.ops.mm(x[:5], x.T)
    print("done")
threading.stack_size(512 << 10)
threading.Thread(target=work).start()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "done\n", result.stderr
