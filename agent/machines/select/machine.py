"""The select machine: code proposes a selector first, and the model only if that one fails."""

import json
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from agent.core.errors import UsageError
from agent.core.events import note, warning
from agent.core.local_options import LocalOptions
from agent.core.machine import Machine, MachineInput, Run, RunSpec, Update, main_text
from agent.core.outcome import Outcome
from agent.core.protocols import Call
from agent.core.text import sha256_of
from agent.data.secrets import secrets_in
from agent.machines.select.anchoring import anchored_records
from agent.machines.select.departures import departure, rule_from
from agent.machines.select.graph import build_gate
from agent.machines.select.locating import excerpt
from agent.machines.select.nodes import Functions
from agent.machines.select.page import Page
from agent.machines.select.reading import Reader, Records
from agent.machines.select.records import learn_rule
from agent.machines.select.rules import FieldRule, Rule, written
from agent.machines.select.state import Search, check_texts
from agent.machines.select.warnings import caption_warnings, record_warnings, selector_warnings
from agent.machines.workflow.calling import report_call
from agent.machines.workflow.drawing import draw
from agent.machines.workflow.gate import FIRST_STATE
from agent.machines.workflow.state import WorkflowContext, first_state

DEFAULT_STEPS = 15
_FIRST_EXCERPT = 400  # for each kind; `focus` shows more


class SelectRequest(MachineInput):
    max_bytes = 16 << 20

    input: str = main_text("html", "The page itself.")
    want: list[str] = Field(default=[], description="Texts of elements, to find their selector.")
    exclude: list[str] = Field([], alias="not", description="Texts of elements to leave out.")
    agent: bool = False
    fields: dict[str, str] = Field(default={}, description="One example record, to find them all.")
    rule: Rule | None = Field(default=None, description="The `rule` of an earlier result.")
    format: Literal["jsonl", "csv"] = "jsonl"


class Select(Machine[SelectRequest]):
    """Finds a CSS selector from example texts, or every record of a page from one of them."""

    name = "select"
    Input = SelectRequest

    def draw(self, local: LocalOptions) -> str:
        return draw(build_gate(Functions))

    def run(self, request: SelectRequest, local: LocalOptions, run: Run) -> Outcome:
        ways = request.want or request.exclude or request.agent, request.fields, request.rule
        if len([way for way in ways if way]) > 1:
            raise UsageError("--field and --using take no other way to select; keep one")
        steps = request.max_attempts or DEFAULT_STEPS
        title = ", ".join(
            request.want or request.fields.values() or (request.rule.fields if request.rule else ())
        )
        start = {"max_attempts": steps, "details": {"selector": None, "texts": []}}
        updates = (
            _records(request, run)
            if request.fields or request.rule
            else _selector(request, run, steps)
        )
        hashes = {"the page": sha256_of(request.input)}
        spec = RunSpec(title, "replies", bulk=("input",), hashes=hashes)
        return run.supervise(spec, start, updates)


def _records(request: SelectRequest, run: Run) -> Iterator[Update]:
    """No model is involved."""
    reader, rule = Reader(Page(request.input, run.budget.seconds_left)), request.rule
    if rule is None:
        check_texts([*request.fields.values()], [])
        rule = learn_rule(reader, request.fields)
    if rule is None:
        error = "no rule gives these values as one record; take them all from one"
        yield {"status": "failed", "attempts": 1, "error": error}
        return
    source = Records(reader, rule.record, rule)
    found = source.read(rule.fields)
    if request.rule and (fault := departure(source, rule, found)):
        error = f"{fault}; if the page is right, make the rule again from it"
        yield {"status": "failed", "attempts": 1, "error": error}
        return
    records = [*found.values()]
    for message in record_warnings(source, rule, records, is_new=not request.rule):
        run.emit(warning(message))
    details = {"selector": rule.record, "texts": [], "records": records, "rule": rule.model_dump()}
    result = written(records, request.format)
    yield {
        "status": "success",
        "attempts": 1,
        "result": result,
        "evidence": "examples",
        "details": details,
    }


def _selector(request: SelectRequest, run: Run, steps: int) -> Iterator[Update]:
    search = Search(request.input, request.want, request.exclude, run.budget.seconds_left)
    context = run.context(WorkflowContext, gate=build_gate(Functions(search)))
    selector = None if request.agent else _by_code(search, context)
    if selector is not None:
        yield {"status": "success", "attempts": 1}
    else:
        for update in _by_model(run, request.input, search, context, steps):
            selector = update["result"] if update.get("status") == "success" else None
            yield update | {"result": None, "candidate": search.selector}
    if selector is not None:
        for message in selector_warnings(search, selector, search.texts(selector)):
            context.emit(warning(message))
        records = anchored_records(Reader(search.page), selector, search.examples_of(selector))
        for message in caption_warnings(search, selector, records):
            context.emit(warning(message))
        texts = search.page.texts(records.starts, search.attribute)
        fields = {search.attribute or "text": FieldRule(attribute=search.attribute)}
        rule = rule_from(records, fields)
        details = {"selector": selector, "texts": texts, "rule": rule.model_dump()}
        if search.attribute:
            context.emit(note(f"the texts are in the attribute {search.attribute}"))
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


def _by_model(
    run: Run, page: str, search: Search, context: WorkflowContext, steps: int
) -> Iterator[Update]:
    from agent.machines.workflow.graph import build_graph

    run.masks.add(secrets_in(page, is_code=True))
    goal = context.prompts.render(
        "select/goal",
        want=[each.text for each in search.wanted],
        exclude=[each.text for each in search.excluded],
        worked_example=context.model.profile.is_small,
        excerpts=[excerpt(kind[0], _FIRST_EXCERPT) for kind in search.kinds[:3]],
    )
    messages = [{"role": role, "content": text} for role, text in goal]
    return run.updates(build_graph, first_state(messages, steps), context)
