"""Products large enough for blocks and threads, OpenBLAS, and what devices were seen to do."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support import HALVES, bfloat16, refused, socs, spacing, widened

import aclnn_py as acl

ops = acl.ops
rng = np.random.default_rng(0)
KEEP_DTYPE, ALLOW_LESS, USE_FLOAT16, USE_HF32 = range(4)


def small_integers(*shape, dtype=np.float32):
    """Their products are exact in float32, in any order."""
    return rng.integers(-3, 4, shape).astype(dtype)


# Few rows, few columns and packed panels, each with several blocks along every axis that it cuts.
EXTENTS = [(1, 4200, 300), (7, 600, 2100), (530, 700, 3), (1100, 70, 40), (200, 1100, 390)]


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("m", "k", "n"), EXTENTS)
def test_blocks_cover_a_large_product(m, k, n, order, dtype):
    a, b, bias = small_integers(m, k), small_integers(k, n), small_integers(n)
    out = np.empty((m, n), np.float32, order)
    ops.addmm(bias.astype(dtype), a.astype(dtype), b.astype(dtype, order), 2, -1, out=out)
    np.testing.assert_array_equal(out, 2 * bias - a @ b)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "gaps": lambda m: np.repeat(m, 2, 1)[:, ::2],
}


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
@pytest.mark.parametrize("left", LAYOUTS)
@pytest.mark.parametrize("right", LAYOUTS)
def test_every_edge_of_a_strip_and_a_panel(left, right, dtype, isa):
    for m in (*range(1, 22), 33):
        k, n = rng.choice([1, 3, 7, 8, 17, 37, 257]), rng.choice([9, 16, 23, 40, 48, 64, 79, 130])
        a, b, addend = small_integers(m, k), small_integers(k, n), small_integers(m, n)
        factors = LAYOUTS[left](a.astype(dtype)), LAYOUTS[right](b.astype(dtype))
        out = ops.addmm(addend.astype(dtype), *factors, 2, -1, out=np.empty_like(addend))
        np.testing.assert_array_equal(out, 2 * addend - a @ b)


@pytest.mark.parametrize(
    ("left", "right"),
    [(-130, 100), (100, -130), (-70, -70), (-56, -56), (-57, -56), (-126, 14), (0, 0)],
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_bfloat16_products_keep_subnormal_factors_and_sums(left, right, order, isa):
    """An instruction for pairs of them would not."""
    a, b = small_integers(37, 650) * 2.0**left, small_integers(650, 70) * 2.0**right
    out = np.empty((37, 70), np.float32)
    ops.mm(a.astype(bfloat16, order), b.astype(bfloat16, order), out=out)
    np.testing.assert_array_equal(out, widened(a) @ widened(b))


def test_a_bfloat16_row_has_the_same_bytes_whatever_the_other_rows_and_the_layouts(isa):
    a, b = (rng.standard_normal(shape).astype(bfloat16) for shape in ((40, 700), (700, 150)))

    def product(a, b):
        return ops.mm(a, b, out=np.empty((40, 150), np.float32))

    expected = product(a, b)
    for laid_out in LAYOUTS.values():
        np.testing.assert_array_equal(product(laid_out(a), laid_out(b)), expected)
    a[::3, ::50] = 1e-39
    np.testing.assert_array_equal(product(a, b)[1::3], expected[1::3])


def test_bfloat16_factors_may_repeat_along_the_sum(isa):
    a = np.broadcast_to(small_integers(20, 1, dtype=bfloat16), (20, 18))
    b = np.broadcast_to(small_integers(1, 33, dtype=bfloat16), (18, 33))
    np.testing.assert_array_equal(widened(ops.mm(a, b)), widened(a) @ widened(b))


@pytest.mark.parametrize("rows", [1, 6, 19])
@pytest.mark.parametrize("order", ["C", "F"])
def test_inf_and_nan_reach_their_own_rows_and_columns_only(rows, order, isa):
    a, b = small_integers(rows, 300), small_integers(300, 21)
    a[-1, -1], b[0, 3], b[-1, -1] = np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        expected = (widened(a)[..., None] * b).sum(1)
    unread = np.full((rows, 21), np.nan, np.float32)
    np.testing.assert_array_equal(ops.addmm(unread, a, np.asarray(b, order=order), 0, 1), expected)


@pytest.mark.parametrize(("m", "k", "n"), EXTENTS)
def test_bytes_do_not_depend_on_the_thread_count(m, k, n, isa):
    a, b = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
    results = set()
    for threads in (1, 3):
        with acl.configure(threads=threads, isa=isa):
            results.add(ops.mm(a, b).tobytes())
    (only,) = results
    np.testing.assert_allclose(np.frombuffer(only, np.float32), (a @ b).ravel(), atol=1e-3)


@pytest.mark.parametrize("rows", [1, 64])
def test_a_16_bit_weight_is_not_converted_whole(rows):
    x, weight = acl.empty((rows, 16384), np.float16), acl.empty((2048, 16384), np.float16)
    assert ops.mm.plan(x, weight.transpose()).workspace_size < 2048 * 16384 / 4


def test_a_long_dot_product_keeps_its_accuracy():
    tenths = np.broadcast_to(np.float32(0.1), 2**22)
    assert ops.dot(tenths, np.ones(2**22, np.float32)) == pytest.approx(2**22 / 10, rel=1e-6)


def run_python(code, **environment):
    prelude = "import os, numpy as np, aclnn_py as acl; x = np.ones((200, 200))\n"
    command = [sys.executable, "-c", prelude + code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_loading_blas_starts_no_thread_and_keeps_the_affinity():
    code = """
