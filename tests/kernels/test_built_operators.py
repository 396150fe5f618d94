"""`aclnn build`, and `aclnn check` on what it makes."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, aclnn

import aclnn_py as acl
from aclnn_py._contracts.call import Call, TensorView
from aclnn_py._contracts.pool import Pool
from aclnn_py._contracts.worker import Setup
from aclnn_py._opbuild.definition import definitions_in
from aclnn_py._opbuild.project import LIBRARY
from aclnn_py._spec.catalog import SpecError

HOST, KERNEL = "op_host/log_add_exp.cpp", "op_kernel/log_add_exp.cpp"
EXAMPLE = ROOT / "examples/ascend_c_operator"


class Example:
    """One copy for all tests, so that each compiles only what it changes."""

    def __init__(self, folder):
        self.folder = shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("aclnn_build"))
        self.library = folder / "aclnn_build" / LIBRARY

    def build(self, changed=None, old="", new="", *flags):
        for name in (HOST, KERNEL):
            text = (EXAMPLE / name).read_text()
            if name == changed:
                assert text.count(old) == 1
                text = text.replace(old, new)
            if text != (self.folder / name).read_text():
                (self.folder / name).write_text(text)
        return aclnn("build", self.folder, *flags, CXXFLAGS="-O0")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    example = Example(tmp_path_factory.mktemp("example") / "a folder, $odd")
    result = example.build()
    assert result.returncode == 0, result.stderr
    return example


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    output = tmp_path_factory.mktemp("operators")
    result = aclnn("build", Path(__file__).with_name("operators"), "-o", output, CXXFLAGS="-O0")
    assert result.returncode == 0, result.stderr
    return output / LIBRARY


@pytest.fixture
def check(tmp_path):
    def check(library, *flags):
        report = tmp_path / "report.json"
        result = aclnn("check", "--library", library, "--level=quick", "--json", report, *flags)
        assert report.exists(), result.stderr
        (operator,) = json.loads(report.read_text())["operators"]
        return result, {(each["contract"], each["cause"]): each for each in operator["failures"]}

    return check


def test_the_example_holds_every_contract(example, check):
    for flags in (["--reference", "numpy.logaddexp"], []):
        result, failures = check(example.library, *flags)
        assert (result.returncode, failures) == (0, {}), result.stdout


def test_the_allowed_error_can_be_set(example, check, tmp_path):
    (tmp_path / "off.py").write_text("import numpy\nf = lambda x, y: numpy.logaddexp(x, y) + 1e-3")
    reference = "--reference", f"{tmp_path}/off.py:f"
    (failure,) = check(example.library, *reference)[1].values()
    assert (failure["contract"], failure["dtypes"]) == ("values", ["FLOAT"])
    assert check(example.library, *reference, "--ulp", "20000")[0].returncode == 0


def test_a_c_program_links_by_the_header(example, toolkit, tmp_path):
    (tmp_path / "main.c").write_text(
        '#include "aclnn_log_add_exp.h"\nint main(void) { uint64_t size; aclOpExecutor *executor;\n'
        "return aclnnLogAddExpGetWorkspaceSize(0, 0, 0, &size, &executor) != 161001; }\n"
    )
    folders = [f"-I{example.library.parents[1]}/include", f"-I{acl.home()}/include"]
    subprocess.run(["cc", "main.c", example.library, *folders], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], env=toolkit, check=True)


def test_only_what_changed_is_compiled_and_a_failure_keeps_the_library(example):
    example.build()
    assert "Compiling" not in example.build().stderr
    before = example.library.read_bytes()
    result = example.build(HOST, "tiling.set_tile(", "tiling.set_tiles(")
    assert (result.returncode, result.stderr.count("Compiling")) == (3, 1)
    assert "Cannot compile log_add_exp.cpp" in result.stderr
    assert "set_tiles" in result.stderr
    assert example.library.read_bytes() == before


def test_a_chip_must_be_in_the_definition(example):
    result = example.build(None, "", "", "--soc", "310P")
    assert result.returncode == 3
    assert "no AddConfig for the 310P. It has ascend910b, ascend910_93." in result.stderr


def test_a_tail_that_tiling_forgets_is_found_with_no_reference(example, check):
    right = "length - (blocks - 1) * share"
    assert example.build(HOST, right, f"({right}) / 8 * 8").returncode == 0
    result, failures = check(example.library)
    assert result.returncode == 1
    assert {contract for contract, _ in failures} == {"output-written"}


def test_a_tail_that_is_too_long_is_found_with_its_line(example, check):
    assert example.build(HOST, "length - (blocks - 1) * share", "share").returncode == 0
    result, failures = check(example.library)
    lines = (EXAMPLE / KERNEL).read_text().splitlines()
    line = next(at for at, text in enumerate(lines, 1) if "DataCopyPad(outs" in text)
    assert result.returncode == 2
    assert ("kernel-clean", f"kernel-past-tensor at log_add_exp.cpp:{line}") in failures


def test_numpy_finds_the_nan_of_a_naive_16_bit_kernel(example, check):
    guard = "zeroWhereEqual(gap, a, b, count);"
    assert example.build(KERNEL, guard, f"if (sizeof(Element) == 4) {guard}").returncode == 0
    result, failures = check(example.library, "--reference", "numpy.logaddexp")
    cause = "values", "the result is NaN where the reference is infinite"
    assert (result.returncode, list(failures)) == (1, [cause])
    assert failures[cause]["dtypes"] == ["FLOAT16", "BFLOAT16"]


def test_an_elementwise_kernel_is_its_own_reference(library, check):
    result, failures = check(library, "Mirrored")
    assert result.returncode == 1
    assert {contract for contract, _ in failures} == {"size-independent"}


def test_a_crash_a_hang_and_a_fault_fail_their_cases_alone(library, check):
    result, failures = check(library, "Fragile", "--timeout", "3")
    counts = {contract: failure["cases"] for (contract, _), failure in failures.items()}
    assert result.returncode == 2
    assert counts == {"no-crash": 2, "no-hang": 1, "kernel-clean": 5}  # one rank each


def test_ranks_and_output_shapes_come_from_the_operator(library, check):
    result, failures = check(library, "FirstRow")
    assert (result.returncode, failures) == (0, {}), result.stdout


def test_a_family_and_a_reference_may_come_from_a_file(library, check, tmp_path):
    (tmp_path / "own.py").write_text(
        "from aclnn_py.testing import family, reference\n"
        "@family\ndef first_row_cases(g):\n    yield g.call(g.tensor((2, 30)))\n"
        "@reference\ndef first_row(x):\n    return x[-1]\n"
    )
    result, failures = check(library, "FirstRow", "--cases", tmp_path / "own.py")
    assert (result.returncode, [each["cases"] for each in failures.values()]) == (1, [1])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--reference", "numpy.abs"], "Name one of Echo, FirstRow"),
        (["Mirrored", "--reference", "numpy.nothing"], "Cannot load the reference numpy.nothing"),
        (["Mirrored", "--reference", "numpy.add"], "Its reference fails"),
    ],
)
def test_a_reference_that_cannot_serve_is_named(library, flags, message):
    result = aclnn("check", "--library", library, *flags)
    assert result.returncode == 3
    assert message in result.stdout + result.stderr


@pytest.fixture(scope="module")
def pool(library):
    with Pool(Setup(acl.home(), (library,))) as pool:
        yield pool


def echo(pool, dtype="INT32", out_step=1, **changes):
    """Returns the outcome, the total and the output."""
    buffers = [np.array([n] * 16, "i4" if dtype == "INT32" else "f4").tobytes() for n in (10, 5)]
    total, bias = (TensorView(dtype, (1,), (1,), 0, 2, (16,), at) for at in (0, 1))
    out = TensorView("FLOAT", (8,), (out_step,), 0, 2, (16,), 2)
    arguments = {"total": total, "bias": bias, "int_": -9, "flag": True, "real": 0.25}
    arguments |= {"text": "abc", "list": [1, 2, 3], "out": out} | changes
    buffers.append(np.full(16, -1, "f4").tobytes())
    outcome = pool.run(Call(pool.setup.operators["Echo"], arguments, buffers))
    if outcome.phase1:
        return outcome, None, None
    assert (outcome.phase2, outcome.sync, outcome.finding) == (0, 0, None)
    total = np.frombuffer(outcome.memory, "i4" if dtype == "INT32" else "f4")[0]
    return outcome, total, np.frombuffer(outcome.memory, "f4")[32::out_step][:8].tolist()


def test_arguments_reach_the_kernel_of_their_dtypes(pool):
    outcome, total, out = echo(pool)
    assert (total, out) == (15, [-9, 1, 0.25, 3, 3, 32, -1, -1])
    assert outcome.workspace_size >= (16 << 20) + 4
    _, total, out = echo(pool, "FLOAT", 2, bias=None, text=None, list=None, flag=False)
    assert (total, out) == (11, [-9, 0, 0.25, 6, 6, 0, -1, -1])


@pytest.mark.parametrize(
    ("changes", "status", "message"),
    [
        ({"int_": 1}, 561002, "The tiling function refuses"),
        ({"int_": 2}, 561002, "on purpose"),
        ({"int_": 3}, 561000, "asks for 0 blocks"),
        ({"out": None}, 161001, "out"),
        ({"bias": TensorView("FLOAT", (1,), (1,), 0, 2, (16,), 1)}, 161002, "do not go together"),
        ({"bias": TensorView("INT8", (1,), (1,), 0, 2, (16,), 1)}, 161002, "INT8"),
    ],
)
def test_phase_1_refuses(pool, changes, status, message):
    outcome, _, _ = echo(pool, **changes)
    assert outcome.phase1 == status
    assert message in outcome.message


def test_a_chip_that_it_was_not_built_for_is_refused(library):
    with Pool(Setup(acl.home(), (library,), settings=(("ACLNN_SHIM_SOC", "A3"),))) as pool:
        outcome, _, _ = echo(pool)
    assert outcome.phase1 == 561003
    assert "no kernel for Ascend910_93" in outcome.message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dtypes": [0]}, "lists 1 dtypes for total and 2 for bias"),
        ({"dtypes": []}, "gives total no DataType"),
        ({"option": "dynamic"}, "makes total DYNAMIC"),
        ({"name": 'a", b'}, "is no name in C"),
        ({"name": "flag"}, "gives the attribute flag no name of its own"),
    ],
)
def test_a_mistake_in_a_definition_is_named(library, change, message):
    echo = definitions_in(library)[0]
    with pytest.raises(SpecError, match=message):
        replace(echo, inputs=[replace(echo.inputs[0], **change), echo.inputs[1]]).require_valid()


def test_a_foreign_library_and_a_folder_without_sources_are_refused(tmp_path):
    (tmp_path / LIBRARY).parent.mkdir(parents=True)
    (tmp_path / LIBRARY).write_text("the vendor's")
    assert "is not overwritten" in aclnn("build", EXAMPLE, "-o", tmp_path).stderr
    assert "has no C++ source in op_host" in aclnn("build", tmp_path).stderr
    assert (tmp_path / LIBRARY).read_text() == "the vendor's"
