"""Reading and writing the user's files. None is overwritten by one of another format."""

import os
import re
from contextlib import suppress
from pathlib import Path

from aclnn_py._spec.catalog import SpecError

_HEAD_BYTES = 2**16
_LINES = r'\{\s*"v":\s*\d+,\s*"pid":'
# How each kind of file that we write starts.
_SIGNATURES = {
    "trace": rf'{_LINES}(?=.*"(call|task)":)',
    "file of findings": rf'{_LINES}(?!.*"(call|task)":)',
    "timeline": r'\{\s*"displayTimeUnit":\s*"ns",\s*"traceEvents":',
    "JSON report": r'\{.*"format":\s*"aclnn-report"',
    "JUnit report": r'<.*<testsuite name="aclnn check"',
    "HTML report": r'<!doctype html>.*<meta name="aclnn-report-version"',
    "link manifest": r'\{.*"format":\s*"aclnn-link"',
    "profile": r"(#[^\n]*\n\s*)*aclnn-profile\s",
    "probe": r"(//[^\n]*\n)+// It exits with 0 if the call behaves",
    "bug report": r"# [^\n]*\n\s*Contract `",
}


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or the file that our own output goes to, as /dev/stdout may be."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return path.exists() and not path.is_file()


def require_replaceable(path: Path, *kinds: str) -> None:
    """It must be absent, empty, or of one of those kinds."""
    if not path.exists() or _is_stream(path):
        return
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    if head and not any(re.match(rf"(?is)\s*{_SIGNATURES[kind]}", head) for kind in kinds):
        raise SpecError(
            f"{path} is no {kinds[0]} of aclnn-py, so it is not overwritten. "
            "Name another file, or remove it."
        )


def empty_file(path: Path) -> None:
    if not _is_stream(path):
        path.write_bytes(b"")


def write_atomically(path: Path, text: str, kind: str) -> None:
    require_replaceable(path, kind)
    try:
        if _is_stream(path):
            with path.open("a", encoding="utf-8", errors="replace") as stream:
                stream.write(text)
        else:
            _replace(Path(os.path.realpath(path)), text)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from None


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".aclnn-{os.urandom(8).hex()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise SpecError(f"Cannot read {path}: {error}") from None
