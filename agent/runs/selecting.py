"""Runs `select`: code proposes a selector first, and the model only if that one fails."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from agent.core.events import event
from agent.core.outcome import Outcome
from agent.core.protocols import Call
from agent.core.text import one_line
from agent.graphs.select.graph import build_gate
from agent.graphs.select.locating import excerpt
from agent.graphs.select.nodes import Functions
from agent.graphs.select.page import decoded, ids, text_of
from agent.graphs.select.state import Search
from agent.graphs.workflow.gate import FIRST_STATE
from agent.graphs.workflow.nodes import report_call
from agent.graphs.workflow.state import WorkflowContext, first_state
from agent.runs.about import About
from agent.runs.runner import Run

DEFAULT_STEPS = 15
_FIRST_EXCERPT = 400  # for each kind; `focus` shows more


def run_select(
    run: Run,
    source: bytes | str,
    want: Sequence[str],
    exclude: Sequence[str] = (),
    *,
    agent: bool = False,
    max_steps: int | None = None,
) -> Outcome:
    steps, page = max_steps or DEFAULT_STEPS, decoded(source)
    start: dict[str, Any] = {
        "max_attempts": steps,
        "error": None,
        "details": {"selector": None, "texts": []},
    }

    def updates() -> Iterator[dict[str, Any]]:
        search = Search(page, want, exclude)
        context = run.context(WorkflowContext, gate=build_gate(Functions(search)))
        selector = None if agent else _by_code(search, context)
        if selector is not None:
            yield {"status": "success", "attempts": 1}
        else:
            for update in _by_model(run, search, context, steps):
                selector = update["result"] if update.get("status") == "success" else None
                yield update | {"result": None, "candidate": search.selector}
        if selector is not None:
            texts = search.page.texts(selector)
            for doubt in _doubts(search, selector, texts):
                context.emit(event("warning", message=doubt))
            details = {"selector": selector, "texts": texts}
            yield {"result": selector, "evidence": "examples", "details": details}

    request = {"input": page, "want": [*want], "not": [*exclude], "agent": agent}
    about = About("select", ", ".join(want), request, "replies", bulk=("input",))
    return run.supervise(about, start, updates())


def _by_code(search: Search, context: WorkflowContext) -> str | None:
    state = FIRST_STATE
    calls = {"select": {"selector": search.derived}, "validate": {}, "result": {}}
    for name, arguments in calls.items():
        move = context.gate.call(state, name, arguments)
        call = Call(id="", name=name, arguments=json.dumps(arguments, ensure_ascii=False))
        report_call(context, state, call, move)
        state = move.state
        if state == FIRST_STATE:
            context.emit(event("note", message="code found no selector, so the model is asked"))
            return None
    return move.text


def _by_model(
    run: Run, search: Search, context: WorkflowContext, steps: int
) -> Iterator[dict[str, Any]]:
    from agent.graphs.workflow.graph import build_graph

    goal = context.prompts.render(
        "select/goal",
        want=[each.text for each in search.wanted],
        exclude=[each.text for each in search.excluded],
        worked_example=not context.model.profile.trusts_opinion,
        excerpts=[excerpt(kind[0], _FIRST_EXCERPT) for kind in search.kinds[:3]],
    )
    messages = [{"role": role, "content": text} for role, text in goal]
    return run.updates(build_graph, first_state(messages, steps), context)


def _doubts(search: Search, selector: str, texts: list[str]) -> Iterator[str]:
    """The check proves that the examples match. Which others are of their kind is a guess."""
    page = search.page
    matched = ids(page.match(selector))
    for wanted in search.wanted:
        if not any(ids(place) & matched for place in wanted.whole):
            holder = next(n for place in wanted.part for n in place if n.mem_id in matched)
            yield (
                f"{one_line(wanted.text, 60)!r} is only a part of its element, "
                f"which reads {one_line(text_of(holder), 80)!r}"
            )
    if len(search.kinds) > 1:
        yield f"the examples are of {len(search.kinds)} different kinds, and it matches them all"
    if len(texts) <= len(search.wanted):
        yield "it matches only the examples; no other element looks like them"
    if selector != search.derived and texts != (derived := page.texts(search.derived)):
        yield f"it matches {len(texts)}, where `{search.derived}` matches {len(derived)}"
    if any("\ufffd" in text for text in texts):
        yield "some bytes don't fit the page's charset; declare the right one with <meta charset>"
