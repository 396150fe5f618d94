"""Usage: python csrc/codegen BUILD_DIR"""

import json
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:1] = [str(ROOT), str(ROOT / "csrc")]

from aclnn_py._spec.catalog import Catalog, fold, read_toml  # noqa: E402
from aclnn_py._spec.operators import own_operators  # noqa: E402
from codegen import (  # noqa: E402
    bindings,
    catalog_header,
    entry_points,
    header_aliases,
    legacy_code,
    operator_code,
    profile_names,
    pyacl,
)


def aicore_versions(catalog: Catalog) -> str:
    """For `bisheng`, which runs without this package. "" stands for the default."""
    socs = catalog.socs.values()
    versions = {fold(name): soc.aicore for name, (_, soc) in catalog.soc_spellings.items()}
    return json.dumps(versions | {"": next(soc.aicore for soc in socs if soc.default)})


def main(build: Path) -> None:
    catalog = Catalog(ROOT / "csrc")
    operators = own_operators(catalog)
    headers = {
        path.relative_to(ROOT / "include").as_posix(): path.read_text(encoding="utf-8")
        for path in sorted((ROOT / "include").rglob("*.h"))
    }
    functions = read_toml(ROOT / "csrc/catalog/functions.toml")
    of_python = {name: text for name, text in headers.items() if not name.startswith("hccl/")}
    files = {
        "private/catalog.h": catalog_header.render(catalog),
        "private/profile_names.h": profile_names.render(catalog, operators),
        "tikcpp/driver/aicore.json": aicore_versions(catalog),
        **entry_points.render(functions, headers),
        **pyacl.render(functions, headers),
        **operator_code.render(catalog, operators),
        **header_aliases.render(op.include for op in operators.values()),
        **legacy_code.render(catalog, operators),
        **bindings.render(of_python, operators),
    }
    for stale in build.rglob("*.h"):
        if stale.relative_to(build).as_posix() not in files:
            stale.unlink()
    for name, text in files.items():
        path = build / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # An unchanged file keeps its time, so that what includes it is not compiled again.
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


main(Path(sys.argv[1]))
