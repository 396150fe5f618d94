"""The toolkit-shaped folder inside the package."""

import os
from importlib.util import find_spec
from pathlib import Path

from aclnn_py._spec.catalog import native_folder

TOOLKIT_VERSION = "9.1.0"  # what aclsysGetCANNVersion reports
# The search paths that get one of our folders, besides the loader's. CMake projects look for the
# driver two folders above the toolkit, which is outside the package.
_OWN_FOLDERS = {
    "PATH": "bin",
    "PYTHONPATH": "python/site-packages",
    "CMAKE_LIBRARY_PATH": "driver/lib64/driver",
}


def home() -> Path:
    """The folder with include/ and lib64/, which stands in for a vendor's toolkit."""
    return native_folder() / "home"


def blas_environment() -> dict[str, str]:
    """Tells the C libraries where OpenBLAS is. Importing its package would start its threads."""
    package = None if os.environ.get("ACLNN_SHIM_BLAS") else find_spec("scipy_openblas32")
    if package is None or package.origin is None:
        return {}
    return {"ACLNN_SHIM_BLAS": str(Path(package.origin).parent / "lib" / "libscipy_openblas.so")}


def zmq_environment() -> dict[str, str]:
    """The same for libzmq, whose file has a hashed name."""
    package = None if os.environ.get("ACLNN_SHIM_ZMQ") else find_spec("zmq")
    if package is None or package.origin is None:
        return {}
    found = next(Path(package.origin).parents[1].glob("pyzmq.libs/libzmq-*"), None)
    return {"ACLNN_SHIM_ZMQ": str(found)} if found else {}


def _openmp_environment() -> dict[str, str]:
    """An idle OpenMP thread spins for milliseconds, on a core that our kernels need by then."""
    is_chosen = os.environ.get("GOMP_SPINCOUNT") or os.environ.get("OMP_WAIT_POLICY")
    return {} if is_chosen else {"GOMP_SPINCOUNT": "3000"}


def _put_first(variable: str, folder: Path) -> str:
    """An empty entry is kept: it stands for the working folder."""
    present = os.environ.get(variable, os.defpath if variable == "PATH" else "")
    return ":".join(dict.fromkeys([str(folder), *(present.split(":") if present else [])]))


def environment(toolkit: Path) -> dict[str, str]:
    """The variables that make compilers and programs find a toolkit."""
    libraries = str(toolkit / "lib64")
    others = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    own_folders = _OWN_FOLDERS if toolkit == home() else {}
    return {
        "ASCEND_HOME": str(toolkit),
        "ASCEND_HOME_PATH": str(toolkit),
        "ASCEND_TOOLKIT_HOME": str(toolkit),
        "ASCEND_OPP_PATH": str(toolkit / "opp"),
        "LD_LIBRARY_PATH": ":".join(dict.fromkeys([libraries, *filter(None, others)])),
        **{name: _put_first(name, toolkit / folder) for name, folder in own_folders.items()},
        **blas_environment(),
        **zmq_environment(),
        **(_openmp_environment() if toolkit == home() else {}),
    }


def sole_environment(toolkit: Path) -> dict[str, str]:
    """This process's variables and a toolkit's, with no other toolkit on the search paths."""
    variables = os.environ | environment(toolkit)
    own, *others = variables["LD_LIBRARY_PATH"].split(":")
    others = [folder for folder in others if not os.path.exists(f"{folder}/libascendcl.so")]  # noqa: PTH110
    variables["LD_LIBRARY_PATH"] = ":".join([own, *others])
    for name in _OWN_FOLDERS.keys() & variables.keys() if toolkit != home() else ():
        ours = os.path.realpath(home() / _OWN_FOLDERS[name])
        folders = variables[name].split(":")
        variables[name] = ":".join(folder for folder in folders if os.path.realpath(folder) != ours)
    opp = os.environ.get("ASCEND_OPP_PATH", "")
    if opp and not Path(opp).is_relative_to(home()) and toolkit != home():
        variables["ASCEND_OPP_PATH"] = opp  # a vendor's kernels may be installed apart
    return variables
