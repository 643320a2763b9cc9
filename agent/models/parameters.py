"""Gives our schema, seed, temperature and token cap to whichever chat model is in use."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding
from langchain_openai.chat_models.base import BaseChatOpenAI

SCHEMA_NAME = "reply"
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_LEAST_FOR_RESPONSES = 16  # OpenAI's Responses API refuses a lower cap
# The part of JSON Schema that OpenAI's strict mode takes.
_STRICT_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf", "enum"),
    *("const", "title", "description", "$defs", "$ref"),
}

Fitted = tuple[BaseChatModel, dict[str, Any]]


def fitted(chat: BaseChatModel, wanted: Mapping[str, Any], is_compatible_server: bool) -> Fitted:
    """The model to call, and its options. What a caller set on the model itself stays.

    `wanted` may have `temperature`, `seed`, `cap`, `schema`, `strict` and `usage`.
    """
    fields = type(chat).model_fields
    changes: dict[str, Any] = {
        name: wanted[name]
        for name in ("temperature", "seed")
        if name in wanted
        and name in fields
        and not (name in chat.model_fields_set and getattr(chat, name) is not None)
    }
    if "cap" in wanted and (field := next((f for f in _CAP_FIELDS if f in fields), None)):
        own = getattr(chat, field), (chat.profile or {}).get("max_output_tokens")
        changes[field] = min([wanted["cap"], *(each for each in own if each and each > 0)])
    if isinstance(chat, BaseChatOpenAI):
        return chat, _openai_options(chat, changes, wanted, is_compatible_server)
    chat = chat.model_copy(update=changes) if changes else chat
    return chat, _schema_options(chat, wanted["schema"]) if "schema" in wanted else {}


def _schema_options(chat: BaseChatModel, schema: dict[str, Any]) -> dict[str, Any]:
    """Those that LangChain's structured output binds. Its parser would repair a cut-off reply."""
    try:
        chain = chat.with_structured_output(schema | {"title": SCHEMA_NAME}, method="json_schema")
    except (NotImplementedError, ValueError, TypeError):  # the prompt asks for the JSON too
        return {}
    bound = getattr(chain, "first", None)
    return dict(bound.kwargs) if isinstance(bound, RunnableBinding) else {}


def _openai_options(
    chat: BaseChatOpenAI, body: dict[str, Any], wanted: Mapping[str, Any], is_compatible: bool
) -> dict[str, Any]:
    if "schema" in wanted:
        strict = {"strict": True} if "strict" in wanted and can_be_strict(wanted["schema"]) else {}
        described = {"name": SCHEMA_NAME, "schema": wanted["schema"], **strict}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    if chat._use_responses_api(dict(chat.model_kwargs)):
        body.pop("seed", None)
        if "max_tokens" in body:
            body["max_completion_tokens"] = max(body.pop("max_tokens"), _LEAST_FOR_RESPONSES)
        return body
    if "max_tokens" in body and not is_compatible:
        body["max_completion_tokens"] = body.pop("max_tokens")
    if "usage" in wanted:
        body["stream_options"] = {"include_usage": True}
    # As `extra_body` they go out as written, and a cut-off reply doesn't raise.
    return {"extra_body": body | dict(chat.extra_body or {})}


def can_be_strict(schema: Any, is_root: bool = True) -> bool:
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_KEYWORDS:
        return False
    properties = schema.get("properties", {})
    if is_root or properties or "object" in schema.get("type", ()):
        is_closed = schema.get("additionalProperties") is False and "anyOf" not in schema
        if not is_closed or {*schema.get("required", ())} != properties.keys():
            return False
    inner = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    inner += [schema.get("items")] if "array" in schema.get("type", ()) else []
    is_typed = bool({"type", "anyOf", "$ref"} & schema.keys())
    return is_typed and all(can_be_strict(each, is_root=False) for each in inner)
