"""One request to a hosted model: its parameters, its retries, and the reading of its reply."""

import json
from collections.abc import Callable
from contextlib import closing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration
from langchain_openai import ChatOpenAI

from agent.core.budget import Budget
from agent.core.errors import AgentError, ModelError
from agent.core.protocols import Call, Enough, Message, Reply, Request
from agent.core.text import one_line, without_control_tokens
from agent.models import failures
from agent.models.connect import Connection

_RETRIES = 3
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "incomplete"}
_REFUSED = {"content_filter", "refusal", "safety"}
_OPTIONAL = {
    "response_format",
    "stream_options",
    "temperature",
    "seed",
    "max_tokens",
    "max_completion_tokens",
}


class HostedExchange:
    def __init__(self, connection: Connection, kind: str, budget: Budget) -> None:
        self.label = connection.label
        self._connection = connection
        self._kind = kind
        self._budget = budget
        self._refused: set[str] = set()  # parameters that this server answered 400 to

    def send(self, request: Request, seed: int | None, enough: Enough | None = None) -> list[Reply]:
        """One sample, so `enough` has nothing to cancel."""
        failed = 0
        while True:
            body = self._body(request, seed)
            try:
                return self._replies(request, body)
            except AgentError:
                raise
            except Exception as error:
                self._budget.seconds_left()
                if refused := failures.refused_parameters(error, _OPTIONAL & body.keys()):
                    self._refused |= refused
                    continue
                wait = failures.seconds_before_retry(error, failed)
                if wait is None or failed == _RETRIES:
                    raise failures.explain(error, self._connection) from None
                failed += 1
                self._budget.sleep(wait)

    def touch(self) -> None:
        """A hosted model needs no keeping loaded."""

    def _body(self, request: Request, seed: int | None) -> dict[str, Any]:
        limit = self._budget.tokens_left()
        body: dict[str, Any] = {
            "temperature": request.temperature,
            "seed": seed,
            "max_completion_tokens" if self._kind == "openai" else "max_tokens": limit,
        }
        if request.watch:
            body["stream_options"] = {"include_usage": True}
        if request.schema:
            described = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return {k: v for k, v in body.items() if v is not None and k not in self._refused}

    def _replies(self, request: Request, body: dict[str, Any]) -> list[Reply]:
        messages, chat = self._messages(request), self._connection.chat
        options = self._options(chat, body)
        if request.watch:
            generations = [self._stream(chat, messages, options, request.watch)]
        else:
            result = chat.generate([convert_to_messages(messages)], **options)
            generations = [g for g in result.generations[0] if isinstance(g, ChatGeneration)]
        if not generations:
            raise ValueError("it holds no choices")
        first = generations[0].message
        usage = first.usage_metadata if isinstance(first, AIMessage) else None
        self._budget.spend(*((usage["input_tokens"], usage["output_tokens"]) if usage else (0, 0)))
        return [_read(generation) for generation in generations]

    def _options(self, chat: BaseChatModel, body: dict[str, Any]) -> dict[str, Any]:
        """Other providers name these parameters differently, and keep their own."""
        if not isinstance(chat, ChatOpenAI):
            return {}
        # As `extra_body` they go out as written, and a cut-off reply doesn't raise.
        own = dict(chat.extra_body or {})
        if chat.temperature is not None:
            own["temperature"] = chat.temperature
        return {"timeout": self._budget.seconds_left(), "extra_body": body | own}

    def _stream(
        self,
        chat: BaseChatModel,
        messages: list[Message],
        options: dict[str, Any],
        watch: Callable[[str], bool],
    ) -> ChatGeneration:
        is_openai = isinstance(chat, ChatOpenAI)
        whole: Any = None
        if is_openai:  # the body asks for it instead, so that a server can refuse that
            options = options | {"stream_usage": False}
        chunks: Any = chat.stream(messages, **options)
        with closing(chunks):
            for chunk in chunks:
                self._budget.seconds_left()
                whole = chunk if whole is None else whole + chunk
                if watch(str(whole.text)):
                    return ChatGeneration(message=whole)
        # A stream that breaks off raises nothing by itself.
        if is_openai and not {"finish_reason", "status"} & whole.response_metadata.keys():
            raise ConnectionError("the stream ended early")
        return ChatGeneration(message=whole)

    def _messages(self, request: Request) -> list[Message]:
        messages = [message for message in request.messages if message[0] != "opening"]
        if self._kind != "server":
            return messages
        return [(role, without_control_tokens(text)) for role, text in messages]


def _read(generation: ChatGeneration) -> Reply:
    message = generation.message
    details = message.response_metadata | (generation.generation_info or {})
    endings = {
        str(details.get(name)).lower()
        for name in ("finish_reason", "stop_reason", "done_reason", "status")
    }
    refusal = message.additional_kwargs.get("refusal")
    if refusal or endings & _REFUSED:
        said = one_line(str(refusal or "content filter"))
        raise ModelError(f"the model refused ({said}); reword the request, or use another --model")
    calls = _calls(message) if isinstance(message, AIMessage) else []
    return Reply(str(message.text), bool(endings & _CUT_OFF), calls)


def _calls(message: AIMessage) -> list[Call]:
    made = [(each, json.dumps(each["args"], ensure_ascii=False)) for each in message.tool_calls]
    broken = [(each, each["args"] or "?") for each in message.invalid_tool_calls]
    return [
        Call(id=each["id"] or "", name=each["name"] or "", arguments=arguments)
        for each, arguments in made + broken
    ]
