"""What programs rely on may grow, and never shrink or change.

At a release, delete interface.json and run this test, which then records it anew.
"""

import inspect
import json
from pathlib import Path

import httpx2
import pytest
import typer

import agent
from agent.cli.main import app
from tests.scripted import DOUBLE, call, serving

RECORD = Path(__file__).with_name("interface.json")
COMMANDS = {
    "generate": ["Double it.", "--example", "2 => 4"],
    "retry": ["2+2"],
    "select": ["page.html", "--want", "a"],
    "npc": ["Open the door.", "--session", "s"],
    "run": [Path(__file__).with_name("machine.py"), "Pay."],
    "verify": ["s.py", "--example", "2 => 4"],
}


def flags(command, name="agentsm"):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for place, each in enumerate(arguments):
        yield f"{name} argument {place} required={each.required}"
    for each in (each for each in command.params if each not in arguments):
        takes = "nothing" if each.is_flag else "a value"
        for flag in each.opts:
            yield f"{name} {flag} takes {takes}"
    for inner_name, inner in getattr(command, "commands", {}).items():
        yield f"{name} {inner_name}"
        yield from flags(inner, f"{name} {inner_name}")


def signatures(name, value):
    yield name
    if inspect.isclass(value):
        yield from (f"{name}.{key}" for key in getattr(value, "__annotations__", ()))
        for key in (key for key in dir(value) if key not in dir(dict) + dir(Exception)):
            if not key.startswith("_"):
                yield from signatures(f"{name}.{key}", getattr(value, key))
    if inspect.isfunction(getattr(value, "__init__", None)) or inspect.isfunction(value):
        for place, each in enumerate(inspect.signature(value).parameters.values()):
            position = "" if each.kind == each.KEYWORD_ONLY else f" at {place}"
            default = "" if each.default is each.empty else f"={each.default!r}"
            yield f"{name}({each.name}{default}{position})"


def routes():
    with serving() as url:
        api = httpx2.get(f"{url}/openapi.json", trust_env=False, timeout=120).json()
    for path, methods in api["paths"].items():
        for method, about in methods.items():
            yield f"{method} {path}"
            for body in about.get("requestBody", {}).get("content", {}).values():
                schema = api["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
                yield from (f"{method} {path} takes {key}" for key in schema["properties"])
                yield f"{method} {path} needs {' '.join(schema['required'])}"


def json_keys(cli):
    Path("page.html").write_text("<li>a<li>b")
    Path("s.py").write_text(DOUBLE)
    Path("in.jsonl").write_text('{"machine": "retry", "input": "2+2"}')
    for name, arguments in COMMANDS.items():
        done = cli(name, *arguments, "--events")
        assert done.code == 0, done.err
        for event in map(json.loads, done.out.splitlines()):
            yield from (f"{name} event {event['type']}.{key}" for key in event)
        shown = json.loads(cli("runs", "show", "--json").out)
        yield from (f"{name} shown {key}" for key in shown)
        yield from (f"{name} shown request.{key}" for key in shown["request"])
    yield from (f"batch {key}" for key in json.loads(cli("batch", "in.jsonl").out))
    yield from (f"listed {key}" for key in json.loads(cli("runs", "list", "--json").out)[0])


def test_nothing_recorded_is_gone_or_changed(cli, server):
    server.set(call=[call("pay"), call("finish")])
    today = {
        *flags(typer.main.get_command(app)),
        *(line for name in agent.__all__ for line in signatures(name, getattr(agent, name))),
        *routes(),
        *json_keys(cli),
    }
    if not RECORD.exists():
        RECORD.write_text(json.dumps(sorted(today), indent=0) + "\n")
        pytest.fail(f"wrote {RECORD}; commit it")
    assert sorted(set(json.loads(RECORD.read_text())) - today) == []
