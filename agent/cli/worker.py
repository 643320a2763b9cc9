"""`agentsm worker`."""

from typing import Annotated

import typer

from agent.cli import options
from agent.cli.display import Display
from agent.cli.flags import cast_of, jobs_of, settings_of
from agent.core.events import Event
from agent.core.outcome import Outcome


def worker(
    context: typer.Context,
    jobs: options.Jobs = None,
    stalled_after: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=1, help="Take over from a worker silent for this long."
        ),
    ] = 30,
    world: options.World = None,
    lore: options.Lore = None,
    character: options.Character = None,
    characters: options.Characters = None,
    player: options.Player = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    judge_model: options.JudgeModel = None,
    profile: options.Profile = None,
    max: options.Max = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    prompts: options.Prompts = None,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Run the lines of `agentsm batch --queue`, on this machine's model."""
    from agent.runs.batch.queue import queue_url

    settings = settings_of(context.params).model_copy(update={"log": True})
    url = queue_url()

    from agent.graphs.context import Context
    from agent.runs.about import Resuming
    from agent.runs.batch.worker import work
    from agent.runs.jobs import AnyJob
    from agent.runs.performing import Stage
    from agent.runs.record import Record
    from agent.runs.runner import Run

    stage, display = Stage(cast_of(context.params)), Display(quiet=quiet)
    first = Run(settings, emit=display)
    try:
        first.context(Context).model.ensure_ready()  # or a missing key would fail every job
    finally:
        display.close()

    def listen(happened: Event) -> None:
        if happened["type"] == "warning":
            display(happened)

    def new_run(job: AnyJob, record: Record, resuming: Resuming | None) -> Run:
        return Run(job.settings(settings), emit=listen, record=record, resuming=resuming)

    def on_done(outcome: Outcome) -> None:
        display.say(f"{outcome.run_id or 'a job'}: {outcome.error or outcome.status}")

    count = jobs_of(context.params, first.is_embedded)
    display.say(f"waiting for jobs, {count} at a time")
    work(url, stage, new_run, count, stalled_after, on_done)
