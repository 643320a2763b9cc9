"""The resident llama.cpp process. engine.py starts it by path, so it imports nothing of ours.

Arguments: the GGUF file, the engine's folder, and the seconds it may stay idle.
"""

import fcntl
import json
import os
import secrets
import sys
import time
from pathlib import Path
from typing import Any

import psutil
import xllamacpp

CONTEXT_TOKENS = 6144  # shared by all slots
SLOTS = 5  # four samples at once, and one that keeps another prompt warm
PROMPT_CACHE_MIB = 512


def _parameters(model: str, key: str) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = model
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.cors_origins = "http://cors.invalid"
    params.cors_origins_explicit = True
    params.cors_credentials = False
    params.n_ctx = CONTEXT_TOKENS
    params.n_parallel = SLOTS
    params.kv_unified = True
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.cache_idle_slots = False  # near copies of one prompt would push all others out
    params.enable_reasoning = 0
    params.verbosity = 1
    # Weights are repacked for the CPU on load; a memory map would keep a second copy resident.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    if not _has_gpu():  # with one, the engine offloads as many layers as fit
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    return params


def _has_gpu() -> bool:
    return any(device["type"].name.endswith("GPU") for device in xllamacpp.get_device_info())


def _threads() -> int:
    logical = os.cpu_count() or 1
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else logical
    # Hyperthreads help only where there are very few cores.
    return min(usable, max(psutil.cpu_count(logical=False) or logical, 4))


def _wait_until_idle(folder: Path, idle_seconds: float) -> None:
    """Clients hold `busy` shared during a request, and touch it afterwards."""
    busy = folder / "busy"
    with busy.open("a") as lock:
        busy.touch()
        while True:
            time.sleep(min(idle_seconds / 4, 5))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if time.time() - os.fstat(lock.fileno()).st_mtime >= idle_seconds:
                (folder / "engine.json").unlink(missing_ok=True)
                return
            fcntl.flock(lock, fcntl.LOCK_UN)


def main(model: str, folder: Path, idle_seconds: float) -> None:
    os.umask(0o077)
    key = secrets.token_urlsafe(32)
    server = xllamacpp.Server(_parameters(model, key))
    record = {
        "url": f"{server.listening_address}/v1",
        "key": key,
        "model": model,
        "pid": os.getpid(),
    }
    (folder / "engine.partial").write_text(json.dumps(record))
    (folder / "engine.partial").replace(folder / "engine.json")
    _wait_until_idle(folder, idle_seconds)
    os._exit(0)  # the server's threads would keep the interpreter alive


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
