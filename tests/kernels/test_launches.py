"""The ways to build and launch a kernel, and kernels among streams and graphs."""

import json
import subprocess

import pytest
from support import ROOT, aclnn


@pytest.fixture(scope="module")
def launches(build):
    return build("launches.asc")


@pytest.mark.parametrize("schedule_name", ["eager", "deferred"])
@pytest.mark.parametrize(
    ("scene", "printed", "rules"),
    [
        ("template", "-2.5", []),
        ("text", "f<<<1>>>(x) __global__ 0", []),
        ("table", "1", []),
        ("graph", "5", []),
        ("streams_ordered", "2", []),
        ("streams_reading", "1", []),
        ("streams_racing", "2", ["stream-race"]),
        ("unsynchronised", "1", ["sync-missing"]),
        ("no_blocks", "0", ["kernel-argument"]),
        ("called", "0", ["kernel-argument"]),
        ("host_memory", "status 507035", ["kernel-global-range"]),
        ("freed", "status 507035", ["kernel-global-range"]),
        ("cpu", "101", []),
        ("cpu_overrun", "101", ["kernel-global-range"]),
    ],
)
def test_a_scene(run, launches, scene, printed, rules, schedule_name):
    outcome = run(launches, scene, schedule=schedule_name, checks="warn")
    assert (outcome.printed, outcome.rules) == (printed, rules)


def test_strict_knows_what_a_kernel_has_written(run, launches):
    assert run(launches, "unwritten").rules == ["read-unwritten"]
    assert run(launches, "streams_ordered").rules == []


def test_a_launch_is_traced_and_can_be_made_to_fail(run, launches, tmp_path):
    trace = tmp_path / "trace.jsonl"
    run(launches, "table", trace=str(trace))
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    (launch,) = [line["args"] for line in lines if line.get("call") == "aclshimLaunchKernel"]
    assert (launch["kernel"], launch["blocks"]) == ("increase_listed", 3)
    assert "increase_listed" in [line.get("task") for line in lines]
    assert run(launches, "table", faults="increase_listed:sync").printed == "status 507035"


EXAMPLES = {
    "add": ["0 of 100003 sums are wrong"],
    "report3_logaddexp": ["float32 0 0 0", "float16 4 4 0", "bfloat16 4 4 0"],
    "report4_masked_lanes": ["in 10 of 64 lanes", "gives 42.", "returns 507035"],
    "report5_aliased_views": ["Here: 0 of 6400"],
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_print_the_right_values(name):
    result = aclnn("run", "--strict", ROOT / f"examples/kernels/{name}.asc", CXXFLAGS="-O0")
    if name == "report4_masked_lanes":
        assert "1 finding: 1 kernel-instruction" in result.stderr
    else:
        assert (result.returncode, result.stderr) == (0, "")
    for line in EXAMPLES[name]:
        assert line in " ".join(result.stdout.split())


PROJECT = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(sample CXX)
        set(SOC_VERSION ascend310p3)
        include($ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
        ascendc_library(kernels STATIC kernels.cpp)
        ascendc_compile_definitions(kernels PRIVATE -DFIRST=1 SECOND=2)
        ascendc_include_directories(kernels PRIVATE "own headers")
        ascendc_compile_options(kernels PRIVATE -O0)
        add_executable(main main.cpp)
        target_link_libraries(main PRIVATE kernels)
    """,
    "own headers/pair.h": "struct Pair { int a, b; };",
    "kernels.cpp": """
        #include "ascendc/tensors.h"
        #include "pair.h"
        #define KERNEL(name, value) extern "C" __global__ __aicore__ void put_##name( \\
            GM_ADDR __restrict out, const ptrdiff_t at, Pair pair) { ((int *)out)[at] = value; }
        namespace own { KERNEL(chip, __CCE_AICORE__) }
        KERNEL(sum, FIRST + SECOND + pair.b + '}' - 125)
    """,
    "main.cpp": """
        #include <cstdio>
        #include "acl/acl.h"
        #include "aclrtlaunch_put_chip.h"
        #include "aclrtlaunch_put_sum.h"
        #include "own headers/pair.h"
        int main() {
            void *out; int values[2]; Pair pair = {0, 40};
            aclrtSetDevice(0); aclrtMalloc(&out, 8, ACL_MEM_MALLOC_HUGE_FIRST);
            if (aclrtlaunch_put_chip(1, nullptr, out, 0, &pair)) return 1;
            if (ACLRT_LAUNCH_KERNEL(put_sum)(1, nullptr, out, 1, &pair)) return 1;
            aclrtSynchronizeDevice(); aclrtMemcpy(values, 8, out, 8, ACL_MEMCPY_DEVICE_TO_HOST);
            aclrtFree(out);
            return printf("%d %d", values[0], values[1]) < 0;
        }
    """,
}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "a project"
    (folder / "own headers").mkdir(parents=True)
    for name, text in PROJECT.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return folder


def test_aclnn_run_makes_launch_headers_too(folder):
    flags = "-O0 -DFIRST=1 -DSECOND=2 '-Iown headers'"
    result = aclnn("run", "--strict", "main.cpp", "kernels.cpp", cwd=folder, CXXFLAGS=flags)
    assert (result.stdout, result.stderr) == ("220 43", "")


def test_a_cmake_project_gets_its_launch_headers(run, toolkit, folder):
    for command in (["-G", "Ninja", "-B", "build"], ["--build", "build"]):
        subprocess.run(["cmake", *command], cwd=folder, env=toolkit, check=True)
    assert run(folder / "build/main") == ("200 43", [])


@pytest.mark.parametrize(
    ("source", "words", "message"),
    [
        ("void f() { AscendC::Mmad(); }", [], "If Mmad is part of Ascend C, aclnn-py lacks it"),
        ("AscendC::TBuf<AscendC::TPosition::A1> b;", [], "aclnn-py lacks the matrix unit"),
        ("", ["--npu-arch=dav-9"], "There is no architecture dav-9"),
        ("", ["--npu-soc=Ascend1"], "There is no chip Ascend1"),
    ],
)
def test_what_is_not_there_fails_to_compile_and_says_so(source, words, message, toolkit, tmp_path):
    (tmp_path / "k.asc").write_text(f'#include "ascendc/queues.h"\n{source}')
    command = ["bisheng", *words, "-c", "k.asc"]
    result = subprocess.run(command, cwd=tmp_path, env=toolkit, capture_output=True, text=True)
    assert result.returncode == 1
    assert message in result.stderr
