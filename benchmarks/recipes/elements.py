"""Operators on single elements, reductions, sorts and random numbers."""

import torch
import torch.nn.functional as nn
from torch import Tensor

from benchmarks.data import AXES, Data
from benchmarks.recipes.registry import omit, recipe, total

aten = torch.ops.aten

recipe("Add Sub", pytorch=2)
recipe("Addcmul Addcdiv", pytorch=3)
recipe("Gelu", pytorch=lambda f, x: f(x, approximate="tanh"))
recipe("GeluBackward", pytorch=lambda f, grad, x: f(grad, x, approximate="tanh"))
recipe("GeluV2", pytorch=1)
recipe("GeluBackwardV2", pytorch=2)
recipe("Swish", pytorch=1, function="silu")
recipe("SwishBackward", pytorch=2, function="silu_backward")
recipe("EluBackward", lambda d: (d.tensor(), 1.0, 1.0, 1.0))
recipe("HardtanhBackward", lambda d: {"min": -1, "max": 1})
recipe(
    "SeluBackward",
    pytorch=lambda f, grad, y: f(grad, 1.6732632423543772, 1.0507009873554805, 1, True, y),
    function="elu_backward",
)
recipe(
    "LogSigmoidBackward",
    lambda d: (d.tensor(), x := d.tensor(), aten.log_sigmoid_forward(x)[1]),
)
omit("LogSigmoidForward", "It is LogSigmoid with a second output, which it leaves alone.")
recipe("Logit", pytorch=1)
recipe("LogitGrad", pytorch=lambda f, x, grad, _: f(grad, x), function="logit_backward")
recipe(
    "RoundDecimals",
    lambda d: {"decimals": 2},
    lambda f, x, decimals: f(x, decimals=decimals),
    "round",
)
recipe("Real", pytorch=lambda f, x: x.clone)
recipe("IsInTensorScalar", pytorch=2)
recipe("IsInScalarTensor", pytorch=2)
recipe("Equal", lambda d: (x := d.tensor(), x.clone()))
recipe("ForeachCopy", pytorch=lambda f, xs: lambda: [x.clone() for x in xs])
recipe(
    "ForeachRoundOffNumber ForeachRoundOffNumberV2",
    lambda d: {"roundMode": 1},
    pytorch=1,
    function="round",
)
recipe("ClampTensor", lambda d: (d.tensor(), d.tensor() - 1, d.tensor() + 1))
recipe("Clamp", lambda d: (d.tensor(), -1, 1))
recipe("ClampMin ClampMinTensor InplaceClampMinTensor", lambda d: (d.tensor(), d.tensor()), 2)
recipe(
    "ClampMax ClampMaxTensor InplaceClampMax InplaceClampMaxTensor",
    lambda d: {"clipValueMax": d.tensor()},
    lambda f, x, _, most: f(x, most),
    "clamp_max",
)
recipe("DivMod", lambda d: {"mode": 1}, lambda f, a, b, _: f(a, b, rounding_mode="trunc"), "div")
recipe(
    "Cast",
    lambda d: {"dtype": torch.bfloat16 if d.dtype == torch.float32 else torch.float32},
    lambda f, x, dtype: lambda: x.to(dtype),
)
recipe("MaxN", lambda d: [[d.tensor(), d.tensor()]], lambda f, xs: f(*xs), "maximum")
recipe("MinN", lambda d: [[d.tensor(), d.tensor()]], lambda f, xs: f(*xs), "minimum")
recipe("Sum", lambda d: [[d.tensor(), d.tensor()]], lambda f, xs: f(*xs), "add")
recipe("MaskedScale", lambda d: (d.tensor(), d.mask().byte()), function="native_dropout_backward")
recipe(
    "FakeQuantPerChannelAffineCachemask",
    lambda d: (
        d.tensor(),
        torch.full([d.extent], 0.0625),
        torch.zeros(d.extent).int(),
        d.axis,
        -128,
        127,
    ),
    function="fake_quantize_per_channel_affine_cachemask",
)

recipe("GluBackward", lambda d: (nn.glu(x := d.tensor(), d.axis), x))
recipe("Prelu", lambda d: (d.images(), d.tensor(64)))
recipe(
    "PreluBackward",
    lambda d: (d.images(), d.images(), d.tensor(64)),
    lambda f, grad, x, weight: lambda: _prelu_gradients(grad, x, weight),
)
for name in ("Softmax", "LogSoftmax"):
    recipe(
        f"{name}Backward",
        lambda d: (
            d.tensor(),
            (nn.log_softmax if d.constants["is_log"] else nn.softmax)(d.tensor(), d.axis),
        ),
        lambda f, grad, y, axis: f(grad, y, axis, y.dtype),
        f"{name}BackwardData",
    )