state = lambda: (len(os.listdir("/proc/self/task")), os.sched_getaffinity(0))
acl.ops.neg(x)
before = state()
print(acl.ops.mv(x, x[0])[0], state() == before)
"""
    done = run_python(code, ACLNN_SHIM_THREADS="1", OPENBLAS_NUM_THREADS="4")
    assert done.stdout == "200.0 True\n", done.stderr


def test_without_blas_floats_work_and_phase_1_explains_doubles(tmp_path):
    code = "y = x.astype('f'); print(acl.ops.mm(y, y)[0, 0]); acl.ops.mv.plan(x, x[0])"
    done = run_python(code, ACLNN_SHIM_BLAS=str(tmp_path / "absent.so"))
    assert done.stdout == "200.0\n"
    assert all(part in done.stderr for part in ("blas-missing", "scipy-openblas32", "absent.so"))


def test_blas_does_not_exit_a_process_that_is_short_of_memory():
    code = """
import resource
acl.ops.neg(x)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for spare in (45, 75, 105):
    resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), -1))
    try:
        print(acl.ops.mv(x, x[0])[0])
    except acl.AclError as error:
        print(error.rule, error.phase)
"""
    done = run_python(code, ACLNN_SHIM_THREADS="1")
    assert done.stdout == "blas-missing 1\n" * 2 + "200.0\n", done.stderr


def test_a_c_program_finds_blas_after_set_env(tmp_path):
    (tmp_path / "main.c").write_text("""
