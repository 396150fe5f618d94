"""Finds the sources of operators, and builds one library of them."""

import fcntl
import os
import re
import shlex
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aclnn_py._compiler import kernel_compiler
from aclnn_py._home import home
from aclnn_py._opbuild import sources
from aclnn_py._opbuild.compiling import BuildError, Unit, compile_all, run, write_if_changed
from aclnn_py._opbuild.definition import Definition, definitions_in, parse_definitions
from aclnn_py._spec.catalog import Soc, fold, installed_catalog

LIBRARY = "op_api/lib/libcust_opapi.so"  # where torch_npu looks, in ASCEND_CUSTOM_OPP_PATH
_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_KERNEL = re.compile(rb"//.*|(?s:/\*.*?\*/)|\b__global__\b[^;{(]*?(\w+)\s*\(")


def _sources(folders: Sequence[Path], side: str) -> list[Path]:
    found = (
        path for top in folders for depth in ("", "*/") for path in top.glob(f"{depth}{side}/*")
    )
    return sorted({p for p in found if p.suffix.lower() in _SUFFIXES and p.name[0] != "."})


def _find_kernel(definition: Definition, files: Sequence[Path]) -> tuple[Path, str]:
    """AddCustom has the kernel add_custom."""
    found = {
        path: name.decode()
        for path in files
        for name in _KERNEL.findall(path.read_bytes())
        if fold(name.decode()) == fold(definition.name)
    }
    named = [path for path in found if fold(path.stem) == fold(definition.name)] or list(found)
    if len(named) != 1:
        places = " and ".join(map(str, named)) or "no file of op_kernel"
        raise BuildError(
            f"{definition.name} needs one __global__ function {definition.operator.family}, "
            f"and that is in {places}."
        )
    return named[0], found[named[0]]


def _socs_of(definition: Definition, target: Soc) -> list[Soc]:
    """The generations in its definition that take a kernel which was compiled for the target."""
    names = {fold(chip).removeprefix("ascend") for chip in definition.chips}
    listed = {  # not by chip: Ascend910B is one of the 910A's, and ascend910b means the A2
        soc.name: soc
        for soc in installed_catalog().socs.values()
        if names & set(map(fold, [soc.name, *soc.aliases]))
    }
    if target.name not in listed:
        raise BuildError(
            f"The definition of {definition.name} has no AddConfig for the {target.name}. It has "
            f"{', '.join(definition.chips) or 'none'}. Add one, or choose the chip with --soc."
        )
    return [soc for soc in listed.values() if soc.aicore == target.aicore]


