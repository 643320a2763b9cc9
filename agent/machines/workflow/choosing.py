"""choose_call holds the model to the current state's functions, and reads its choice."""

import json
from collections.abc import Sequence
from typing import Any

from agent.core.errors import TooLongError
from agent.core.events import event, note
from agent.core.protocols import Call, Reply, Request
from agent.core.replies import json_text
from agent.core.structured_output import ask_readable, closed_object
from agent.machines.workflow import conversation
from agent.machines.workflow.repeating import TAKEN
from agent.machines.workflow.state import WorkflowContext, WorkflowState


def choose_call(state: WorkflowState, context: WorkflowContext) -> dict[str, Any]:
    step, forgotten = state["attempts"] + 1, state["forgotten"]
    if not state["attempts"]:
        context.emit(event("transition", source=None, event=None, state=state["state"], attempt=0))
    read = state.get("messages_read", 0)
    arrived = [{"role": "user", "content": each["text"]} for each in context.messages_sent()[read:]]
    update: dict[str, Any] = {}
    if arrived:
        update = {"messages": arrived, "messages_read": read + len(arrived), "repeats": 0}
        state = state | {"messages": [*state["messages"], *arrived], "repeats": 0}
    while True:
        try:
            calls = _ask(state, context, forgotten)
            break
        except TooLongError:
            left = len(conversation.forgettable(state["messages"])) - forgotten
            if left <= 0:
                raise
            forgotten += min(left, left // 4 * 2 + 2)
            context.emit(note("the oldest steps no longer fit in the context"))
    for number, call in enumerate(calls, 1):
        call["id"] = call["id"] or f"call_{step}_{number}"
    return update | {"calls": calls, "attempts": step, "forgotten": forgotten}


def _ask(state: WorkflowState, context: WorkflowContext, forgotten: int) -> list[Call]:
    messages, profile = state["messages"], context.model.profile
    allowed = context.gate.states[state["state"]]
    functions = [each.description | {"name": name} for name, each in allowed.items()]
    if state["repeats"] > 1 and state["last_call"][3] == TAKEN:  # a small model would insist
        functions = [f for f in functions if f["name"] != state["last_call"][1]] or functions
    prompt = context.prompts.render(
        "workflow/choose_call",
        instructions=conversation.instructions(messages),
        turns=conversation.turns(messages, forgotten),
        state=state["state"],
        functions=functions,
        repeated=state["repeats"] > 1,
    )
    # A greedy model that has seen a result before would go round the same circle again.
    results = [each.get("content") for each in messages if each["role"] == "tool"]
    circling = bool(results) and results[-1] in results[:-1]
    request = Request(
        prompt,
        samples=profile.samples if circling else 1,
        temperature=profile.temperature if circling else 0.0,
        schema=choice_schema(functions),
        attempt=state["attempts"],
        max_tokens=400,
    )
    choices = ask_readable(context, request, calls_in)
    if state["repeats"] < 2:
        return choices[0]
    return min(choices, key=lambda calls: is_repeat(state, calls[0]))


def is_repeat(state: WorkflowState, call: Call) -> bool:
    return identity(state["state"], call) == state["last_call"][:3]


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
