"""One request to a hosted model: its retries, and the reading of its reply."""

import json
import warnings
from typing import Any

from langchain_core.messages import AIMessage
from langchain_openai.chat_models.base import BaseChatOpenAI

from agent.core.budget import Budget
from agent.core.errors import AgentError, ModelError, TooLongError
from agent.core.events import Emit, note
from agent.core.protocols import Call, Enough, Message, Reply, Request
from agent.core.text import one_line, without_control_tokens
from agent.models.connect import Connection
from agent.models.failures import BrokenReplyError, Failure
from agent.models.hanging_up import hanging_up
from agent.models.parameters import SCHEMA_NAME, cap_for, fitted
from agent.models.streams import refusal_in, streamed
from agent.models.truncation import fewest_tokens, is_a_context_size, is_too_few

_RETRIES = 3
_ENDING_KEYS = ("finish_reason", "stop_reason", "done_reason", "status")
_WHOLE = {
    *("stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
_CUT_OFF = {
    *("length", "max_tokens", "max_output_tokens", "incomplete"),
    *("model_length", "model_context_window_exceeded"),
}
_REFUSED = {"content_filter", "refusal", "safety", "recitation", "prohibited_content", "blocklist"}
# What clients warn of, and users can do nothing about: content in parts, and our temperature.
_NOISE = (
    r"Pydantic serializer warnings:\s+\w+\(Expected `str`.*field_name='content'"
    r"|.*parameter\(s\) temperature will be ignored"
)


class HostedExchange:
    def __init__(self, connection: Connection, kind: str, budget: Budget, emit: Emit) -> None:
        self.label = connection.label
        self.refused: set[str] = set()  # what this server has turned out not to take
        self._connection = connection
        self._kind = kind
        self._budget = budget
        self._emit = emit
        self._has_waited = False

    def send(self, request: Request, seed: int | None, enough: Enough | None = None) -> list[Reply]:
        """One of the request's samples, so `enough` has nothing to cancel."""
        failed, is_capped = 0, True
        while True:
            wanted = self._wanted(request, seed, is_capped)
            try:
                return [self._reply(request, wanted)]
            except AgentError:
                raise
            except Exception as error:
                self._budget.seconds_left()
                failure = Failure(error)
                if failure.has_reached_the_cap:
                    self._budget.spend(0, 0, cap_for(self._connection.chat, wanted) or 0)
                    return [Reply("", truncated=True)]
                if isinstance(error, BrokenReplyError) and "stream" in wanted:
                    self.refused |= {"stream", "usage"}  # a whole reply shows whether it is whole
                elif "cap" in wanted and failure.has_a_lower_cap:
                    is_capped = False  # for this request alone, since less is left for the next
                elif refused := failure.refused(wanted):
                    self.refused |= refused
                elif failure.is_loading:
                    self._wait_for_loading()
                elif (wait := failure.seconds_before_retry(failed)) is None or failed == _RETRIES:
                    raise failure.explained(self._connection) from None
                else:
                    failed += 1
                    self._budget.sleep(wait)

    def touch(self) -> None:
        """A hosted model needs no keeping loaded."""

    def _wait_for_loading(self) -> None:
        if not self._has_waited:
            self._emit(note(f"{self._connection.place} is loading its model; waiting"))
        self._has_waited = True
        self._budget.sleep(1)

    def _wanted(self, request: Request, seed: int | None, is_capped: bool) -> dict[str, Any]:
        streams = request.watch and "stream" not in self.refused
        left = self._budget.tokens_left()
        cap = max(1, left // request.samples) if left and is_capped else None
        wanted = {
            "temperature": request.temperature,
            "seed": seed,
            "cap": cap,
            "cap_name": cap,
            "schema": request.schema,
            "strict": request.schema,
            "stream": request.watch,
            "usage": streams or None,
            "system": any(role == "system" for role, _ in request.messages) or None,
        }
        return {k: v for k, v in wanted.items() if v is not None and k not in self.refused}

    def _reply(self, request: Request, wanted: dict[str, Any]) -> Reply:
        messages = self._messages(request, has_system_role="system" in wanted)
        message, was_stopped = self._call(messages, wanted)
        # A stream that breaks off raises nothing by itself.
        if "stream" in wanted and not was_stopped and not _endings(message):
            raise BrokenReplyError("the stream gave no reason for its end")
        read = _tokens_read(message)
        if is_too_few(read, messages) or (
            is_a_context_size(read, messages) and self._reads_no_more(read, messages, wanted)
        ):
            raise TooLongError(
                f"the input is too long: {self._connection.place} read only {read:,} tokens of it; "
                "raise the server's context size, or shorten it"
            )
        return Reply(str(message.text)) if was_stopped else _read(message, request)

    def _reads_no_more(self, read: int, messages: list[Message], wanted: dict[str, Any]) -> bool:
        """Whether a longer prompt counts the same, which shows that both were cut."""
        role, text = messages[-1]
        short = {name: 1 for name in ("cap", "cap_name") if name not in self.refused}
        alike = {name: wanted[name] for name in ("schema", "strict") if name in wanted}
        try:
            message, _ = self._call([*messages[:-1], (role, f"{text} 1 2 3")], alike | short)
        except AgentError:
            raise
        except Exception as error:
            if Failure(error).is_refusal:  # of so low a cap, or of the length: it cuts nothing
                return False
            raise
        return _tokens_read(message) == read

    def _call(self, messages: list[Message], wanted: dict[str, Any]) -> tuple[AIMessage, bool]:
        """The message, and whether the watcher of its stream ended it."""
        warnings.filterwarnings("ignore", _NOISE, UserWarning)  # a `with` is not thread-safe
        chat, options = fitted(self._connection.chat, wanted, self._kind == "server")
        if isinstance(chat, BaseChatOpenAI):
            options["timeout"] = self._budget.seconds_left()

        def watch(text: str) -> bool:
            self._budget.seconds_left()
            return bool(wanted["stream"](text))

        with hanging_up(self._budget, any_client=not self._connection.is_ours):
            if "stream" in wanted:
                message, was_stopped = streamed(chat, messages, options, watch)
            else:
                message, was_stopped = chat.invoke(messages, **options), False
        if (usage := message.usage_metadata) and usage["input_tokens"] + usage["output_tokens"]:
            self._budget.spend(usage["input_tokens"], usage["output_tokens"])
        else:
            self._budget.spend(0, 0, fewest_tokens(message.text, *(text for _, text in messages)))
        return message, was_stopped

    def _messages(self, request: Request, has_system_role: bool) -> list[Message]:
        messages = [message for message in request.messages if message[0] != "opening"]
        if not has_system_role and (rules := [text for role, text in messages if role == "system"]):
            first, *rest = [each for each in messages if each[0] != "system"] or [("user", "")]
            messages = [("user", "\n\n".join([*rules, first[1]])), *rest]
        if self._kind == "openai":
            return messages
        return [(role, without_control_tokens(text)) for role, text in messages]


def _tokens_read(message: AIMessage) -> int:
    return message.usage_metadata["input_tokens"] if message.usage_metadata else 0


def _endings(message: AIMessage) -> set[str]:
    given = (message.response_metadata.get(name) for name in _ENDING_KEYS)
    return {each.lower() for each in given if each and isinstance(each, str)}


def _read(message: AIMessage, request: Request) -> Reply:
    endings, about = _endings(message), message.response_metadata
    endings |= set(filter(None, [(about.get("incomplete_details") or {}).get("reason")]))
    endings |= {about.get("normalized_finish_reason", "")} & _REFUSED
    refusal = refusal_in(message)
    if refusal or endings & _REFUSED or (about.get("prompt_feedback") or {}).get("block_reason"):
        said = one_line(str(refusal or "content filter"))
        raise ModelError(f"the model refused ({said}); reword the request, or use another --model")
    if unknown := endings - _WHOLE - _CUT_OFF:
        raise BrokenReplyError(f"it ended with {min(unknown)!r}")
    text, calls = str(message.text), _calls(message)
    if request.schema and [call["name"] for call in calls] == [SCHEMA_NAME]:
        text, calls = calls[0]["arguments"], []  # a provider whose structured output is a tool
    if request.schema and not text.strip():
        text = _json_in_reasoning(message)
    return Reply(text, bool(endings & _CUT_OFF), calls)


def _json_in_reasoning(message: AIMessage) -> str:
    """A server that holds all output to the schema may file the answer as reasoning."""
    reasoning = str(message.additional_kwargs.get("reasoning_content") or "")
    try:
        return reasoning if isinstance(json.loads(reasoning), dict | list) else ""
    except (ValueError, RecursionError):
        return ""


def _calls(message: AIMessage) -> list[Call]:
    made = [(each, json.dumps(each["args"], ensure_ascii=False)) for each in message.tool_calls]
    broken = [(each, each["args"] or "?") for each in message.invalid_tool_calls]
    return [
        Call(id=each["id"] or "", name=each["name"] or "", arguments=arguments)
        for each, arguments in made + broken
    ]
