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
_CAP = r"max(imum)?.?((completion|output|new).?)?tokens|num.predict"
_CAP_REACHED = (
    rf"({_CAP}).{{0,40}}\b(reached|exhausted|exceeded(?! the))|\b(reached|hit)\b.{{0,20}}({_CAP})"
)
_CAP_TOO_HIGH = (
    rf"({_CAP}).*(too (large|big|high)|at most|less than|(more|greater|larger) than \d|<=|> \d"
    r"|above maximum|exceed|range|between)"
)
_UNKNOWN = r"unsupported|unknown|unrecognized|unexpected|not (support|permit|allow)"
_CAP_UNKNOWN = rf"^(?=.*({_CAP}))(?=.*({_UNKNOWN}))"
# How the APIs name each thing that a request can do without.
_SPELLINGS = {
    "strict": r"\bstrict\b|invalid schema",
    "schema": r"schema|response.?(format|mime)|json.?mode|text\.format"
    r"|output.(config|format)|invalid format|structured output|grammar",
    "usage": r"stream.options|include.usage",
    "stream": r"\bstream(ing)?\b(?!.options)",
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "cap_name": _CAP_UNKNOWN,
    "cap": _CAP_UNKNOWN,
    "system": r"\bsystem\b.{0,30}(role|message|prompt|instruction|support)|role.{0,40}\bsystem\b"
    r"|developer instruction|roles must alternate",
}
# The first of each pair is the lesser loss, so it goes first.
_PARTS = (("strict", "schema"), ("usage", "stream"), ("cap_name", "cap"))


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
        said = str(self._body or self.error).replace("_", " ")
        return bool(re.search(pattern, said, re.IGNORECASE | re.DOTALL))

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

    @property
    def is_refusal(self) -> bool:
        """Of the request as it stands, by the server or by the client before it sends anything."""
        if self.status is None:
            return type(self.error) in (ValueError, TypeError)
        return self.status in (400, 422, 500, 501)  # llama-server's 500: a chat template raised

    @property
    def has_reached_the_cap(self) -> bool:
        """Some APIs answer so where a model has spent it all on reasoning."""
        return self.is_refusal and not self._is_too_long and self._says(_CAP_REACHED)

    @property
    def has_a_lower_cap(self) -> bool:
        """The model's own, or the room left in its context."""
        is_too_high = self._is_too_long or self._says(_CAP_TOO_HIGH)
        return self.is_refusal and is_too_high and not self._says(_CAP_REACHED)

    def refused(self, sent: Iterable[str]) -> set[str]:
        if not self.is_refusal or self._is_too_long:
            return set()
        named = {name for name in sent if self._says(_SPELLINGS[name])}
        return named - {whole for part, whole in _PARTS if part in named}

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
