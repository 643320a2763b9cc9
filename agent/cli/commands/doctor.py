"""`agentsm doctor`."""

import os
import platform
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import options
from agent.cli.ui.display import Display
from agent.cli.ui.output import print_result

if TYPE_CHECKING:
    from agent.models.choice import Choice


@options.shared("model base_url timeout")
def doctor(
    flags: options.Flags,
    probe: Annotated[
        bool, typer.Option("--probe", help="Also try the model, with five tiny requests.")
    ] = False,
) -> None:
    """Show the model, engine, sandbox and paths in use, and exit 6 if no sandbox works.

    agentsm doctor
    agentsm doctor --probe
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    from agent.core.paths import cache_folder, config_file, store_file
    from agent.models.choice import choose
    from agent.models.engine import running_engines
    from agent.models.engine_builds import builds_to_try
    from agent.runtime.prompts import shipped_prompts
    from agent.runtime.settings import load_settings
    from agent.sandbox.backends import platform_backends
    from agent.sandbox.selection import fault_of, working_backend
    from agent.store import URL_VARIABLE, database_url

    settings = load_settings(flags.settings)
    choice = choose(settings)
    engines = [f"{Path(each.model).name} (pid {each.pid})" for each in running_engines()]
    build = builds_to_try(settings.engine)[0]
    rows = [
        ("agentsm", f"{version('agentsm')}, on Python {platform.python_version()}"),
        ("model", _describe(choice)),
        ("profile", settings.profile or choice.default_profile),
        ("engine", f"{build.label}; running: {', '.join(engines) or 'none'}"),
        *(("sandbox", f"{name}: {fault_of(name) or 'works'}") for name in platform_backends()),
        ("settings", f"{config_file()}{'' if config_file().exists() else ' (absent)'}"),
        ("store", f"PostgreSQL, by {URL_VARIABLE}" if database_url() else store_file()),
        ("cache", cache_folder()),
        ("downloads", HF_HUB_CACHE),
        ("prompts", settings.prompts or shipped_prompts()),
    ]
    print_result("\n".join(f"{name:<11}{value}" for name, value in rows))
    if probe:
        from agent.runtime.probe import probe as findings

        with closing(Display(quiet=True)) as display:
            for name, found in findings(settings, display):
                display.close()
                print_result(f"{name:<11}{found}")
    working_backend(settings.sandbox)


def _describe(choice: "Choice") -> str:
    from agent.models.catalog import find_entry
    from agent.models.downloads import stored_default, stored_path

    if choice.kind == "embedded":
        entry = find_entry(choice.name) if choice.name else stored_default()
        if entry and stored_path(entry):
            return f"local:{entry.name}, ready"
        return choice.label if choice.name and not entry else f"{choice.label}, not downloaded yet"
    if choice.url is None:
        return choice.label
    key = "set" if os.environ.get(choice.key_variable) else "not set"
    return f"{choice.label} at {choice.host}; {choice.key_variable} is {key}"
