"""`agentsm serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import options
from agent.cli.display import Display


def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Beyond loopback, set AGENTSM_SERVER_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535)] = 23456,
    world: options.World = None,
    lore: options.Lore = None,
    character: options.Character = None,
    characters: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Characters that a request can name, by file name."),
    ] = None,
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
    quiet: options.Quiet = False,
) -> None:
    """Serve the game character, and the other machines, over HTTP."""
    from agent.core.settings import Settings, load_settings
    from agent.runs.cast import Cast
    from agent.runs.characters import read_characters
    from agent.runs.talking import read_scene
    from agent.server import serving
    from agent.server.guard import TOKEN_VARIABLE, Access

    origins = tuple(origin.rstrip("/").lower() for origin in allow_origin or ())
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    access = Access(host, token, origins, tuple(allow_host or ()))
    settings = load_settings(**{name: context.params.get(name) for name in Settings.model_fields})
    cast = Cast(
        read_scene(character, world, lore, player, router),
        read_characters(characters, player) if characters else {},
    )
    display = Display(quiet=quiet)

    def on_ready(url: str) -> None:
        display.close()
        display.say(f"listening on {url}; the routes are at {url}/docs", "green")

    try:
        serving.serve(settings, cast, access, port, max_requests, display, on_ready)
    finally:
        display.close()
