import torch
from harness import counterpart, require

from aclnn_py import ops

NORMS = {None: 1, "backward": 1, "forward": 2, "ortho": 3}


@counterpart("fft.rfft")
def rfft(x, n=None, dim=-1, norm=None):
    if n is None:
        n = x.shape[dim] if x.ndim else 1
    return torch.view_as_complex(torch.from_dlpack(ops.rfft1d(x, n, dim, NORMS[norm])))


@counterpart("stft")
def stft(x, n_fft, hop_length=None, win_length=None, window=None, center=True, **options):
    require(window is None or window.dtype == x.dtype)
    if center:
        x = torch.nn.functional.pad(x[None], [n_fft // 2] * 2, "reflect")[0]
    return ops.stft(
        x,
        window,
        n_fft,
        hop_length or n_fft // 4,
        win_length or n_fft,
        options.get("normalized", False),
        options.get("onesided", not x.is_complex()),
        options.get("return_complex", True),
    )
