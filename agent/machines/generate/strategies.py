"""A strong model is told what went wrong, and repairs. A small one copies whatever it is shown, so
it samples afresh, and code does more of its work."""

from typing import Any, Literal

from agent.core.context import Context
from agent.core.protocols import Request
from agent.core.replies import without_thinking
from agent.core.structured_output import Form, ask_form
from agent.machines.generate.drafting.prompts import Plan, for_renaming, with_opening, with_recipe
from agent.machines.generate.probes.data import data_of
from agent.machines.generate.request.interface import Runs, design_runs, on_the_input_files
from agent.machines.generate.request.prompting import request_values
from agent.machines.generate.request.stated_inputs import propose_inputs
from agent.machines.generate.state import GenerateState


class Evaluation(Form):
    verdict: Literal["clear", "vague", "infeasible"]


class ExplainedEvaluation(Evaluation):
    reason: str = ""


class Strong:
    def evaluate(self, state: GenerateState, context: Context) -> ExplainedEvaluation:
        values = request_values(state, context) | {"explain": True}
        return ask_form(context, ExplainedEvaluation, "generate/evaluator", values, cached=True)

    def runs(self, state: GenerateState, context: Context, attempt: int) -> Runs:
        return design_runs(state, context, attempt, keeps_unnamed_files=True)

    def plan(self, state: GenerateState, context: Context) -> Plan:
        return with_opening(state, data_of(state, context.resources.data))

    def feedback(self, state: GenerateState, context: Context) -> dict[str, Any]:
        """Repairs of one script are not independent, so they can't count towards agreement."""
        previous = state["last_rejected"] if context.samples == 1 else None
        return {"error": state["error"], "previous": previous}

    def query_error(self, state: GenerateState) -> str | None:
        return state.get("batch_error") or state["error"]

    def rewrite(self, state: GenerateState, context: Context) -> str | None:
        values = {"requirements": state["requirements"], "error": state["error"]}
        messages = context.prompts.render("generate/rewriter", **values)
        [reply] = context.model.complete(
            Request(messages, attempt=state["attempts"], max_tokens=160)
        )
        return None if reply.truncated else without_thinking(reply.text)


class Small:
    def evaluate(self, state: GenerateState, context: Context) -> ExplainedEvaluation:
        if context.resources.input_files:  # it misjudges a request that data makes clear
            return ExplainedEvaluation(verdict="clear")
        values = request_values(state, context) | {"explain": False}
        answer = ask_form(context, Evaluation, "generate/evaluator", values, cached=True)
        return ExplainedEvaluation(verdict=answer.verdict)

    def runs(self, state: GenerateState, context: Context, attempt: int) -> Runs:
        requirements, resources = state["requirements"], context.resources
        if resources.data:
            return Runs(None, [on_the_input_files(resources.data, requirements)])
        may_propose = not (state.get("start") or resources.network)
        if may_propose and (proposed := propose_inputs(context, requirements, attempt)):
            return Runs(None, proposed)
        # It adds files that nothing refers to, and its scripts then use them.
        return design_runs(state, context, attempt, keeps_unnamed_files=False)

    def plan(self, state: GenerateState, context: Context) -> Plan:
        return for_renaming(state) or with_recipe(state, context)

    def feedback(self, state: GenerateState, context: Context) -> dict[str, Any]:
        """It is told only how the user's own script fails."""
        is_about_the_start = state.get("start") and state["attempts"] == 1
        return {"error": state["error"] if is_about_the_start else None, "previous": None}

    def query_error(self, state: GenerateState) -> str | None:
        """It would copy an expected output, and queries that await agreement must not know."""
        if state["survivors"] or state["examples"]:
            return None
        return state.get("batch_error") or state["error"]

    def rewrite(self, state: GenerateState, context: Context) -> str | None:
        return None


def strategy_of(context: Context) -> Small | Strong:
    return Small() if context.model.profile.is_small else Strong()
