"""What devices and clients were seen to do, and each gradient against autograd."""

import numpy as np
import pytest
from support import assert_same, refused, socs

import aclnn_py as acl

torch = pytest.importorskip("torch")
functional = torch.nn.functional
ops = acl.ops
ALL = [True] * 3


def normal(*shapes):
    torch.manual_seed(0)
    return [torch.randn(shape) for shape in shapes]


def autograd(function, inputs, *gradients):
    """The results and the gradients of all inputs, in float64."""
    leaves = [x.double().requires_grad_() for x in inputs]
    results = function(*leaves)
    results = results if isinstance(results, tuple) else (results,)
    return results, torch.autograd.grad(results, leaves, [g.double() for g in gradients])


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        theirs = theirs.detach().numpy()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6 * np.abs(theirs).max())


@pytest.mark.parametrize("soc", socs(mixes_norm_dtypes=False))
def test_some_socs_refuse_a_gamma_of_another_dtype(soc):
    x, gamma = np.full((2, 4), 3, np.float16), np.ones(4, np.float32)
    assert_same(ops.rms_norm(x, gamma)[0], np.ones((2, 4)))
    with acl.configure(soc=soc), refused("dtype-mismatch"):
        ops.rms_norm(x, gamma)


def test_an_rstd_past_its_allocation_is_a_fault():
    ffi, lib = acl.ffi, acl.lib
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    with acl.Device():
        ample, short = acl.empty((2, 4096), np.float32), acl.empty((16,), np.float32)

        def view(address, *shape):
            strides, data = [1] * len(shape), ffi.cast("void *", address)
            return lib.aclCreateTensor(
                shape, len(shape), lib.ACL_FLOAT, strides, 0, lib.ACL_FORMAT_ND, shape[:1], 1, data
            )

        x, gamma = view(ample.address, 4096, 1), view(ample.address + 4 * 4096, 1)
        rstd = view(short.address, 4096)
        assert lib.aclnnRmsNormGetWorkspaceSize(x, gamma, 1e-6, x, rstd, size, executor) == 0
        workspace = acl.empty((size[0],), np.uint8)
        address = ffi.cast("void *", workspace.address)
        assert lib.aclnnRmsNorm(address, size[0], executor[0], ffi.NULL) == 0
        for each in (x, gamma, rstd):
            lib.aclDestroyTensor(each)
        with pytest.raises(acl.DeviceFault, match="rstdOut") as caught:
            acl.synchronize()
        acl.reset_device()
    assert caught.value.status == 507035


@pytest.mark.parametrize(
    "shape", [(6, 3), (4, 3, 5), (2, 3, 4, 5), (2, 3, 2, 3, 2), (4, 8, 60, 60)]
)
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_at_every_rank(shape, training):
    """A device failed inside phase 1 at rank 4."""
    x, dy, weight, bias, mean, root = normal(shape, shape, *[shape[1:2]] * 4)
    running = [mean, root**2]
    theirs = [each.double() for each in running]
    results, gradients = autograd(
        lambda x, w, b: functional.batch_norm(x, *theirs, w, b, training), [x, weight, bias], dy
    )
    y, *saved = ops.batch_norm(x, weight, bias, *running, training, 0.1, 1e-5)[-3:]
    assert_close([y, *running], [*results, *theirs])
    ours = ops.batch_norm_backward(dy, x, weight, *running, *saved, training, 1e-5, ALL)
    assert_close(ours, gradients)


@pytest.mark.parametrize("shape", [(6, 3), (4, 3, 5, 5), (40, 9)])
def test_save_invstd_is_the_biased_variance_in_both_directions(shape):
    """Paddle reads it so, and makes a variance of its own for the gradient."""
    x, dy, weight, bias = normal(shape, shape, shape[1], shape[1])
    x *= 0.05
    variance, mean = torch.var_mean(x.double(), (0, *range(2, x.ndim)), correction=0)
    saved = ops.batch_norm(x, weight, bias, None, None, True, 0.1, 1e-3)[-2:]
    np.testing.assert_allclose(saved[1], variance, rtol=2e-7)
    _, gradients = autograd(
        lambda x, w, b: functional.batch_norm(x, None, None, w, b, True, eps=1e-3),
        [x, weight, bias],
        dy,
    )
    given = mean.float(), variance.float()
    assert_close(
        ops.batch_norm_backward(dy, x, weight, None, None, *given, True, 1e-3, ALL), gradients
    )


def test_inference_leaves_the_saved_tensors_alone():
    """InfiniTensor passes its weight and bias for them."""
    x, ones = np.full((2, 3), 3, np.float32), np.ones(3, np.float32)
    weight, bias = ones * 5, ones * 7
    for _ in range(2):
        stated = {"save_mean": weight, "save_invstd": bias}
        y = ops.batch_norm(x, weight, bias, ones, ones * 4, False, 0.1, 0.0, **stated)[-3]
        assert_same(y, np.full((2, 3), 12))


