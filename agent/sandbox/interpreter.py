"""The Python that jobs run on: ours, without its installed packages."""

import importlib.util
import marshal
import os
import shlex
import sys
import sysconfig
from functools import cache
from pathlib import Path

from agent.core.protocols import SandboxJob, SandboxResources

_SYSTEM_PATHS = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/usr/share/zoneinfo",
    "/nix/store",
    "/home/linuxbrew/.linuxbrew",
)
PROGRAM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
PROGRAM_PATHS = ("/usr", "/bin", "/etc/alternatives")
_PYTEST_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")


@cache
def base_python() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


@cache
def readable_paths() -> tuple[Path, ...]:
    """The interpreter, its standard library, and the shared libraries and tables they load."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    paths = [base_python(), stdlib, *map(Path, _SYSTEM_PATHS)]
    # conda's Python looks for time zones only in its own folder.
    zones = map(Path, filter(None, (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep)))
    paths += [path for path in zones if not any(map(path.is_relative_to, _SYSTEM_PATHS))]
    # Libraries one by one: the folder may be ~/.local/lib, which holds more than Python.
    libraries = Path(sys.base_prefix).resolve().glob("lib*/*.so*")
    paths += [path for path in libraries if str(path.parent) not in _SYSTEM_PATHS]
    return tuple(dict.fromkeys(path for path in paths if path.exists()))


def lent_paths(job: SandboxJob, extra: SandboxResources) -> tuple[Path, ...]:
    """Our own copies of the modules that the job needs."""
    return _paths_of(extra.lent + (_PYTEST_MODULES if job.with_pytest else ()))


@cache
def _paths_of(modules: tuple[str, ...]) -> tuple[Path, ...]:
    specs = filter(None, map(importlib.util.find_spec, modules))
    origins = (Path(str(spec.origin)).resolve() for spec in specs)
    paths = [path.parent if path.stem == "__init__" else path for path in origins]
    # Some read their own version from their metadata.
    return (*paths, *(each for p in paths for each in p.parent.glob(f"{p.name}-*.dist-info")))


def make_environment(
    root: Path, job: SandboxJob, extra: SandboxResources, observing: object
) -> Path:
    """Makes `root` a virtual environment with only those packages, and returns its interpreter.

    Unlike `python -S`, this keeps `exit()` and holds for child processes too. `observing` holds
    the arguments of `observer.start`.
    """
    packages = extra.packages.folder if extra.packages else None
    (root / "bin").mkdir()
    for name in ("python", "python3"):
        (root / "bin" / name).symlink_to(base_python())
    (root / "pyvenv.cfg").write_text(
        f"home = {base_python().parent}\ninclude-system-site-packages = false\n", "utf-8"
    )
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(root)}))
    site.mkdir(parents=True)
    (site / "_observer.pyc").write_bytes(_observer())
    # Python reads this file twice in a virtual environment.
    lines = [
        f"import sys; '_observer' in sys.modules or __import__('_observer').start(*{observing!a})"
    ]
    if packages:
        lines.append(f"import site; site.addsitedir({str(packages)!a})")
    if lent := lent_paths(job, extra):
        (root / "lent").mkdir()
        for path in lent:
            (root / "lent" / path.name).symlink_to(path)
        lines.append(f"import sys; sys.path.append({str(root / 'lent')!a})")
    (site / "agentsm.pth").write_text("\n".join(lines) + "\n", "ascii")
    if job.with_programs:
        _add_programs(root / "bin", packages)
    return root / "bin" / "python"


@cache
def _observer() -> bytes:
    """Compiled once, and not by every job."""
    code = compile(Path(__file__).with_name("observer.py").read_bytes(), "<sandbox>", "exec")
    return importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(code)


def _add_programs(folder: Path, packages: Path | None) -> None:
    """pip points a package's scripts at our own environment, so each gets a wrapper."""
    commands = {"pytest": "python -m pytest"}
    for program in (packages / "bin").glob("*") if packages else ():
        with program.open("rb") as file:
            start = file.read(300)
        is_python = start.startswith(b"#!") and b"python" in start
        path = shlex.quote(str(program))
        commands[program.name] = f"python {path}" if is_python else path
    for name, command in commands.items():
        if not (folder / name).exists():
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', "utf-8")
            (folder / name).chmod(0o755)
