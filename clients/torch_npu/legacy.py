"""Workloads for which torch_npu leaves aclnn, and calls aclopCompileAndExecute."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from clients.torch_npu import models
from clients.torch_npu.workloads import Results, Workload, _gradients, samples, train_step


def _cnn() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, stride=2, padding=(1, 0), groups=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(96, 10),
    )


def cnn(device: str) -> Results:
    model = _cnn().to(device)
    x, y = (each.to(device) for each in samples(8, 3, 12, 12))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    losses = torch.stack([train_step(model, optimizer, x, y) for _ in range(4)])
    return {"losses": losses, "eval": model.eval()(x), **model.state_dict(), **_gradients(model)}


def autoencoder(device: str) -> Results:
    """The layers of mobile and of generating networks."""
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 6, 3, padding=2, dilation=2),
        nn.LeakyReLU(0.1),
        nn.AvgPool2d(2),
        nn.Conv2d(6, 6, 3, padding=1, groups=6),
        nn.Hardswish(),
        nn.AdaptiveAvgPool2d(3),
        nn.ConvTranspose2d(6, 4, 3, stride=2, padding=1, output_padding=1),
        nn.SiLU(),
        nn.Upsample(scale_factor=2),
        nn.ReLU6(),
        nn.Conv2d(4, 3, 1),
        nn.Sigmoid(),
    ).to(device)
    x = samples(4, 3, 12, 12)[0].to(device)
    loss = nn.functional.mse_loss(model(x), x)
    torch.autograd.backward(loss)
    return {"loss": loss, **_gradients(model)}


def cnn_with_scaler(device: str) -> Results:
    """The scale starts so high that the first steps overflow float16, and are skipped."""
    model = _cnn().to(device)
    x, y = (each.to(device) for each in samples(8, 3, 12, 12))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    options = {"init_scale": 2.0**26, "backoff_factor": 2.0**-7, "growth_interval": 3}
    scaler = torch.get_device_module(device).amp.GradScaler(**options)
    losses, scales = [], []
    for _ in range(6):
        optimizer.zero_grad()
        with torch.autocast(device, dtype=torch.float16):
            logits = model(x)
        losses.append(cross_entropy(logits.float(), y))
        torch.autograd.backward(scaler.scale(losses[-1]))
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    if scales[0] >= options["init_scale"] or losses[-1] >= losses[0]:
        raise RuntimeError(f"The scales {scales} show no overflow, or nothing was learnt.")
    results: Results = {"losses": torch.stack(losses), "scales": str(scales)}
    return results | dict(model.named_parameters())


def _with_gradients(name: str, model: nn.Module, outputs: list[Tensor], x: Tensor) -> Results:
    torch.autograd.backward(torch.stack([(each * each).sum() for each in outputs]).sum())
    results = {f"output {at}": each for at, each in enumerate(outputs)} | _gradients(model)
    results["x.grad"] = "missing" if x.grad is None else x.grad
    return {f"{name} {key}": value for key, value in results.items()}


def recurrent(device: str) -> Results:
    torch.manual_seed(0)
    layers = {
        "gru": nn.GRU(5, 7, 3, batch_first=True, bidirectional=True),
        "plain gru": nn.GRU(5, 7, 2, bias=False),
        "lstm": nn.LSTM(5, 7, 3, batch_first=True, bidirectional=True),
        "plain lstm": nn.LSTM(5, 7, 2, bias=False),
    }
    results: Results = {}
    for name, layer in layers.items():
        x = samples(4, 6, 5)[0].to(device).requires_grad_()
        sequence, last = layer.to(device)(x)
        results |= _with_gradients(name, layer, [sequence, *last], x)
    for name, cell in {"gru cell": nn.GRUCell(5, 7), "lstm cell": nn.LSTMCell(5, 7)}.items():
        x = samples(3, 4, 5)[0].to(device).requires_grad_()
        state = cell.to(device)(x[0])
        for row in x[1:]:
            state = cell(row, state)
        results |= _with_gradients(name, cell, list(state), x)
    return results


def packed(device: str) -> Results:
    torch.manual_seed(0)
    layer = nn.LSTM(5, 7, 2, bidirectional=True).to(device)
    x = samples(6, 4, 5)[0].to(device).requires_grad_()
    sequence, _ = layer(pack_padded_sequence(x, torch.tensor([6, 4, 4, 1])))
    results = _with_gradients("packed", layer, [pad_packed_sequence(sequence)[0]], x)
    # torch_npu packs with the padding left in, and unpacks the gradient as if it were not.
    del results["packed x.grad"]
    return results


def _train_compiled(device: str, model: nn.Module, x: Tensor) -> Results:
    """torch_npu cannot go back to aclnn afterwards, so these come last in their process."""
    if device == "npu":
        torch.get_device_module(device).set_compile_mode(jit_compile=True)
    x, y = x.to(device), samples(len(x))[1].to(device)
    optimizer = torch.optim.Adam(model.to(device).parameters(), eps=1e-4)
    losses = torch.stack([train_step(model, optimizer, x, y) for _ in range(3)])
    return {"losses": losses, **model.state_dict(), **_gradients(model)}


def jit_mlp(device: str) -> Results:
    results = _train_compiled(device, models.mlp(12), samples(8, 12)[0])
    ones = torch.ones(64, 64, device=device, requires_grad=True)
    dropped = nn.functional.dropout(ones, 0.5)
    (kept,) = torch.autograd.grad(dropped.sum(), ones)
    dropout = f"{dropped.mean().item():.0f} {dropped.max().item()} {torch.equal(dropped, kept)}"
    return results | {"dropout": dropout}


def jit_cnn(device: str) -> Results:
    return _train_compiled(device, _cnn(), samples(8, 3, 12, 12)[0])


def jit_transformer(device: str) -> Results:
    """Where private formats are on, as on the 310P and 910A, torch_npu refuses its own softmax."""
    torch.manual_seed(0)
    gelu = nn.GELU(approximate="tanh")
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation=gelu, batch_first=True)
    model = nn.Sequential(nn.Embedding(10, 16), layer, nn.Flatten(), nn.Linear(80, 10))
    return _train_compiled(device, model, samples(40)[1].reshape(8, 5))


def _types(names: str) -> str:
    return " ".join(f"aclopCompileAndExecute({name})" for name in names.split())


WORKLOADS = {
    "cnn": Workload(cnn, 1e-4, _types("Conv2D Conv2DBackpropInput Conv2DBackpropFilter")),
    "autoencoder": Workload(autoencoder, 1e-5, _types("Conv2DTranspose Conv2DBackpropFilter")),
    "cnn-scaler": Workload(cnn_with_scaler, 1e-2, _types("NPUGetFloatStatus NPUClearFloatStatus")),
    "recurrent": Workload(
        recurrent, 1e-5, _types("DynamicGRUV2Grad DynamicRNNGrad DynamicRNNV2Grad")
    ),
    "packed": Workload(packed, 1e-5, _types("DynamicRNN DynamicRNNGrad")),
    "jit-mlp": Workload(jit_mlp, 1e-4, _types("MatMul SiluGrad DropOutDoMask")),
    "jit-cnn": Workload(jit_cnn, 1e-4, _types("Conv2D BNTrainingUpdate MaxPoolGradWithArgmaxV1")),
    "jit-transformer": Workload(jit_transformer, 1e-4, _types("GatherV2 LayerNormGrad GeluGrad")),
}
