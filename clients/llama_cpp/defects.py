"""What is wrong in the backend itself, each with the function in ggml/src/ggml-cann at fault."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from clients.llama_cpp.suite import Finding


@dataclass(frozen=True)
class Defect:
    """Cases that no faithful library can pass, unless by luck."""

    group: str
    cases: str  # a pattern for their parameters
    function: str
    cause: str
    symptom: str  # a pattern for what such a case prints


DEFECTS = [
    Defect(
        "ADD",
        "type=f8_e4m3,",
        "ggml_cann_type_mapping",
        "f8_e4m3 is claimed, and passed as ACL_DT_UNDEFINED.",
        "not implemented for DT_UNDEFINED",
    ),
    Defect(
        "CONCAT",
        "type=q",
        "ggml_cann_concat",
        "Quantised blocks are passed with no dtype, or as views that overlap themselves.",
        "not implemented for DT_(UNDEFINED|INT4)|output-overlaps-itself",
    ),
    Defect(
        "FLASH_ATTN_EXT",
        r".*mask_ne23=\[2,2\]",
        "ggml_cann_flash_attn_ext",
        "A mask that repeats over heads and batches is passed as one head of two batches.",
        "pseShift .* does not fit",
    ),
    Defect(
        "GET_ROWS",
        "type=q8_0,.*vs0=1",
        "ggml_cann_get_rows",
        "A view of q8_0 rows is read as a whole tensor, with its scales in the wrong place.",
        r"\[GET_ROWS\] (ERR|NaN|inf)",
    ),
    *(
        Defect(
            group,
            ".*skip=1",
            "ggml_cann_mul_mat_id",
            "An expert id of -1 asks for zeros, and is passed on as an index.",
            "Index -1 out of range",
        )
        for group in ("MUL_MAT_FUSION", "MUL_MAT_ID", "MUL_MAT_ID_FUSION")
    ),
    Defect(
        "SET_ROWS",
        "type_src=f16,type_dst=f32,",
        "ggml_cann_set_rows",
        "f16 rows for an f32 table are labelled f32.",
        r"\[SET_ROWS\] (ERR|NaN|inf)",
    ),
    Defect(
        "SWIGLU_CLAMP",
        "type=bf16,",
        "ggml_cann_swiglu_clamp",
        "Silu's result is rounded to bf16 before the product, which the test's limit forbids.",
        r"\[SWIGLU_CLAMP\] ERR = 0\.00000",
    ),
    Defect(
        "TIMESTEP_EMBEDDING",
        r".*dim=\d*[13579],",
        "ggml_cann_timestep_embedding",
        "With an odd width, Cat's output is a column wider than its inputs.",
        "rule shape-mismatch",
    ),
]


@dataclass(frozen=True)
class Overrun:
    """A write past an allocation, which the usual run does not reach or survives."""

    group: str
    cases: str
    call: str
    settings: Mapping[str, str] = field(default_factory=dict)
    is_alone: bool = True

    def is_shown_by(self, finding: Finding) -> bool:
        return finding.call.startswith(self.call) and bool(re.match(OVERRUN, finding.rule))


OVERRUN = "view-past-allocation|allocation-padding"
PLAIN_POOL = {"GGML_CANN_MEM_POOL": "leg"}
OVERRUNS = [
    Overrun("ROPE", r".*ne_a=\[256,8,512,1\]", "aclnnRepeat", is_alone=False),
    Overrun("POOL_2D", "pool_type=max(?!.*p0=0,p1=0)", "aclnnConstantPadNd", PLAIN_POOL),
    Overrun("GROUP_NORM", "", "aclnnGroupNorm", PLAIN_POOL),
    Overrun(
        "ADD_RMS_NORM", ".*broadcast=0", "aclnnAddRmsNorm", {"GGML_CANN_OPERATOR_FUSION": "on"}
    ),
]

ROPE_CACHE = "aclnn_rope_cache_init: the sin and cos caches grow with positions, not with width."
POOL_PADDING = "ggml_cann_max_pool2d: the padded copy is allocated too small."
GROUP_STATISTICS = "ggml_cann_group_norm: mean and rstd get one byte for each float."
FUSED_STRIDE = "ggml_cann_op_add_rms_norm_fused: a stride of rstd is read past its array."
SHORT_STORAGE = "ggml_cann_create_tensor: the storage leaves out the offset."
QUANTISED_CONCAT = "ggml_cann_concat: quantised blocks are described as single elements."
SKIPPED_EXPERT = "ggml_cann_mul_mat_id: an expert id of -1 is passed on as an index."

# Patterns for a finding's rule and for its call, less "aclnn", and the cause. The backend aborts
# when phase 1 fails, so it cannot cause executor-missing: that one would be a fault of ours.
CAUSES = [
    ("view-past-storage", "Mul|WeightQuantBatchMatmulV2", SHORT_STORAGE),
    (OVERRUN, "Repeat|RepeatInterleaveIntWithDim|RotaryPositionEmbedding", ROPE_CACHE),
    (f"{OVERRUN}|workspace-overlap", "ConstantPadNd|MaxPool", POOL_PADDING),
    (f"{OVERRUN}|workspace-overlap|output-overlap", "GroupNorm", GROUP_STATISTICS),
    (f"{OVERRUN}|output-overlaps-itself|address-invalid", "AddRmsNorm", FUSED_STRIDE),
    ("output-overlaps-itself", "Cat", QUANTISED_CONCAT),
    ("stream-fault", "IndexSelect", SKIPPED_EXPERT),
]

# The causes of may-fail-on-device, by operator and argument. These calls run here, and are right.
DOUBTS = {
    ("Mm", "cubeMathType"): "ggml_cann_mat_mul_fp: f32 factors may be rounded to f16.",
    ("BatchMatMul", "cubeMathType"): (
        "ggml_cann_mat_mul_fp, ggml_cann_mul_mat_id_fp: f32 factors may be rounded to f16."
    ),
    ("Mm", "mat2"): "ggml_cann_mat_mul_fp: a weight of one row or column is tagged FRACTAL_NZ.",
    ("Matmul", ""): "ggml_cann_mat_mul_fp: a permuted view is passed with no copy.",
    ("Cat", "tensors"): "ggml_cann_concat: views of parts of rows are passed with no copy.",
    ("Neg", "self"): "ggml_cann_op_unary: a view of parts of rows is passed with no copy.",
    ("Silu", "self"): "ggml_cann_op_unary, ggml_cann_swiglu: a view is passed with no copy.",
    ("RotaryPositionEmbedding", "x"): (
        "ggml_backend_cann_supports_op: ROPE is claimed for 896 channels, and any number of heads."
    ),
    **dict.fromkeys(
        [("FusedInferAttentionScoreV2", name) for name in ("query", "key", "numKeyValueHeads")],
        "ggml_backend_cann_supports_op: FLASH_ATTN_EXT is claimed at any size.",
    ),
    ("WeightQuantBatchMatmulV2", "weight"): (
        "ggml_cann_mul_mat_quant: weights are split at 65535 rows, but not at 65535 columns."
    ),
}


def cause_of(finding: Finding) -> str | None:
    called = finding.call.removeprefix("aclnn").removesuffix("GetWorkspaceSize")
    if finding.rule == "may-fail-on-device":
        return DOUBTS.get((called, finding.argument))
    for rule, operator, cause in CAUSES:
        if re.fullmatch(rule, finding.rule) and re.fullmatch(operator, called):
            return cause
    return None
