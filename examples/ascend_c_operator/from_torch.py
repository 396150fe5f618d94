"""torch_npu looks for aclnnLogAddExp in the libraries of ASCEND_CUSTOM_OPP_PATH first."""

import torch

x, y = torch.randn(2, 37, 101)
x[0, :2] = y[0, :2] = torch.tensor([torch.inf, -torch.inf])
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    a, b = x.to(dtype), y.to(dtype)
    result = torch.logaddexp(a.to("npu"), b.to("npu")).cpu()
    torch.testing.assert_close(result, torch.logaddexp(a.float(), b.float()).to(dtype))
    print(f"{dtype}: the same as on the CPU")
