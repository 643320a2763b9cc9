"""Builds the LangChain chat model behind a Choice that is not the embedded engine."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import httpx2
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from agent.core.budget import Budget
from agent.core.errors import UsageError
from agent.core.network import is_loopback
from agent.core.text import one_line
from agent.models.choice import Choice


@dataclass(frozen=True)
class Connection:
    label: str
    place: str
    chat: BaseChatModel
    key: str = ""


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
    chat = _chat_openai(choice.name or "", choice.url, key)
    return Connection(choice.label, choice.host, chat, key)


def _chat_openai(name: str, url: str, key: str) -> ChatOpenAI:
    host = urlsplit(url).hostname or ""
    return ChatOpenAI(
        model=name,
        base_url=url,
        api_key=SecretStr(key or "none"),  # left unset, the client would send OPENAI_API_KEY
        max_retries=0,
        use_responses_api=None if host == "api.openai.com" else False,
        openai_proxy=None,
        http_client=_http_client(use_proxy=not is_loopback(host) and host not in ("0.0.0.0", "::")),
        http_socket_options=(),
    )


@cache
def _http_client(*, use_proxy: bool) -> httpx2.Client:
    return httpx2.Client(
        trust_env=use_proxy, follow_redirects=True, limits=httpx2.Limits(max_connections=None)
    )


def _from_provider(name: str) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    try:
        return init_chat_model(name)
    except ImportError as error:
        raise UsageError(one_line(str(error))) from error
    except Exception as error:
        if "infer model provider" in str(error):
            raise UsageError(
                f"unknown model {name!r}; use openai:NAME, local:NAME, or a name with --base-url"
            ) from error
        raise UsageError(f"cannot set up {name}: {one_line(str(error))}") from error
