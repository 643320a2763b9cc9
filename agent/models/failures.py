"""Reads a provider's error: wait and repeat, drop a parameter, or tell the user."""

from collections.abc import Iterable

import httpx2
import openai

from agent.core.errors import ModelError, TooLongError
from agent.core.text import one_line
from agent.models.connect import Connection

_LONGEST_WAIT = 60.0
_BROKEN_CONNECTION = (openai.APIConnectionError, httpx2.TransportError, ConnectionError)


def seconds_before_retry(error: Exception, failures: int) -> float | None:
    """None when repeating the request cannot help."""
    backoff = 0.5 * 2.0**failures
    if isinstance(error, _BROKEN_CONNECTION):
        return backoff
    if not isinstance(error, openai.APIStatusError) or _out_of_credit(error):
        return None
    if error.status_code not in (408, 409, 429) and error.status_code < 500:
        return None
    try:
        asked = float(error.response.headers.get("retry-after", backoff))
    except ValueError:  # the header's date form
        return backoff
    return asked if 0 <= asked <= _LONGEST_WAIT else None


def refused_parameters(error: Exception, sent: Iterable[str]) -> set[str]:
    if not isinstance(error, openai.APIStatusError) or error.status_code not in (400, 422):
        return set()
    if _too_long(error):  # some servers count the room left for the reply
        return {name for name in sent if name.startswith("max_")}
    said = str(error.body).replace("json_schema", "response_format")
    return {name for name in sent if name in said}


def explain(error: Exception, connection: Connection) -> ModelError:
    place = connection.place
    body = getattr(error, "body", None)
    detail = str(body.get("message", body) if isinstance(body, dict) else body or error)
    detail = one_line(detail.replace(connection.key, "***") if connection.key else detail)
    if isinstance(error, _BROKEN_CONNECTION):
        return ModelError(f"cannot reach {place}; check that it is running, and the address")
    if isinstance(error, openai.APIError) and _too_long(error):
        if isinstance(body, dict) and {"n_prompt_tokens", "n_ctx"} <= body.keys():
            detail = f"{body['n_prompt_tokens']} tokens, and it holds {body['n_ctx']}"
        return TooLongError(f"the input is too long for the model ({detail}); shorten it")
    if not isinstance(error, openai.APIStatusError):
        return ModelError(f"no usable reply from {place} ({detail}); check --model and --base-url")
    if _out_of_credit(error):
        fix = "add credit to the account, or use --model local:"
    elif error.status_code in (401, 403):
        fix = "check the key (OPENAI_API_KEY, or AGENTSM_API_KEY for --base-url)"
    elif error.status_code == 404:
        fix = "check --model, and that --base-url ends in /v1"
    else:
        fix = "try again later, or use another --model"
    return ModelError(f"{place} answered {error.status_code} ({detail}); {fix}")


def _out_of_credit(error: openai.APIStatusError) -> bool:
    return "insufficient_quota" in (error.code, error.type)


def _too_long(error: openai.APIError) -> bool:
    said = str(error.body).lower().replace("_", " ")
    return any(f"context {word}" in said for word in ("length", "size", "window"))
