"""Starts, finds and stops resident engines: one per user, model and build of llama.cpp."""

import fcntl
import hashlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from agent.core.budget import Budget
from agent.core.errors import ModelError
from agent.core.events import Emit, warning
from agent.core.paths import cache_folder
from agent.models.downloads import LocalModel
from agent.models.engine_builds import Build

IDLE_SECONDS = 600
# How long a thread spins at a barrier before it sleeps. OpenMP's default wastes the time that a
# sibling spends off its core, and no spinning at all halves the speed of an idle machine.
_SPIN_COUNT = "500"
_PROGRAM = Path(__file__).with_name("engine_process.py")


@dataclass(frozen=True)
class Engine:
    url: str
    key: str = field(repr=False)
    model: str
    pid: int
    folder: Path


class _LoadError(ModelError):
    """The engine ended before it was ready."""


def prompt_folder() -> Path:
    return cache_folder() / "prompts"


@contextmanager
def use_engine(
    model: LocalModel, builds: Sequence[Build], budget: Budget, emit: Emit
) -> Iterator[Engine]:
    """The model's engine, kept alive until the block ends.

    If none of `builds` is running it, the first that can is started.
    """
    running = [build for build in builds if _find(_folder_for(model, build))]
    *others, last = running[:1] or builds
    with ExitStack() as held:
        for build in others:
            try:
                engine = held.enter_context(_use_build(model, build, budget))
                break
            except _LoadError as error:
                emit(warning(f"{error}. Trying another engine"))
        else:
            engine = held.enter_context(_use_build(model, last, budget))
        yield engine


@contextmanager
def _use_build(model: LocalModel, build: Build, budget: Budget) -> Iterator[Engine]:
    folder = _folder_for(model, build)
    try:
        for each in (folder, prompt_folder()):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        busy = (folder / "busy").open("a")
    except OSError as error:
        raise ModelError(
            f"cannot write to {folder}: {error.strerror}; set XDG_CACHE_HOME to a writable folder"
        ) from error
    with busy:
        fcntl.flock(busy, fcntl.LOCK_SH)
        try:
            yield _find(folder) or _start(model, build, folder, budget)
        finally:
            os.utime(busy.fileno())


def running_engines() -> list[Engine]:
    return [engine for folder in sorted(_root().glob("*/")) if (engine := _find(folder))]


def stop_engines(model: Path | None = None) -> list[Engine]:
    engines = [each for each in running_engines() if model in (None, Path(each.model))]
    for engine in engines:
        _stop(engine)
    return engines


def stop_if_idle(engine: Engine) -> None:
    with suppress(OSError), (engine.folder / "busy").open("a") as busy:
        fcntl.flock(busy, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _stop(engine)


def _stop(engine: Engine) -> None:
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        process = psutil.Process(engine.pid)
        process.kill()  # it holds nothing worth saving
        process.wait(timeout=2)


def _root() -> Path:
    return cache_folder() / "engines"


def _folder_for(model: LocalModel, build: Build) -> Path:
    identity = repr(
        (str(model.path), model.path.stat().st_mtime_ns, model.template, build.identity)
    )
    return _root() / hashlib.sha256(identity.encode() + _PROGRAM.read_bytes()).hexdigest()[:16]


def _is_alive(folder: Path) -> bool:
    """An engine holds `alive` from its first moment to its last, so a stale pid can't mislead."""
    with (folder / "alive").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _find(folder: Path) -> Engine | None:
    try:
        if _is_alive(folder):
            return Engine(**json.loads((folder / "engine.json").read_text()), folder=folder)
    except (FileNotFoundError, NotADirectoryError):
        pass  # still loading, or on its way out
    return None


def _start(model: LocalModel, build: Build, folder: Path, budget: Budget) -> Engine:
    starting = FileLock(folder / "starting")
    while not starting.is_locked:
        with suppress(Timeout):
            starting.acquire(timeout=min(0.2, budget.seconds_left()))
    try:
        spawned = False
        while not (engine := _find(folder)):
            if not _is_alive(folder):
                if spawned:
                    fix = (
                        "update it" if build.server else "delete the model's file if it is damaged"
                    )
                    raise _LoadError(
                        f"the engine ({build.label}) could not load {model.path}; "
                        f"see {folder / 'engine.log'}, and {fix}"
                    )
                _spawn(model, build, folder)
                spawned = True
            budget.sleep(0.05)
        return engine
    finally:
        starting.release()


def _spawn(model: LocalModel, build: Build, folder: Path) -> None:
    (folder / "engine.json").unlink(missing_ok=True)
    secret = ("KEY", "TOKEN", "SECRET", "PASSWORD")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not any(word in name.upper() for word in secret) and not name.startswith("LLAMA_ARG")
    }
    if "OMP_WAIT_POLICY" not in environment:
        environment.setdefault("GOMP_SPINCOUNT", _SPIN_COUNT)
    with (folder / "alive").open("a") as alive, (folder / "engine.log").open("wb") as log:
        fcntl.flock(alive, fcntl.LOCK_EX)
        launch = {
            "model": str(model.path),
            "template": model.template,
            "server": build.server and str(build.server),
            "folder": str(folder),
            "prompt_folder": str(prompt_folder()),
            "alive_fd": alive.fileno(),
            "idle_seconds": IDLE_SECONDS,
        }
        process = subprocess.Popen(
            [sys.executable, "-P", _PROGRAM, json.dumps(launch)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=environment,
            pass_fds=[alive.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
