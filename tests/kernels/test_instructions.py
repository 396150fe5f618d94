"""Each instruction against NumPy. Every byte that it should leave alone is compared too."""

import ctypes
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, bfloat16, spacing, widened

import aclnn_py as acl

BYTES = 8192
DTYPES = {"float": np.float32, "half": np.float16, "bfloat16_t": bfloat16}
INTEGERS = np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64
DTYPES |= {f"{each.__name__}_t": each for each in INTEGERS}
REALS, WORDS = ["float", "half"], ["int16_t", "uint32_t"]
NUMBERS = [*REALS, "int32_t", "int16_t"]
COUNT = 301

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def library(build):
    return ctypes.CDLL(build("instructions.asc", "-shared", "-fPIC"))


@pytest.fixture
def call(library):
    def call(name, a, b, out, *numbers):
        tensors = [acl.tensor(each.view(np.uint8).copy()) for each in (a, b, out)]
        pointers = [ctypes.c_void_p(tensor.address) for tensor in tensors]
        assert library.run(name.encode(), *pointers, (ctypes.c_uint64 * 12)(*numbers)) == 0
        acl.synchronize()
        assert acl.findings() == []
        return tensors[2].numpy().view(out.dtype)

    acl.clear_findings()
    return call


def arrays(name, whole=False):
    """Two sources, and a target."""
    dtype, random = DTYPES[name], np.random.default_rng(7)
    shape = (3, BYTES // np.dtype(dtype).itemsize)
    if np.issubdtype(dtype, np.integer):
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return (random.integers(-9, 9, shape) if whole else random.normal(0, 2, shape)).astype(dtype)


def with_first(out, values):
    expected = out.copy()
    expected[: len(values)] = values
    return expected


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


AS_IN_NUMPY = """Abs Exp Reciprocal Sqrt Ceil Cos Cosh Floor Log Log10 Log2 Sin Sinh Tan Acos Asin
    Atan Tanh Trunc Sign"""
UNARY = {
    **{name: getattr(np, name.lower()) for name in AS_IN_NUMPY.split()},
    **{"Ln": np.log, "Round": np.rint, "Erf": np.vectorize(math.erf), "Sigmoid": sigmoid},
    "Relu": lambda x: np.maximum(x, 0),
    "Rsqrt": lambda x: x**-0.5,
    "Silu": lambda x: x * sigmoid(x),
}
FORMULAS = {
    **{name: (REALS, lambda a, b, out, f=f: f(a)) for name, f in UNARY.items()},
    "Add": (NUMBERS, lambda a, b, out: a + b),
    "Sub": (NUMBERS, lambda a, b, out: a - b),
    "Mul": (NUMBERS, lambda a, b, out: a * b),
    "Max": (NUMBERS, lambda a, b, out: np.maximum(a, b)),
    "Min": (NUMBERS, lambda a, b, out: np.minimum(a, b)),
    "Adds": (NUMBERS, lambda a, b, out: a + 3),
    "Muls": (NUMBERS, lambda a, b, out: a * 3),
    "Maxs": (NUMBERS, lambda a, b, out: np.maximum(a, 3)),
    "Mins": (NUMBERS, lambda a, b, out: np.minimum(a, 3)),
    "Duplicate": (NUMBERS, lambda a, b, out: np.full_like(a, 3)),
    "ArithProgression": (NUMBERS, lambda a, b, out: 3 + 2 * np.arange(len(a))),
    "CreateVecIndex": (NUMBERS, lambda a, b, out: 3 + np.arange(len(a))),
    "AddRelu": (REALS, lambda a, b, out: np.maximum(a + b, 0)),
    "SubRelu": (REALS, lambda a, b, out: np.maximum(a - b, 0)),
    "Div": (REALS, lambda a, b, out: a / b),
    "Fmod": (REALS, lambda a, b, out: np.fmod(a, b)),
    "Power": (REALS, lambda a, b, out: a**b),
    "MulAddDst": (REALS, lambda a, b, out: a * b + out),
    "FusedMulAdd": (REALS, lambda a, b, out: a * out + b),
    "FusedMulAddRelu": (REALS, lambda a, b, out: np.maximum(a * out + b, 0)),
    "Axpy": (REALS, lambda a, b, out: a * 3 + out),
    "LeakyRelu": (REALS, lambda a, b, out: np.where(a < 0, 3 * a, a)),
    "ClampMin": (REALS, lambda a, b, out: np.maximum(a, 3)),
    "ClampMax": (REALS, lambda a, b, out: np.minimum(a, 3)),
    "SwiGLU": (REALS, lambda a, b, out: a * b * sigmoid(2 * b)),
    "And": (WORDS, lambda a, b, out: a & b),
    "Or": (WORDS, lambda a, b, out: a | b),
    "Xor": (WORDS, lambda a, b, out: a ^ b),
    "Not": (WORDS, lambda a, b, out: ~a),
    "ShiftLeft": (WORDS, lambda a, b, out: a << 3),
    "ShiftRight": (WORDS, lambda a, b, out: a >> 3),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name in FORMULAS for dtype in FORMULAS[name][0]]
)
def test_an_elementwise_instruction(call, name, dtype):
    # Whole numbers, where a sum could cancel a rounded product.
    operands = arrays(dtype, whole="MulAdd" in name or name == "Axpy")
    result = call(f"{name} {dtype}", *operands, COUNT)
    np.testing.assert_array_equal(result[COUNT:], operands[2][COUNT:])
    given = operands[:, :COUNT]
    if dtype not in REALS:
        np.testing.assert_array_equal(result[:COUNT], FORMULAS[name][1](*given))
        return
    expected, info = FORMULAS[name][1](*widened(given)).astype(result.dtype), np.finfo(result.dtype)
    limits = {"rtol": 4 * float(info.eps), "atol": float(info.smallest_subnormal)}
    np.testing.assert_allclose(widened(result[:COUNT]), widened(expected), **limits)


