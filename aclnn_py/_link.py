"""Lays the toolkit out under a folder, as a vendor's installer would, and takes it away again."""

import fcntl
import json
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from aclnn_py._files import read_text, write_atomically
from aclnn_py._home import TOOLKIT_VERSION, home
from aclnn_py._spec.catalog import SpecError, require_version

MANIFEST = "aclnn-py-link.json"
TOOLKIT = "ascend-toolkit/latest"
_FORMAT, _VERSION = "aclnn-link", 1
_MACHINES = ("aarch64-linux", "arm64-linux", "x86_64-linux")  # programs name one on any CPU
_VENDOR_NAMES = ("ascend-toolkit", "cann", "cann-[0-9]*", "driver", "firmware", "nnae", "nnrt")


class Entry(NamedTuple):
    path: str  # below the prefix
    kind: str  # folder, link or file
    content: str = ""  # a link's target, or a file's text


class Manifest(NamedTuple):
    entries: list[Entry]  # a folder comes before what it holds
    new_folders: int  # how many of the prefix and its parents were made too


def _layout(prefix: Path) -> list[Entry]:
    """The toolkit is a true folder, since programs reach the driver from it through `../..`."""
    parts = sorted(path.name for path in home().iterdir())
    note = "# aclnn-py stands in for this package.\n"
    entries = [Entry("ascend-toolkit", "folder"), Entry(TOOLKIT, "folder")]
    entries += [Entry(f"{TOOLKIT}/{name}", "link", str(home() / name)) for name in parts]
    entries += [Entry(f"{TOOLKIT}/{name}", "link", str(home())) for name in ("acllib", "fwkacllib")]
    for machine in _MACHINES:
        folder = f"{TOOLKIT}/{machine}"
        entries += [
            Entry(folder, "folder"),
            *(Entry(f"{folder}/{name}", "link", f"../{name}") for name in ("include", "lib64")),
            Entry(
                f"{folder}/ascend_toolkit_install.info",
                "file",
                f"version={TOOLKIT_VERSION}\n{note}",
            ),
        ]
    script = shlex.quote(str(prefix / TOOLKIT / "set_env.sh"))
    return [
        *entries,
        Entry("ascend-toolkit/set_env.sh", "file", f". {script}\n"),
        Entry("cann", "link", TOOLKIT),
        Entry(f"cann-{TOOLKIT_VERSION}", "link", TOOLKIT),
        Entry("driver", "folder"),
        Entry("driver/lib64", "link", str(home() / "driver/lib64")),
        Entry("driver/version.info", "file", f"Version={TOOLKIT_VERSION}\n{note}"),
    ]


def _is_there(prefix: Path, entry: Entry) -> bool:
    """It is as we made it, and is not reached through a link that has replaced a folder."""
    path = prefix / entry.path
    if os.path.realpath(path.parent) != str(path.parent):
        return False
    if path.is_symlink():
        return entry.kind == "link" and str(path.readlink()) == entry.content
    if entry.kind == "file":
        return path.is_file() and path.read_bytes() == os.fsencode(entry.content)
    return entry.kind == "folder" and path.is_dir()


def _make(prefix: Path, entry: Entry) -> None:
    path = prefix / entry.path
    if entry.kind == "folder":
        path.mkdir()
    elif entry.kind == "link":
        path.symlink_to(entry.content)
    else:
        file = path.open("xb")
        try:
            with file:
                file.write(os.fsencode(entry.content))
        except BaseException:
            path.unlink()
            raise


def _change(prefix: Path, old: Sequence[Entry], new: Sequence[Entry]) -> None:
    for entry in reversed(old):
        path = prefix / entry.path
        if entry in new or not _is_there(prefix, entry):
            continue
        if entry.kind != "folder":
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()
    for entry in new:
        if not _is_there(prefix, entry):
            _make(prefix, entry)


