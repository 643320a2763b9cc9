"""`agentsm serve`."""

import os
from contextlib import closing
from typing import Annotated

import typer

from agent.cli import options, workflows
from agent.cli.ui.display import Display


@options.shared(
    "characters router judge_model jobs",
    options.CHARACTER,
    options.RUN,
    options.MESSAGES,
    first="workflow world lore character port host model",
    jobs="Cases at once. Default: 16; 1 on the embedded model.",
)
def serve(
    flags: options.Flags,
    workflow: workflows.Workflows = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Beyond loopback, set AGENTSM_SERVER_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0: a free one.")
    ] = 23456,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="A web page that may call it. Repeatable."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A host name that it is reached by. Repeatable."),
    ] = None,
    max_requests: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="At once. Default: 128; 8 on the embedded model."),
    ] = None,
) -> None:
    """Serve your workflows, the game character and the other machines over HTTP.

    agentsm serve --workflow refund_desk.py --port 8080
    agentsm serve --world world.json --allow-origin http://localhost:3000
    """
    from agent.server import serving
    from agent.server.guard import APPROVER_VARIABLE, TOKEN_VARIABLE, Access

    origins = tuple(origin.rstrip("/").lower() for origin in allow_origin or ())
    token, approver = (os.environ.get(n, "").strip() for n in (TOKEN_VARIABLE, APPROVER_VARIABLE))
    access = Access(host, token, origins, tuple(allow_host or ()), approver)
    served, display = workflows.load(workflow, flags), Display(quiet=flags.quiet)

    def on_ready(url: str) -> None:
        display.close()
        display.say(f"listening on {url}; the routes are at {url}/docs", "green")
        for each in served:
            display.say(f"{each.name}: {url}/api/v1/workflows/{each.name}/cases")
        if served and not approver:
            display.say(f"{APPROVER_VARIABLE} is not set, so approve with `agentsm runs answer`")

    with closing(display):
        serving.serve(
            flags.settings,
            flags.local,
            access,
            port,
            max_requests,
            display,
            on_ready,
            served,
            flags.jobs,
        )
