"""The Python that jobs run on: ours, without its installed packages."""

import sys
import sysconfig
from functools import cache
from pathlib import Path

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


@cache
def base_python() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


@cache
def readable_paths() -> tuple[Path, ...]:
    """The interpreter, its standard library, and the shared libraries and tables they load."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    paths = [base_python(), stdlib, *map(Path, _SYSTEM_PATHS)]
    # Libraries one by one: the folder may be ~/.local/lib, which holds more than Python.
    libraries = Path(sys.base_prefix).resolve().glob("lib*/*.so*")
    paths += [path for path in libraries if str(path.parent) not in _SYSTEM_PATHS]
    return tuple(dict.fromkeys(path for path in paths if path.exists()))


def make_environment(root: Path, packages: Path | None = None) -> Path:
    """Makes `root` a virtual environment with only those packages, and returns its interpreter.

    Unlike `python -S`, this keeps `exit()` and holds for child processes too.
    """
    (root / "bin").mkdir()
    for name in ("python", "python3"):
        (root / "bin" / name).symlink_to(base_python())
    (root / "pyvenv.cfg").write_text(
        f"home = {base_python().parent}\ninclude-system-site-packages = false\n", "utf-8"
    )
    if packages:
        site = Path(sysconfig.get_path("purelib", "venv", {"base": str(root)}))
        site.mkdir(parents=True)
        # With a thread for each core, NumPy would pass the memory cap as it is imported.
        threads = "os.environ.update(OPENBLAS_NUM_THREADS='1', OMP_NUM_THREADS='1')"
        line = f"import os, site; {threads}; site.addsitedir({str(packages)!a})\n"
        (site / "packages.pth").write_text(line, "ascii")
    return root / "bin" / "python"
