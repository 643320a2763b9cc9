"""Keeps out web pages, rebound DNS names, and callers without the token."""

import ipaddress
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agent.core.errors import UsageError
from agent.core.network import is_loopback

TOKEN_VARIABLE = "AGENTSM_SERVER_TOKEN"
APPROVER_VARIABLE = "AGENTSM_APPROVER_TOKEN"
_SHORTEST_TOKEN = 16
_WORKFLOWS = "/api/v1/workflows/"
_QUESTIONS = re.compile(f"{_WORKFLOWS}[^/]+/questions/")
_OPEN_PATHS = ("/health", "/docs", "/openapi.json")


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str = ""
    origins: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # other names that the server is reached by
    approver_token: str = ""  # it answers questions and reads cases, and does nothing else

    def __post_init__(self) -> None:
        if self.approver_token and (
            _is_weak(self.approver_token) or self.approver_token == self.token
        ):
            raise UsageError(
                f"{APPROVER_VARIABLE} needs {_SHORTEST_TOKEN} or more ASCII characters, and not "
                f"those of {TOKEN_VARIABLE}; set it, as from `openssl rand -hex 16`"
            )
        if _is_weak(self.token) and not is_loopback(self.host):
            raise UsageError(
                f"--host {self.host} is open to other machines; set {TOKEN_VARIABLE} to "
                f"{_SHORTEST_TOKEN} or more ASCII characters, as from `openssl rand -hex 16`"
            )
        for origin in self.origins:
            scheme, _, place = origin.partition("://")
            if not scheme or not place or set(place) & set("/*?#@ "):
                raise UsageError(f"--allow-origin {origin} is no origin; write https://example.com")


def _is_weak(token: str) -> bool:
    return len(token) < _SHORTEST_TOKEN or not token.isascii()


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        access, headers = self._access, Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_ours(host):
            return refused(403, "this Host is not allowed; start the server with --allow-host")
        if origin is not None and origin not in (*access.origins, f"http://{host}"):
            return refused(403, "this origin is not allowed; start the server with --allow-origin")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        sent = token.encode("latin-1") if scheme.lower() == "bearer" else b""
        has_token, is_approver = (
            bool(each) and secrets.compare_digest(sent, each.encode())
            for each in (access.token, access.approver_token)
        )
        path = scope["path"]
        if _QUESTIONS.match(path) and not access.approver_token:
            return refused(
                403, f"nobody may answer here; start the server with {APPROVER_VARIABLE}"
            )
        if _QUESTIONS.match(path):
            fix = f"answering needs the server's {APPROVER_VARIABLE} as a bearer token"
            code, challenge = (403, None) if has_token else (401, {"WWW-Authenticate": "Bearer"})
            return None if is_approver else refused(code, fix, challenge)
        may_read = is_approver and scope["method"] == "GET" and path.startswith(_WORKFLOWS)
        if access.token and not (has_token or may_read) and path not in _OPEN_PATHS:
            fix = f"send the server's {TOKEN_VARIABLE} as a bearer token"
            return refused(401, fix, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_ours(self, host: str) -> bool:
        access = self._access
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if is_loopback(name) or name in map(str.lower, (access.host, *access.names)):
                return True
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return not is_loopback(access.host)  # only a name can be rebound


def refused(status: int, error: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"status": "refused", "error": error}, status, headers)
