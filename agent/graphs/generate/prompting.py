"""The values that generate's prompts are filled with."""

from collections.abc import Sequence
from typing import Any

from agent.graphs.context import Context
from agent.graphs.generate.asserts import function_name, literal_calls
from agent.graphs.generate.previews import previews_of
from agent.graphs.generate.state import GenerateState, Invocation
from agent.graphs.generate.trials import command_line


def _described(invocations: Sequence[Invocation]) -> list[dict[str, Any]]:
    return [{"files_after": {}, **each, "command": command_line(each)} for each in invocations]


def request_values(state: GenerateState, context: Context) -> dict[str, Any]:
    """What the user asked for."""
    return {
        "requirements": state["requirements"],
        "examples": _described(state.get("examples", [])[:8]),
        "test": state.get("test"),
        "start": state.get("start"),
        "samples": previews_of(context.equipment.samples),
        "packages": context.equipment.requirements,
    }


def generator_values(state: GenerateState, context: Context) -> dict[str, Any]:
    repairs = context.model.profile.repairs
    calls = literal_calls(state["test"]) if state["test"] else []
    is_first_look = state.get("start") and not state["attempts"]
    return request_values(state, context) | {
        "usage": state["usage"],
        "runs": _described(state["invocations"]),
        "functions": list(dict.fromkeys(function_name(call) for call, _ in calls)),
        "varied": not repairs,
        "revised": state["revised"],
        "error": state["error"] if repairs or is_first_look else None,
        # Repairs of one script are not independent, so they can't count towards agreement.
        "previous": state["last_rejected"] if repairs and context.samples == 1 else None,
    }
