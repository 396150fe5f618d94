"""Programs that were built against a release keep working. `make abi` records what is new."""

import subprocess

import pytest
import snapshot
from interface import read_interface

HEADER = """
#include <stdint.h>
#define LIMIT (4 + 4)
static const int FAILED = 7;
typedef enum { FIRST, SECOND } Choice;
typedef struct { int32_t id; union { int64_t count; void *data; } value; } Pair;
typedef void (*Callback)(void *argument);
int submit(const Pair *pair, uint32_t flags);
"""


def test_nothing_recorded_is_changed_or_gone():
    recorded = snapshot.recorded()
    assert recorded.keys() >= {"libascendcl", "libnnopbase", "libopapi", "types", "constants"}
    assert snapshot.differences(recorded, snapshot.current()) == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("(4 + 4)", "8", []),
        ("flags", "options", []),
        ("SECOND", "SECOND, THIRD", []),
        ("(4 + 4)", "9", ["LIMIT"]),
        ("= 7", "= 8", ["FAILED"]),
        ("FIRST,", "FIRST, BETWEEN,", ["SECOND"]),
        ("uint32_t flags", "uint64_t flags", ["submit"]),
        ("submit", "hand_in", ["submit"]),
        ("void *argument", "int argument", ["Callback"]),
        (
            "int32_t id;",
            "int32_t id; int64_t more;",
            ["Pair", "Pair.value.count", "Pair.value.data"],
        ),
    ],
)
def test_a_change_is_named_and_an_addition_is_not(old, new, named, tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "lib64").mkdir()

    def interface_of(header):
        (tmp_path / "include/api.h").write_text(header)
        source = header.rstrip(";\n") + "{ return 0; }"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "lib64/libapi.so"]
        subprocess.run(command, input=source, text=True, check=True)
        return read_interface(tmp_path)

    found = snapshot.differences(interface_of(HEADER), interface_of(HEADER.replace(old, new)))
    assert [line.split()[1] for line in found] == named


def test_an_observed_dtype_may_be_added_and_not_dropped():
    fewer, more = ({"observed": {"Abs.self A2 accepted": each}} for each in ("BOOL", "BOOL INT8"))
    assert snapshot.differences(fewer, more) == []
    assert len(snapshot.differences(more, fewer)) == 1