@dataclass
class Project:
    folders: Sequence[Path]
    includes: Sequence[Path]
    output: Path
    soc: Soc
    jobs: int
    announce: Callable[[str], None]

    @property
    def cache(self) -> Path:
        return self.output / "objects"

    def _flags(self, source: Path) -> list[str]:
        """Tiling functions read attributes through pointers of other types."""
        quoted = [word for folder in source.parents[:3] for word in ("-iquote", str(folder))]
        own = ["-g1", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-Wno-narrowing"]
        return [*own, *quoted, *(f"-I{folder}" for folder in self.includes), *_words("CXXFLAGS")]

    def _host_unit(self, source: Path) -> Unit:
        ours = (
            home() / "compiler/tikcpp/host",
            home() / "compiler/tikcpp/include",
            home() / "include",
        )
        command = [*_cxx(), "-std=gnu++17", *self._flags(source), *(f"-isystem{p}" for p in ours)]
        name = f"{source.stem.replace('.', '_')}-{zlib.crc32(bytes(source)):08x}.o"
        return Unit(source.name, [*command, "-x", "c++", str(source)], self.cache / name)

    def _kernel_units(self, definition: Definition, source: Path, kernel: str) -> Iterator[Unit]:
        command = [*kernel_compiler(home()), f"--npu-soc={self.soc.name}", "-O2"]
        command += [*self._flags(source), f'-DACLSHIM_KERNEL_FILE="{source.name}"']
        for at, dtypes in enumerate(definition.combinations):
            wrapper = self.cache / f"{definition.name}-{at}.cpp"
            write_if_changed(wrapper, sources.kernel_wrapper(definition, at, kernel))
            yield Unit(
                f"{kernel} for {' '.join(dict.fromkeys(dtypes.values()))}",
                [*command, str(wrapper)],
                wrapper.with_suffix(".o"),
                sources.entry_name(definition, at),
            )

    def _link(self, what: str, units: Sequence[Unit], target: Path, *flags: str) -> None:
        folder = home() / "lib64"
        libraries = [f"-L{folder}", "-Xlinker", f"-rpath={folder}", "-Wl,--no-undefined"]
        libraries += ["-lascendc_runtime", "-lnnopbase", "-lascendcl", *_words("LDFLAGS")]
        objects = [unit.target for unit in units]
        run(
            f"link {what}",
            [*_cxx(), *_words("CXXFLAGS"), *flags, *objects, "-o", target, *libraries],
        )

    def _describe(self, units: Sequence[Unit]) -> bytes:
        program, answer = self.cache / "describe", self.cache / "definitions.json"
        self._link("the host code", units, program)
        run("run the operators' definitions", [program, answer])
        return answer.read_bytes()

    def _publish(self, definitions: Sequence[Definition], draft: Path) -> None:
        """Each file appears whole, and the library last."""
        folder = self.output / "op_api/include"
        for path in (folder, (self.output / LIBRARY).parent):
            path.mkdir(parents=True, exist_ok=True)
        headers = {folder / each.operator.header: sources.header(each) for each in definitions}
        for path in folder.glob("aclnn_*.h"):
            is_ours = path.read_bytes().startswith(sources.NOTICE.encode())
            if path in headers and not is_ours:
                raise BuildError(f"aclnn build did not write {path}, so it is not overwritten.")
            if is_ours and path not in headers:
                path.unlink()
        for path, text in headers.items():
            if not path.exists() or path.read_text() != text:
                write_if_changed(self.cache / "header.h", text).replace(path)
        draft.replace(self.output / LIBRARY)

    def _build(self, host_files: Sequence[Path]) -> list[Definition]:
        shared = home() / "compiler/tikcpp/host/library"
        describer, phases = (self._host_unit(shared / f"{n}.cpp") for n in ("describe", "phases"))
        host = [self._host_unit(path) for path in host_files]
        compile_all([*host, describer, phases], self.jobs, self.announce)
        described = self._describe([*host, describer])
        definitions = parse_definitions(described.decode(errors="replace"))
        names = [definition.name for definition in definitions]
        if not names or len(set(names)) < len(names):
            twice = [name for name in names if names.count(name) > 1]
            raise BuildError(f"OP_ADD registers {f'{twice[0]} twice' if twice else 'no operator'}.")
        files, entry_points, units = _sources(self.folders, "op_kernel"), [], list[Unit]()
        for definition in definitions:
            definition.require_valid()
            source, kernel = _find_kernel(definition, files)
            socs = _socs_of(definition, self.soc)
            entry_points.append(sources.entry_points(definition, kernel, socs))
            units += self._kernel_units(definition, source, kernel)
        text = sources.library_source(described, entry_points)
        units.append(self._host_unit(write_if_changed(self.cache / "entry_points.cpp", text)))
        compile_all(units, self.jobs, self.announce)
        draft = self.cache / "library.so"
        self._link("the library", [*host, phases, *units], draft, "-shared")
        self._publish(definitions, draft)
        return definitions

    def build(self) -> list[Definition]:
        for folder in self.folders:
            if not _sources([folder], "op_host"):
                raise BuildError(f"{folder} has no C++ source in op_host, nor in */op_host.")
        library = self.output / LIBRARY
        if library.exists() and not definitions_in(library):
            raise BuildError(f"aclnn build did not make {library}, so it is not overwritten.")
        self.cache.mkdir(parents=True, exist_ok=True)
        with (self.cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return self._build(_sources(self.folders, "op_host"))


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"Cannot read ${variable}: {error}.") from None


def _cxx() -> list[str]:
    return _words("CXX") or ["c++"]
