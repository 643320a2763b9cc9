"""`agentsm worker`."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from agent.cli import options, workflows
from agent.cli.ui.display import Display
from agent.core.events import Event
from agent.core.outcome import Outcome


@options.shared(
    "jobs characters judge_model",
    options.CHARACTER,
    options.MODEL,
    options.MESSAGES,
    first="workflow jobs model base_url",
)
def worker(
    flags: options.Flags,
    workflow: workflows.Workflows = None,
    stalled_after: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=1, help="Take over from a worker silent for this long."
        ),
    ] = 30,
) -> None:
    """Run the queued jobs and the served cases that are in AGENTSM_DATABASE_URL.

    agentsm worker --workflow refund_desk.py
    agentsm worker --jobs 8 --stalled-after 60
    """
    from agent.batch.queue import queue_url
    from agent.machines.npc.character.service import NpcService
    from agent.runtime.case_worker import CaseWorker
    from agent.runtime.runner import Runner
    from agent.runtime.settings import load_settings

    settings, url = replace(load_settings(flags.settings), log=True), queue_url()
    flags.local.once(NpcService)  # so that a wrong file is reported now
    with closing(Display(quiet=flags.quiet)) as display:
        first = Runner(settings, emit=display)
        first.model.ensure_ready()  # or a missing key would fail every job
        cases = CaseWorker(workflows.load(workflow, flags), flags.jobs, display)
        cases.load_models()

    from agent.batch.worker import work

    def listen(happened: Event) -> None:
        if happened["type"] == "warning":
            display(happened)

    def on_done(outcome: Outcome) -> None:
        display.say(f"{outcome.run_id or 'a job'}: {outcome.error or outcome.status}")

    count = flags.threads(first.is_embedded)
    display.say(f"waiting for jobs, {count} at a time")
    new_runner = partial(Runner, settings, flags.local, listen)
    with cases.working():
        work(url, new_runner, count, stalled_after, on_done, display.warn)
