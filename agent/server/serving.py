"""Opens the port, warms the model and keeps it loaded, and serves until it is stopped."""

import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import uvicorn

from agent.core.errors import AgentError, UsageError
from agent.core.events import Emit, note
from agent.core.local_options import LocalOptions
from agent.core.settings import Settings
from agent.machines.npc.machine import warm_up
from agent.runtime.case_worker import CaseWorker
from agent.runtime.cases import ServedWorkflow
from agent.runtime.runner import Runner
from agent.server.app import build_app
from agent.server.guard import Access
from agent.server.pool import RunPool

_KEEP_ALIVE_SECONDS = 120


def serve(
    settings: Settings,
    local: LocalOptions,
    access: Access,
    port: int,
    most_requests: int | None,
    emit: Emit,
    on_ready: Callable[[str], None],
    workflows: Sequence[ServedWorkflow] = (),
    most_cases: int | None = None,
) -> None:
    with _listening(access.host, port) as listener:
        run = Runner(settings, emit=emit)
        most = most_requests or RunPool.default_size(run)
        app = build_app(run.settings, local, access, most, workflows, lambda: server.should_exit)
        worker = CaseWorker(workflows, most_cases, emit)
        worker.load_models()
        embedded = worker.embedded
        if not workflows:  # a server of workflows may never see a character, or need its model
            if run.is_embedded:
                emit(note("warming the model"))
                embedded = [run.settings]
            warm_up(local, run, ["ko", "en"])
        for each in embedded[:1]:
            threading.Thread(target=_keep_loaded, args=(each,), daemon=True).start()
        host = f"[{access.host}]" if ":" in access.host else access.host
        on_ready(f"http://{host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=3)
        server: uvicorn.Server = uvicorn.Server(config)
        with worker.working():
            server.run([listener])


def _listening(host: str, port: int) -> socket.socket:
    """First, so that a taken port is reported before a download."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UsageError(
            f"cannot listen on {host}:{port}: {cause}; change --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _keep_loaded(settings: Settings) -> None:
    while True:
        time.sleep(_KEEP_ALIVE_SECONDS)
        with suppress(AgentError):  # the next request reports it
            run = Runner(settings)
            run.prefer_language("English")  # so that a model for Korean stays, if it is loaded
            run.model.keep_loaded()
