"""Writes docs/commands.md from the command line's own help."""

from pathlib import Path

import typer

from agent.cli.main import app

PAGE = Path(__file__).parents[1] / "docs/commands.md"


def sections(command, name, parent=None):
    context = command.context_class(
        command, parent, name, terminal_width=100, **command.context_settings
    )
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for inner_name, inner in getattr(command, "commands", {}).items():
        yield from sections(inner, inner_name, context)


def reference():
    top = "# Commands\n\n`make reference` writes this page from `--help`.\n"
    return "\n".join([top, *sections(typer.main.get_command(app), "agentsm")])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
