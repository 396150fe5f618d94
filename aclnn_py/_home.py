"""The toolkit-shaped folder inside the package."""

import os
from importlib.util import find_spec
from pathlib import Path

from aclnn_py._spec.catalog import native_folder


def home() -> Path:
    """The folder with include/ and lib64/, which stands in for a vendor's toolkit."""
    return native_folder() / "home"


def blas_environment() -> dict[str, str]:
    """Tells the C libraries where OpenBLAS is. Importing its package would start its threads."""
    package = None if os.environ.get("ACLNN_SHIM_BLAS") else find_spec("scipy_openblas32")
    if package is None or package.origin is None:
        return {}
    return {"ACLNN_SHIM_BLAS": str(Path(package.origin).parent / "lib" / "libscipy_openblas.so")}


def environment(toolkit: Path) -> dict[str, str]:
    """The variables that make compilers and programs find a toolkit."""
    libraries = str(toolkit / "lib64")
    others = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return {
        "ASCEND_HOME_PATH": str(toolkit),
        "ASCEND_TOOLKIT_HOME": str(toolkit),
        "ASCEND_OPP_PATH": str(toolkit / "opp"),
        "LD_LIBRARY_PATH": ":".join(dict.fromkeys([libraries, *filter(None, others)])),
        **blas_environment(),
    }


def sole_environment(toolkit: Path) -> dict[str, str]:
    """This process's variables and a toolkit's, with no other toolkit on the library path."""
    variables = os.environ | environment(toolkit)
    own, *others = variables["LD_LIBRARY_PATH"].split(":")
    others = [folder for folder in others if not os.path.exists(f"{folder}/libascendcl.so")]  # noqa: PTH110
    variables["LD_LIBRARY_PATH"] = ":".join([own, *others])
    opp = os.environ.get("ASCEND_OPP_PATH", "")
    if opp and not Path(opp).is_relative_to(home()) and toolkit != home():
        variables["ASCEND_OPP_PATH"] = opp  # a vendor's kernels may be installed apart
    return variables
