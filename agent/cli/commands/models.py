"""`agentsm models`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import options
from agent.cli.ui.display import Display
from agent.cli.ui.output import print_result
from agent.core.text import size_text

_HELP = """Manage embedded models and their engine.

agentsm models list
agentsm models pull
"""
app = typer.Typer(help=_HELP, rich_markup_mode=None)


@app.command("list")
def list_models() -> None:
    """Show the catalog, and what is downloaded or running.

    agentsm models list
    agentsm models list | grep ready
    """
    from agent.models.catalog import catalog
    from agent.models.downloads import stored_default, stored_path
    from agent.models.engine import running_engines

    running = {Path(engine.model) for engine in running_engines()}
    default = stored_default() or catalog()[0]
    rows = [("NAME", "DOWNLOAD", "LICENCE", "STATE", "NOTE")]
    for entry in catalog():
        path = stored_path(entry)
        state = "running" if path in running else "ready" if path else "-"
        note = "default" if entry == default else entry.note
        rows.append((entry.name, size_text(entry.megabytes * 1e6), entry.licence, state, note))
    print_result("\n".join("{:<20}{:<10}{:<12}{:<9}{}".format(*row).rstrip() for row in rows))


@app.command()
@options.shared("quiet")
def pull(
    flags: options.Flags,
    name: Annotated[
        str | None, typer.Argument(help="A catalog name or hub repo. Default: the default model.")
    ] = None,
) -> None:
    """Download a model now, and print its file's path.

    agentsm models pull
    agentsm models pull --quiet
    """
    from agent.models.downloads import obtain

    with closing(Display(quiet=flags.quiet)) as display:
        model = obtain((name or "").removeprefix("local:") or None, display)
    print_result(str(model.path))


@app.command("build-engine")
@options.shared("quiet")
def build_engine(
    flags: options.Flags,
    name: Annotated[
        str | None, typer.Argument(help="The model to time it on. Default: the default model.")
    ] = None,
) -> None:
    """Compile the engine for this CPU, which takes minutes, and keep it if it is faster.

    agentsm models build-engine
    agentsm models build-engine --quiet
    """
    from agent.models import native_build
    from agent.models.downloads import obtain
    from agent.runtime.settings import load_settings

    named = load_settings(flags.settings).engine
    native_build.check_tools()
    with closing(Display(quiet=flags.quiet)) as display:
        model = obtain((name or "").removeprefix("local:") or None, display)
        found = native_build.build_engine(model, display)
        if named:
            display.warn(f"your settings name the engine {named}, which is used while they do")
    rows = [
        f"{label}: {each.prompt:.0f} tokens/s on a prompt, {each.four_samples:.0f} on four samples"
        for label, each in (("before", found.before), ("built", found.after))
    ]
    verdict = "kept" if found.is_faster else "not kept"
    print_result("\n".join([*rows, f"{verdict}: the new build is {found.gain:.2f}× as fast"]))


@app.command()
def stop() -> None:
    """Stop the resident engines, to free their memory.

    agentsm models stop
    agentsm models stop && agentsm models list
    """
    from agent.models.engine import stop_engines

    stopped = [f"stopped {Path(engine.model).name}" for engine in stop_engines()]
    Display().say("\n".join(stopped) or "no engine is running")
