"""Decides which model a run uses, without loading anything."""

import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from agent.core.errors import UsageError
from agent.core.profiles import ProfileName
from agent.core.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

DEFAULT_OPENAI_MODEL = "gpt-5.6-luna"
_SMALL_BILLIONS = 8


@dataclass(frozen=True)
class Choice:
    kind: Literal["embedded", "server", "openai", "provider", "instance"]
    name: str | None  # None: the catalog's default
    url: str | None = None
    instance: "BaseChatModel | None" = field(default=None, repr=False)

    def default_timeout(self, attempts: int) -> float:
        """On two cores, one attempt of the embedded model can take several minutes."""
        return 600 * attempts if self.kind == "embedded" else 120

    @property
    def default_profile(self) -> ProfileName:
        """A name such as `qwen2.5:1.5b` gives the model's size away."""
        if self.kind == "embedded":
            return "small"
        size = re.search(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", (self.name or "").lower())
        small = size and (size[2] == "m" or float(size[1]) <= _SMALL_BILLIONS)
        return "small" if small else "strong"

    @property
    def key_variable(self) -> str:
        """A key goes only to the URL that it was given for."""
        return "OPENAI_API_KEY" if self.kind == "openai" else "AGENTSM_API_KEY"

    @property
    def host(self) -> str:
        """For messages, so without a password."""
        return urlsplit(self.url or "").netloc.rpartition("@")[2]

    @property
    def label(self) -> str:
        prefix = {"embedded": "local:", "openai": "openai:"}.get(self.kind, "")
        return prefix + (self.name or "default")


def choose(settings: Settings) -> Choice:
    if (instance := settings.model_object) is not None:
        return Choice("instance", _name_of(instance), instance=instance)
    name = settings.model
    if name and name.startswith("local:"):
        return Choice("embedded", name.removeprefix("local:") or None)
    if settings.base_url:
        if not name:
            raise UsageError("--base-url needs the name of a model on that server; add --model")
        return Choice("server", name.removeprefix("openai:"), settings.base_url)
    if not name and not os.environ.get("OPENAI_API_KEY"):
        return Choice("embedded", None)
    name = name or f"openai:{DEFAULT_OPENAI_MODEL}"
    # init_chat_model would send the bare names to OpenAI too, but by its own rules for the URL.
    if re.match(r"openai:|(gpt-|chatgpt|o\d|text-davinci)[^:]*$", name, re.IGNORECASE):
        url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        return Choice("openai", name.removeprefix("openai:"), url)
    return Choice("provider", name)


def without_password(url: str) -> str:
    parts = urlsplit(url)
    # Any other part of the query may be a key.
    query = "&".join(each for each in parts.query.split("&") if each.startswith("api-version="))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()


def _name_of(instance: "BaseChatModel") -> str:
    name = getattr(instance, "model_name", None) or getattr(instance, "model", None)
    return name if isinstance(name, str) else type(instance).__name__
