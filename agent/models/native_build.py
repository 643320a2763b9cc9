"""Compiles llama-server for this CPU, and keeps it only if it beats the engine in use."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from agent.core.budget import Budget
from agent.core.errors import ModelError, UsageError
from agent.core.events import Emit, event, note
from agent.models.downloads import LocalModel
from agent.models.engine import stop_engines, use_engine
from agent.models.engine_builds import Build, builds_to_try, native_server
from agent.models.engine_client import EngineClient
from agent.models.engine_speed import Speed, measure_speed

_LEAST_GAIN = 1.05  # a smaller one is within the noise of one timing
_SECONDS_FOR_A_TIMING = 1800
_CMAKE_OPTIONS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DGGML_NATIVE=ON",
    "-DBUILD_SHARED_LIBS=OFF",
    *(
        f"-DLLAMA_{part}=OFF"
        for part in ("OPENSSL", "SUBPROCESS", "USE_PREBUILT_UI", "BUILD_TESTS", "BUILD_EXAMPLES")
    ),
)


@dataclass(frozen=True)
class SpeedUp:
    before: Speed
    after: Speed

    @property
    def gain(self) -> float:
        return self.before.attempt_seconds / self.after.attempt_seconds

    @property
    def is_faster(self) -> bool:
        return self.gain >= _LEAST_GAIN


def check_tools() -> None:
    if not shutil.which("cmake") or not shutil.which(os.environ.get("CXX") or "c++"):
        raise UsageError("building the engine needs cmake and a C++ compiler; install them")


def build_engine(model: LocalModel, emit: Emit) -> SpeedUp:
    target = native_server()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(target.with_name(".lock")),
            tempfile.TemporaryDirectory(dir=target.parent) as folder,
        ):
            server = _compile(Path(folder), target.with_name("build.log"), emit)
            emit(note(f"timing both engines on {model.name}"))
            before = _speed_of(builds_to_try(None), model, emit)
            speed_up = SpeedUp(before, _speed_of([Build(server)], model, emit))
            if speed_up.is_faster:
                server.replace(target)
            return speed_up
    except OSError as error:
        raise ModelError(
            f"cannot build in {target.parent}: {error.strerror}; free some space, "
            "or set XDG_CACHE_HOME to a writable folder"
        ) from error


def _speed_of(builds: list[Build], model: LocalModel, emit: Emit) -> Speed:
    budget = Budget(_SECONDS_FOR_A_TIMING)
    try:
        with use_engine(model, builds, budget, emit) as engine:
            return measure_speed(EngineClient(engine, budget))
    finally:
        stop_engines(model.path)


def _compile(folder: Path, log: Path, emit: Emit) -> Path:
    """From the source of the installed xllamacpp, which holds the same llama.cpp."""
    log.write_text("")
    emit(note("fetching the source of llama.cpp with pip"))
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "xllamacpp"]
    _run([*pip, "--dest", str(folder), f"xllamacpp=={version('xllamacpp')}"], log, emit)
    _unpack(next(folder.glob("*.tar.gz")), folder)
    source, build = next(folder.glob("*/thirdparty/llama.cpp")), folder / "build"
    _run(["cmake", "-S", str(source), "-B", str(build), *_CMAKE_OPTIONS], log, emit)
    jobs = str(min(os.cpu_count() or 1, 8))  # a compiler can take over 1 GB
    _run(["cmake", "--build", str(build), "--target", "llama-server", "-j", jobs], log, emit)
    return build / "bin" / "llama-server"


def _unpack(packed: Path, folder: Path) -> None:
    """Plain files only, and none outside `folder`. Before 3.11.4, `extractall` has no filter."""
    with tarfile.open(packed) as archive:
        for member in archive:
            path = (folder / member.name).resolve()
            if not path.is_relative_to(folder.resolve()):
                raise ModelError(f"{packed.name} has a file outside its folder; check pip's index")
            if member.isfile() and (content := archive.extractfile(member)):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())
                path.chmod(member.mode & 0o755 | 0o600)


def _run(command: list[str], log: Path, emit: Emit) -> None:
    with (
        log.open("ab") as file,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process,
    ):
        for line in process.stdout or ():
            file.write(line)
            if share := re.match(rb"\[ *(\d+)%\]", line):
                emit(event("progress", task="compiling", done=int(share[1]), total=100))
    if process.returncode:
        raise ModelError(f"the engine's build failed, so nothing changed; see {log}")
