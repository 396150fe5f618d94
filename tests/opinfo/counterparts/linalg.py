import torch
from harness import counterpart, require

from aclnn_py import ops

RESIZES = {"PyTorch resizes self in place": lambda sample: sample.broadcasts_input}
WIDENS = {"PyTorch sums INT32 into INT64": lambda sample: sample.input[0].dtype == torch.int32}


def scaled(operator):
    return lambda x, a, b, *, beta=1, alpha=1: operator(x, a, b, beta=beta, alpha=alpha)


for info, operator in {
    "matmul": ops.matmul,
    "mm": ops.mm,
    "bmm": ops.batch_mat_mul,
    "mv": ops.mv,
    "dot": ops.dot,
    "outer": ops.ger,
}.items():
    counterpart(info, lambda a, b, operator=operator: operator(a, b))
counterpart("addmv", scaled(ops.addmv))
for name in ("addmm", "addbmm", "baddbmm"):
    counterpart(name, scaled(getattr(ops, name)))
    known = RESIZES if name == "addbmm" else {}
    counterpart(name, scaled(getattr(ops, f"inplace_{name}")), form="inplace", known=known)
counterpart("addr", lambda x, a, b, *, beta=None, alpha=None: ops.addr(x, a, b, beta, alpha))
counterpart(
    "addr",
    lambda x, a, b, *, beta=None, alpha=None: ops.inplace_addr(x, a, b, beta, alpha),
    form="inplace",
)
counterpart("linalg.cross", lambda a, b, dim=-1: ops.linalg_cross(a, b, dim))
counterpart("trace", lambda x: ops.trace(x))
counterpart("einsum", lambda tensors, equation: ops.einsum(list(tensors), equation), known=WIDENS)
counterpart("nn.functional.pdist", lambda x, p=2.0: ops.pdist(x, p))
counterpart("nn.functional.pdist", lambda x, p=2.0: ops.pdist_forward(x, p))
counterpart("linalg.inv", lambda x: ops.inverse(x))
counterpart("linalg.slogdet", lambda x: ops.slogdet(x))
counterpart("logdet", lambda x: ops.logdet(x))
counterpart("linalg.qr", lambda x: ops.linalg_qr(x))
counterpart("linalg.qr", lambda x: ops.qr(x))
counterpart("triangular_solve", lambda b, a: ops.triangular_solve(b, a))


@counterpart("addmm")
def gemm(c, a, b, *, beta=1, alpha=1):
    require(not c.is_complex())
    return ops.gemm(a, b, c, alpha, beta)


@counterpart("linalg.solve_triangular")
def solve_triangular(a, b, *, upper, left=True, unitriangular=False):
    require(a.ndim >= 2 and b.ndim >= 2)
    x, _ = ops.triangular_solve(b if left else b.mT, a, upper, not left, unitriangular)
    return torch.from_dlpack(x if left else x.mT)


def without_signs(factors):
    """Leaves out the vectors that only complete a basis, too."""
    u, sigma, vh = map(torch.from_dlpack, factors)
    return u[..., : sigma.shape[-1]].abs(), sigma, vh[..., : sigma.shape[-1], :].abs()


@counterpart("linalg.svd", view=without_signs)
def svd(x, full_matrices=True):
    sigma, u, v = ops.svd(x, full_matrices)
    return u, sigma, torch.from_dlpack(v).mT


counterpart("cdist", lambda x1, x2, p, _mode: ops.cdist(x1, x2, p))
counterpart("linalg.svdvals", lambda x: ops.svd(x, False, False)[0])
