import re
import shlex

import pytest
import typer

from agent.cli.main import app

TOP = typer.main.get_command(app)


def commands(command=TOP, path=()):
    yield pytest.param(command, path, id=" ".join(path) or "agentsm")
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*path, name))


def parse(words):
    """As the command line does, without running the command."""
    command = TOP
    while hasattr(command, "commands"):
        name, *words = words
        command = command.commands[name]
    command.make_context(name, words)


@pytest.mark.parametrize("columns", [60, 80])
@pytest.mark.parametrize(("command", "path"), list(commands()))
def test_no_description_is_cut_off(cli, monkeypatch, command, path, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    shown = cli(*path, "--help").out
    assert not [line for line in shown.splitlines()[1:] if line.endswith("...")]
    for each in (command, *getattr(command, "commands", {}).values()):
        assert re.fullmatch(r"[A-Z].+\.", each.short_help)
        assert "".join(each.short_help.split()) in "".join(shown.split())
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize(("command", "path"), list(commands()))
def test_each_command_has_two_examples_that_parse(cli, command, path):
    examples = cli(*path, "--help").out.partition("Examples:\n")[2].partition("\n\n")[0]
    assert len(examples.splitlines()) == 2
    for example in examples.splitlines():
        words = shlex.split(re.split(r" (?:\||&&) ", example)[0])
        assert words[: len(path) + 1] == ["agentsm", *path]
        parse(words[1:])


def test_the_common_flags_come_first(cli):
    flags = re.findall(r"^  (-[-\w]+)", cli("generate", "--help").out, re.MULTILINE)
    assert flags[:5] == ["--example", "--examples", "--test", "--input", "-o"]
