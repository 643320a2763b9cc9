"""Performs a batch's lines in this process's threads."""

import hashlib
import json
import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from agent.batch.lines import Line, Setup, job_of
from agent.batch.ordering import Deliver, Result
from agent.batch.results import Results
from agent.batch.resuming import go_on
from agent.core.errors import StoreError
from agent.core.events import Emit, Event, warning
from agent.core.local_options import LocalOptions
from agent.core.machine import Job
from agent.core.outcome import Outcome, failure_of
from agent.core.settings import Settings
from agent.core.text import sha256_of
from agent.machines.npc.options import NpcOptions
from agent.machines.retry.methods.commands import failed_check
from agent.machines.retry.options import RetryOptions
from agent.models.choice import choose
from agent.runtime.runner import Runner
from agent.runtime.settings import settings_json
from agent.store.record import Record


class Threads:
    def __init__(
        self, count: int, settings: Settings, local: LocalOptions, emit: Emit, kept: Results | None
    ) -> None:
        self._pool, self._kept = ThreadPoolExecutor(count), kept
        self._settings, self._local, self._emit = settings, local, emit
        self._running: dict[int, Runner] = {}
        self._last_turn: dict[str, Future[None]] = {}
        self._is_closed = threading.Event()

    def submit(self, line: Line, deliver: Deliver, earlier: Result | None) -> None:
        if earlier and not self._local.of(RetryOptions).check:
            deliver(earlier)
            return
        before = self._last_turn.get(line.session or "")
        future = self._pool.submit(self._perform, line, deliver, earlier, before)
        if line.session:
            self._last_turn[line.session] = future

    def close(self) -> None:
        """Stops what is running. Those runs stay in the history, as interrupted."""
        self._is_closed.set()
        for runner in self._running.copy().values():
            runner.budget.cancel()
        self._pool.shutdown(cancel_futures=True)

    def _perform(
        self, line: Line, deliver: Deliver, earlier: Result | None, before: Future[None] | None
    ) -> None:
        if before:
            wait([before])

        def new_runner(job: Job, record: Record | None) -> Runner:
            emit = partial(self._listen, line)
            local = self._local.having(RetryOptions, data=_data_of(line))
            runner = self._running[line.number] = Runner(self._settings, local, emit, job, record)
            if self._is_closed.is_set():
                runner.budget.cancel()
            return runner

        @cache
        def is_stale(status: str, result: str | None) -> bool:
            """A check is a command, whose program may have changed."""
            options = self._local.of(RetryOptions)
            if status != "success" or not options.check or line.machine != "retry":
                return False
            with _file_of(line) as path:
                options = replace(options, data=[path] if path else [])
                return bool(failed_check(str(result), options, new_runner(job, None).budget))

        def go_on_with(run_id: str) -> Outcome:
            with self._claimed(run_id) as record:
                previous = record.previous
                if not (previous and is_stale(previous.status, previous.real_outcome().result)):
                    return go_on(job, record, new_runner)
            return go_on_with(sha256_of(run_id)[:16])

        try:
            job = job_of(line.fields, f"line {line.number}")
            if earlier and not is_stale(earlier["status"], earlier["result"]):
                result = earlier
            elif self._kept is None:
                result = new_runner(job, None).perform().to_dict()
            else:
                result = go_on_with(_first_run_id(line, self._kept)).to_dict()
        except Exception as error:  # one line's fault ends only that line
            result = failure_of(error).to_dict()
        self._running.pop(line.number, None)
        deliver(result)

    @contextmanager
    def _claimed(self, run_id: str) -> Iterator[Record]:
        record = Record(run_id)
        try:
            with suppress(StoreError):  # the run then warns, and goes on unrecorded
                if self._settings.log:
                    record.claim()
            yield record
        finally:
            record.release()

    def _listen(self, line: Line, happened: Event) -> None:
        is_about_a_file = line.file and happened["type"] == "warning"
        self._emit(warning(f"{line.name}: {happened['message']}") if is_about_a_file else happened)


def _data_of(line: Line) -> list[Path | IO[bytes]]:
    if not line.mail:
        return [line.file] if line.file else []
    mail = BytesIO(line.mail.read())
    mail.name = line.name
    return [mail]


@contextmanager
def _file_of(line: Line) -> Iterator[Path | None]:
    if not line.mail:
        yield line.file
        return
    with NamedTemporaryFile(prefix="agentsm-", buffering=0) as file:
        file.write(line.mail.read())
        yield Path(file.name)


def _first_run_id(line: Line, kept: Results) -> str:
    earlier = str(kept.run_to_go_on_with(line))
    is_an_id = re.fullmatch(r"[0-9a-f]{16}", earlier)
    return earlier if is_an_id else sha256_of(f"{kept.batch_id} {line.work}")[:16]


def setup_digest(settings: Settings, local: LocalOptions) -> Setup:
    unlimited = replace(settings, max=None, timeout=None, max_tokens=None)
    return Setup(_digest(settings, local), _digest(unlimited, local))


def _digest(settings: Settings, local: LocalOptions) -> str:
    """Of all that results depend on, besides their lines."""
    choice, retry, npc = choose(settings), local.of(RetryOptions), local.of(NpcOptions)
    model = settings_json(settings), choice.label, choice.url
    flags = retry.run, list(retry.check), npc.player, local.no_sandbox
    digest = hashlib.sha256(json.dumps([version("agentsm"), model, flags]).encode())
    for given in (settings.prompts, npc.world, npc.lore, npc.character, npc.characters):
        digest.update(b"\0")
        root = given and given.expanduser()
        for path in [root, *sorted(root.rglob("*"))] if root else ():
            if path.is_file():
                with path.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").digest()
                digest.update(ascii(path.name).encode() + content)
    return digest.hexdigest()
