"""Builds the LangChain chat model behind a Choice that is not the embedded engine."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from agent.core.budget import Budget
from agent.core.errors import UsageError
from agent.core.network import UNUSABLE_PROXY, is_loopback
from agent.core.text import one_line
from agent.models.choice import Choice


@dataclass(frozen=True)
class Connection:
    label: str
    place: str
    chat: BaseChatModel
    key: str = ""

    @property
    def is_ours(self) -> bool:
        """Whether we made its HTTP client."""
        return isinstance(self.chat, _Compatible)


def connect(choice: Choice, budget: Budget, ask_key: Callable[[str], str] | None) -> Connection:
    if choice.url is None:
        given = choice.instance or _from_provider(choice.label)
        return Connection(choice.label, choice.label, given)

    variable = choice.key_variable
    key = os.environ.get(variable, "").strip()
    if not key and choice.kind == "openai" and ask_key:
        with budget.paused():
            key = ask_key(variable).strip()
    if not key and choice.kind == "openai":
        raise UsageError(f"{choice.label} needs a key; set {variable}, or use --model local:")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no key has; paste it again")
    chat = _chat_openai(choice.name or "", choice.url, key, choice.kind == "openai")
    return Connection(choice.label, choice.host, chat, key)


class _Compatible(ChatOpenAI):
    def _create_chat_result(self, response: Any, generation_info: Any = None) -> ChatResult:
        """Keeps the reasoning, which ChatOpenAI drops."""
        result = super()._create_chat_result(response, generation_info)
        for generation, choice in zip(result.generations, response.choices, strict=True):
            extra = choice.message.model_extra or {}
            reasoning = extra.get("reasoning_content") or extra.get("reasoning")
            generation.message.additional_kwargs["reasoning_content"] = reasoning
        return result


def _chat_openai(name: str, url: str, key: str, is_openais: bool) -> ChatOpenAI:
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        client = _http_client(not _is_local(host), is_openais, os.environ.get("SSL_CERT_FILE"))
    except (ValueError, ImportError) as error:
        raise UsageError(UNUSABLE_PROXY) from error
    except OSError as error:
        raise UsageError(
            f"cannot read SSL_CERT_FILE ({one_line(str(error))}); name a PEM file"
        ) from error
    return _Compatible(
        model=name,
        base_url=parts._replace(query="", fragment="").geturl(),
        default_query=dict(parse_qsl(parts.query, keep_blank_values=True)),
        api_key=SecretStr(key or "none"),  # left unset, the client would send OPENAI_API_KEY
        max_retries=0,
        use_responses_api=None if host == "api.openai.com" else False,
        openai_proxy=None,
        http_client=client,
        http_async_client=_unused_client(),
        http_socket_options=(),
    )


def _is_local(host: str) -> bool:
    return is_loopback(host) or host in ("0.0.0.0", "::")


@cache
def _http_client(use_proxy: bool, is_openais: bool, _certificates: str | None) -> httpx2.Client:
    def keep_the_account_private(request: httpx2.Request) -> None:
        """The SDK adds these from OPENAI_ORG_ID and OPENAI_PROJECT_ID, for any URL."""
        for name in ("OpenAI-Organization", "OpenAI-Project"):
            request.headers.pop(name, None)

    return httpx2.Client(
        trust_env=use_proxy,
        verify=httpx2.create_ssl_context(),  # which reads SSL_CERT_FILE, with or without a proxy
        follow_redirects=True,
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"request": [] if is_openais else [keep_the_account_private]},
    )


@cache
def _unused_client() -> httpx2.AsyncClient:
    """ChatOpenAI would make its own, and fail on a proxy that we never use."""
    return httpx2.AsyncClient(trust_env=False, verify=False)


def _from_provider(name: str) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    # We retry ourselves, within the run's time. Google's client counts attempts.
    options: dict[str, Any] = {
        "anthropic": {"max_retries": 0},
        "azure_openai": {"max_retries": 0},
        "google_genai": {"max_retries": 1},
    }.get(provider := name.partition(":")[0], {})
    host = os.environ.get("OLLAMA_HOST") or "localhost"
    if provider == "ollama" and _is_local(
        urlsplit(host if "//" in host else f"//{host}").hostname or "::"
    ):
        options["client_kwargs"] = {"trust_env": False}
    try:
        chat: BaseChatModel = init_chat_model(name, **options)
        return chat
    except ImportError as error:
        raise UsageError(one_line(str(error))) from error
    except Exception as error:
        if "infer model provider" in str(error):
            raise UsageError(
                f"unknown model {name!r}; use openai:NAME, local:NAME, or a name with --base-url"
            ) from error
        raise UsageError(f"cannot set up {name}: {one_line(str(error))}") from error
