"""Loads settings: an argument, then AGENTSM_*, then the TOML file. Stores those of a run."""

import hashlib
import os
import tomllib
from dataclasses import replace
from typing import Any

from pydantic import HttpUrl, TypeAdapter, ValidationError

from agent.core.errors import UsageError
from agent.core.paths import config_file
from agent.core.settings import DEFAULT_ATTEMPTS, NAMES, Settings
from agent.core.validation import first_problem
from agent.models.choice import without_password

_SETTINGS = TypeAdapter(Settings)


def load_settings(given: Settings) -> Settings:
    """Settings that are loaded already are left as they are."""
    if given.given is not None:
        return given
    variables = {name.lower(): value for name, value in os.environ.items() if value}
    values = {"max": DEFAULT_ATTEMPTS, "log": True} | _read_config()
    values |= {name: variables[key] for name in NAMES if (key := f"agentsm_{name}") in variables}
    try:
        loaded = _SETTINGS.validate_python(values | given.values())
        url = None if loaded.base_url is None else str(HttpUrl(loaded.base_url))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(next(iter(problem["loc"]), "base_url"))
        place = f"AGENTSM_{name.upper()}, or {name} in {config_file()}"
        place = f"--{name.replace('_', '-')}" if name in given.values() else place
        cause = first_problem([problem | {"loc": ()}])
        raise UsageError(f"bad value for {place}: {cause}") from None
    names = frozenset(given.values())
    return replace(loaded, base_url=url, model_object=given.model_object, given=names)


def _read_config() -> dict[str, Any]:
    try:
        config = tomllib.loads(config_file().read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{config_file()} is not TOML: {error}; correct it") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {config_file()}: {error}; save it as UTF-8 TOML") from error
    if unknown := [name for name in config if name.lower() not in NAMES]:
        raise UsageError(
            f"unknown setting {unknown[0]!r} in {config_file()}; use {', '.join(NAMES)}"
        )
    return {name.lower(): value for name, value in config.items()}


def settings_json(settings: Settings) -> str:
    """Those that a result depends on."""
    return _SETTINGS.dump_json(settings, include={*NAMES} - {"log", "engine"}).decode()


def settings_to_store(settings: Settings) -> dict[str, Any]:
    """Those given as arguments, and never a key."""
    stored = {name: getattr(settings, name) for name in sorted({*(settings.given or ()), "max"})}
    if "prompts" in stored:
        stored["prompts"] = str(stored["prompts"].expanduser().absolute())
    if "base_url" in stored:
        stored["base_url"] = without_password(stored["base_url"])
        stored["key_digest"] = _key_digest(stored["base_url"])
    return stored | ({} if settings.model_object is None else {"model_object": True})


def settings_to_resume(stored: dict[str, Any], given: Settings, defaults: Settings) -> Settings:
    """The environment and the settings file are read anew, and `given` overrules the rest."""
    settings = Settings(**{name: stored[name] for name in NAMES if name in stored})
    if given.base_url or str(given.model).startswith(("openai:", "local:")):
        settings = replace(settings, base_url=None)
    if (url := settings.base_url) and _key_digest(url) not in (None, stored.get("key_digest")):
        raise UsageError(f"AGENTSM_API_KEY is not the key that was given for {url}; add --base-url")
    if stored.get("model_object") and not given.model:
        if defaults.model_object is None:
            raise UsageError("the run's model was a Python object; name one with --model")
        settings = replace(settings, model_object=defaults.model_object)
    return given.over(replace(settings, log=True))


def _key_digest(url: str) -> str | None:
    """Tells whether today's key was given for this URL, and is too short to reveal it."""
    key = os.environ.get("AGENTSM_API_KEY", "").strip()
    return hashlib.sha256(ascii((url, key)).encode()).hexdigest()[:8] if key else None