def away_from_zero(x):
    return int(math.copysign(math.floor(abs(x) + Fraction(1, 2)), x))


ROUNDERS = [round, round, math.floor, math.ceil, away_from_zero, math.trunc]
ROUNDERS.append(lambda x: math.floor(x) | (x != math.floor(x)))
CASTS = """float half, float bfloat16_t, float float, float int32_t, float int16_t, float int64_t,
    half float, half int8_t, half uint8_t, half int32_t, bfloat16_t float, int32_t float,
    int8_t half, int64_t int32_t, int32_t int64_t"""


@pytest.mark.parametrize("mode", range(7))
@pytest.mark.parametrize("pair", [pair.strip() for pair in CASTS.split(",")])
def test_a_cast_rounds_as_its_mode_says(call, pair, mode):
    source, target = pair.split()
    a, out, to = arrays(source)[0], arrays(target)[2], DTYPES[target]
    if not np.issubdtype(a.dtype, np.integer):
        a[:12] = 0.5, 1.5, 2.5, -0.5, -2.5, 300, -300, 2049, 2051, 257, 259, 1e-6
        mode = mode or int(target == "int32_t")
    expected = []
    for value in map(Fraction, a[:COUNT].astype(object) if "int" in source else widened(a[:COUNT])):
        if np.issubdtype(to, np.integer):
            expected.append(min(max(ROUNDERS[mode](value), np.iinfo(to).min), np.iinfo(to).max))
        else:
            step = Fraction(
                1 if source == target and mode else float(spacing(np.float64(value), to))
            )
            expected.append(float(ROUNDERS[mode](value / step) * step))
    result = call(f"Cast {pair}", a, a, out, COUNT, mode)
    np.testing.assert_array_equal(result, with_first(out, np.array(expected).astype(to)))


def test_int4_is_packed_low_half_first(call):
    a, _, out = arrays("half", whole=True)
    nibbles = np.clip(a[:300], -8, 7).astype(ml_dtypes.int4).view(np.uint8) & 15
    packed = call("Cast half int4b_t", a, a, out.view(np.uint8), 300, 0)
    assert_same(packed, with_first(out.view(np.uint8), nibbles[::2] | nibbles[1::2] << 4))
    unpacked = call("Cast int4b_t half", packed, a, out, 300, 0)
    assert_same(unpacked, with_first(out, np.clip(a[:300], -8, 7)))


