"""Speaks llama-server's own HTTP API, which can continue a reply and save a prompt's cache."""

import json
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cache
from typing import Any

import httpx2

from agent.core.budget import Budget
from agent.core.errors import ModelError, TooLongError
from agent.core.protocols import Message
from agent.core.text import one_line
from agent.models.engine import Engine


class EngineClient:
    def __init__(self, engine: Engine, budget: Budget) -> None:
        self.engine = engine
        self._budget = budget

    def render(self, messages: Sequence[Message]) -> str:
        """The chat as the model reads it, up to where its reply begins."""
        chat = [{"role": role, "content": text} for role, text in messages]
        return str(self.post("apply-template", messages=chat)["prompt"])

    def post(self, route: str, **body: Any) -> Any:
        with closing(self._open(route, body)) as response:
            return _checked(json.loads(response.read()))

    def stream(self, **body: Any) -> Generator[dict[str, Any], None, None]:
        """A completion's chunks. Closing the generator stops the engine."""
        with closing(self._open("completion", body | {"stream": True})) as response:
            if response.is_error:
                _checked(json.loads(response.read()))
            # Not iter_lines, which also splits at separators that JSON leaves unescaped.
            pending = b""
            for data in response.iter_bytes():
                self._budget.seconds_left()
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: "):
                        yield _checked(json.loads(line.removeprefix(b"data: ")))

    def _open(self, route: str, body: dict[str, Any]) -> httpx2.Response:
        request = _web().build_request(
            "POST",
            f"{self.engine.url.removesuffix('/v1')}/{route}",
            content=json.dumps(body),
            # The engine drops idle connections, which would fail the request that reused one.
            headers={"Authorization": f"Bearer {self.engine.key}", "Connection": "close"},
            timeout=self._budget.seconds_left(),
        )
        return _web().send(request, stream=True)


@cache
def _web() -> httpx2.Client:
    # Plain HTTP on loopback: no proxy, and no certificates to load.
    return httpx2.Client(trust_env=False, verify=False)


def _checked(reply: Any) -> Any:
    if not (error := isinstance(reply, dict) and reply.get("error")):
        return reply
    detail = one_line(str(error.get("message")))
    if "context size" in detail.lower():
        if {"n_prompt_tokens", "n_ctx"} <= error.keys():
            detail = f"{error['n_prompt_tokens']} tokens, and it holds {error['n_ctx']}"
        raise TooLongError(f"the input is too long for the model ({detail}); shorten it")
    raise ModelError(
        f"the embedded engine answered {error.get('code')} ({detail}); "
        "run `agentsm models stop` and try again, or use another --model"
    )