def test_a_synchronised_batch_norm_equals_that_of_the_joined_batch():
    x, dy, weight, bias = normal((7, 3, 4), (7, 3, 4), 3, 3)
    results, gradients = autograd(
        lambda x, w, b: functional.batch_norm(x, None, None, w, b, True), [x, weight, bias], dy
    )
    parts, counts = [slice(0, 2), slice(2, 7)], np.array([8, 20], np.int32)
    each = np.array([ops.batch_norm_stats(x[part], 1e-5) for part in parts])
    joint = ops.batch_norm_gather_stats_with_counts(
        x, each[:, 0], each[:, 1], None, None, 0.1, 1e-5, counts
    )[-2:]
    sums = np.sum(
        [ops.batch_norm_reduce_backward(dy[p], x[p], *joint, weight, *ALL) for p in parts], 0
    )
    dx = ops.batch_norm_elemt_backward(dy, x, *joint, weight, *sums[:2], counts)
    assert_close([ops.batch_norm_elemt(x, weight, bias, *joint, 1e-5)], results)
    assert_close([dx, *sums[2:]], gradients)


@pytest.mark.parametrize("shape", [(3, 5), (900, 200)])
def test_fused_gradients(shape):
    x, other, dy, dsum, gamma, beta = normal(*[shape] * 4, shape[1:], shape[1:])

    def layer(x, gamma, beta):
        return functional.layer_norm(x, shape[1:], gamma, beta)

    _, (dx, *weights) = autograd(
        lambda x, *w: (layer(x + other, *w), x + other), [x, gamma, beta], dy, dsum
    )
    _, mean, rstd, _ = ops.add_layer_norm(x, other, gamma, beta, None, 1e-5, True)
    assert_close(ops.add_layer_norm_grad(dy, x, other, rstd, mean, gamma, dsum), [dx, *weights])

    _, gradients = autograd(
        lambda x, gx, beta, gamma: layer(0.3 * x + gx, gamma, beta), [x, other, beta, gamma], dy
    )
    mean, rstd, _ = ops.deep_norm(x, other, beta, gamma, 0.3, 1e-5)
    assert_close(ops.deep_norm_grad(dy, x, other, gamma, mean, rstd, 0.3), gradients)

    _, gradients = autograd(lambda x, w: functional.rms_norm(x, shape[1:], w, 1e-6), [x, gamma], dy)
    assert_close(ops.rms_norm_grad(dy, x, ops.rms_norm(x, gamma)[1], gamma), gradients)


@pytest.mark.parametrize(("centre", "spread"), [(2.0**22, 1), (0, 2.0**100)])
def test_a_far_mean_and_huge_squares_cost_no_accuracy(centre, spread):
    x = centre + spread * np.random.default_rng(0).integers(-9, 9, (2, 1000)).astype(float)
    exact = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    y = ops.layer_norm(x.astype(np.float32), [1000], None, None, 0.0)[0]
    np.testing.assert_allclose(y, exact, rtol=0, atol=4e-7)


def test_a_nan_or_an_infinity_spoils_its_own_row_alone():
    x = np.array([[np.inf, 1], [1, np.nan], [1, 3]], np.float32)
    assert_same(ops.layer_norm(x, [2], None, None, 0.0)[0], [[np.nan] * 2, [np.nan] * 2, [-1, 1]])
    assert_same(ops.rms_norm(x[:2], np.ones(2, np.float32))[0], [[np.nan, 0], [np.nan] * 2])


def test_statistics_that_overlap_leave_the_result_right():
    """llama.cpp gives a group norm one byte for each float of them."""
    (x,) = normal((2, 6, 5))
    shared = np.empty(7, np.float32)
    stated = {"mean_out": shared[:6].reshape(2, 3), "rstd_out": shared[1:].reshape(2, 3)}
    with acl.configure(checks="off"):
        y = ops.group_norm(x, None, None, 2, 6, 5, 3, 1e-5, **stated)[0]
    assert_close([y], [functional.group_norm(x.double(), 3)])


def test_inference_takes_saved_tensors_without_elements():
    x, ones = np.full((2, 3), 3, np.float32), np.ones(3, np.float32)
    stated = dict.fromkeys(["save_mean", "save_invstd"], np.empty(0, np.float32))
    y = ops.batch_norm(x, None, None, ones, ones * 4, False, 0.1, 0.0, **stated)[-3]
    assert_same(y, np.ones((2, 3)))


def test_the_gradient_of_a_weight_does_not_depend_on_the_threads():
    x, dy, gamma = normal((3000, 100), (3000, 100), 100)
    rstd = ops.rms_norm(x, gamma)[1]
    results = []
    for threads in (1, 3):
        with acl.configure(threads=threads):
            results.append(np.asarray(ops.rms_norm_grad(dy, x, rstd, gamma)[1]))
    assert_same(*results)


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0, np.inf])
@pytest.mark.parametrize(("size", "limit"), [(1, 3.0), (1e30, 1e-12)])
def test_renorm_of_long_rows(p, size, limit, isa):
    x = normal((5, 301))[0] * size
    assert_close([ops.renorm(x, p, 0, limit)], [x.double().renorm(p, 0, limit)])


def test_a_swish_after_a_group_norm_and_its_gradients(isa):
    def swished(x, gamma, beta):
        y = functional.group_norm(x, 2, gamma, beta)
        return y * (1.5 * y).sigmoid()

    *inputs, dy = normal((3, 6, 9, 11), (6,), (6,), (3, 6, 9, 11))
    results, gradients = autograd(swished, inputs, dy)
    y, *statistics = ops.group_norm_swish(*inputs, 2, swish_scale=1.5)
    assert_close([y], results)
    assert_close(ops.group_norm_swish_grad(dy, *statistics, *inputs, 2, swish_scale=1.5), gradients)