def _prelu_gradients(grad: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    of_x, of_weight = aten._prelu_kernel_backward(grad, x, weight.view(-1, 1, 1))
    return of_x, of_weight.sum((0, 2, 3))


def _signs(d: Data) -> list[Tensor]:
    """So that a product neither vanishes nor overflows."""
    return [d.tensor().sign()]


recipe("Any", lambda d: [d.tensor() * 0])
recipe("Max Min", pytorch=1)
recipe("AminmaxAll", pytorch=1, function="aminmax")
recipe("Aminmax", pytorch=lambda f, x, axes, _: f(x, dim=axes[0]))
recipe("Amax Amin All", pytorch=2)
recipe("AminmaxDim", pytorch=lambda f, x, axis, _: f(x, dim=axis))
recipe("MaxV2", pytorch=2, function="amax")
recipe("Mean MeanV2", pytorch=2)
recipe("ReduceSum", pytorch=lambda f, x, axes, _, dtype: f(x, axes, dtype=dtype), function="sum")
recipe(
    "ReduceNansum", pytorch=lambda f, x, axes, _, dtype: f(x, axes, dtype=dtype), function="nansum"
)
recipe("ProdDim", _signs, lambda f, x, axis, _, dtype: f(x, axis, dtype=dtype))
recipe("Prod", _signs, lambda f, x, *_: f(x, dtype=x.dtype))
recipe("LinalgVectorNorm", lambda d: {"ord": 2}, 3, "linalg_vector_norm")
recipe("ForeachNorm", lambda d: {"ord": 2}, 2)
recipe("VarMean", lambda d: {"correction": 1}, 2)
recipe("VarCorrection", lambda d: {"correction": 1}, 2, "var")
recipe("StdMeanCorrection", lambda d: {"correction": 1}, 2, "std_mean")
recipe("Cumsum", pytorch=lambda f, x, axis, dtype: f(x, axis, dtype=dtype))
recipe("CumsumV2", pytorch=lambda f, x, axis, *_: f(x, axis, dtype=x.dtype))
recipe("Cumprod", _signs, lambda f, x, axis, _: f(x, axis, dtype=x.dtype))
recipe("Bincount", lambda d: (d.indices(1000, d.count).to(d.dtype), None, 1000))
recipe(
    "Histc", lambda d: (d.tensor(), 100, -4, 4), compared=lambda counts: counts.clamp(max=256).sum()
)

recipe("Sort", pytorch=lambda f, x, _, axis, __: f(x, axis))
recipe("Argsort", pytorch=lambda f, x, _, axis, __: f(x, dim=axis, stable=True))
recipe("Kthvalue", lambda d: {"k": d.extent // 4})
recipe("Topk", lambda d: {"k": 10})
recipe("Bucketize", lambda d: (d.tensor(), d.tensor(100).sort().values), 2)
recipe("SearchSorted", lambda d: [d.tensor().sort().values], 2)
omit("SearchSorteds", "It looks one number up, so its work does not grow with the size.")
recipe(
    "Unique2", lambda d: ((d.tensor() * 100).int().to(d.dtype), True, True, True), compared=total
)
recipe("Unique", lambda d: ((d.tensor() * 100).int().to(d.dtype), True, True), 3, compared=total)
recipe(
    "UniqueConsecutive",
    lambda d: (d.indices(3, d.count).to(d.dtype), True, True, 1000),
    3,
    forms=[""],
    compared=total,
)


def _spread(draws: Tensor, *_: Tensor) -> Tensor:
    """The two sequences differ, so we compare their sizes."""
    return (draws.double().square().mean().sqrt().log() / 2).round()


def _chances(d: Data) -> tuple[Tensor, Tensor | float]:
    return d.tensor(), 0.75 if "Tensor" not in d.name else torch.rand(d.matrix)


recipe(
    "BernoulliTensor Bernoulli",
    _chances,
    lambda f, x, p, *_: lambda: torch.empty_like(x).bernoulli_(p),
    compared=_spread,
)
recipe("InplaceBernoulli InplaceBernoulliTensor", _chances, 2, compared=_spread)
recipe("Dropout", lambda d: (d.tensor(), 0.1, True), 3, "native_dropout", compared=_spread)
recipe(
    "InplaceNormal", lambda d: (d.tensor(), 0.0, 1.0), lambda f, x, *_: x.normal_, compared=_spread
)
recipe("InplaceRandom", lambda d: (d.tensor(), 0, 100), 3, compared=_spread)
recipe("InplaceUniform", lambda d: (d.tensor(), 0.0, 1.0), 3, compared=_spread)
recipe(
    "NormalTensorTensor",
    lambda d: (d.tensor(), d.tensor(domain="unit")),
    2,
    "normal",
    compared=_spread,
)
recipe(
    "Multinomial",
    lambda d: (d.tensor(domain="unit"), 16, d.form == "with replacement"),
    3,
    forms=["", "with replacement"],
    compared=_spread,
)
recipe("RReluWithNoise", lambda d: (d.tensor(), d.tensor(), 0.125, 0.25, True), 5, compared=_spread)

recipe(
    "Rfft1D",
    lambda d: (d.tensor(), d.extent),
    3,
    "fft_rfft",
    AXES,
)
recipe(
    "Stft",
    lambda d: (
        d.tensor(d.count >> 14, 1 << 14),
        torch.hann_window(400, dtype=d.dtype),
        400,
        160,
        400,
        False,
        True,
        True,
    ),
    lambda f, x, window, size, hop, *_: f(
        x, size, hop, window=window, center=False, return_complex=True
    ),
)
