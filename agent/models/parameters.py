"""Gives our schema, seed, temperature and token cap to whichever chat model is in use."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding
from langchain_openai.chat_models.base import BaseChatOpenAI

from agent.models.schema_dialects import can_be_strict, count_maps, for_openai

SCHEMA_NAME = "reply"
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_LEAST_FOR_RESPONSES = 16  # OpenAI's Responses API refuses a lower cap

Fitted = tuple[BaseChatModel, dict[str, Any]]


def fitted(chat: BaseChatModel, wanted: Mapping[str, Any], is_compatible_server: bool) -> Fitted:
    """The model to call, and its options. What a caller set on the model itself stays.

    `wanted` may have `temperature`, `seed`, `cap`, `schema`, `strict`, `usage` and `cap_name`.
    Without the last, the cap goes by the other of OpenAI's two names for it.
    """
    fields = type(chat).model_fields
    changes: dict[str, Any] = {
        name: wanted[name]
        for name in ("temperature", "seed")
        if name in wanted
        and name in fields
        and (chat.profile or {}).get(name) is not False
        and not (name in chat.model_fields_set and getattr(chat, name) is not None)
    }
    if "cap" in wanted and (field := _cap_field(chat)):
        changes[field] = cap_for(chat, wanted)
    if isinstance(chat, BaseChatOpenAI):
        return chat, _openai_options(chat, changes, wanted, is_compatible_server)
    chat = chat.model_copy(update=changes) if changes else chat
    return chat, _schema_options(chat, wanted["schema"]) if "schema" in wanted else {}


def cap_for(chat: BaseChatModel, wanted: Mapping[str, Any]) -> int | None:
    """The lowest of ours, the caller's and the model's own."""
    own = getattr(chat, _cap_field(chat), None), (chat.profile or {}).get("max_output_tokens")
    return min((each for each in (wanted.get("cap"), *own) if each and each > 0), default=None)


def _cap_field(chat: BaseChatModel) -> str:
    return next((name for name in _CAP_FIELDS if name in type(chat).model_fields), "")


def _schema_options(chat: BaseChatModel, schema: dict[str, Any]) -> dict[str, Any]:
    """Those that LangChain's structured output binds. Its parser would repair a cut-off reply."""
    try:
        chain = chat.with_structured_output(schema | {"title": SCHEMA_NAME}, method="json_schema")
    except (NotImplementedError, ValueError, TypeError):  # the prompt asks for the JSON too
        return {}
    bound = getattr(chain, "first", None)
    options = dict(bound.kwargs) if isinstance(bound, RunnableBinding) else {}
    options.pop("ls_structured_output_format", None)  # a copy of our schema, which is not sent
    # Anthropic's client closes every object, after which a map can only be empty.
    return options if count_maps(options) >= count_maps(schema) else {}


def _openai_options(
    chat: BaseChatOpenAI, body: dict[str, Any], wanted: Mapping[str, Any], is_compatible: bool
) -> dict[str, Any]:
    if "schema" in wanted:
        schema = for_openai(wanted["schema"])
        strict = {"strict": True} if "strict" in wanted and can_be_strict(schema) else {}
        described = {"name": SCHEMA_NAME, "schema": schema, **strict}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    if chat._use_responses_api(dict(chat.model_kwargs)):
        body.pop("seed", None)
        if "max_tokens" in body:
            body["max_completion_tokens"] = max(body.pop("max_tokens"), _LEAST_FOR_RESPONSES)
        return body
    if "max_tokens" in body and is_compatible != ("cap_name" in wanted):
        body["max_completion_tokens"] = body.pop("max_tokens")
    if "usage" in wanted:
        body["stream_options"] = {"include_usage": True}
    # As `extra_body` they go out as written, and a cut-off reply doesn't raise.
    return {"extra_body": body | dict(chat.extra_body or {})}
