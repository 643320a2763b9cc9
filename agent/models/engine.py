"""Starts, finds and stops resident engines: one per user, model and engine version."""

import fcntl
import hashlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from agent.core.budget import Budget
from agent.core.errors import ModelError
from agent.core.settings import cache_folder

IDLE_SECONDS = 600
_PROGRAM = Path(__file__).with_name("engine_process.py")


@dataclass(frozen=True)
class Engine:
    url: str
    key: str = field(repr=False)
    model: str
    pid: int


def engine_version() -> str:
    return version("xllamacpp")


@contextmanager
def use_engine(model: Path, budget: Budget) -> Iterator[Engine]:
    """The model's engine, started if need be, and kept alive until the block ends."""
    folder = _folder_for(model)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        busy = (folder / "busy").open("a")
    except OSError as error:
        raise ModelError(
            f"cannot write to {folder}: {error.strerror}; set XDG_CACHE_HOME to a writable folder"
        ) from error
    with busy:
        fcntl.flock(busy, fcntl.LOCK_SH)
        try:
            yield _find(folder) or _start(model, folder, budget)
        finally:
            os.utime(busy.fileno())


def running_engines() -> list[Engine]:
    return [engine for folder in sorted(_root().glob("*/")) if (engine := _find(folder))]


def stop_engines() -> list[Engine]:
    engines = running_engines()
    for engine in engines:
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            process = psutil.Process(engine.pid)
            process.kill()  # it holds nothing worth saving
            process.wait(timeout=2)
    return engines


def _root() -> Path:
    return cache_folder() / "engines"


def _folder_for(model: Path) -> Path:
    identity = repr((str(model), model.stat().st_mtime_ns, engine_version())).encode()
    return _root() / hashlib.sha256(identity + _PROGRAM.read_bytes()).hexdigest()[:16]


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
            return Engine(**json.loads((folder / "engine.json").read_text()))
    except FileNotFoundError:
        pass  # still loading, or on its way out
    return None


def _start(model: Path, folder: Path, budget: Budget) -> Engine:
    starting = FileLock(folder / "starting")
    while not starting.is_locked:
        with suppress(Timeout):
            starting.acquire(timeout=budget.seconds_left())
    try:
        spawned = False
        while not (engine := _find(folder)):
            if not _is_alive(folder):
                if spawned:
                    raise ModelError(
                        f"the engine could not load {model}; see {folder / 'engine.log'}, "
                        "and delete the model's file if it is damaged"
                    )
                _spawn(model, folder)
                spawned = True
            budget.sleep(0.05)
        return engine
    finally:
        starting.release()


def _spawn(model: Path, folder: Path) -> None:
    (folder / "engine.json").unlink(missing_ok=True)
    secret = ("KEY", "TOKEN", "SECRET", "PASSWORD")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not any(word in name.upper() for word in secret) and not name.startswith("LLAMA_ARG")
    }
    with (folder / "alive").open("a") as alive, (folder / "engine.log").open("wb") as log:
        fcntl.flock(alive, fcntl.LOCK_EX)
        process = subprocess.Popen(
            [sys.executable, "-P", _PROGRAM, model, folder, str(IDLE_SECONDS)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=environment,
            pass_fds=[alive.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
