"""Ten mistakes that others really made, and which of them are caught."""

import os
import subprocess
from pathlib import Path

import pytest
from support import UNWATCHED, build_program

CAUGHT_BY = {
    "allocation_on_a_new_thread": "context-missing",
    "copy_on_another_devices_stream": "stream-context",
    "blocking_copy_in_a_capture": "capture-blocking-copy",
    "side_stream_never_joined": "capture-unjoined",
    "rotation_in_place_on_a_strided_view": "may-fail-on-device",
    "cache_not_grown_with_its_width": "view-past-allocation",
    "statistics_sized_in_elements": "output-overlap",
    "stride_read_past_its_array": "view-past-allocation",
    # Each call is legal as it is described.
    "temporary_too_small_inside_a_pool": "",
    "halves_labelled_as_floats": "",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = Path(__file__).with_name("reported_mistakes.c")
    return build_program(tmp_path_factory.mktemp("reported") / "program", [source])


@pytest.mark.parametrize("schedule_name", ["eager", "deferred"])
@pytest.mark.parametrize("mistake", CAUGHT_BY)
def test_a_mistake_has_its_rule_and_its_twin_none(program, mistake, schedule_name):
    settings = {"CHECKS": "strict", "MUTE": "memory-leak,handle-leak", "DEVICES": "2"}
    settings["SCHEDULE"] = schedule_name
    variables = os.environ | UNWATCHED | {f"ACLNN_SHIM_{n}": v for n, v in settings.items()}
    rules = [
        subprocess.check_output([program, mistake, twin], env=variables, text=True)
        for twin in ("faulty", "right")
    ]
    assert rules == [CAUGHT_BY[mistake], ""]
