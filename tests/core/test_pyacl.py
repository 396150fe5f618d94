"""`import acl`, as programs written for a vendor's pyACL use it."""

import ast
import ctypes
import importlib
import sys
import threading

import numpy as np
import pytest
from support import aclnn

import aclnn_py

SITE = aclnn_py.home() / "python/site-packages"
TO_DEVICE, TO_HOST = 1, 2
PROGRAM = """
import acl
assert acl.init() == 0 and acl.rt.set_device(0) == 0
context, status = acl.rt.create_context(0)
assert acl.rt.set_context(context) == 0 and acl.rt.get_context() == (context, 0)
data = b"a\\0bc"
memory, status = acl.rt.malloc(4, 0)
host, status = acl.rt.malloc_host(4)
assert acl.rt.memcpy(memory, 4, acl.util.bytes_to_ptr(data), 4, 1) == 0
assert acl.rt.memcpy(host, 4, memory, 4, 2) == 0
print(acl.get_soc_name(), acl.util.ptr_to_bytes(host, 4) == data)
print(acl.rt.free(memory), acl.rt.free_host(host), acl.rt.destroy_context(context))
print(acl.rt.reset_device(0), acl.finalize())
"""


@pytest.fixture
def acl(monkeypatch):
    monkeypatch.syspath_prepend(SITE)
    with aclnn_py.Device():
        yield importlib.import_module("acl")


@pytest.fixture
def stream(acl):
    stream, _ = acl.rt.create_stream()
    yield stream
    assert acl.rt.destroy_stream(stream) == 0


def test_a_program_runs_with_the_standard_library_alone():
    result = aclnn("run", "--strict", "--soc", "310P", "--", sys.executable, "-S", "-c", PROGRAM)
    assert (result.stdout, result.stderr) == ("Ascend310P3 True\n0 0 0\n0 0\n", "")


def test_it_is_importable_only_from_the_toolkit_and_by_an_old_python():
    assert not (aclnn_py.home().parents[1] / "acl").exists()
    for path in SITE.glob("acl/*.py"):
        ast.parse(path.read_text(), feature_version=(3, 7))


def test_outputs_come_before_the_status(acl):
    free, total, status = acl.rt.get_mem_info(1)
    assert (0 < free <= total, status) == (True, 0)
    assert acl.get_version() == (1, 15, 0, 0)
    assert acl.rt.get_run_mode() == (aclnn_py.lib.ACL_HOST, 0)
    assert acl.data_type_size(aclnn_py.lib.ACL_INT64) == 8


def test_a_failure_is_a_status_with_a_message(acl):
    memory, status = acl.rt.malloc(2**62, 0)
    assert (memory, status != 0) == (0, True)
    assert str(2**62) in acl.get_recent_err_msg()


def test_init_reads_the_file_that_it_is_given(tmp_path):
    (tmp_path / "bad.json").write_text("{")
    source = "import acl; print(acl.init('absent.json'), acl.init('bad.json'), acl.init(''))"
    result = aclnn("run", "--", sys.executable, "-S", "-c", source, cwd=tmp_path)
    assert result.stdout == "100003 100006 0\n"


def test_arrays_go_through_a_stream_and_events_time_it(acl, stream, schedule):
    values = np.arange(12, dtype=np.float16).reshape(3, 4).T
    source, _owner = acl.util.numpy_contiguous_to_ptr(values)
    memory, host = acl.rt.malloc(24, 0)[0], acl.rt.malloc_host(24)[0]
    start, end = acl.rt.create_event()[0], acl.rt.create_event()[0]
    statuses = [
        acl.rt.memcpy(memory, 24, source, 24, TO_DEVICE),
        acl.rt.record_event(start, stream),
        acl.rt.memcpy_async(host, 24, memory, 24, TO_HOST, stream),
        acl.rt.record_event(end, stream),
        acl.rt.synchronize_event(end),
    ]
    assert acl.rt.query_event_status(end) == (1, 0)
    milliseconds, status = acl.rt.event_elapsed_time(start, end)
    assert (type(milliseconds), milliseconds >= 0, status) == (float, True, 0)
    np.testing.assert_array_equal(acl.util.ptr_to_numpy(host, (4, 3), 23), values, strict=True)
    statuses += [
        acl.rt.free(memory),
        acl.rt.free_host(host),
        *map(acl.rt.destroy_event, (start, end)),
    ]
    assert not any(statuses)


def test_addresses_are_those_of_the_objects_themselves(acl):
    array = np.zeros(2, np.int32)
    acl.util.ptr_to_numpy(acl.util.numpy_to_ptr(array), [2], array.dtype.num)[1] = 7
    assert array.tolist() == [0, 7]
    assert ctypes.string_at(acl.util.bytes_to_ptr(b"x\0y"), 3) == b"x\0y"
    assert acl.util.ptr_to_bytes(0, 0) == b""
    assert acl.util.ptr_to_numpy(0, (0, 3), 11).shape == (0, 3)


def test_a_callback_runs_on_the_thread_that_serves_the_stream(acl, stream, schedule):
    seen, is_done = [], threading.Event()

    def serve(timeouts):
        while not is_done.is_set():
            acl.rt.process_report(*timeouts)

    def callback(data):
        seen.append((data, threading.get_ident()))

    thread, _ = acl.util.start_thread(serve, [10])
    statuses = [
        acl.rt.subscribe_report(thread, stream),
        acl.rt.launch_callback(callback, ["mine"], 1, stream),
        acl.rt.synchronize_stream(stream),
        acl.rt.unsubscribe_report(thread, stream),
    ]
    is_done.set()
    assert (statuses, acl.util.stop_thread(thread)) == ([0] * 4, 0)
    assert seen == [(["mine"], thread)]
    assert acl.util.stop_thread(thread) == 100000


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda acl: acl.rt.malloc(-1, 0), OverflowError, "size is -1"),
        (lambda acl: acl.rt.set_device(2**32), OverflowError, "device_id"),
        (lambda acl: acl.rt.free("0x10"), TypeError, "dev_ptr is a str"),
        (lambda acl: acl.rt.malloc(4.0, 0), TypeError, "size is a float"),
        (lambda acl: acl.rt.launch_callback(None, [], 1, 0), TypeError, "fn"),
        (lambda acl: acl.util.bytes_to_ptr("text"), TypeError, "expected bytes"),
        (lambda acl: acl.util.ptr_to_bytes(0, 4), ValueError, "null"),
        (lambda acl: acl.util.numpy_to_ptr(np.eye(3)[:, 0]), ValueError, "contiguous"),
        (lambda acl: acl.util.ptr_to_numpy(8, [1], 17), ValueError, "type_num"),
        (lambda acl: acl.mdl, AttributeError, "has not built acl.mdl"),
    ],
)
def test_bad_arguments_name_the_cause(acl, call, error, cause):
    with pytest.raises(error, match=cause):
        call(acl)
