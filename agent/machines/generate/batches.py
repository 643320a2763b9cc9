"""Draws one attempt's scripts, batch by batch, until more would be wasted."""

from agent.core.events import note
from agent.core.machine import Update
from agent.machines.generate.drafts import draft_for
from agent.machines.generate.neighbours import passing_neighbours
from agent.machines.generate.prompting import generator_values
from agent.machines.generate.ranking import Ranking
from agent.machines.generate.rules import list_rules
from agent.machines.generate.state import GenerateContext, GenerateState, Rule
from agent.machines.generate.tables import table_job
from agent.machines.generate.verification import rank_candidates
from agent.machines.shared.programs import Program, sample_programs


class Batches:
    def __init__(self, state: GenerateState, context: GenerateContext) -> None:
        self._state: GenerateState = {**state, "attempts": state["attempts"] + 1, "programs": []}
        self._values, self._context = generator_values(state, context), context
        self._job = table_job(state, context) if state.get("by_query") else None

    def draw(self) -> Update:
        state, budget = self._state, self._context.budget
        before, sample = budget.usage, self._queries if self._job else self._python
        sample()
        if self._job and not self._has_survivors():
            sample()
            if not (self._has_survivors() or self._job.needs_its_reader):
                before, sample = budget.usage, self._python
                sample()
        # A few checks are weak evidence, so a lone script, a tie or a doubt is worth another batch.
        ranking = self._ranked()
        if ranking.passes_examples and not ranking.settled and budget.affords(before):
            sample()
        changed = ("attempts", "programs", "batches", "query_batches", "rules")
        return {key: value for key, value in state.items() if key in changed}

    def _ranked(self, new: list[Program] | None = None) -> Ranking:
        programs = self._state["programs"] + (new or [])
        return rank_candidates({**self._state, "programs": programs}, self._context)

    def _has_survivors(self) -> bool:
        ranking = self._ranked()
        return bool(ranking.evidence or ranking.survivors)

    def _is_enough(self, new: list[Program]) -> bool:
        is_asking = self._context.asks and self._state["questions_left"]
        return not is_asking and self._ranked(new).settled

    def _queries(self) -> None:
        assert self._job
        state = self._state
        state["query_batches"] = batch = state.get("query_batches", 0) + 1
        # A small model copies what it is shown, and scripts that await agreement must not know.
        is_told = self._context.model.profile.repairs or not (
            state["survivors"] or state["examples"]
        )
        error = (self._ranked().error if state["programs"] else state["error"]) if is_told else None
        state["programs"] += self._job.sample(self._context, batch, error, self._is_enough)

    def _python(self) -> None:
        state, context = self._state, self._context
        if "rules" not in state:  # queries had no need of them
            state["rules"] = shown_rules(state, context)
        has_scripts = state["programs"] or state["survivors"]
        stressed = self._ranked().unshown if state["rules"] and has_scripts else []
        state["batches"] += 1
        draft = draft_for(state, context, state["batches"], stressed)
        programs = sample_programs(
            context,
            "generate/generator",
            self._values | draft.values,
            batch=state["batches"],
            max_tokens=900 + len(state.get("start") or "") // 2,
            enough=self._is_enough,
            runnable=(bool(state["examples"]) or not state["test"]) and not draft.is_a_function,
            fixes=draft.fixes,
        )
        state["programs"] += programs
        if state["examples"] and context.samples > 1 and not self._has_survivors():
            state["programs"] += passing_neighbours(programs, state["examples"], context)


def shown_rules(state: GenerateState, context: GenerateContext) -> list[Rule]:
    rules = list_rules(state, context)
    for rule in rules:
        context.emit(note(f"rule: {rule['text']}"))
    return rules
