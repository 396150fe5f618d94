"""The library and the checker share the specs, so this holds the specs to the evidence."""

import json
import re
from collections import defaultdict

import pytest

from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import installed_operators
from aclnn_py._spec.whitelist import dtype_names

CATALOG, OPERATORS = installed_catalog(), installed_operators()

# Device reports that give a refusal in words: the operators, a parameter, SoCs and dtypes.
REFUSED = {
    "D03": ("Cast", 0, "310P", "bf16"),
    "D06": ("Index", 0, "A2", "c64"),
    "D07": ("Neg", 0, "any", "i16 u8 bool"),
    "D08": ("Matmul Mm BatchMatMul", 0, "any", "f64 ints"),
    "D12": ("Matmul Addmm Mv", 0, "910A", "bf16"),  # for f32, cubeMathType decides, as in D10
    "D21": ("MaxPool2dWithIndicesBackward", "indices", "any", "i64"),
    "report 2": ("InplaceCosh", 0, "A2", "i32"),
}
# Where a message names a parameter otherwise than the header does.
PRINTED_FOR = {"D05": "x2Scale"}
DOUBTED = {"D41": ("Cumsum", 0, "A2", "BOOL")}  # other sources show it working
ONLY_IN_A_MIX = {"D10", "D11", "D42"}  # no single list decides them

# What devices ran, and what the clients' notes say that they pass, on an A2.
ACCEPTED = [
    ("InplaceCosh", 0, "floats bf16 complex"),
    ("ReflectionPad1d ReflectionPad2d ReflectionPad3d", 0, "f32 complex"),
    ("Mm Matmul", 0, "f32 f16 bf16"),
    ("Mm Matmul", 1, "f32 f16 bf16"),
    ("BatchMatMul", 1, "f16"),
    ("Mul", 0, "i8 i32 f32 bf16"),
    ("Mul InplaceAdd", 1, "f16 f32"),
    ("Add Sub Mul Div", 0, "bf16"),
    ("Add Sub Mul Div", -1, "bf16"),
    ("GtScalar", -1, "f32"),
    ("EqTensor ArgMax", -1, "i32"),
    ("ReduceSum", 0, "i32"),
    ("ReduceSum", -1, "i64"),
    ("Arange", -1, "f16"),
    ("GatherV2 IndexSelect InplaceIndexCopy", "index", "i32 i64"),
    ("WeightQuantBatchMatmulV2", "weight", "i8 int4"),
    ("FusedInferAttentionScoreV2", 0, "f16"),
]


def parameter(name, which):
    params = OPERATORS[name].params
    return params[which] if isinstance(which, int) else next(p for p in params if p.name == which)


def claims(op, *grounds):
    """Each parameter and dtype that is accepted on some SoC, with such evidence or source."""
    return {
        (param.name, dtype)
        for param in op.params
        for verdicts in param.whitelist.values()
        for dtype, verdict in verdicts.items()
        if verdict.answer == "accepted" and {verdict.evidence, verdict.source} & set(grounds)
    }


def relatives(op):
    """A variant inherits its lists, evidence included."""
    return [other for other in OPERATORS.values() if other.root == op.root]


@pytest.fixture(scope="module")
def reports(shared):
    lines = (shared / "cases/device-reports.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def test_printed_lists_are_those_of_some_soc(reports):
    for row in reports:
        name = row["op"].removeprefix("aclnn") if "whitelist" in row else ""
        if name in OPERATORS:
            param = parameter(name, PRINTED_FOR.get(row["id"], row["whitelist"]["param"]))
            printed = {CATALOG.dtype(dtype).name for dtype in row["whitelist"]["dtypes"]}
            socs = [CATALOG.soc(row["soc"]).name] if row["soc"] else CATALOG.socs
            assert printed in [set(param.accepted(soc)) for soc in socs], row["id"]


def test_every_whitelist_report_is_accounted_for(reports):
    worded = {row["id"] for row in reports if row["kind"] == "whitelist" and "whitelist" not in row}
    assert worded <= REFUSED.keys() | DOUBTED.keys() | ONLY_IN_A_MIX


@pytest.mark.parametrize("report", REFUSED)
def test_what_a_device_refused_is_refused(report):
    names, which, soc, words = REFUSED[report]
    dtypes = set(dtype_names(CATALOG, words))
    for name in filter(OPERATORS.__contains__, names.split()):
        socs = CATALOG.socs if soc == "any" else [soc]
        assert any(dtypes.isdisjoint(parameter(name, which).accepted(each)) for each in socs), name


@pytest.mark.parametrize("report", DOUBTED)
def test_what_sources_disagree_on_is_doubtful(report):
    name, which, soc, dtype = DOUBTED[report]
    assert parameter(name, which).whitelist[soc][dtype].answer == "doubtful"


@pytest.mark.parametrize(("names", "which", "words"), ACCEPTED)
def test_what_devices_and_clients_use_is_accepted(names, which, words):
    for name in filter(OPERATORS.__contains__, names.split()):
        assert set(dtype_names(CATALOG, words)) <= set(parameter(name, which).accepted("A2")), name


def test_observed_is_claimed_only_for_reported_operators(shared):
    text = "".join(path.read_text() for path in (shared / "cases").iterdir())
    words = {word.removeprefix("aclnn") for word in re.findall(r"\w+", text)}
    words |= {"ReflectionPad2d", "ReflectionPad3d"}  # written as 1d/2d/3d
    unbacked = [
        op.name
        for op in OPERATORS.values()
        if claims(op, "observed")
        if not any(other.name.removeprefix("Vector") in words for other in relatives(op))
    ]
    assert unbacked == []


def test_client_is_claimed_only_for_operators_that_one_calls(shared):
    called = set(json.loads((shared / "clients/llama-cpp.json").read_text())["operators"])
    workloads = json.loads((shared / "clients/torch-npu.json").read_text())["operators"]
    called = called.union(*workloads.values())
    unbacked = [
        op.name
        for op in OPERATORS.values()
        if claims(op, "llama-cpp", "torch-npu")
        and called.isdisjoint(other.name for other in relatives(op))
    ]
    assert unbacked == []


def documented(row):
    """By parameter. One that the row gives no list for may follow any of the others."""
    lists = {param["name"]: set(param.get("dtypes", ())) for param in row["params"]}
    everything = set().union(*lists.values())
    noted = {"BFLOAT16"} if "BFLOAT16" in row.get("soc_notes", "") else set()
    return {name: (dtypes or everything) | noted for name, dtypes in lists.items()}


def test_the_headers_are_cited_only_for_what_the_table_lists(operator_table):
    unbacked = defaultdict(set)
    for op in OPERATORS.values():
        rows = [(other, operator_table.get(other.name)) for other in relatives(op)]
        listed = defaultdict(set)
        for other, row in rows:
            lists = documented(row) if row else {}
            for own, theirs in zip(op.arguments, other.arguments, strict=True):
                listed[own] |= lists.get(theirs, set())
            for name, dtypes in lists.items() if other is op else ():
                listed[name] |= dtypes
        if op.root == "ReflectionPad1d":  # a maintainer states it in the first report
            for param in op.params:
                listed[param.name] |= {"COMPLEX64", "COMPLEX128"}
        for name, dtype in claims(op, "headers"):
            if dtype not in listed[name]:
                unbacked[f"{op.name}.{name}"].add(dtype)
    assert not unbacked, "\n".join(f"{key}: {' '.join(sorted(d))}" for key, d in unbacked.items())
