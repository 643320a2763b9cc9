"""Installs the packages of --with, from wheels only, so that nothing of theirs runs unconfined."""

import hashlib
import importlib.metadata
import pkgutil
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from agent.core.errors import UsageError
from agent.core.events import Emit, note
from agent.core.paths import cache_folder
from agent.core.protocols import Packages, top_module
from agent.core.text import one_line

_INSTALL_SECONDS = 900


def obtain_packages(given: Sequence[str], emit: Emit, commands: Sequence[str] = ()) -> Packages:
    wanted = tuple(sorted({_checked(each) for each in given}))
    platform = sys.implementation.cache_tag, sysconfig.get_platform()
    digest = hashlib.sha256(ascii((wanted, platform)).encode()).hexdigest()[:16]
    folder = cache_folder() / "packages" / digest
    if not folder.is_dir():
        emit(note(f"installing {', '.join(wanted)} into {folder}"))
        try:
            _install(wanted, folder)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UsageError(f"cannot install into {folder}: {one_line(str(error))}") from error
    words = {canonicalize_name(word) for each in commands for word in re.findall(r"[\w-]+", each)}
    names = {each: canonicalize_name(Requirement(each).name) for each in wanted}
    tools = {
        each: _modules_of(importlib.metadata.distributions(name=name, path=[str(folder)]))
        for each, name in names.items()
        if name in words
    }
    return Packages(wanted, _modules_in(folder), folder.resolve(), tools)


def _checked(given: str) -> str:
    with suppress(InvalidRequirement):
        requirement = Requirement(given)
        is_file = requirement.name.lower().endswith(
            (".whl", ".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz")
        )
        if not (requirement.url or requirement.marker or is_file):
            return str(requirement)
    raise UsageError(f"--with {one_line(given, 60)!r} is no package name; write NAME or NAME==1.2")


def _install(wanted: Sequence[str], folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".new-") as temporary:
        target = Path(temporary, "site")
        flags = ["--only-binary=:all:", "--no-input", "--disable-pip-version-check", "--no-user"]
        done = subprocess.run(
            # -P keeps a pip.py in the working folder from being run instead.
            [sys.executable, "-P", "-m", "pip", "install", *flags, f"--target={target}", *wanted],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_INSTALL_SECONDS,
        )
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR")]
            cause = one_line((errors or [done.stderr])[-1].removeprefix("ERROR: "), 200)
            raise UsageError(f"cannot install a wheel for --with: {cause}; check the name")
        try:
            target.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process was quicker
                raise


def _modules_in(folder: Path) -> frozenset[str]:
    # A namespace package has no __init__.py, so only its files show it.
    listed = _modules_of(importlib.metadata.distributions(path=[str(folder)]))
    return listed | {each.name for each in pkgutil.iter_modules([str(folder)])}


def _modules_of(installed: Iterable[importlib.metadata.Distribution]) -> frozenset[str]:
    files = (file for each in installed for file in each.files or () if file.suffix == ".py")
    return frozenset(filter(str.isidentifier, (top_module(file.as_posix()) for file in files)))
