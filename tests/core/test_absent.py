"""What is not built says so, and `aclnn explain` knows why devices fail."""

import pytest
from support import aclnn

import aclnn_py as acl
from aclnn_py._spec.catalog import installed_catalog

CATALOG = installed_catalog()
OMITTED, REASON = next(iter(CATALOG.omitted.items()))
POINTER = "aclnn ops --omitted"


@pytest.mark.parametrize("holder", [acl.ops, acl.lib, acl.ctypes_library()])
def test_python_points_to_the_omitted(holder):
    with pytest.raises(AttributeError, match=POINTER):
        holder.aclnnNoSuchThing  # noqa: B018
    with pytest.raises(AttributeError, match=POINTER) as caught:
        getattr(holder, f"aclnn{OMITTED}GetWorkspaceSize")
    assert REASON.split(". ")[-1] in str(caught.value)


@pytest.mark.parametrize(
    ("name", "source", "points"),
    [
        ("header.c", '#include "aclnnop/aclnn_no_such_thing.h"\n', True),
        ("undeclared.cpp", "int main() { return aclnnNoSuchThing(); }", True),
        (
            "unlinked.c",
            "int aclnnNoSuchThing(void); int main() { return aclnnNoSuchThing(); }",
            True,
        ),
        ("own.c", "int mine(void); int main() { return mine(); }", False),
    ],
)
def test_a_failed_build_points_to_the_omitted(tmp_path, name, source, points):
    (tmp_path / name).write_text(source)
    result = aclnn("run", name, cwd=tmp_path)
    assert "error" in result.stderr
    assert (result.returncode != 0, POINTER in result.stderr) == (True, points)


def test_ops_points_to_the_omitted_and_shows_limits():
    assert POINTER in aclnn("ops", "NoSuchThing").stderr
    assert "May fail on A2 or A3: Documented are" in aclnn("ops", "GeluMul").stdout


@pytest.mark.parametrize("code", ["561103", "561002", "507015", "507018", "ez1001"])
def test_explain_lists_each_known_cause_with_its_source(code):
    page = " ".join(aclnn("explain", code).stdout.split())
    causes = [each for each in CATALOG.known_failures.values() if code.upper() in each.codes]
    assert len(causes) > 1
    for cause in causes:
        assert f"{cause.summary} Source: {CATALOG.title_of(cause.source)}." in page
