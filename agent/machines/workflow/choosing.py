"""The schema that holds a model to the current state's functions, and the reading of its choice."""

import json
from collections.abc import Sequence
from typing import Any

from agent.core.protocols import Call, Reply
from agent.core.replies import json_text
from agent.core.structured_output import closed_object


def choice_schema(functions: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The choices are wrapped in `call`, since OpenAI takes no `anyOf` at the top of a schema."""
    choices = [
        closed_object(
            {"name": {"type": "string", "enum": [each["name"]]}, "arguments": each["parameters"]}
        )
        for each in functions
    ]
    return closed_object({"call": {"anyOf": choices}})


def calls_in(reply: Reply) -> list[Call]:
    """Empty if it is unreadable. A server may ignore the schema, so the gate checks each again."""
    if reply.calls:
        return list(reply.calls)
    try:
        chosen = json.loads(json_text(reply.text))
    except (ValueError, RecursionError):
        return []
    calls = []
    for each in chosen if isinstance(chosen, list) else [chosen]:
        call = each.get("call", each) if isinstance(each, dict) else None
        if not isinstance(call, dict) or not isinstance(call.get("name"), str):
            return []
        arguments = call.get("arguments") or {}
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        calls.append(Call(id="", name=call["name"], arguments=arguments))
    return calls


def arguments_of(call: Call) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call["arguments"] or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def identity(state: str, call: Call) -> list[str]:
    """Equal for the same call in the same state, however its JSON is laid out."""
    return [state, call["name"], json.dumps(arguments_of(call), sort_keys=True)]
