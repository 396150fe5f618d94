"""Headers that programs include, and that declare nothing themselves."""

from collections.abc import Iterable

# llama.cpp and InfiniCore include these, and call none of their functions.
INCLUDED_ONLY = ("aclnnop/aclnn_grouped_matmul_v3.h", "aclnnop/aclnn_fused_infer_attention_score.h")
EMPTY = '/* aclnn-py has not built this operator. */\n#include "aclnn/aclnn_base.h"\n'


def render(operator_headers: Iterable[str]) -> dict[str, str]:
    real = {name for name in operator_headers if name.startswith("aclnnop/")}
    files = {f"include/{name}": EMPTY for name in INCLUDED_ONLY if name not in real}
    return files | {
        f"include/{name.replace('/', '/level2/', 1)}": f'#include "{name}"\n'
        for name in {*real, *INCLUDED_ONLY}
    }
