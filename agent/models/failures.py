"""Reads any provider's error: wait and repeat, do without something, or tell the user."""

import re
import ssl
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core import exceptions as langchain

from agent.core.errors import ModelError, TooLongError
from agent.core.keys import without_keys
from agent.core.text import one_line
from agent.models.connect import Connection

_LONGEST_WAIT = 60.0
# For servers whose errors LangChain does not know as a ContextOverflowError.
_TOO_LONG = r"context (length|size|window|limit)|prompt is too long|input token count|input length"
# How the APIs name each thing that a request can do without.
_SPELLINGS = {
    "strict": r"\bstrict\b|invalid schema",
    "schema": r"response.?(format|schema|mime)|json.?(schema|mode)|text\.format"
    r"|output.(config|format)|invalid format|structured output|grammar",
    "usage": r"stream.options|include.usage",
    "stream": r"\bstream(ing)?\b(?!.options)",
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "cap": r"max.?((completion|output|new).?)?tokens|num.predict",
    "system": r"\bsystem\b.{0,30}(role|message|prompt|instruction|support)|role.{0,40}\bsystem\b"
    r"|developer instruction|roles must alternate",
}


class BrokenReplyError(Exception):
    """The server answered, but did not finish."""


@dataclass(frozen=True)
class Failure:
    error: Exception

    @property
    def _causes(self) -> Iterator[BaseException]:
        error: BaseException | None = self.error
        for _ in range(10):
            if error is None:
                return
            yield error
            error = error.__cause__ or error.__context__

    @property
    def status(self) -> int | None:
        codes = (
            getattr(each, name, None) for each in self._causes for name in ("status_code", "code")
        )
        return next((code for code in codes if isinstance(code, int) and code >= 300), None)

    @property
    def _body(self) -> Any:
        body = getattr(self.error, "body", None)
        inner = body.get("error") if isinstance(body, dict) else None
        return inner if isinstance(inner, dict) else body

    def _says(self, pattern: str) -> bool:
        return bool(
            re.search(pattern, str(self._body or self.error).replace("_", " "), re.IGNORECASE)
        )

    @property
    def _is_disconnected(self) -> bool:
        """By name, since the providers use two HTTP libraries that have it."""
        kinds = {kind.__name__ for each in self._causes for kind in type(each).__mro__}
        return self.status is None and bool(kinds & {"TransportError", "ConnectionError"})

    @property
    def _is_untrusted(self) -> bool:
        return any(
            isinstance(each, ssl.SSLCertVerificationError) or "CERTIFICATE_VERIFY" in str(each)
            for each in self._causes
        )

    @property
    def _is_too_long(self) -> bool:
        is_known = isinstance(self.error, langchain.ContextOverflowError)
        return is_known or (self.status != 429 and self._says(_TOO_LONG))

    @property
    def _is_out_of_credit(self) -> bool:
        return self._says("insufficient quota|credit balance")

    @property
    def is_loading(self) -> bool:
        return self.status == 503 and self._says("loading")

    def seconds_before_retry(self, failures: int) -> float | None:
        """None when repeating the request cannot help."""
        backoff, status = 0.5 * 2.0**failures, self.status or 0
        is_passing = (
            self._is_disconnected
            or isinstance(self.error, BrokenReplyError)
            or getattr(self.error, "is_retryable", False)
            or status in (408, 409, 429)
            or status >= 500
        )
        if not is_passing or self._is_untrusted or self._is_too_long or self._is_out_of_credit:
            return None
        responses: list[Any] = [getattr(each, "response", None) for each in self._causes]
        headers: Any = next((each.headers for each in responses if hasattr(each, "headers")), {})
        try:
            asked = float(headers.get("retry-after", backoff))
        except ValueError:  # the header's date form
            return backoff
        return asked if 0 <= asked <= _LONGEST_WAIT else None

    def refused(self, sent: Iterable[str]) -> set[str]:
        # llama-server answers 500 when a chat template raises.
        if self.status not in (400, 422, 500, 501):
            return set()
        if self._is_too_long:  # some servers count the room left for the reply
            return {"cap"} & {*sent}
        named = {name for name in sent if self._says(_SPELLINGS[name])}
        # The lesser loss is tried first.
        return named - {
            whole for part, whole in (("strict", "schema"), ("usage", "stream")) if part in named
        }

    def explained(self, connection: Connection) -> ModelError:
        place, body, status = connection.place, self._body, self.status
        detail = str(body.get("message", body) if isinstance(body, dict) else body or self.error)
        detail = detail.replace(connection.key, "***") if connection.key else detail
        detail = one_line(without_keys(detail))
        if self._is_untrusted:
            return ModelError(
                f"the certificate of {place} is not trusted, or is for another name; "
                "set SSL_CERT_FILE to its authority's PEM file"
            )
        if self._is_disconnected:
            if not any(
                "Connect" in type(each).__name__ for each in list(self._causes)[1:] or [self.error]
            ):
                return ModelError(f"{place} broke off its reply; try again, and see its log")
            return ModelError(
                f"cannot reach {place}; check that it is running, the address and any proxy"
            )
        if self._is_too_long:
            if isinstance(body, dict) and {"n_prompt_tokens", "n_ctx"} <= body.keys():
                detail = f"{body['n_prompt_tokens']} tokens, and it holds {body['n_ctx']}"
            return TooLongError(f"the input is too long for the model ({detail}); shorten it")
        if self._says("content (filter|management)"):
            return ModelError(f"the model refused ({detail}); reword the request")
        if isinstance(self.error, BrokenReplyError):
            return ModelError(
                f"{place} did not finish its reply ({detail}); try again, and see its log"
            )
        if status is None:
            return ModelError(
                f"no usable reply from {place} ({detail}); check --model and --base-url"
            )
        if self._is_out_of_credit:
            fix = "add credit to the account, or use --model local:"
        elif status in (401, 403):
            fix = "check the provider's key, or AGENTSM_API_KEY for --base-url"
        elif status == 404:
            fix = "check --model, and that --base-url ends in /v1"
        else:
            fix = "try again later, or use another --model"
        return ModelError(f"{place} answered {status} ({detail}); {fix}")
