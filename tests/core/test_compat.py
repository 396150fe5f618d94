"""What torch_npu needs of the runtime, tested without it."""

import ctypes
import subprocess
import sys
from ctypes import c_char_p, c_size_t

import pytest
from support import aclnn, refused

import aclnn_py as acl
from aclnn_py import ffi, lib

JIT_COMPILE = 10
QUEUE = """
#include <acl/acl.h>
#include <pthread.h>
#include <string.h>
static void *work(void *how) {
    aclrtStream own;
    aclrtSetDevice(0);
    if (!strcmp(how, "waits")) aclrtSynchronizeDevice();
    if (!strcmp(how, "owns")) aclrtCreateStream(&own);
    for (int i = 0; i < 2; i++) aclrtMemsetAsync(0, 4, 0, 8, 0);
    return 0;
}
int main(int count, char **words) {
    pthread_t thread;
    if (!strcmp(words[1], "main")) return work(words[1]) != 0;
    return pthread_create(&thread, 0, work, words[1]) || pthread_join(thread, 0);
}
"""
WORKER = """
import sys, threading, numpy, aclnn_py as acl
x = acl.tensor(numpy.ones(3, "i4"))
def work():
    acl.lib.aclrtSetDevice(0)
    size, executor = acl.ffi.new("uint64_t *"), acl.ffi.new("aclOpExecutor **")
    for _ in range(2):
        assert acl.lib.aclnnInplaceCoshGetWorkspaceSize(x.handle, size, executor)
thread = threading.Thread(target=work)
thread.start(), thread.join()
"""
FRAMEWORK = """
#include <acl/acl.h>
#include <aclnn/acl_meta.h>
int serve(int finalizes, int describes) {
    void *pool; aclrtStream stream;
    aclInit(0); aclrtSetDevice(0); aclrtMalloc(&pool, 64, 0); aclrtCreateStream(&stream);
    if (describes) aclCreateIntArray((int64_t[]){1}, 1);
    if (finalizes) aclFinalize();
    return 0;
}
"""


@pytest.fixture
def undeclared():
    library = ctypes.CDLL(str(acl.home() / "lib64/libascendcl.so"))
    library.aclGetCompileoptSize.restype = c_size_t
    return library


@pytest.mark.parametrize("name", ["rtKernelLaunch", "aclmdlInitDump", "MsprofReportApi"])
def test_unsupported_functions_are_refused_by_name(undeclared, name):
    with refused("function-unsupported", 200006, None) as caught:
        acl.check(undeclared[name]())
    assert name in str(caught.value)


def test_jit_compilation_is_off_until_it_is_set(undeclared):
    def read(length=None):
        size = length or undeclared.aclGetCompileoptSize(JIT_COMPILE)
        value = ctypes.create_string_buffer(size)
        acl.check(undeclared.aclGetCompileopt(JIT_COMPILE, value, c_size_t(size)))
        return value.value

    assert read() == b"disable"
    for value in (b"enable", b"disable"):
        acl.check(undeclared.aclSetCompileopt(JIT_COMPILE, c_char_p(value)))
        assert read() == value
    with refused("runtime-argument", 100000, None):
        read(7)
    with refused("runtime-argument", 100000, None):
        acl.check(undeclared.aclSetCompileopt(64, b"x"))


def test_the_version_and_the_cores():
    version, cores = ffi.new("aclCANNPackageVersion *"), ffi.new("int64_t *")
    acl.check(lib.aclsysGetCANNVersion(lib.ACL_PKG_NAME_CANN, version))
    with acl.configure(threads=3):
        acl.check(lib.aclGetDeviceCapability(0, lib.ACL_DEVICE_INFO_AI_CORE_NUM, cores))
    assert (ffi.string(version.version), cores[0]) == (b"9.1.0", 3)


def test_a_device_is_active_from_its_setting_to_its_reset():
    def is_active():
        active = ffi.new("int32_t *")
        acl.check(lib.aclrtGetPrimaryCtxState(63, ffi.NULL, active))
        return active[0]

    states = []
    with acl.configure(devices=64):
        for change in (lib.aclrtSetDevice, lib.aclrtResetDevice):
            acl.check(change(63))
            states.append(is_active())
    acl.check(lib.aclrtSetDevice(0))
    assert states == [1, 0]


def test_the_first_failure_of_a_queue_thread_ends_the_run(tmp_path):
    (tmp_path / "queue.c").write_text(QUEUE)
    result = aclnn("run", tmp_path / "queue.c", "serves")
    last = result.stderr.splitlines()[-1]
    assert (result.returncode, "maxCount" in last, "aclrtMemsetAsync" in last) == (1, True, True)
    assert "1 finding: 1 background-failure" in result.stderr


@pytest.mark.parametrize("case", ["main", "waits", "owns", "muted"])
def test_a_failure_that_its_thread_answers_for_does_not(case, tmp_path):
    (tmp_path / "queue.c").write_text(QUEUE)
    flags = ["--mute", "background-failure"] * (case == "muted")
    result = aclnn("run", *flags, tmp_path / "queue.c", case)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_python_thread_answers_for_its_failures():
    result = aclnn("run", sys.executable, "-c", WORKER)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_framework_that_finalizes_may_keep_its_pools(tmp_path):
    toolkit = [f"-I{acl.home()}/include", f"-L{acl.home()}/lib64", "-lascendcl", "-lnnopbase"]
    path = tmp_path / "framework.so"
    compiler = ["cc", "-shared", "-fPIC", "-o", path, "-xc", "-", *toolkit]
    subprocess.run(compiler, input=FRAMEWORK, text=True, check=True)

    def summary(program):
        source = f"import ctypes; library = ctypes.CDLL({str(path)!r}); {program}"
        result = aclnn("run", "--strict", sys.executable, "-c", source)
        return [rule for rule in ("memory-leak", "handle-leak") if rule in result.stderr]

    assert summary("library.serve(1, 0)") == []
    assert summary("library.serve(1, 1)") == ["handle-leak"]
    assert summary("library.serve(0, 0)") == ["memory-leak", "handle-leak"]
    by_ffi = "library.aclrtMalloc(ctypes.byref(ctypes.c_void_p()), 8, 0); library.aclFinalize()"
    assert summary(f"library.aclInit(None); library.aclrtSetDevice(0); {by_ffi}") == ["memory-leak"]
