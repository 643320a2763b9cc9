"""Decides which build of llama.cpp runs an embedded model."""

import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from agent.core.errors import UsageError
from agent.core.paths import cache_folder, config_file


@dataclass(frozen=True)
class Build:
    server: Path | None = None  # a llama-server; None is the build inside xllamacpp

    @property
    def label(self) -> str:
        return str(self.server or f"xllamacpp {version('xllamacpp')}")

    @property
    def identity(self) -> str:
        return f"{self.label} {self.server.stat().st_mtime_ns if self.server else ''}"


def native_server() -> Path:
    """Where `agentsm models build-engine` keeps its result."""
    return cache_folder() / "native" / "llama-server"


def builds_to_try(named: str | None) -> list[Build]:
    """Best first. A build that the user names is the only one."""
    if named == "bundled":
        return [Build()]
    if named:
        if not (found := shutil.which(Path(named).expanduser())):
            raise UsageError(
                f"the engine {named} is not a program; set AGENTSM_ENGINE, or engine in "
                f"{config_file()}, to a llama-server or to `bundled`"
            )
        return [Build(Path(found).absolute())]
    return [Build(native_server()), Build()] if shutil.which(native_server()) else [Build()]
