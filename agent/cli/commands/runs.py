"""`agentsm runs`."""

import time
from datetime import datetime
from typing import Annotated

import typer

from agent.cli.ui.output import print_json, print_result
from agent.core.errors import UsageError
from agent.core.text import printable

_HELP = """List, answer, show and prune the recorded runs.

agentsm runs list
agentsm runs show
"""
app = typer.Typer(help=_HELP, no_args_is_help=True)

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command("list")
def list_runs(
    limit: Annotated[
        int,
        typer.Option("--limit", "-n", metavar="N", min=0, help="How many to list. 0 lists all."),
    ] = 20,
    waiting: Annotated[
        bool, typer.Option("--waiting", help="The questions that wait, the oldest run first.")
    ] = False,
    json: Json = False,
) -> None:
    """List the recorded runs, the newest first.

    agentsm runs list --limit 5 --json
    agentsm runs list --waiting
    """
    from agent.store.history import recent_runs

    if waiting:
        from agent.cli.waiting import list_waiting

        list_waiting(limit or None, json)
        return
    runs = recent_runs(limit or None)
    if json:
        print_json(runs)
        return
    width = max((len(run["run_id"]) for run in runs), default=0)
    rows = [
        f"{run['run_id']:<{width}}  "
        f"{datetime.fromisoformat(run['started']).astimezone():%Y-%m-%d %H:%M}  "
        f"{run['machine']:<8}  {run['status']:<15}  {_start_of(run['input'])}"
        for run in runs
    ]
    print_result("\n".join(rows))


@app.command("answer")
def answer(
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who answers. Default: your login.")
    ] = None,
) -> None:
    """Go through the questions that wait for a person, one by one.

    agentsm runs answer
    agentsm runs answer --by Ada
    """
    from agent.cli.waiting import go_through

    go_through(by)


@app.command("show")
def show(
    run_id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="A run's id, or its start. Default: the newest."),
    ] = None,
    json: Json = False,
) -> None:
    """Show a run's attempts, why each failed, and what changed between them.

    agentsm runs show
    agentsm runs show 3f9c --json
    """
    from agent.cli.ui.run_report import report_of
    from agent.store.history import full_id, whole_run

    run = whole_run(full_id(run_id))
    if json:
        print_json(run)
    else:
        print_result(printable("\n".join(report_of(run))))


@app.command("prune")
def prune(
    older_than: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS",
            min=0,
            help="Delete runs older than this. Default: 30, unless --keep is given.",
        ),
    ] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", min=0, help="Keep the newest N.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete every run.")] = False,
    json: Json = False,
) -> None:
    """Delete old runs and their checkpoints. Running ones, and characters' memory, stay.

    agentsm runs prune --older-than 7
    agentsm runs prune --keep 100
    """
    from agent.store import history
    from agent.store.replaced import making_final

    if everything and (older_than is not None or keep is not None):
        raise UsageError("--all leaves nothing to choose; drop it, or the other flag")
    if older_than is None:
        older_than = 0 if everything or keep is not None else 30
    before = time.time() - older_than * 86_400
    with making_final(before if keep is None or older_than else None) as final:
        count = history.prune(before, keep or 0)
    if json:
        print_json({"deleted": count} | ({"final": [each.id for each in final]} if final else {}))
    else:
        lines = [f"can no longer be undone: {each.id}  {_start_of(each.title)}" for each in final]
        print_result("\n".join([f"runs deleted: {count}", *lines]))


def _start_of(text: str) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= 36 else f"{line[:35]}…"
