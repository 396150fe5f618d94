"""Every exported name, prototype and constant is the one in the fact tables."""

import re
import subprocess

import pytest

import aclnn_py as acl
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import installed_operators

INCLUDE = acl.home() / "include"
HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))
OPERATORS = [op for op in installed_operators().values() if op.prefix != "aclshim"]
# In neither the tables nor torch_npu. Each name was found in that client's source.
CALLED_BY_OTHER_CLIENTS = {
    "PromptFlashAttention": "DIOPI",
    "Square": "candle",
    "StridedSliceAssignV2": "Jittor",
}
FUNCTIONS_OF_OTHER_CLIENTS = {
    "aclGetTensorDescElementCount": "PaddleCustomDevice",
    "aclGetTensorDescSize": "PaddleCustomDevice",
    "aclopSetAttrListString": "PaddleCustomDevice",
    "aclSetTensorConst": "Ascend/pytorch",
    "HcclBarrier": "candle",
    "HcclGetRankId": "MindSpore",
    "HcclGetRankSize": "MindSpore",
}
C = ["cc", "-std=c11", "-xc"]
CPP = ["c++", "-std=c++11", "-xc++"]


def assert_compiles(compiler, *paths, source=None):
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}"]
    result = subprocess.run(
        [*compiler, *flags, *(paths or "-")], input=source, capture_output=True, text=True
    )
    assert result.returncode == 0, re.findall(r".*error.*", result.stderr)


def assert_all_hold(conditions, compiler=C):
    includes = [f'#include "{header}"' for header in ["assert.h", *HEADERS]]
    checks = [f'static_assert({condition}, "{name}");' for name, condition in conditions]
    assert len(checks) > 10
    assert_compiles(compiler, source="\n".join(includes + checks))


def has_type(name, returns, ctypes):
    signature = f"{returns}({', '.join(ctypes) or 'void'})"
    return name, f"__builtin_types_compatible_p(__typeof__({name}), {signature})"


@pytest.fixture(scope="module")
def exported():
    listing = subprocess.check_output(["nm", "-DP", "--defined-only", *acl.home().glob("lib64/*")])
    return set(re.findall(r"^(\w+) [A-Z] ", listing.decode(), re.MULTILINE))


@pytest.mark.parametrize("compiler", [C, CPP], ids=["C", "C++"])
def test_each_header_compiles_alone(compiler, tmp_path):
    for at, header in enumerate(name for name in HEADERS if "/level2/" not in name):
        (tmp_path / f"{at}.c").write_text(f'#include "{header}"\n')
    assert_compiles(compiler, *tmp_path.iterdir())


def test_operators_have_the_tables_headers_and_prototypes(operator_table):
    conditions = []
    for op in OPERATORS:
        if op.signature and op.name not in operator_table:
            continue  # it is known only from a client's call
        row = operator_table[op.name]
        assert (op.symbol, op.header) == (row.get("symbol", f"aclnn{op.name}"), row["header"])
        first = [param["ctype"] for param in row["params"]] + ["uint64_t*", "aclOpExecutor**"]
        second = ["void*", "uint64_t", "aclOpExecutor*", "aclrtStream"]
        conditions += [
            has_type(f"{op.symbol}GetWorkspaceSize", "aclnnStatus", first),
            has_type(op.symbol, "aclnnStatus", second),
        ]
    assert_all_hold(conditions)


def test_runtime_functions_have_the_tables_prototypes(runtime_table, exported):
    functions = runtime_table["functions"]
    assert_all_hold(
        has_type(row["name"], row["returns"], [param["ctype"] for param in row["params"]])
        for row in functions
        if row["name"] in exported
    )
    whole_headers = ("aclnn/acl_meta.h", "aclnn/aclnn_base.h")
    assert {row["name"] for row in functions if row["header"] in whole_headers} <= exported


def test_constants_and_structs_have_the_tables_values_and_sizes(runtime_table):
    words = set(re.findall(r"\w+", "".join((INCLUDE / name).read_text() for name in HEADERS)))
    values = {
        name: value for row in runtime_table["enums"] for name, value in row["values"].items()
    }
    rows = runtime_table["constants"] + runtime_table["error_codes"]
    values |= {row["name"]: row["value"] for row in rows if isinstance(row["value"], int)}
    conditions = [(name, f"{name} == {value}") for name, value in values.items()]
    conditions += [
        (row["name"], f"sizeof({row['name']}) == {row['sizeof_lp64']}")
        for row in runtime_table["structs"]
    ]
    assert_all_hold([pair for pair in conditions if pair[0] in words], CPP)


def test_no_symbol_is_invented(runtime_table, operator_table, exported, shared, torch_npu_names):
    known = {row["name"] for row in runtime_table["functions"]} | torch_npu_names
    known |= set(re.findall(r"\w+", "".join(path.read_text() for path in shared.glob("clients/*"))))
    known |= FUNCTIONS_OF_OTHER_CLIENTS.keys()
    for op in OPERATORS:
        is_cited = (op.name, op.signature) in CALLED_BY_OTHER_CLIENTS.items()
        if op.name in operator_table or op.symbol in known or is_cited:
            known |= {op.symbol, f"{op.symbol}GetWorkspaceSize"}
    assert {name for name in exported - known if not name.startswith(("aclshim", "shim_"))} == set()


def test_an_operator_of_the_table_is_exported_or_has_a_reason(operator_table):
    omitted = installed_catalog().omitted.keys()
    assert omitted & installed_operators().keys() == set()
    assert operator_table.keys() - installed_operators().keys() <= omitted