#include <acl/acl.h>
#include <aclnnop/aclnn_mv.h>
int main(void) {
    int64_t dims[] = {64, 64}, strides[] = {64, 1};
    aclTensor *x = aclCreateTensor(dims, 2, ACL_DOUBLE, strides, 0, ACL_FORMAT_ND, dims, 2, 0);
    aclTensor *v = aclCreateTensor(dims, 1, ACL_DOUBLE, strides + 1, 0, ACL_FORMAT_ND, dims, 1, 0);
    uint64_t size;
    aclOpExecutor *executor;
    return aclnnMvGetWorkspaceSize(x, v, v, 0, &size, &executor) != 0;
}""")
    script = """set -eu; . "$1/set_env.sh"
    cc main.c -I"$1/include" -L"$1/lib64" -lopapi -lnnopbase -lascendcl; ./a.out"""
    path = os.pathsep.join([os.path.split(sys.executable)[0], os.defpath])
    subprocess.run(
        ["bash", "-c", script, "", acl.home()], cwd=tmp_path, env={"PATH": path}, check=True
    )


@pytest.mark.parametrize("operator", [ops.matmul, ops.mm, ops.batch_mat_mul])
def test_products_take_the_three_short_floats_only(operator):
    shape = (1, 2, 2) if operator is ops.batch_mat_mul else (2, 2)
    for dtype in (np.float32, *HALVES):
        assert (operator(np.ones(shape, dtype), np.ones(shape, dtype)) == 2).all()
    for dtype in (np.float64, np.int8, np.int32, np.int64):
        with refused("dtype-unsupported"):
            operator(np.ones(shape, dtype), np.ones(shape, dtype))


@pytest.mark.parametrize("soc", socs(multiplies_float=False))
def test_older_socs_cannot_keep_float32(soc):
    x = np.ones((2, 2), np.float32)
    with acl.configure(soc=soc):
        with refused("cube-math-type") as caught:
            ops.matmul(x, x, cube_math_type=KEEP_DTYPE)
        assert "DT_FLOAT or mat2 dtype DT_FLOAT not support under keep type mode" in str(
            caught.value
        )
        with refused("dtype-unsupported"):
            ops.matmul(x.astype(bfloat16), x.astype(bfloat16))
        half = x.astype(np.float16)
        assert (ops.matmul(half, half, cube_math_type=KEEP_DTYPE) == 2).all()


def test_unequal_inner_extents_get_the_devices_message():
    with refused("shape-mismatch") as caught:
        ops.matmul(np.ones((2, 3), np.float32), np.ones((4, 2), np.float32))
    assert "The k-axis of the two inputs are different." in str(caught.value)


@pytest.mark.parametrize("threads", [1, 3])
def test_many_small_matrices_keep_their_places_in_the_batch(threads):
    a, b = small_integers(7, 1, 101, 10, 12), small_integers(3, 101, 12, 9)
    with acl.configure(threads=threads):
        np.testing.assert_array_equal(ops.matmul(a, b), a @ b)


def test_swapped_batch_axes_are_multiplied():
    a, b = small_integers(3, 2, 20, 5).swapaxes(0, 1), small_integers(5, 18)
    np.testing.assert_array_equal(ops.matmul(a, b), a @ b)


def good_bits(operator, mode):
    a, b = np.random.default_rng(1).standard_normal((2, 1, 64, 64), np.float32)
    exact = widened(a) @ widened(b)
    error = operator(a, b, cube_math_type=mode) - exact
    return -np.log2(np.linalg.norm(error) / np.linalg.norm(exact))


@pytest.mark.parametrize("operator", [ops.matmul, ops.batch_mat_mul])
def test_precision_drops_only_with_the_quirk_and_a_mode_that_allows_it(operator):
    assert min(good_bits(operator, mode) for mode in range(4)) > 22
    with acl.configure(quirks="reduced-precision-matmul"):
        assert good_bits(operator, KEEP_DTYPE) > 22
        assert good_bits(operator, ALLOW_LESS) == pytest.approx(12.7, abs=0.2)
        assert good_bits(operator, USE_HF32) == pytest.approx(12.7, abs=0.2)
        assert good_bits(operator, USE_FLOAT16) == pytest.approx(11.7, abs=0.2)


def test_mode_2_overflows_only_with_the_quirk_and_spares_the_addend():
    large, one = np.full((1, 1), 1e5, np.float32), np.ones((1, 1), np.float32)
    assert ops.matmul(large, one, cube_math_type=USE_FLOAT16) == 1e5
    with acl.configure(quirks="reduced-precision-matmul"):
        assert ops.matmul(large, one, cube_math_type=USE_FLOAT16) == np.inf
        assert ops.addmm(large, one, one, cube_math_type=USE_FLOAT16) == 100001


@pytest.mark.parametrize("dtype", HALVES)
def test_a_16_bit_result_is_rounded_once(dtype):
    a, b = small_integers(20, 1500) + 5, small_integers(1500, 20) + 5
    error = widened(ops.mm(a.astype(dtype), b.astype(dtype))) - a @ b
    assert (np.abs(error) <= spacing(widened(a @ b), dtype) / 2).all()


def test_a_singular_matrix_has_no_finite_inverse():
    assert not np.isfinite(ops.inverse(np.array([[1.0, 2.0], [2.0, 4.0]]))).any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("beta", [0, 1, -2])
def test_outer_products_of_long_rows(dtype, beta, isa):
    x, column, row = (small_integers(*shape, dtype=dtype) for shape in [(9, 75), (18,), (75,)])
    outer = np.outer(column[::2], row)
    np.testing.assert_array_equal(ops.ger(column[::2], row), outer)
    for addend in x, x[:1], x[:, :1]:
        actual = ops.addr(addend, column[::2], row, beta, 3)
        np.testing.assert_array_equal(actual, beta * addend + 3 * outer)
    in_place = acl.tensor(x)
    ops.inplace_addr(in_place, column[::2], row, beta, 3)
    np.testing.assert_array_equal(in_place, beta * x + 3 * outer)


@pytest.mark.parametrize("order", ["C", "F"])
def test_large_integer_products_wrap(order, isa):
    a, b = (rng.integers(-(2**31), 2**31, shape, np.int32) for shape in [(11, 700), (700, 37)])
    product = ops.einsum([np.asarray(a, order=order), np.asarray(b, order=order)], "ij,jk->ik")
    np.testing.assert_array_equal(product, a @ b)


@pytest.mark.parametrize("extreme", [-(2**31) - 1, -(2**31), 2**31 - 1, 2**31, 2**62])
def test_int64_products_are_exact_whether_or_not_the_factors_fit_32_bits(extreme, isa):
    a, b = (rng.integers(-(2**31), 2**31, (24, 24)) for _ in range(2))
    a[5, 7] = extreme
    for pair in ([a, b], [b, a]):
        np.testing.assert_array_equal(ops.einsum(pair, "ij,jk->ik"), np.matmul(*pair))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, *HALVES])
def test_a_dot_product_counts_every_piece(dtype, isa):
    a, b = small_integers(2, 40_003)
    actual = np.asarray(ops.dot(a.astype(dtype), b.astype(dtype)))
    assert actual == np.asarray(a @ b).astype(dtype)
