"""wait_for_person is where a machine pauses, and where it acts on the answer."""

from agent.core.errors import UsageError
from agent.core.events import note
from agent.core.inbox import Entry
from agent.core.machine import Update
from agent.core.text import one_line
from agent.machines.workflow import pausing, repeating
from agent.machines.workflow.answering import SETTLED
from agent.machines.workflow.calling import after_move, out_of_steps, pause
from agent.machines.workflow.choosing import arguments_of
from agent.machines.workflow.gate import Move
from agent.machines.workflow.pausing import Question
from agent.machines.workflow.state import WorkflowContext, WorkflowState


def wait_for_person(state: WorkflowState, context: WorkflowContext) -> Update:
    """The answer comes from the context. LangGraph would store its own, and might replay it."""
    from langgraph.types import interrupt

    pending = state["pending"]
    assert pending
    with context.budget.paused():
        answer = context.answer_to(state)
    while answer is None:
        interrupt(pending["kind"])  # it returns only if an old checkpoint holds an answer
    # Old checkpoints lack the digest of a call's data. While a run waits, that data is unchanged.
    digest = {"data": repeating.digest(state.get("data"))}
    update: Update = {
        "pending": None,
        "status": "pending",
        "answers": [*state.get("answers", []), answer | {"id": pending.get("id")}],
        "once_calls": [digest | each for each in state.get("once_calls", [])],
    }
    if answer["answer"] == "say":
        return update | _replied(state, answer)
    context.emit(
        note(f"{SETTLED[answer['answer']]} by {one_line(answer['by'])}: {pending['function']}")
    )
    if answer["answer"] == "approve":
        context.approved_here.add(pending.get("id"))
        return update | {"approved": pending}
    # Any later calls of that reply were chosen on the belief that this one would run as planned.
    alone: WorkflowState = state | {"calls": state["calls"][:1]}
    alone["once_calls"] = update["once_calls"]
    act = {"deny": _denied, "happened": _happened, "not_happened": _not_happened}[answer["answer"]]
    return update | act(alone, context, pending, answer)


def _replied(state: WorkflowState, answer: Entry) -> Update:
    read = {"messages_read": answer["message"]} if "message" in answer else {}
    said = {"messages": [{"role": "user", "content": answer["text"]}], "repeats": 0, "denied": []}
    return said | read | out_of_steps(state, state["state"])


def _denied(
    state: WorkflowState, context: WorkflowContext, pending: Question, answer: Entry
) -> Update:
    caution = " Its earlier call may have taken effect." if pending["kind"] == "repeat" else ""
    move = Move(f"Not run: a person denied it{_why(answer)}.{caution}", state["state"])
    transition = context.gate.states[state["state"]].get(pending["function"])
    made = transition.factory_defaults(arguments_of(state["calls"][0]) or {}) if transition else []
    arguments = {name: each for name, each in pending["arguments"].items() if name not in made}
    denied = [repeating.once_call(pending["function"], arguments), state.get("data")]
    return after_move(state, context, move) | {"denied": [*state.get("denied", []), denied]}


def _happened(
    state: WorkflowState, context: WorkflowContext, pending: Question, answer: Entry
) -> Update:
    try:
        move = context.gate.as_if_called(answer, state.get("data"))
    except UsageError as error:  # the answer was taken without the file, or the file has changed
        again = pausing.question("repeat", pending["function"], pending["arguments"], "")
        return pause(pending | again | {"text": f"{error}. {pending['text']}"})
    calls = repeating.as_returned(pausing.call_of(pending), state["once_calls"])
    return after_move(state, context, move) | {"once_calls": calls}


def _not_happened(
    state: WorkflowState, context: WorkflowContext, pending: Question, answer: Entry
) -> Update:
    call = pausing.call_of(pending)
    if key := call.get("key"):
        context.once_calls().free(key)
    text = f"A person has checked that this call did not take effect{_why(answer)}."
    move = Move(f"{text} You may make it again.", state["state"])
    calls = repeating.as_never_made(call, state["once_calls"])
    return after_move(state, context, move) | {"once_calls": calls}


def _why(answer: Entry) -> str:
    return f" ({answer['text']})" if answer["text"] else ""
