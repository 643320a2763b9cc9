"""`agentsm serve`."""

import os
from contextlib import closing
from typing import Annotated

import typer

from agent.cli import options
from agent.cli.ui.display import Display


@options.shared(
    "characters router judge_model",
    options.CHARACTER,
    options.RUN,
    options.MESSAGES,
    first="world lore character port host model",
)
def serve(
    flags: options.Flags,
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
    """Serve the game character, and the other machines, over HTTP.

    agentsm serve --world world.json --lore lore
    agentsm serve --port 8080 --allow-origin http://localhost:3000
    """
    from agent.server import serving
    from agent.server.guard import TOKEN_VARIABLE, Access

    origins = tuple(origin.rstrip("/").lower() for origin in allow_origin or ())
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    access = Access(host, token, origins, tuple(allow_host or ()))
    display = Display(quiet=flags.quiet)

    def on_ready(url: str) -> None:
        display.close()
        display.say(f"listening on {url}; the routes are at {url}/docs", "green")

    with closing(display):
        serving.serve(flags.settings, flags.local, access, port, max_requests, display, on_ready)
