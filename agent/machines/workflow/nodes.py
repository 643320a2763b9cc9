"""choose_call asks the model, and make_call takes its choice through the gate."""

from typing import Any

from agent.core.errors import TooLongError
from agent.core.events import event, note
from agent.core.protocols import Call, Request
from agent.core.structured_output import ask_readable
from agent.core.text import clip, one_line
from agent.machines.workflow import conversation
from agent.machines.workflow.choosing import arguments_of, calls_in, choice_schema, identity
from agent.machines.workflow.gate import Move
from agent.machines.workflow.state import WorkflowContext, WorkflowState

REFUSED_REPEAT = 3  # the same call with the same result, this often in a row, is not made
LAST_REPEAT = 5


def choose_call(state: WorkflowState, context: WorkflowContext) -> dict[str, Any]:
    step, forgotten = state["attempts"] + 1, state["forgotten"]
    if not state["attempts"]:
        context.emit(event("transition", source=None, event=None, state=state["state"], attempt=0))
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
    return {"calls": calls, "attempts": step, "forgotten": forgotten}


def _ask(state: WorkflowState, context: WorkflowContext, forgotten: int) -> list[Call]:
    messages, profile = state["messages"], context.model.profile
    allowed = context.gate.states[state["state"]]
    functions = [each.description | {"name": name} for name, each in allowed.items()]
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
    return min(choices, key=lambda calls: _is_repeat(state, calls[0]))


def _is_repeat(state: WorkflowState, call: Call) -> bool:
    return identity(state["state"], call) == state["last_call"][:3]


def make_call(state: WorkflowState, context: WorkflowContext) -> dict[str, Any]:
    call, *later = state["calls"]
    source, gate = state["state"], context.gate
    arguments = arguments_of(call)
    last_call = state["last_call"]
    # With no other function to turn to, a repeat may be a die that fell the same way.
    has_other_choice = len(gate.states[source]) > 1
    if _is_repeat(state, call) and state["repeats"] + 1 >= REFUSED_REPEAT and has_other_choice:
        move = Move("Not run: you have repeated this very call. Do something else.", source)
    else:
        if arguments is None:
            move = Move(f"Not run: the arguments of {call['name']} are no JSON object.", source)
        else:
            with context.around_call():
                move = gate.call(source, call["name"], arguments)
        last_call = [*identity(source, call), move.text]
    repeats = state["repeats"] + 1 if last_call == state["last_call"] else 1
    report_call(context, source, call, move)

    arrivals, context.arrivals[:] = context.arrivals[:], []
    update = {
        "messages": conversation.exchange_of(call, move.text) + arrivals,
        "state": move.state,
        "calls": later,
        "last_call": last_call,
        "repeats": repeats,
        "result": state["result"] if gate.is_end(source) else move.text,
    }
    if gate.is_end(move.state):
        failed = move.state in gate.failures
        error = f"the machine ended in {move.state}: {one_line(str(update['result']))}"
        return update | ({"status": "failed", "error": error} if failed else {"status": "success"})
    if repeats >= LAST_REPEAT and not later:
        error = (
            f"the model repeated the same call of {call['name']} {repeats} times in {source}; "
            "make its result say what to do next, or use another --model"
        )
        return update | {"status": "failed", "error": error}
    if state["attempts"] >= state["max_attempts"] and not later:
        error = f"still in {move.state} after the last step; raise --max"
        return update | {"status": "max_attempts", "error": error}
    return update


def report_call(context: WorkflowContext, source: str, call: Call, move: Move) -> None:
    name = call["name"]
    context.emit(event("transition", source=source, event=name, state=move.state, attempt=0))
    context.emit(
        event(
            "call",
            function=name,
            arguments=call["arguments"],
            text=clip(move.text, 3000),
            worked=move.worked,
        )
    )
