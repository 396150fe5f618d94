import mpmath
import numpy as np
import pytest
import torch
from support import (
    HALVES,
    assert_same,
    assert_share_of_largest,
    every_value,
    rounded,
    spacing,
    widened,
)
from torch.nn import functional

from aclnn_py import ops

FORMS = ["none", "tanh"]


def test_gelu_is_the_tanh_form_as_on_a_device():
    x = torch.linspace(-6, 6, 1201)
    erf_form, tanh_form = (functional.gelu(x.double(), approximate=form) for form in FORMS)
    np.testing.assert_allclose(ops.gelu(x), tanh_form, atol=5e-7, rtol=0)
    np.testing.assert_allclose(ops.gelu_v2(x, 1), tanh_form, atol=5e-7, rtol=0)
    np.testing.assert_allclose(ops.gelu_v2(x, 0), erf_form, atol=5e-7, rtol=0)
    assert 4e-4 < np.abs(ops.gelu(x) - erf_form.numpy()).max() < 5e-4


def test_silu_takes_the_stepped_view_that_a_device_refused():
    x = torch.linspace(-6, 6, 200).reshape(4, 50)[:, ::2]
    np.testing.assert_allclose(ops.silu(x), functional.silu(x.double()), rtol=3e-7)


def exact_gelu(x):
    x = torch.from_numpy(widened(x))
    return (x * torch.special.erfc(-x / 2**0.5) / 2).numpy()


@pytest.mark.parametrize("dtype", HALVES)
def test_the_erf_form_rounds_every_16_bit_input_correctly(dtype):
    x = every_value(dtype)
    assert_same(ops.gelu_v2(x, 0), rounded(exact_gelu(x), dtype))


def test_the_erf_form_is_within_2_ulp_down_to_the_subnormals(isa):
    x = np.float32([*np.linspace(-16, 8, 200_001), *np.geomspace(1e-44, 3e38, 1000)])
    exact = exact_gelu(x)
    assert np.max(np.abs(ops.gelu_v2(x, 0) - exact) / spacing(exact, np.float32)) <= 2


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("silu", lambda x: x / (1 + mpmath.exp(-x))),
        ("mish", lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x)))),
        ("log_sigmoid", lambda x: -mpmath.log1p(mpmath.exp(-x))),
    ],
)
def test_far_tails_keep_their_relative_precision(name, function):
    x = np.float32([-85, -40, -17.5, 17.5, 40, 85])
    exact = [float(function(mpmath.mpf(float(each)))) for each in x]
    np.testing.assert_allclose(getattr(ops, name)(x), exact, rtol=2.4e-7)


@pytest.mark.parametrize("name", ["silu", "gelu", "mish"])
def test_slopes_of_huge_inputs_are_0_and_1(name, isa):
    x = np.float32([-3e38, -1e20, -200, 200, 1e20, 3e38])
    np.testing.assert_array_equal(getattr(ops, f"{name}_backward")(np.ones_like(x), x), x > 0)


def with_gradient(function):
    """An input and an output's gradient, and what autograd makes of them in float64."""
    x = torch.randn(3, 8, 5, generator=torch.Generator().manual_seed(0))
    wide = x.double().requires_grad_()
    out = function(*wide.chunk(2, 1))
    gradient = torch.linspace(-2, 2, out.numel()).reshape(out.shape)
    return x, gradient, out.detach(), torch.autograd.grad(out, wide, gradient.double())[0]


def test_swi_glu_and_its_gradient_agree_with_autograd():
    x, gradient, out, expected = with_gradient(lambda a, b: functional.silu(a) * b)
    np.testing.assert_allclose(ops.swi_glu(x, 1), out, atol=1e-6)
    np.testing.assert_allclose(ops.swi_glu_grad(gradient, x, 1), expected, atol=1e-6)


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("form", [0, 1])
def test_ge_glu_and_its_gradient_agree_with_autograd(form, left):
    x, gradient, out, expected = with_gradient(
        lambda a, b: functional.gelu(a if left else b, approximate=FORMS[form]) * (b if left else a)
    )
    product, gelu = ops.ge_glu_v3(x, 1, form, left)
    np.testing.assert_allclose(product, out, atol=1e-6)
    actual = ops.ge_glu_v3_backward(gradient, x, gelu, 1, form, left)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_a_long_log_softmax_keeps_its_precision():
    x = np.zeros(2**21, np.float32)
    x[0] = 1
    exact = widened(x) - np.log(np.e + x.size - 1)
    np.testing.assert_allclose(ops.log_softmax(x, 0), exact, rtol=2e-7)


def test_log_sigmoid_takes_the_empty_buffer_of_torch_npu():
    x, out = np.float32([0, 0]), np.empty(2, np.float32)
    ops.log_sigmoid_forward(x, out=out, buffer=np.empty(0, np.float32))
    np.testing.assert_allclose(out, -np.log(2))


def test_the_gradient_of_fast_gelu_is_autograds():
    x = torch.linspace(-60, 60, 1001)
    leaf = x.double().requires_grad_()
    y = leaf * torch.sigmoid(1.702 * leaf)
    actual = ops.fast_gelu(x), ops.fast_gelu_backward(torch.ones_like(x), x)
    assert_share_of_largest(actual, (y, *torch.autograd.grad(y.sum(), leaf)), 1e-7)
