"""Matrix factorisations."""

import itertools

import numpy as np
import pytest
import torch
from support import assert_share_of_largest, refused

import aclnn_py as acl
from aclnn_py import ops

OPERATORS = {
    "inverse": lambda x: [ops.inverse(x)],
    "slogdet": ops.slogdet,
    "logdet": lambda x: [ops.logdet(x)],
    "triangular_solve": lambda x: ops.triangular_solve(x, x),
    "qr": ops.linalg_qr,
    "svd": lambda x: ops.svd(x, True),
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def rank_deficient(n):
    """A batch: constant, of rank 2, with repeated columns, and zero."""
    rng = np.random.default_rng(n)
    factors = rng.integers(-3, 4, (2, n, 2))
    repeated = rng.normal(size=(n, n))[:, np.arange(n) // 2]
    kinds = [np.ones((n, n)), factors[0] @ factors[1].T, repeated, np.zeros((n, n))]
    return np.array(kinds, np.float32)


def assert_orthonormal(vectors):
    assert abs(vectors.mT @ vectors - np.eye(vectors.shape[-1])).max() < 2e-7


def assert_rebuilds(product, x):
    errors = np.linalg.norm(product - x, axis=(-2, -1))
    assert (errors <= 2e-7 * np.linalg.norm(x, axis=(-2, -1))).all()


def test_qr_of_rank_deficient_matrices_of_every_size():
    for x in map(rank_deficient, range(2, 201)):
        q, r = (each.astype(np.float64) for each in ops.linalg_qr(x))
        assert_orthonormal(q)
        assert not np.tril(r, -1).any()
        assert_rebuilds(q @ r, x)


def test_svd_of_rank_deficient_matrices_of_every_size():
    for x in map(rank_deficient, range(2, 201)):
        sigma, u, v = (each.astype(np.float64) for each in ops.svd(x))
        assert_orthonormal(u)
        assert_orthonormal(v)
        assert_rebuilds(u * sigma[:, None] @ v.mT, x)


def test_lapack_has_enough_work_space_for_every_shape(capfd):
    """It takes other paths as a matrix gets longer, and complains if one is short of space."""
    for shape in itertools.product([1, 2, 25, 33, 60, 140], repeat=2):
        x = normal(*shape)
        exact = np.linalg.svdvals(x.astype(np.float64))
        np.testing.assert_allclose(ops.svd(x, False, False)[0], exact, rtol=2e-7)
        for is_full in (False, True):
            sigma, u, v = (each.astype(np.float64) for each in ops.svd(x, is_full))
            q, r = (each.astype(np.float64) for each in ops.qr(x, not is_full))
            assert_rebuilds(u[:, : len(sigma)] * sigma @ v[:, : len(sigma)].T, x)
            assert_rebuilds(q @ r, x)
            for vectors in (u, v, q):
                assert_orthonormal(vectors)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_solvers_at_a_size_that_is_split_into_blocks(dtype):
    a = normal(150, 150, dtype=dtype) + 30 * np.eye(150)[::-1]
    a += 1j * a.real.T if dtype == np.complex128 else 0
    np.testing.assert_allclose(ops.inverse(a) @ a, np.eye(150), atol=1e-13)
    np.testing.assert_allclose(ops.slogdet(a), np.linalg.slogdet(a), rtol=1e-12)
    x, _ = ops.triangular_solve(a[:, :7], a[::-1])
    np.testing.assert_allclose(np.triu(a[::-1]) @ x, a[:, :7], atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(70, 150), (150, 70), (560, 530)])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_in_blocks_gives_numpys_factors(mode, shape, dtype):
    x = normal(*shape, dtype=dtype)
    x += 1j * x.real[::-1] if dtype == np.complex128 else 0
    for ours, theirs in zip(ops.qr(x, mode == "reduced"), np.linalg.qr(x, mode), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-11)


def test_subnormal_pivots():
    a, b, tiny = np.array([[1.0, 2], [4, 3]]), np.array([[7.0], [6]]), 2.0**-1060
    np.testing.assert_allclose(ops.slogdet(a * tiny), [-1, np.log(5) + 2 * np.log(tiny)])
    np.testing.assert_allclose(ops.triangular_solve(b * tiny, a * tiny)[0], [[3], [2]])


def test_a_nan_reaches_the_determinant_from_anywhere():
    x = np.where(np.eye(9).reshape(9, 3, 3), np.nan, np.diag([0.0, 1, 2]))
    assert np.isnan([*ops.slogdet(x), ops.logdet(x)]).all()


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("n", [3, 70])
def test_a_flawed_matrix_is_silent_and_spoils_no_other(name, n, capfd):
    limits = np.finfo(np.float32 if name == "svd" else np.float64)
    sound = normal(n, n, dtype=limits.dtype)
    flaws = np.nan, np.inf, -np.inf, limits.max, limits.smallest_subnormal, 0
    places = sound > 1, np.eye(n, dtype=bool), sound == sound[-1, 0], True
    x = [np.where(place, flaw, sound) for flaw in flaws for place in places]
    results = OPERATORS[name](np.array([*x, sound], limits.dtype))
    for last, alone in zip(results, OPERATORS[name](sound), strict=True):
        assert last[-1].tobytes() == alone.tobytes()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", OPERATORS)
def test_bytes_do_not_depend_on_the_threads(name):
    x = normal(6, 141, 141, dtype=np.float32 if name == "svd" else np.float64)
    results = set()
    for threads in (1, 3):
        with acl.configure(threads=threads):
            results.add(b"".join(each.tobytes() for each in OPERATORS[name](x)))
    assert len(results) == 1


def test_bytes_do_not_depend_on_where_the_workspace_starts():
    x = acl.tensor(normal(67, 67, dtype=np.float64))
    q, r = acl.empty(x.shape, np.float64), acl.empty(x.shape, np.float64)
    size, executor = acl.ffi.new("uint64_t *"), acl.ffi.new("aclOpExecutor **")
    results = set()
    for shift in (0, 1, 8, 16, 40):
        arguments = x.handle, 0, q.handle, r.handle, size, executor
        acl.check(acl.lib.aclnnLinalgQrGetWorkspaceSize(*arguments))
        workspace = acl.empty(size[0] + shift, np.uint8)
        address = acl.ffi.cast("void *", workspace.address + shift)
        with acl.configure(checks="off"):
            acl.check(acl.lib.aclnnLinalgQr(address, size[0], executor[0], acl.ffi.NULL))
            acl.check(acl.lib.aclrtSynchronizeDevice())
        results.add(q.numpy().tobytes() + r.numpy().tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    "operator, shape",
    [
        (ops.slogdet, (46_341, 46_341)),
        (lambda x: ops.linalg_qr(x, 2), (2**31, 1)),
        (lambda x: ops.svd(x, False, False), (2, 2**30)),
    ],
)
def test_sizes_past_the_integers_of_lapack_are_refused(operator, shape):
    with refused("size-overflow"):
        operator(torch.ones(1).expand(shape))


@pytest.mark.parametrize("shape, rank", [((3, 90, 70), 70), ((40, 130), 5), ((300, 2), 1)])
def test_svd_gives_orthonormal_vectors_whatever_the_rank(shape, rank):
    factors = torch.randint(-3, 4, (*shape[:-1], rank)), torch.randint(-3, 4, (rank, shape[-1]))
    x = (factors[0] @ factors[1]).float()
    results = ops.svd(x, True)
    assert_share_of_largest(results[:1], [torch.linalg.svdvals(x.double())], 1e-7)
    sigma, u, v = (torch.from_dlpack(each).double() for each in results)
    count = sigma.shape[-1]
    assert_share_of_largest(
        [u[..., :count] * sigma[..., None, :] @ v[..., :count].mT], [x.double()], 3e-7
    )
    for vectors in (u, v):
        identity = torch.eye(vectors.shape[-1]).double().expand_as(vectors)
        assert_share_of_largest([vectors.mT @ vectors], [identity], 2e-7)


@pytest.mark.parametrize("flaw", [np.nan, np.inf])
def test_svd_of_a_matrix_that_is_not_finite_is_nan(flaw):
    x = np.stack([np.eye(3), np.eye(3)]).astype(np.float32)
    x[0, 0, 1] = flaw
    np.testing.assert_array_equal(ops.svd(x)[0], [[np.nan] * 3, [1] * 3])
