"""make_call takes the model's choice through the gate, and wait_for_person is where it pauses."""

from typing import Any

from agent.core.events import event, note
from agent.core.protocols import Call
from agent.core.text import clip, one_line
from agent.machines.workflow import conversation, pausing
from agent.machines.workflow.awaiting import stop_if_cancelled
from agent.machines.workflow.choosing import arguments_of, identity, is_repeat
from agent.machines.workflow.gate import Move
from agent.machines.workflow.pausing import Pending
from agent.machines.workflow.state import WorkflowContext, WorkflowState
from agent.machines.workflow.transition import Transition

REFUSED_REPEAT = 3  # the same call with the same result, this often in a row, is not made
LAST_REPEAT = 5

Update = dict[str, Any]


def make_call(state: WorkflowState, context: WorkflowContext) -> Update:
    stop_if_cancelled()
    call, source, gate = state["calls"][0], state["state"], context.gate
    # With no other function to turn to, a repeat may be a die that fell the same way.
    has_other_choice = len(gate.states[source]) > 1
    if is_repeat(state, call) and state["repeats"] + 1 >= REFUSED_REPEAT and has_other_choice:
        move = Move("Not run: you have repeated this very call. Do something else.", source)
        return _after(state, context, move, state["last_call"])
    if (arguments := arguments_of(call)) is None:
        move = Move(f"Not run: the arguments of {call['name']} are no JSON object.", source)
        return _after(state, context, move)
    transition = gate.states[source].get(call["name"])
    with context.around_call():
        if transition and transition.guards:
            return _guarded_call(transition, arguments, state, context)
        move = gate.call(source, call["name"], arguments, state.get("data"))
    return _after(state, context, move)


def _guarded_call(
    transition: Transition,
    arguments: dict[str, Any],
    state: WorkflowState,
    context: WorkflowContext,
) -> Update:
    name, source, gate = state["calls"][0]["name"], state["state"], context.gate
    data, earlier = state.get("data"), state.get("once_calls", [])
    try:
        bound = transition.bind(arguments, gate.load(data))
    except TypeError as error:
        return _after(state, context, Move(f"Wrong arguments for {name}: {error}", source))
    shown = transition.shown(bound)
    this = pausing.once_call(name, shown)
    if [this, data] in state.get("denied", []):
        move = Move("Not run: a person has denied this call. Do something else.", source)
        return _after(state, context, move)

    # The file may have changed since, and with it a default or a conversion.
    approved = state.get("approved")
    if not (approved and pausing.once_call(approved["function"], approved["arguments"]) == this):
        reason = pausing.why_not_again(this, earlier) if transition.guards.once else None
        if reason or transition.needs_approval(bound):
            return _pause(pausing.about_call(name, shown, reason))
    if not transition.guards.once:
        return _after(state, context, gate.call(source, name, arguments, data))

    failure = "was started, and the run stopped before its result was stored"
    if context.begin_call(len(earlier)):
        key = pausing.idempotency_key(context.run_id, this, earlier)
        move = gate.call(source, name, arguments, data, key)
        if move.worked:
            return _after(state, context, move) | {"once_calls": [*earlier, this]}
        report_call(context, source, state["calls"][0], move)
        failure = f"raised an error ({one_line(move.text)})"
    calls = [*earlier, pausing.once_call(name, shown, failure)]
    pending = pausing.about_call(name, shown, pausing.why_not_again(this, calls))
    return _pause(pending) | {"once_calls": calls}


def _pause(pending: Pending) -> Update:
    return {"pending": pending.to_dict(), "status": "waiting", "approved": None}


def wait_for_person(state: WorkflowState, context: WorkflowContext) -> Update:
    """It does nothing before `interrupt`, since LangGraph runs it again from its start."""
    from langgraph.types import interrupt

    pending = state["pending"]
    assert pending
    kind, text = state.get("answer") or interrupt(pending)
    update: Update = {"pending": None, "answer": None, "status": "pending"}
    if kind == "say":
        update |= {"messages": [{"role": "user", "content": text}], "repeats": 0, "denied": []}
        return update | _out_of_steps(state, state["state"])
    context.emit(note(f"{'approved' if kind == 'approve' else 'denied'}: {pending['function']}"))
    if kind == "approve":
        return update | {"approved": pending}
    doubt = " Its earlier call may have taken effect." if pending["kind"] == "repeat" else ""
    move = Move(
        f"Not run: a person denied it{f' ({text})' if text else ''}.{doubt}", state["state"]
    )
    denied = [pausing.once_call(pending["function"], pending["arguments"]), state.get("data")]
    # Any later calls of that reply were chosen on the belief that this one would run.
    alone: WorkflowState = state | {"calls": state["calls"][:1]}
    return update | _after(alone, context, move) | {"denied": [*state.get("denied", []), denied]}


def _after(
    state: WorkflowState, context: WorkflowContext, move: Move, last_call: list[str] | None = None
) -> Update:
    call, *later = state["calls"]
    source, gate = state["state"], context.gate
    last_call = last_call or [*identity(source, call), move.text]
    repeats = state["repeats"] + 1 if last_call == state["last_call"] else 1
    report_call(context, source, call, move)

    arrivals, context.arrivals[:] = context.arrivals[:], []
    update: Update = {
        "messages": conversation.exchange_of(call, move.text) + arrivals,
        "state": move.state,
        "calls": later,
        "last_call": last_call,
        "repeats": repeats,
        "approved": None,
        "result": state["result"] if gate.is_end(source) else move.text,
    }
    if move.data is not None:
        update["data"] = move.data
    if gate.is_end(move.state):
        failed = move.state in gate.failures
        error = f"the machine ended in {move.state}: {one_line(str(update['result']))}"
        return update | ({"status": "failed", "error": error} if failed else {"status": "success"})
    if move.asks_user:
        return update | {"calls": []} | _pause(Pending("reply", call["name"], {}, move.text))
    if repeats >= LAST_REPEAT and not later:
        error = (
            f"the model repeated the same call of {call['name']} {repeats} times in {source} "
            f"({one_line(move.text, 80)}); make its result say what to do next"
        )
        return update | {"status": "failed", "error": error}
    return update if later else update | _out_of_steps(state, move.state)


def _out_of_steps(state: WorkflowState, now: str) -> Update:
    if state["attempts"] < state["max_attempts"]:
        return {}
    return {"status": "max_attempts", "error": f"still in {now} after the last step; raise --max"}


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
