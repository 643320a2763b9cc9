"""The settings that a run is recorded with: those given as arguments, and never a key."""

import hashlib
import os
from pathlib import Path
from typing import Any

from agent.core.errors import UsageError
from agent.core.settings import Settings
from agent.models.choice import without_password


def settings_to_store(settings: Settings, *, has_model_object: bool) -> dict[str, Any]:
    stored = settings.model_dump(mode="json", include={*settings.given, "max"})
    if stored.get("prompts"):
        stored["prompts"] = str(Path(stored["prompts"]).expanduser().absolute())
    if stored.get("base_url"):
        stored["base_url"] = without_password(stored["base_url"])
        stored["key_digest"] = _key_digest(stored["base_url"])
    return stored | ({"model_object": True} if has_model_object else {})


def settings_to_resume(
    stored: dict[str, Any], flags: dict[str, Any], model_object: object
) -> dict[str, Any]:
    """The environment and the settings file are read anew, and `flags` will overrule these."""
    settings = dict(stored)
    digest = settings.pop("key_digest", None)
    if flags.get("base_url") or str(flags.get("model")).startswith(("openai:", "local:")):
        settings.pop("base_url", None)
    if (url := settings.get("base_url")) and _key_digest(url) not in (None, digest):
        raise UsageError(f"AGENTSM_API_KEY is not the key that was given for {url}; add --base-url")
    if settings.pop("model_object", False) and not flags.get("model"):
        if model_object is None:
            raise UsageError("the run's model was a Python object; name one with --model")
        settings["model"] = model_object
    return settings


def _key_digest(url: str) -> str | None:
    """Tells whether today's key was given for this URL, and is too short to reveal it."""
    key = os.environ.get("AGENTSM_API_KEY", "").strip()
    return hashlib.sha256(ascii((url, key)).encode()).hexdigest()[:8] if key else None
