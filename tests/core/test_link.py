"""`aclnn link`, in temporary folders."""

import json
import os
import subprocess
import sys

import pytest
from support import aclnn

import aclnn_py as acl
from aclnn_py import _link
from aclnn_py._spec.catalog import SpecError


def contents(folder):
    """Everything below it, without following links."""
    paths = [f"{top}/{name}" for top, folders, files in os.walk(folder) for name in folders + files]
    return {path: describe(folder / path) for path in paths}


def describe(path):
    return path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "my $(local)" / "Ascend's"


@pytest.fixture
def moved_home(tmp_path, monkeypatch):
    def move():
        other = tmp_path / "other"
        (other / "lib64").mkdir(parents=True)
        monkeypatch.setattr(_link, "home", lambda: other)
        return other

    return move


def test_programs_find_what_they_look_for_and_undo_leaves_nothing(prefix, tmp_path):
    assert aclnn("link", prefix).returncode == 0
    toolkit = prefix / "ascend-toolkit/latest"
    for path in [
        toolkit / "aarch64-linux/lib64/libaclnn_ops_infer.so",
        toolkit / "x86_64-linux/include/acl/acl.h",
        toolkit / "fwkacllib/lib64/libhccl.so",
        toolkit / "python/site-packages/acl/rt.py",
        toolkit / "../../driver/lib64/driver/libascend_hal.so",
        prefix / "cann-9.1.0/lib64/libopapi_nn.so",
        prefix / "cann/set_env.sh",
    ]:
        assert path.is_file(), path
    assert "version=9.1.0" in (toolkit / "x86_64-linux/ascend_toolkit_install.info").read_text()
    assert aclnn("link", "--undo", prefix).returncode == 0
    assert contents(tmp_path) == {}
    again = aclnn("link", "--undo", prefix)
    assert (again.returncode, "nothing to undo" in again.stdout) == (0, True)


def test_the_linked_script_sets_up_a_shell(prefix):
    _link.link(prefix)
    script = """set -eu; . "$1/ascend-toolkit/set_env.sh"; echo "$ASCEND_HOME"
    "$2" -S -c 'import acl; print(acl.get_soc_name())'; npu-smi info"""
    shown = subprocess.check_output(
        ["bash", "-c", script, "", prefix, sys.executable], env={"PATH": os.defpath}, text=True
    )
    assert shown.splitlines()[:2] == [f"{prefix}/ascend-toolkit/latest", "Ascend910B2"]
    assert "910B2 " in shown


def test_repeating_changes_nothing_and_restores_what_was_lost(prefix, tmp_path):
    _link.link(prefix)
    first = contents(tmp_path)
    (prefix / "cann").unlink()
    _link.link(prefix)
    assert contents(tmp_path) == first
    assert _link.undo(prefix) == []
    assert contents(tmp_path) == {}


def test_repeating_follows_another_installation(prefix, moved_home):
    _link.link(prefix)
    other = moved_home()
    _link.link(prefix)
    assert (prefix / "cann/lib64").resolve() == other / "lib64"
    assert not os.path.lexists(prefix / "cann/include")
    _link.undo(prefix)
    assert not prefix.exists()


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize(
    "theirs",
    ["ascend-toolkit/8.3.RC2/version.cfg", "cann-8.5.0/x", "nnrt/x", "8.0/lib64/libascendcl.so"],
)
def test_a_real_toolkit_is_refused(tmp_path, theirs, is_linked):
    if is_linked:
        _link.link(tmp_path)
    (tmp_path / theirs).parent.mkdir(parents=True)
    (tmp_path / theirs).write_text("theirs")
    before = contents(tmp_path)
    with pytest.raises(SpecError, match="real toolkit"):
        _link.link(tmp_path)
    assert contents(tmp_path) == before


def test_a_toolkits_own_folder_is_refused(tmp_path):
    _link.link(tmp_path)
    before = contents(acl.home()), contents(tmp_path)
    for folder in (acl.home(), tmp_path / "cann/new", tmp_path / "cann/opp/new"):
        result = aclnn("link", folder)
        assert (result.returncode, "toolkit's own folder" in result.stderr) == (3, True)
    assert (contents(acl.home()), contents(tmp_path)) == before


def test_what_others_made_or_changed_stays(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    _link.link(tmp_path)
    script = tmp_path / "ascend-toolkit/set_env.sh"
    script.write_text("edited")
    with pytest.raises(SpecError, match=r"set_env\.sh is in the way"):
        _link.link(tmp_path)
    assert _link.undo(tmp_path) == [script.parent, script]
    assert script.read_text() == "edited"
    script.unlink()
    assert _link.undo(tmp_path) == []
    assert contents(tmp_path) == {f"{tmp_path}/notes.txt": b"mine"}


def test_undo_does_not_follow_a_link_that_replaced_a_folder(prefix, tmp_path):
    _link.link(prefix)
    moved = (prefix / "driver").rename(tmp_path / "moved")
    (prefix / "driver").symlink_to(moved)
    before = contents(moved)
    _link.undo(prefix)
    assert contents(moved) == before


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_things_as_they_were(
    prefix, tmp_path, monkeypatch, moved_home, error, is_linked
):
    if is_linked:
        _link.link(prefix)
    other = moved_home()
    before, make = contents(tmp_path), _link._make

    def fail_late(prefix, entry):
        if entry.content == f"{other}/driver/lib64":
            raise error
        make(prefix, entry)

    monkeypatch.setattr(_link, "_make", fail_late)
    with pytest.raises(error):
        _link.link(prefix)
    assert contents(tmp_path) == before


def test_a_killed_run_can_be_undone(prefix, tmp_path):
    source = """import os, pathlib, sys; from aclnn_py import _link
make = _link._make
_link._make = lambda prefix, entry: os._exit(9) if entry.path == "cann" else make(prefix, entry)
_link.link(pathlib.Path(sys.argv[1]))"""
    assert subprocess.call([sys.executable, "-c", source, prefix]) == 9
    _link.undo(prefix)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "Upgrade aclnn-py"),
        ({"format": "other"}, "no manifest"),
        ({"entries": [{"path": "../outside", "kind": "folder"}]}, "damaged"),
        ({"entries": [{"path": 1, "kind": "folder"}]}, "damaged"),
        ({"new_folders": "two"}, "damaged"),
    ],
)
@pytest.mark.parametrize("action", [_link.link, _link.undo])
def test_a_manifest_that_cannot_be_trusted_stops_both(prefix, tmp_path, change, cause, action):
    _link.link(prefix)
    manifest = prefix / _link.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    before = contents(tmp_path)
    with pytest.raises(SpecError, match=cause):
        action(prefix)
    assert contents(tmp_path) == before


def test_a_manifest_that_an_editor_saved_still_works(prefix, tmp_path):
    _link.link(prefix)
    manifest = prefix / _link.MANIFEST
    manifest.write_text(manifest.read_text(), encoding="utf-8-sig", newline="\r\n")
    _link.link(prefix)
    _link.undo(prefix)
    assert contents(tmp_path) == {}