@pytest.mark.parametrize("form", ["bits float", "bits half", "lanes half", "kept float"])
def test_masks_and_strides_choose_the_lanes(call, form):
    a, b, out = arrays(form.split()[1])
    block, random = 32 // a.itemsize, np.random.default_rng(1)
    lanes = np.arange(8 * block)
    for _ in range(40):
        low, high = map(int, random.integers(0, 2**64, 2, np.uint64))
        low = low % len(lanes) + 1 if form.startswith("lanes") else low
        bits = (1 << low) - 1 if form.startswith("lanes") else low | high << 64
        chosen = lanes[[bool(bits >> int(lane) & 1) for lane in lanes]]
        repeats = int(random.integers(0, 6))
        blocks, steps = random.choice([1, 1, 2, 3], 3), random.choice([0, 3, 8, 8, 24], 3)
        expected = out.copy()
        for repeat in range(repeats):
            to, left, right = (
                (repeat * step + chosen // block * stride) * block + chosen % block
                for stride, step in zip(blocks, steps, strict=True)
            )
            expected[to] = a[left] - b[right]
        assert_same(call(form, a, b, out, low, high, repeats, *blocks, *steps), expected)


def test_the_other_ways_to_walk_lanes(call):
    a, b, out = arrays("float")
    assert_same(call("counter float", a, b, out, COUNT), with_first(out, (a - b)[:COUNT]))
    assert_same(call("shifted float", a, b, out, 64), with_first(out, np.r_[out[:8], out[:64]]))
    halves, expected = arrays("half")[0], out.copy()
    expected[:192].reshape(3, 64)[:, :50] = halves[:192].reshape(3, 64)[:, :50]
    assert_same(call("widened", halves, b, out, 50), expected)


def test_operators_cover_the_shortest_tensor(call):
    a, b, out = arrays("float")
    assert_same(call("operators float", a, b, out, 72), with_first(out, (a * b - b)[:72]))
    raw, packed = out.view(np.uint8), np.packbits((a < b)[:72], bitorder="little")
    assert_same(call("operator <", a, b, raw, 72), with_first(raw, packed))


@pytest.mark.parametrize("dtype", REALS)
def test_comparisons_and_selections(call, dtype):
    a, b, out = arrays(dtype, whole=True)
    lanes, raw = 256 // a.itemsize, out.view(np.uint8)
    a[5] = np.nan
    relations = np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal
    for mode, relation in enumerate(relations):
        packed = np.packbits(relation(a, b)[:384], bitorder="little")
        assert_same(call(f"Compare {dtype}", a, b, raw, 384, mode), with_first(raw, packed))
    noise = arrays("uint8_t")[0]
    bits = np.unpackbits(noise, bitorder="little").astype(bool)
    for mode, chosen in [(0, np.resize(bits[:lanes], COUNT)), (2, bits[:COUNT])]:
        expected = with_first(out, np.where(chosen, a[:COUNT], out[:COUNT]))
        assert_same(call(f"Select {dtype}", a, noise, out, COUNT, mode), expected)
    patterns = [(0, 2), (1, 2), (0, 4), (1, 4), (2, 4), (3, 4), (0, 1)]
    cases = [("", at + 1, a[first : 3 * lanes : step]) for at, (first, step) in enumerate(patterns)]
    for suffix, number, kept in [*cases, (" by bits", COUNT, a[:COUNT][bits[:COUNT]])]:
        expected = with_first(out, kept)
        expected[1000] = len(kept)
        assert_same(call(f"GatherMask{suffix} {dtype}", a, noise, out, number), expected)


@pytest.mark.parametrize("dtype", REALS)
def test_moves(call, dtype):
    a, b, out = arrays(dtype)
    block = 32 // a.itemsize
    places = arrays("uint32_t")[0] % 500
    gathered = call(f"Gather {dtype}", a, places * a.itemsize, out, COUNT)
    assert_same(gathered, with_first(out, a[2 * block + places[:COUNT]]))
    expected = out.copy()
    expected[: 32 * block].reshape(16, 2, block)[:, 0] = a[:16, None]
    assert_same(call(f"Brcb {dtype}", a, b, out), expected)
    for shape in [(1, 24), (5, 1), (1, 1), (5, 24)]:
        spread = np.broadcast_to(a[: math.prod(shape)].reshape(shape), (5, 24)).ravel()
        assert_same(call(f"BroadCast {dtype}", a, b, out, *shape), with_first(out, spread))
    unpadded = a[:80].reshape(5, 16)[:, :13].ravel()
    assert_same(call(f"UnPad {dtype}", a, b, out), with_first(out, unpadded))
    if dtype == "half":
        turned = a[:256].reshape(16, 16).T.ravel()
        assert_same(call("Transpose half", a, b, out), with_first(out, turned))


@pytest.mark.parametrize("dtype", REALS)
def test_reductions(call, dtype):
    a, b, out = arrays(dtype, whole=True)
    block, integers = 32 // a.itemsize, f"u{a.itemsize}"
    assert_same(call(f"ReduceSum {dtype}", a, b, out, COUNT), with_first(out, [a[:COUNT].sum()]))
    a[[200, 250]], a[[140, 290]] = 20, -20
    for name, index in [("Max", 200), ("Min", 140)]:
        result = call(f"Reduce{name} {dtype}", a, b, out, COUNT)
        assert (result[0], result.view(integers)[1]) == (a[index], index)
    rows, folds = a[: 24 * block].reshape(3, -1), {"Sum": np.sum, "Max": np.max, "Min": np.min}
    groups = {"Pair": 2, "Block": block, "Whole": 8 * block, "Repeat": 8 * block}
    for scope, group in groups.items():
        for fold in folds if scope in ("Block", "Whole") else ["Sum"]:
            expected, results = out.copy(), 8 * block // group
            for repeat, row in enumerate(rows[:, :43]):
                values = [folds[fold](row[at : at + group]) for at in range(0, 43, group)]
                expected[2 * results * repeat :][: len(values)] = values
            assert_same(call(f"{scope}Reduce{fold} {dtype}", a, b, out, 43), expected)
    matrix = a[:240].reshape(5, 48)
    assert_same(call(f"Sum {dtype}", a, b, out), with_first(out, matrix[:, :41].sum(1)))
    expected = with_first(out, matrix.cumsum(1).ravel())
    expected[512:560] = matrix[-1].cumsum()
    assert_same(call(f"CumSum {dtype}", a, b, out), expected)


@pytest.mark.parametrize(("name", "group"), [("Sort32", 32), ("Sort", 128)])
@pytest.mark.parametrize("dtype", REALS)
def test_sorts_put_the_highest_first(call, dtype, name, group):
    (a, _, out), labels = arrays(dtype, whole=True), arrays("uint32_t")[0]
    order = np.lexsort((-a[:128], np.arange(128) // group))
    result = call(f"{name} {dtype}", a, labels, out)
    assert_same(result[:128], a[order])
    assert_same(result.view(np.uint32)[512:640], labels[order])


@pytest.mark.parametrize("stops", [False, True])
def test_a_merge_may_stop_at_the_first_empty_list(call, stops):
    (a, _, out), labels = arrays("float"), arrays("uint32_t")[0]
    order = np.argsort(-a[:128], kind="stable")
    count = (a[:128] >= a[:128].reshape(4, 32).min(1).max()).sum() if stops else 128
    records = np.stack([a[order], labels[order].view(np.float32)], 1)[:count].ravel()
    expected = with_first(out, records)
    expected[1000] = count
    assert call("MrgSort float", a, labels, out, stops).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", REALS)
def test_copies_with_gaps(call, dtype):
    a, b, out = arrays(dtype)
    size = a.itemsize

    def copied(source, target, length):
        """Each of three rows, given where it starts and the step, in bytes."""
        expected = out.copy()
        for row in range(3):
            start, to = (first + row * step // size for first, step in (source, target))
            expected[to : to + length // size] = a[start : start + length // size]
        return expected

    assert_same(call(f"DataCopy {dtype}", a, b, out), copied((3, 96), (0, 192), 64))
    assert_same(call(f"DataCopy within {dtype}", a, b, out), copied((0, 96), (0, 192), 64))
    assert_same(call(f"DataCopy to_global {dtype}", a, b, out), copied((0, 96), (3, 192), 64))
    assert_same(call(f"DataCopyPad to_global {dtype}", a, b, out), copied((0, 64), (3, 28), 20))
    result = call(f"DataCopyPad {dtype}", a, b, out)
    out[: 192 // size].reshape(3, 2, -1)[:, 0] = 7
    assert_same(result, copied((3, 28), (2, 64), 20))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_atomics_and_fills(call, dtype):
    a, b, out = arrays(dtype)
    for number, fold in enumerate([np.add, np.maximum, np.minimum]):
        expected = with_first(out, np.r_[fold(a[:64], out[:64]), a[:64]])
        assert_same(call(f"atomics to_global {dtype}", a, b, out, number), expected)
    filled = call(f"InitGlobalMemory to_global {dtype}", a, b, out)
    assert_same(filled, with_first(out, [out[0], 3, 3, 3, 3, 3]))


def test_scalar_functions(call):
    a, b, out = arrays("int64_t")
    a[0] = 0b101000
    assert list(call("scalars", a, b, out)[:7]) == [3, 62, 58, 0b100001, 64, -3, 260]
