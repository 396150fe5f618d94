"""The runtime's status codes, through the raw bindings."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import refused, socs

import aclnn_py as acl
from aclnn_py import ffi, lib


def in_new_process(*calls, **environment):
    """What each raw call returns, and what was printed."""
    script = f"import json; from aclnn_py import ffi, lib; print(json.dumps([{', '.join(calls)}]))"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | environment
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def on_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def message():
    return ffi.string(lib.aclGetRecentErrMsg()).decode()


def test_a_second_init_is_100002():
    init, finalize = "lib.aclInit(ffi.NULL)", "lib.aclFinalize()"
    assert in_new_process(init, init, finalize, init)[0] == [0, 100002, 0, 0]


def test_an_id_that_maps_to_no_device_is_107001():
    first, second = "lib.aclrtSetDevice(0)", "lib.aclrtSetDevice(1)"
    assert in_new_process(first, ASCEND_RT_VISIBLE_DEVICES="4")[0] == [107001]
    one_of_eight = {"ASCEND_RT_VISIBLE_DEVICES": "4", "ACLNN_SHIM_DEVICES": "8"}
    assert in_new_process(first, second, "lib.aclrtSetDevice(-1)", **one_of_eight)[0] == [
        0,
        107001,
        107001,
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda: lib.aclrtGetMemInfo(lib.ACL_HBM_MEM, ffi.new("size_t *"), ffi.new("size_t *")),
        lambda: lib.aclrtMalloc(ffi.new("void **"), 8, 0),
        lambda: lib.aclrtGetCurrentContext(ffi.new("aclrtContext *")),
    ],
)
def test_a_thread_without_a_context_gets_107002(call):
    acl.synchronize()
    status, text = on_new_thread(lambda: (call(), message()))
    assert status == 107002
    assert "EE1001" in text


def test_a_stream_of_another_devices_context_is_107003():
    with acl.configure(devices=2), acl.Stream() as stream, acl.Device(1):
        target = ffi.cast("void *", (x := acl.empty(1)).address)
        kind = lib.ACL_MEMCPY_HOST_TO_DEVICE
        assert lib.aclrtMemcpyAsync(target, 4, b"1234", 4, kind, stream.handle) == 107003
        x.close()


def test_device_memory_has_a_capacity():
    acl.synchronize()
    with acl.configure(memory="64M"):
        free, total = acl.Device().memory_info()
        assert total == 64 << 20
        with acl.empty(40 << 20, np.uint8):
            assert acl.Device().memory_info()[0] <= free - (40 << 20)
            with refused("device-memory", 207001, None) as caught:
                acl.empty(40 << 20, np.uint8)
        assert "EL0004" in caught.value.message
        assert acl.Device().memory_info()[0] >= free


def test_error_text_belongs_to_its_thread():
    lib.aclrtSetDevice(77)
    on_new_thread(lambda: lib.aclrtSetDevice(88))
    assert "77" in message()


def test_a_bad_setting_fails_init_and_prints_the_choices():
    statuses, printed = in_new_process("lib.aclInit(ffi.NULL)", ACLNN_SHIM_SOC="920Z")
    assert statuses == [100000]
    assert 'ACLNN_SHIM_SOC cannot be "920Z"' in printed
    assert "310P" in printed


@pytest.mark.parametrize(
    ("typed", "chip"),
    [("a3", "Ascend910_93"), (" ascend310p3\r\n", "Ascend310P3"), ("910A", "Ascend910")],
)
def test_a_soc_can_be_typed_in_any_usual_way(typed, chip):
    with acl.configure(soc=typed):
        assert acl.soc_name().startswith(chip)
    assert acl.soc_name() == "Ascend910B2"


@pytest.mark.parametrize("soc", socs(bfloat16=False))
def test_older_socs_refuse_bfloat16_in_the_devices_words(soc):
    x = acl.tensor([1.0], "bfloat16")
    with acl.configure(soc=soc), refused("dtype-unsupported") as caught:
        acl.ops.cast(x, np.float32)
    assert "EZ1001" in caught.value.message
    assert "self not implemented for DT_BFLOAT16, should be in dtype support list [" in str(
        caught.value
    )


def test_a_deferred_launch_waits_until_something_must_see_it():
    memory = np.float32([-1])
    with acl.configure(schedule="deferred"), acl.Stream() as stream:
        x = acl.from_dlpack(memory)
        acl.ops.abs(x, out=x, stream=stream)
        assert memory == -1
        assert stream.query()
        assert memory == 1


def test_an_event_orders_two_streams(schedule):
    with acl.Stream() as first, acl.Stream() as second, acl.Event() as start, acl.Event() as done:
        x = acl.tensor(np.float32([1, 2]))
        start.record(first)
        acl.ops.inplace_adds(x, 10, stream=first)
        second.wait(done.record(first))
        assert acl.ops.add(x, x, stream=second).numpy().tolist() == [22, 24]
        assert done.query()
        assert start.elapsed_ms(done) >= 0


def test_a_fault_surfaces_at_the_synchronise_and_stays_until_a_reset(schedule):
    out = np.zeros(1, np.float32)
    with acl.Device():
        plan = acl.ops.index_select.plan(np.float32([1, 2]), 0, np.int64([2]), out=out)
        plan.run()
        for _ in range(2):
            with refused("index-range", 507035, None) as caught:
                acl.synchronize()
        assert "aclnnIndexSelect" in caught.value.message
        acl.reset_device()
        acl.synchronize()
    assert out == 0


@pytest.mark.aclnn_findings("stream-fault")
def test_launch_blocking_returns_the_fault_from_the_launch():
    script = "import aclnn_py as a; a.ops.index_select.plan([1.0], 0, [5]).run()"
    environment = os.environ | {"ASCEND_LAUNCH_BLOCKING": "1"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert b"DeviceFault: status 507035 in phase 2" in result.stderr


def test_memory_and_streams_can_be_released_after_a_reset_and_a_finalise():
    statuses, _ = in_new_process(
        "lib.aclInit(ffi.NULL)",
        "lib.aclrtSetDevice(0)",
        "lib.aclrtMalloc(memory := ffi.new('void **'), 8, 0)",
        "lib.aclrtCreateStream(stream := ffi.new('aclrtStream *'))",
        "lib.aclrtResetDevice(0)",
        "lib.aclrtDestroyStream(stream[0])",
        "lib.aclFinalize()",
        "lib.aclrtFree(memory[0])",
    )
    assert statuses == [0] * 8


def test_the_configuration_may_name_a_default_device(tmp_path):
    configuration = tmp_path / "acl.json"
    configuration.write_text('{"dump": {}, "defaultDevice": {"default_device" : "1"}}')
    results, _ = in_new_process(
        f"lib.aclInit({bytes(configuration)!r})",
        "lib.aclrtGetDevice(device := ffi.new('int32_t *'))",
        "lib.aclrtGetMemInfo(lib.ACL_HBM_MEM, ffi.new('size_t *'), ffi.new('size_t *'))",
        "lib.aclrtGetDevice(device)",
        "device[0]",
        ACLNN_SHIM_DEVICES="2",
    )
    assert results == [0, 107002, 0, 0, 1]
