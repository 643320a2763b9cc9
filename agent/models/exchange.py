"""One request to a hosted model: its retries, and the reading of its reply."""

import json
from collections.abc import Callable
from contextlib import closing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_openai.chat_models.base import BaseChatOpenAI

from agent.core.budget import Budget
from agent.core.errors import AgentError, ModelError, TooLongError
from agent.core.events import Emit, note
from agent.core.protocols import Call, Enough, Message, Reply, Request
from agent.core.text import one_line, without_control_tokens
from agent.models.connect import Connection
from agent.models.failures import BrokenReplyError, Failure
from agent.models.parameters import SCHEMA_NAME, fitted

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
_LEAST_CONTEXT = 500  # tokens; a lower count is a cached prompt's, or a proxy's placeholder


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
        """One sample, so `enough` has nothing to cancel."""
        failed = 0
        while True:
            wanted = self._wanted(request, seed)
            try:
                return [self._reply(request, wanted)]
            except AgentError:
                raise
            except Exception as error:
                self._budget.seconds_left()
                failure = Failure(error)
                if isinstance(error, BrokenReplyError) and "stream" in wanted:
                    self.refused |= {"stream", "usage"}  # a whole reply shows whether it is whole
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

    def _wanted(self, request: Request, seed: int | None) -> dict[str, Any]:
        streams = request.watch and "stream" not in self.refused
        wanted = {
            "temperature": request.temperature,
            "seed": seed,
            "cap": self._budget.tokens_left(),
            "schema": request.schema,
            "strict": request.schema,
            "stream": request.watch,
            "usage": streams or None,
            "system": any(role == "system" for role, _ in request.messages) or None,
        }
        return {k: v for k, v in wanted.items() if v is not None and k not in self.refused}

    def _reply(self, request: Request, wanted: dict[str, Any]) -> Reply:
        messages = self._messages(request, has_system_role="system" in wanted)
        chat, options = fitted(self._connection.chat, wanted, self._kind == "server")
        if isinstance(chat, BaseChatOpenAI):
            options["timeout"] = self._budget.seconds_left()
        was_stopped = False
        if "stream" in wanted:
            message, was_stopped = self._stream(chat, messages, options, wanted["stream"])
        else:
            message = chat.invoke(messages, **options)
        usage = message.usage_metadata if isinstance(message, AIMessage) else None
        read, written = (usage["input_tokens"], usage["output_tokens"]) if usage else (0, 0)
        self._budget.spend(read, written)
        # Every word is a token at least, so this is no estimate.
        words = sum(len(text.split()) for _, text in messages)
        if _LEAST_CONTEXT <= read < 0.9 * words:
            raise TooLongError(
                f"the input is too long: {self._connection.place} read {read:,} tokens of over "
                f"{words:,}; raise the server's context size, or shorten it"
            )
        return Reply(str(message.text)) if was_stopped else _read(message, request)

    def _stream(
        self,
        chat: BaseChatModel,
        messages: list[Message],
        options: dict[str, Any],
        watch: Callable[[str], bool],
    ) -> tuple[BaseMessage, bool]:
        """The message, and whether `watch` ended it."""
        whole: Any = None
        if "extra_body" in options:  # it asks for the usage instead, so a server can refuse that
            options = options | {"stream_usage": False}
        chunks: Any = chat.stream(messages, **options)
        try:
            with closing(chunks):
                for chunk in chunks:
                    self._budget.seconds_left()
                    whole = chunk if whole is None else whole + chunk
                    if watch(str(whole.text)):
                        return whole, True
        except ValueError as error:  # LangChain's, for a stream with nothing in it
            if whole is None and Failure(error).status is None:
                raise BrokenReplyError(str(error)) from error
            raise
        # A stream that breaks off raises nothing by itself.
        if not _endings(whole):
            raise BrokenReplyError("the stream gave no reason for its end")
        return whole, False

    def _messages(self, request: Request, has_system_role: bool) -> list[Message]:
        messages = [message for message in request.messages if message[0] != "opening"]
        if not has_system_role and (rules := [text for role, text in messages if role == "system"]):
            first, *rest = [each for each in messages if each[0] != "system"] or [("user", "")]
            messages = [("user", "\n\n".join([*rules, first[1]])), *rest]
        if self._kind == "openai":
            return messages
        return [(role, without_control_tokens(text)) for role, text in messages]


def _endings(message: BaseMessage) -> set[str]:
    given = (message.response_metadata.get(name) for name in _ENDING_KEYS)
    return {each.lower() for each in given if each and isinstance(each, str)}


def _read(message: BaseMessage, request: Request) -> Reply:
    endings, about = _endings(message), message.response_metadata
    endings |= set(filter(None, [(about.get("incomplete_details") or {}).get("reason")]))
    blocks: list[Any] = list(message.content_blocks)
    refusal = message.additional_kwargs.get("refusal") or next(
        (block.get("refusal") for block in blocks if block["type"] == "refusal"), None
    )
    if refusal or endings & _REFUSED or (about.get("prompt_feedback") or {}).get("block_reason"):
        said = one_line(str(refusal or "content filter"))
        raise ModelError(f"the model refused ({said}); reword the request, or use another --model")
    if unknown := endings - _WHOLE - _CUT_OFF:
        raise BrokenReplyError(f"it ended with {min(unknown)!r}")
    text, calls = str(message.text), _calls(message) if isinstance(message, AIMessage) else []
    if request.schema and [call["name"] for call in calls] == [SCHEMA_NAME]:
        text, calls = calls[0]["arguments"], []  # a provider whose structured output is a tool
    if request.schema and not text.strip():
        text = _json_in_reasoning(message)
    return Reply(text, bool(endings & _CUT_OFF), calls)


def _json_in_reasoning(message: BaseMessage) -> str:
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
