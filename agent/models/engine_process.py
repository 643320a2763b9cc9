"""The resident llama.cpp process. engine.py starts it by path, so it imports nothing of ours.

Its argument is a JSON object with the fields of `Launch`. It serves the model itself, through
xllamacpp, or starts a llama-server and stops it again when it is idle.
"""

import fcntl
import json
import os
import secrets
import subprocess
import sys
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import psutil

CONTEXT_TOKENS = 6144  # shared by all slots
SLOTS = 5  # four samples at once, and one that keeps another prompt warm
PROMPT_CACHE_MIB = 512
NO_ORIGIN = "http://cors.invalid"


@dataclass(frozen=True)
class Launch:
    model: str
    template: str  # a chat template's text, or empty for the model's own
    server: str | None  # a llama-server; None means xllamacpp
    folder: str
    prompt_folder: str
    alive_fd: int
    idle_seconds: float


def _serve_bundled(launch: Launch, key: str) -> tuple[object, str]:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = launch.model
    params.chat_template = launch.template
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.slot_save_path = launch.prompt_folder + os.sep
    params.cors_origins = NO_ORIGIN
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
    # With a GPU, the engine offloads as many layers as fit.
    if not any(each["type"].name.endswith("GPU") for each in xllamacpp.get_device_info()):
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.n_batch = params.n_ubatch = _batch()
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    server = xllamacpp.Server(params)
    return server, server.listening_address


def _start_server(program: str, launch: Launch, key: str) -> "subprocess.Popen[bytes]":
    """The same settings, as variables: an older version ignores those that it doesn't know."""
    devices = subprocess.run([program, "--list-devices"], capture_output=True, check=False)
    has_gpu = b" MiB" in devices.stdout  # only a GPU lists memory
    settings = {
        "MODEL": launch.model,
        "CHAT_TEMPLATE": launch.template,
        "HOST": "127.0.0.1",
        "PORT": 0,
        "UI": 0,
        "WEBUI": 0,
        "ENDPOINT_SLOTS": 0,
        "CORS_ORIGINS": NO_ORIGIN,
        "CORS_CREDENTIALS": 0,
        "CTX_SIZE": CONTEXT_TOKENS,
        "N_PARALLEL": SLOTS,
        "KV_UNIFIED": 1,
        "CACHE_RAM": PROMPT_CACHE_MIB,
        "CACHE_IDLE_SLOTS": 0,
        "REASONING": "off",
        "LOG_VERBOSITY": 1,
        "LOAD_MODE": "none",
        "MMAP": 0,
        "FLASH_ATTN": "auto" if has_gpu else "off",
        "BATCH": "" if has_gpu else _batch(),
        "THREADS": _threads(),
    }
    variables = {f"LLAMA_ARG_{name}": str(value) for name, value in settings.items() if value != ""}
    return subprocess.Popen(
        [program, "--jinja", "--slot-save-path", launch.prompt_folder],
        env=os.environ | variables | {"LLAMA_API_KEY": key},  # arguments are public
        pass_fds=[launch.alive_fd],
    )


def _address_when_ready(server: "subprocess.Popen[bytes]", key: str) -> str:
    """Ready means that it draws several samples from one prompt, which old versions cannot."""
    web = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    trial = json.dumps({"prompt": "1", "n_predict": 1, "n_cmpl": 2}).encode()
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    while server.poll() is None:
        for socket in psutil.Process(server.pid).net_connections("tcp"):
            if socket.status == psutil.CONN_LISTEN:
                address = f"http://127.0.0.1:{socket.laddr.port}"
                try:
                    reply = web.open(
                        urllib.request.Request(f"{address}/completion", trial, headers)
                    )
                except urllib.error.HTTPError as error:
                    if error.code != 503:  # still loading
                        raise
                else:
                    if not isinstance(json.load(reply), list):
                        sys.exit("this llama-server is too old to draw several samples at once")
                    return address
        time.sleep(0.05)
    sys.exit("llama-server ended before it was ready")


def _threads() -> int:
    logical = os.cpu_count() or 1
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else logical
    # Hyperthreads help only where there are very few cores.
    return min(usable, max(psutil.cpu_count(logical=False) or logical, 4))


def _batch() -> int:
    """Tokens read at a time on a CPU. The engine notices a cancelled request only between them."""
    return min(max(64 * _threads(), 128), 512)


def _announce(launch: Launch, address: str, key: str, pid: int) -> None:
    record = {"url": f"{address}/v1", "key": key, "model": launch.model, "pid": pid}
    partial = Path(launch.folder, "engine.partial")
    partial.write_text(json.dumps(record))
    partial.replace(partial.with_suffix(".json"))


def _wait_until_idle(launch: Launch, server: "subprocess.Popen[bytes] | None") -> None:
    """Clients hold `busy` shared during a request, and touch it afterwards."""
    busy = Path(launch.folder, "busy")
    with busy.open("a") as lock:
        busy.touch()
        while not server or server.poll() is None:
            time.sleep(min(launch.idle_seconds / 4, 1))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            is_idle = time.time() - os.fstat(lock.fileno()).st_mtime >= launch.idle_seconds
            if is_idle and (not server or server.poll() is None):
                busy.with_name("engine.json").unlink(missing_ok=True)
                return
            fcntl.flock(lock, fcntl.LOCK_UN)


def main(launch: Launch) -> None:
    os.umask(0o077)
    key = secrets.token_urlsafe(32)
    if launch.server is None:
        _running, address = _serve_bundled(launch, key)
        _announce(launch, address, key, os.getpid())
        _wait_until_idle(launch, None)
        os._exit(0)  # the server's threads would keep the interpreter alive
    with _start_server(launch.server, launch, key) as server:
        os.close(launch.alive_fd)  # the lock now ends with the server, whoever kills it
        try:
            _announce(launch, _address_when_ready(server, key), key, server.pid)
            _wait_until_idle(launch, server)
        finally:
            server.kill()


if __name__ == "__main__":
    main(Launch(**json.loads(sys.argv[1])))
