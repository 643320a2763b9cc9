"""`agentsm serve`."""

import os
from typing import Annotated

import typer

from agent.cli import options
from agent.cli.display import Display
from agent.cli.flags import cast_of, settings_of


def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Beyond loopback, set AGENTSM_SERVER_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535)] = 23456,
    world: options.World = None,
    lore: options.Lore = None,
    character: options.Character = None,
    characters: options.Characters = None,
    player: options.Player = None,
    router: options.Router = "classifier",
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
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    judge_model: options.JudgeModel = None,
    profile: options.Profile = None,
    max: options.Max = None,
    timeout: options.Timeout = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    prompts: options.Prompts = None,
    no_log: options.NoLog = False,
    quiet: options.Quiet = False,
    debug: options.Debug = False,
) -> None:
    """Serve the game character, and the other machines, over HTTP."""
    from agent.server import serving
    from agent.server.guard import TOKEN_VARIABLE, Access

    origins = tuple(origin.rstrip("/").lower() for origin in allow_origin or ())
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    access = Access(host, token, origins, tuple(allow_host or ()))
    settings, cast = settings_of(context.params), cast_of(context.params)
    display = Display(quiet=quiet)

    def on_ready(url: str) -> None:
        display.close()
        display.say(f"listening on {url}; the routes are at {url}/docs", "green")

    try:
        serving.serve(settings, cast, access, port, max_requests, display, on_ready)
    finally:
        display.close()
