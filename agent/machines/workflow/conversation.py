"""The stored conversation, and the plain turns that a model is shown of it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from agent.core.errors import UsageError
from agent.core.protocols import Call
from agent.machines.workflow.state import ChatMessage

_JSON = json.JSONEncoder(ensure_ascii=False)
_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "user",
    "function": "user",
}


def as_chat_message(given: object) -> ChatMessage:
    """Takes a dictionary, or a message object of the openai package or of LangChain."""
    if isinstance(given, BaseModel) and hasattr(given, "role"):
        given = given.model_dump(exclude_none=True)
    elif isinstance(given, BaseModel):
        from langchain_core.messages import BaseMessage, convert_to_openai_messages

        given = convert_to_openai_messages([given])[0] if isinstance(given, BaseMessage) else None
    if not isinstance(given, Mapping) or given.get("role") not in _ROLES:
        raise UsageError("a message needs a role; pass {'role': 'user', 'content': 'some text'}")
    _text(given)
    return dict(given)


def exchange_of(call: Call, text: str) -> list[ChatMessage]:
    function = {"name": call["name"], "arguments": call["arguments"]}
    made = {"id": call["id"], "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [made]},
        {"role": "tool", "tool_call_id": call["id"], "name": call["name"], "content": text},
    ]


def forgettable(messages: Sequence[ChatMessage]) -> list[int]:
    """Oldest first. Instructions, the first and last request, and the last call always stay."""
    requests = [n for n, message in enumerate(messages) if message["role"] == "user"]
    return [
        number
        for number, message in enumerate(messages[:-2])
        if _ROLES[message["role"]] != "system" and number not in requests[:1] + requests[-1:]
    ]


def instructions(messages: Sequence[ChatMessage]) -> list[str]:
    return [_text(each) for each in messages if _ROLES[each["role"]] == "system"]


def turns(messages: Sequence[ChatMessage], forgotten: int) -> list[tuple[str, str]]:
    """User and assistant in turn, as many chat templates insist. The last is the user's."""
    dropped = set(forgettable(messages)[:forgotten] if forgotten else ())
    merged = [("user", "")]
    for number, message in enumerate(messages):
        role = _ROLES[message["role"]]
        if role == "system" or number in dropped:
            continue
        text = _text(message)
        if merged[-1][0] == role:
            text = f"{merged.pop()[1]}\n\n{text}".strip()
        merged.append((role, text))
    return merged if merged[-1][0] == "user" else [*merged, ("user", "")]


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str) and not message.get("tool_calls"):
        return content
    parts = [{"text": content}] if isinstance(content, str) else content
    if not isinstance(parts, list) or not all(isinstance(p, dict) and "text" in p for p in parts):
        raise UsageError("a message can hold only text; pass its content as a string")
    calls = [_as_written(each["function"]) for each in message.get("tool_calls") or ()]
    return "\n".join(filter(None, [*(str(part["text"]) for part in parts), *calls]))


def _as_written(function: Mapping[str, str]) -> str:
    name = _JSON.encode(function["name"])
    return f'{{"call": {{"name": {name}, "arguments": {function["arguments"]}}}}}'
