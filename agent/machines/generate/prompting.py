"""The values that generate's prompts are filled with."""

from typing import Any

from agent.checks.examples import MAX_DESCRIBED
from agent.checks.running import for_a_prompt
from agent.core.context import Context
from agent.machines.generate.asserts import function_name, literal_calls
from agent.machines.generate.checks import all_checks
from agent.machines.generate.previews import previews_of
from agent.machines.generate.state import GenerateState


def request_values(state: GenerateState, context: Context) -> dict[str, Any]:
    """What the user asked for."""
    described = (check.describe(context.prompts) for check in all_checks(state, context))
    return {
        "checks": list(filter(None, described)),
        "requirements": state["requirements"],
        "examples": for_a_prompt(state.get("examples", [])[:MAX_DESCRIBED]),
        "test": state.get("test"),
        "start": state.get("start"),
        "samples": previews_of(context.resources.input_files),
        "packages": context.resources.requirements,
    }


def generator_values(state: GenerateState, context: Context) -> dict[str, Any]:
    repairs = context.model.profile.repairs
    calls = literal_calls(state["test"]) if state["test"] else []
    is_first_look = state.get("start") and not state["attempts"]
    return request_values(state, context) | {
        "usage": state["usage"],
        "runs": for_a_prompt(state["invocations"]),
        "functions": list(dict.fromkeys(function_name(call) for call, _ in calls)),
        "varied": not repairs,
        "revised": state["revised"],
        "error": state["error"] if repairs or is_first_look else None,
        # Repairs of one script are not independent, so they can't count towards agreement.
        "previous": state["last_rejected"] if repairs and context.samples == 1 else None,
    }
