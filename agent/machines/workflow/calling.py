"""make_call takes the model's choice through the gate, or comes to a question about it."""

from dataclasses import replace
from typing import Any

from agent.core.events import Event, event, note
from agent.core.protocols import Call
from agent.core.text import clip, one_line
from agent.machines.workflow import conversation, pausing, repeating
from agent.machines.workflow.awaiting import stop_if_cancelled
from agent.machines.workflow.choosing import arguments_of, identity, is_repeat
from agent.machines.workflow.data import Stored
from agent.machines.workflow.gate import Move
from agent.machines.workflow.pausing import Question
from agent.machines.workflow.repeating import TAKEN, OnceCall
from agent.machines.workflow.state import WorkflowContext, WorkflowState
from agent.machines.workflow.transition import Transition

REFUSED_REPEAT = 3  # the same call with the same result, this often in a row, is not made
LAST_REPEAT = 5
_BROKE_OFF = "was started, and the run stopped before its result was stored"

Update = dict[str, Any]


def make_call(state: WorkflowState, context: WorkflowContext) -> Update:
    stop_if_cancelled()
    call, source, gate = state["calls"][0], state["state"], context.gate
    # A state's only function may give the same result by chance, so it is not refused.
    has_other_choice = len(gate.states[source]) > 1
    if is_repeat(state, call) and state["repeats"] + 1 >= REFUSED_REPEAT and has_other_choice:
        move = Move("Not run: you have repeated this very call. Do something else.", source)
        return after_move(state, context, move, state["last_call"])
    if (arguments := arguments_of(call)) is None:
        move = Move(f"Not run: the arguments of {call['name']} are no JSON object.", source)
        return after_move(state, context, move)
    transition, noted = gate.states[source].get(call["name"]), dict(state.get("variables", {}))
    events: list[Event] = []  # held back, since stdout is redirected for the user's code
    quiet = replace(context, emit=events.append)
    with context.around_call(), context.variables.watching(transition, noted):
        if transition and transition.guards:
            update = _guarded_call(transition, arguments, state, quiet)
        else:
            move = gate.call(source, call["name"], arguments, state.get("data"))
            update = after_move(state, quiet, move)
    for each in events:
        context.emit(each)
    return update | ({"variables": noted} if noted else {})


def _guarded_call(
    transition: Transition,
    arguments: dict[str, Any],
    state: WorkflowState,
    context: WorkflowContext,
) -> Update:
    name, source, gate = state["calls"][0]["name"], state["state"], context.gate
    earlier, pruned = state.get("once_calls", []), state.get("pruned_calls", 0)
    # The file may have changed since the question, and with it a field, a default or a conversion.
    data, approved = gate.refreshed(state.get("data")), state.get("approved")
    made = transition.factory_defaults(arguments)
    try:
        arguments = _with_defaults(transition, arguments, made, approved)
        bound = transition.bind(arguments, gate.load(data))
    except TypeError as error:
        return after_move(state, context, Move(f"Wrong arguments for {name}: {error}", source))
    shown = transition.shown(bound)
    plain = repeating.once_call(name, {k: v for k, v in shown.items() if k not in made})
    try:
        key, refusal = transition.key_of(bound), None
    except ValueError as error:
        key, refusal = None, f"Not run: {error}."
    this: OnceCall = plain | {"key": key} if key else plain

    def ask(reason: str | None) -> Update:
        asked = pausing.about_call(name, shown, reason)
        return pause(asked | {"call": this} if reason else asked) | {"data": data}

    def ask_after_call(failure: str, had: Stored | None) -> Update:
        calls = [*earlier, this | {"error": failure, "data": repeating.digest(had)}]
        return ask(repeating.why_not_again(this, calls, pruned)) | {"once_calls": calls}

    is_once, number = transition.guards.once, pruned + len(earlier)
    if is_once and context.once_calls().begun() > number:
        return ask_after_call(_BROKE_OFF, state.get("data"))
    if [plain, data] in state.get("denied", []):
        refusal = "Not run: a person has denied this call. Do something else."
    if refusal := refusal or _key_refusal(key, state, context):
        return after_move(state, context, Move(refusal, source))
    reason = repeating.why_not_again(this, earlier, pruned) if is_once else None
    if approved:
        was_shown = [approved["function"], approved["arguments"], state.get("data")]
        may_be_spent = context.is_unattended and approved.get("id") not in context.approved_here
        if was_shown != [name, shown, data]:
            return ask(reason)
        if may_be_spent and not is_once:
            return ask(f"{name} was approved, and the run stopped, so it may have taken effect")
    elif reason or transition.needs_approval(bound):
        return ask(reason)
    if is_once or (approved and context.has_an_inbox):
        context.ensure_recorded()  # or a resumed run could act on the stored answer again
    if not is_once:
        return after_move(state, context, gate.call(source, name, arguments, data))

    if not context.once_calls().begin(number, key):
        if context.once_calls().begun() > number:
            return ask_after_call(_BROKE_OFF, data)
        return after_move(state, context, Move(_key_refusal(key, state, context) or TAKEN, source))
    started = this | {"data": repeating.digest(data)}
    run = f"{context.run_id} {pruned}" if pruned else context.run_id
    idempotency_key = repeating.idempotency_key(run, started, earlier, transition.takes_data)
    move = gate.call(source, name, arguments, data, idempotency_key)
    if move.worked:
        return after_move(state, context, move) | {"once_calls": [*earlier, started]}
    report_call(context, source, state["calls"][0], move)
    return ask_after_call(f"raised an error ({one_line(move.text)})", data)


def _key_refusal(key: str | None, state: WorkflowState, context: WorkflowContext) -> str | None:
    """Nobody is asked, since a person who approves many calls would approve this one too."""
    if key and repeating.has_returned(key, state.get("once_calls", [])):
        return TAKEN
    if not (key and (holder := context.once_calls().holder_of(key))):
        return None
    run, number = holder
    if run == context.run_id and number >= state.get("pruned_calls", 0):
        return None  # its own call, which may have failed
    context.emit(note(f"run {run} has the key of {state['calls'][0]['name']}"))
    return TAKEN


def _with_defaults(
    transition: Transition, arguments: dict[str, Any], made: list[str], approved: Question | None
) -> dict[str, Any]:
    """A default that differs each time, such as the time, keeps the value that was shown."""
    if not made:
        return arguments
    # Each bind runs the factories again, so `was` and `now` differ just where a default does.
    was = approved["arguments"] if approved else transition.shown(transition.bind(arguments))
    now = transition.shown(transition.bind(arguments))
    return arguments | {name: was[name] for name in made if was.get(name, now[name]) != now[name]}


def pause(pending: Question) -> Update:
    return {"pending": pending, "status": "waiting", "approved": None}


def after_move(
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
        asked = pausing.question("reply", call["name"], {}, move.text)
        return update | {"calls": []} | pause(asked)
    if repeats >= LAST_REPEAT and not later:
        error = (
            f"the model repeated the same call of {call['name']} {repeats} times in {source} "
            f"({one_line(move.text, 80)}); make its result say what to do next"
        )
        return update | {"status": "failed", "error": error}
    return update if later else update | out_of_steps(state, move.state)


def out_of_steps(state: WorkflowState, now: str) -> Update:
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
