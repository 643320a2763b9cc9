"""The select machine: code proposes a selector first, and the model only if that one fails."""

import json
from collections.abc import Iterator

from pydantic import Field

from agent.core.events import note, warning
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update, main_text
from agent.core.outcome import Outcome
from agent.core.protocols import Call
from agent.core.text import one_line
from agent.machines.select.graph import build_gate
from agent.machines.select.locating import excerpt
from agent.machines.select.nodes import Functions
from agent.machines.select.page import ids, text_of
from agent.machines.select.state import Search
from agent.machines.workflow.drawing import draw
from agent.machines.workflow.gate import FIRST_STATE
from agent.machines.workflow.nodes import report_call
from agent.machines.workflow.state import WorkflowContext, first_state

DEFAULT_STEPS = 15
_FIRST_EXCERPT = 400  # for each kind; `focus` shows more


class SelectRequest(MachineInput):
    max_bytes = 16 << 20

    input: str = main_text("html", "The page itself.")
    want: list[str]
    exclude: list[str] = Field([], alias="not")
    agent: bool = False


class Select(Machine[SelectRequest]):
    """Finds a CSS selector from example texts."""

    name = "select"
    Input = SelectRequest

    def draw(self, local: LocalOptions) -> str:
        return draw(build_gate(Functions))

    def run(self, request: SelectRequest, local: LocalOptions, run: Run) -> Outcome:
        steps = request.max_attempts or DEFAULT_STEPS
        start = {"max_attempts": steps, "details": {"selector": None, "texts": []}}
        spec = RunSpec(", ".join(request.want), "replies", bulk=("input",))
        return run.supervise(spec, start, _updates(request, run, steps))


def _updates(request: SelectRequest, run: Run, steps: int) -> Iterator[Update]:
    search = Search(request.input, request.want, request.exclude)
    context = run.context(WorkflowContext, gate=build_gate(Functions(search)))
    selector = None if request.agent else _by_code(search, context)
    if selector is not None:
        yield {"status": "success", "attempts": 1}
    else:
        for update in _by_model(run, search, context, steps):
            selector = update["result"] if update.get("status") == "success" else None
            yield update | {"result": None, "candidate": search.selector}
    if selector is not None:
        texts = search.page.texts(selector)
        for doubt in _doubts(search, selector, texts):
            context.emit(warning(doubt))
        details = {"selector": selector, "texts": texts}
        yield {"result": selector, "evidence": "examples", "details": details}


def _by_code(search: Search, context: WorkflowContext) -> str | None:
    state = FIRST_STATE
    calls = {"select": {"selector": search.derived}, "validate": {}, "result": {}}
    for name, arguments in calls.items():
        move = context.gate.call(state, name, arguments)
        call = Call(id="", name=name, arguments=json.dumps(arguments, ensure_ascii=False))
        report_call(context, state, call, move)
        state = move.state
        if state == FIRST_STATE:
            context.emit(note("code found no selector, so the model is asked"))
            return None
    return move.text


def _by_model(run: Run, search: Search, context: WorkflowContext, steps: int) -> Iterator[Update]:
    from agent.machines.workflow.graph import build_graph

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
