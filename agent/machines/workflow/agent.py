"""The methods with which a program steps a workflow. agent/builder.py gives it a runner."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from inspect import isawaitable
from typing import Any, Generic, cast

from pydantic_core import to_jsonable_python
from typing_extensions import TypeVar

from agent.core.errors import AgentError, BudgetError, UsageError
from agent.core.inbox import Entry
from agent.core.machine import Run
from agent.core.protocols import Call
from agent.core.text import one_line
from agent.machines.workflow import pausing
from agent.machines.workflow.awaiting import in_a_thread
from agent.machines.workflow.conversation import as_chat_message
from agent.machines.workflow.options import Answer
from agent.machines.workflow.pausing import Pending
from agent.machines.workflow.stepping import Stepping
from agent.machines.workflow.workflow import Workflow, before_step

DataT = TypeVar("DataT", default=Any)


class Agent(Stepping, Generic[DataT]):
    def __init__(self, workflow: Workflow) -> None:
        super().__init__(workflow)
        self._last_question: str | None = None  # the id of the last that the program was given
        self._approved_text = ""  # of the call that approve() made, for run() to return

    @property
    def current_state(self) -> str:
        return self._workflow.progress["state"]

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation, in OpenAI's format."""
        return self._workflow.messages

    @property
    def last_message(self) -> dict[str, Any] | None:
        return self.messages[-1] if self.messages else None

    @property
    def data(self) -> DataT:
        """A copy of the `with_data` model, or None. Only a transition can change it."""
        return cast(DataT, self._workflow.gate.load(self._workflow.progress.get("data")))

    @property
    def pending(self) -> Pending | None:
        """What the agent waits for a person about."""
        if not (waiting := self._workflow.details().get("pending")):
            return None
        self._last_question = waiting["id"]
        return Pending(**waiting)

    def add_message(self, message: Any) -> None:
        added, workflow = as_chat_message(message), self._workflow
        is_running = workflow.arrivals is not None or workflow.is_in_a_transition
        with nullcontext() if is_running else self._changing():
            workflow.add_message(added)

    def trigger(self, function_call: str, args: Sequence[Any]) -> str:
        """Makes one call through the gate, with no model. Only a guarded one adds to `messages`."""
        workflow = self._workflow
        if not isinstance(args, list | tuple):
            raise UsageError(f"trigger takes a list of arguments; pass [{args!r}]")
        if workflow.is_in_a_transition:
            move = workflow.gate.call_within(self.current_state, function_call, args)
            workflow.progress["state"], workflow.progress["repeats"] = move.state, 0
            return move.text
        with self._changing():
            self._refuse_while_pending()
            state, data = self.current_state, workflow.progress.get("data")
            transition = workflow.gate.states[state].get(function_call)
            if not (transition and transition.guards):
                noted = dict(workflow.progress.get("variables", {}))
                with workflow.variables.watching(transition, noted):
                    move = workflow.gate.call(state, function_call, args, data)
                workflow.progress["variables"] = noted
                workflow.progress["state"], workflow.progress["repeats"] = move.state, 0
                workflow.progress["data"] = data if move.data is None else move.data
                if move.asks_user and not workflow.gate.is_end(move.state):
                    asked = pausing.question("reply", function_call, {}, move.text)
                    workflow.progress["pending"] = asked
                return self.pending.text if self.pending else move.text
            try:
                arguments = transition.as_call(args)
            except TypeError as error:
                return f"Wrong arguments for {function_call}: {error}"
            name = f"trigger_{len(self.messages)}"
            workflow.progress["calls"] = [Call(id=name, name=function_call, arguments=arguments)]
        return self._advance()

    def step(self) -> str:
        """Lets the model make its next call. Returns that call's text, or `pending`'s."""
        return self._advance()

    def run(self, callback: Callable[[str], object] | None = None) -> str:
        """Steps to an end state or a pause, and returns the last text. `callback` gets each one."""
        self._take_stored_answer()
        text = self._first_text()
        while self._can_go_on:
            text = self.step()
            if callback:
                callback(text)
        return text

    def approve(
        self, question: str | None = None, *, by: str | None = None, reason: str = ""
    ) -> str:
        """Makes the `pending` call, and returns its text. `run` then goes on.

        `question` is the `pending.id` that the person saw, and `by` is their name.
        """
        return self._answer(Answer("approve", reason, question, by))

    def deny(self, reason: str = "", question: str | None = None, *, by: str | None = None) -> str:
        """Drops the `pending` call. The model is told the reason."""
        return self._answer(Answer("deny", reason, question, by))

    def say(self, text: str, question: str | None = None, *, by: str | None = None) -> None:
        """Replies for the user, to a transition that returned `ask_user`."""
        self._answer(Answer("say", text, question, by))

    def happened(
        self,
        result: str,
        question: str | None = None,
        *,
        state: str | None = None,
        data: dict[str, Any] | None = None,
        by: str | None = None,
        reason: str = "",
    ) -> str:
        """Says that a @once call which broke off did take effect, so it is not made again.

        `result` and `state` are what it would have returned, and `data` the fields that it set.
        """
        changes = to_jsonable_python(data)
        return self._answer(Answer("happened", reason, question, by, result, state, changes))

    def not_happened(
        self, question: str | None = None, *, by: str | None = None, reason: str = ""
    ) -> str:
        """Says that it had no effect. Its key is free again, and the model chooses anew."""
        return self._answer(Answer("not_happened", reason, question, by))

    async def astep(self) -> str:
        return await in_a_thread(self.step)

    async def arun(self, callback: Callable[[str], object] | None = None) -> str:
        """`callback` may be async."""
        await in_a_thread(self._take_stored_answer)
        text = self._first_text()
        while self._can_go_on:
            text = await self.astep()
            if callback and isawaitable(returned := callback(text)):
                await returned
        return text

    async def aapprove(
        self, question: str | None = None, *, by: str | None = None, reason: str = ""
    ) -> str:
        return await in_a_thread(lambda: self.approve(question, by=by, reason=reason))

    @property
    def _can_go_on(self) -> bool:
        return not (self._workflow.has_ended or self._workflow.waits)

    def _first_text(self) -> str:
        text, self._approved_text = self._approved_text, ""
        return self.pending.text if self.pending else text

    def _answer(self, answer: Answer) -> str:
        # Checked here, since an answer is stored before it is acted on, and only the first counts.
        for name in ("text", "question", "by", "result", "state"):
            if not isinstance(given := getattr(answer, name), str | None):
                fix = "`pending.id`" if name == "question" else "a str"
                raise UsageError(
                    f"the answer's {name} is no text: {one_line(repr(given))}; pass {fix}"
                )
        text = self._advance(answer._replace(text=answer.text or "", result=answer.result or ""))
        self._approved_text = text if answer.kind in ("approve", "happened") else ""
        return text

    def _take_stored_answer(self) -> None:
        """One that was given in another process, as by `agentsm runs answer`."""
        if before_step.get():  # its file is only being loaded
            return
        if self._run_id and self._workflow.waits and self._has_stored_answer(self._looked_at()):
            with self._workflow.locked(), self._opened() as run:
                self._catch_up(run)
                if self._has_stored_answer(run):
                    self._approved_text = self._step(run)

    def _advance(self, answer: Answer | None = None) -> str:
        workflow = self._workflow
        if take_over := before_step.get():
            take_over(workflow)
        if workflow.is_in_a_transition:
            raise UsageError("a transition cannot step its own agent; return, and step again")
        meant = answer and answer._replace(question=answer.question or self._last_question)
        with workflow.locked(), self._opened(meant) as run:
            had, self._approved_text = workflow.progress.get("pending"), ""
            self._catch_up(run)
            if meant:
                return self._step(
                    run, self._settle(meant, run, had != workflow.progress.get("pending"))
                )
            if not self._has_stored_answer(run):
                self._check_can_step()
            return self._step(run)

    def _step(self, run: Run, given: Entry | None = None) -> str:
        workflow = self._workflow
        self._invoke(run, given)
        if workflow.progress["status"] == "failed" and not workflow.has_ended:
            raise AgentError(workflow.progress["error"])
        return self.pending.text if self.pending else workflow.progress["result"]

    def _settle(self, answer: Answer, run: Run, has_moved: bool) -> Entry:
        """With no id, it is for the first question that it fits."""
        answers, is_reply = self._workflow.details().get("answers", ()), answer.kind == "say"
        fitting = (each["id"] for each in answers if (each["answer"] == "say") == is_reply)
        waiting = self._workflow.details().get("pending", {}).get("id")
        meant = answer.question or next(fitting, waiting)
        try:
            return self._workflow.settle(answer._replace(question=meant), run.inbox())
        except UsageError as error:
            if has_moved:
                raise type(error)(f"another process has moved this run on; {error}") from None
            raise

    def _refuse_while_pending(self) -> None:
        if pending := self.pending:
            way = "say()" if pending.kind == "reply" else "approve() or deny()"
            raise UsageError(f"the agent waits for a person ({one_line(pending.text)}); call {way}")

    def _check_can_step(self) -> None:
        workflow = self._workflow
        state, steps = self.current_state, workflow.progress["max_attempts"]
        self._refuse_while_pending()
        if workflow.has_ended:
            raise UsageError(f"the agent has reached its end state {state}; build a new one")
        if workflow.progress["attempts"] >= steps and not workflow.graph_input()["calls"]:
            raise BudgetError(
                f"still in {state} after its budget of {steps} steps; raise max_steps in build()"
            )


def workflow_of(agent: Agent[Any]) -> Workflow:
    """For `agentsm run`. As a method, it would be a public name."""
    return agent._workflow