def _read_manifest(prefix: Path) -> Manifest | None:
    path = prefix / MANIFEST
    if not os.path.lexists(path):
        return None
    text = read_text(path)
    with suppress(json.JSONDecodeError, RecursionError, KeyError, TypeError):
        document = json.loads(text)
        if document["format"] == _FORMAT:
            require_version(path, document["version"], _VERSION)
            entries = [Entry(**entry) for entry in document["entries"]]
            are_texts = all(isinstance(field, str) for entry in entries for field in entry)
            are_inside = not any({"/", ".."} & set(Path(entry.path).parts) for entry in entries)
            if are_texts and are_inside and document["new_folders"] in range(len(path.parts)):
                return Manifest(entries, int(document["new_folders"]))
    raise SpecError(f"{path} is damaged, or is no manifest of aclnn link. Nothing was changed.")


def _write_manifest(prefix: Path, manifest: Manifest) -> None:
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        "new_folders": manifest.new_folders,
        "entries": [entry._asdict() for entry in manifest.entries],
    }
    write_atomically(prefix / MANIFEST, json.dumps(document, indent=1) + "\n", "link manifest")


def _require_room(prefix: Path, ours: Sequence[Entry], wanted: Sequence[Entry]) -> None:
    own = {prefix / entry.path for entry in ours}
    signs = [path for pattern in _VENDOR_NAMES for path in prefix.glob(pattern)]
    signs += prefix.glob("*/lib64/libascendcl.so")
    signs += (prefix / "ascend-toolkit").glob("[0-9]*")
    for path in signs:
        if path not in own and not any(p in own and p.is_symlink() for p in path.parents):
            raise SpecError(
                f"{prefix} seems to hold a real toolkit or driver: aclnn link did not make {path}. "
                "Nothing was changed."
            )
    for path in (prefix / entry.path for entry in wanted):
        if os.path.lexists(path) and path not in own:
            raise SpecError(
                f"{path} is in the way: aclnn link did not make it, or it was changed since. "
                "Nothing was changed."
            )


def _remove_if_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _locked(prefix: Path) -> Iterator[None]:
    descriptor = os.open(prefix, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _lay_out(prefix: Path, new_folders: int) -> None:
    before = _read_manifest(prefix)
    old = [entry for entry in before.entries if _is_there(prefix, entry)] if before else []
    new = _layout(prefix)
    _require_room(prefix, old, new)
    new_folders = before.new_folders if before else new_folders
    # Written first, so that even a run that is killed can be repeated or undone.
    _write_manifest(prefix, Manifest(list(dict.fromkeys([*old, *new])), new_folders))
    try:
        _change(prefix, old, new)
        _write_manifest(prefix, Manifest(new, new_folders))
    except BaseException:
        _change(prefix, new, old)
        if before:
            _write_manifest(prefix, before)
        else:
            (prefix / MANIFEST).unlink()
        raise


def link(prefix: Path) -> None:
    """`prefix` has no links in it. A failure leaves it as it was."""
    folders = [prefix, *prefix.parents]
    for folder in folders:
        if os.path.exists(folder / "lib64/libascendcl.so"):  # noqa: PTH110
            raise SpecError(f"{folder} is a toolkit's own folder. Nothing was changed.")
    absent = [folder for folder in folders if not folder.exists()]
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with _locked(prefix):
            _lay_out(prefix, len(absent))
    except BaseException:
        _remove_if_empty(absent)
        raise


def undo(prefix: Path) -> list[Path] | None:
    """The paths that stay, since someone changed or filled them. None if there was no link."""
    if not prefix.exists():
        return None
    with _locked(prefix):
        manifest = _read_manifest(prefix)
        if manifest is None:
            return None
        _change(prefix, manifest.entries, [])
        if left := [entry for entry in manifest.entries if _is_there(prefix, entry)]:
            _write_manifest(prefix, manifest._replace(entries=left))
        else:
            (prefix / MANIFEST).unlink()
            _remove_if_empty([prefix, *prefix.parents][: manifest.new_folders])
    paths = dict.fromkeys(prefix / entry.path for entry in manifest.entries)
    return [path for path in paths if os.path.lexists(path)]
