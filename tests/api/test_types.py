"""What a type checker sees of the API, and that the same holds at run time."""

import ast
import inspect
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel, field_validator

import agent
from agent import AgentError, retry
from tests import ROOT
from tests.scripted import scripted

# Only what the signatures name is read, which saves most of mypy's time.
SETTINGS = """
[mypy]
strict = true
follow_imports = skip
cache_dir = /dev/null
[mypy-agent,agentsm,agent.api.*,agent.core.outcome,agent.core.events,pydantic,pydantic.main]
follow_imports = silent
"""
NOTE = "Order 17 was sent to Lund."


class Order(BaseModel):
    number: int
    city: str

    @field_validator("city")
    @classmethod
    def shouted(cls, city):
        return city.upper()


def extract(schema, reply, **options):
    model = scripted(json=json.dumps(reply))
    return retry("Extract it.", input=NOTE, schema=schema, model=model, max_attempts=1, **options)


def test_a_users_program_type_checks_and_its_mistakes_are_found():
    Path("mypy.ini").write_text(SETTINGS)
    Path("program.py").write_text((ROOT / "tests/api/typed_program.py").read_text())
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "program.py"],
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def own_types_named_by(public):
    """From the source, since an alias has no name at run time. It follows our imports."""
    module = ast.parse(inspect.getsource(inspect.getmodule(public)))
    ours = {
        each.name
        for node in ast.walk(module)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("agent.")
        for each in node.names
    }
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            ours.add(node.name)
        elif isinstance(node, ast.Assign):
            ours.update(target.id for target in node.targets)
    annotations = [
        getattr(node, "annotation", None) or getattr(node, "returns", None)
        for node in ast.walk(ast.parse(inspect.getsource(public)))
        if isinstance(node, ast.arg | ast.FunctionDef | ast.AnnAssign)
    ]
    names = (node for each in filter(None, annotations) for node in ast.walk(each))
    return {node.id for node in names if isinstance(node, ast.Name)} & ours


def test_every_type_of_ours_that_a_signature_names_is_exported():
    values = (inspect.unwrap(getattr(agent, name)) for name in agent.__all__)
    pending = [each for each in values if each.__module__.startswith("agent.api.")]
    found = set()
    while pending:
        for name in own_types_named_by(pending.pop()) - found:
            assert name in agent.__all__
            found.add(name)
            if getattr(agent, name).__module__.startswith("agent."):
                pending.append(getattr(agent, name))
    assert {"RunOptions", "Event", "Usage"} <= found, "it must see through options and outcomes"


@pytest.mark.parametrize("name", ["generate_script", "retry", "select", "npc"])
def test_an_async_form_shows_the_same_arguments(name):
    plain, awaitable = getattr(agent, name), getattr(agent, f"a{name}")
    assert inspect.iscoroutinefunction(awaitable)
    assert inspect.signature(awaitable) == inspect.signature(plain)
    assert "max_attempts" in inspect.signature(awaitable).parameters


def test_data_is_the_models_instance_and_the_json_stays_plain():
    plain = {"number": 17, "city": "Lund"}
    outcome = extract(Order, plain)
    assert type(outcome.data) is Order and outcome.data.city == "LUND"
    assert pickle.loads(pickle.dumps(outcome)).data == outcome.data
    untyped = extract("number int, city", plain)
    assert untyped.data == extract(Order.model_json_schema(), plain).data == plain
    assert json.loads(json.dumps(outcome.to_dict()))["data"] == plain
    assert outcome.to_dict().keys() == untyped.to_dict().keys()


@pytest.mark.parametrize("schema", [Order, "number int, city"])
def test_data_that_did_not_pass_is_never_given(schema):
    invented = extract(schema, {"number": 99, "city": "Lund"})
    refused = extract(schema, {"number": 17, "city": "Lund"}, check="false")
    for outcome in (invented, refused):
        assert outcome.candidate
        with pytest.raises(AgentError, match="ended in max_attempts"):
            _ = outcome.data


def test_without_a_schema_there_is_no_data():
    with pytest.raises(AgentError, match="read `result`"):
        _ = retry("2+2").data
