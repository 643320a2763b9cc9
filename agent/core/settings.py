"""Settings: an argument, then AGENTSM_*, then the user's TOML file."""

import tomllib
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, HttpUrl, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict
from pydantic_settings.sources import InitSettingsSource

from agent.core.errors import UsageError
from agent.core.evidence import Evidence
from agent.core.profiles import ProfileName

DEFAULT_ATTEMPTS = 5
MOST_ATTEMPTS = 1000


def config_file() -> Path:
    return platformdirs.user_config_path("agentsm") / "config.toml"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("agentsm")


def store_file() -> Path:
    return platformdirs.user_data_path("agentsm") / "store.sqlite3"


class Settings(BaseSettings):
    """Keys are not settings: they are read from the environment where they are sent."""

    model_config = SettingsConfigDict(env_prefix="AGENTSM_", env_ignore_empty=True)

    model: str | None = None
    base_url: HttpUrl | None = None
    engine: str | None = None  # a llama-server, or "bundled"
    judge_model: str | None = None
    profile: ProfileName | None = None
    max: int = Field(DEFAULT_ATTEMPTS, ge=1, le=MOST_ATTEMPTS)
    timeout: float | None = Field(None, gt=0, le=1_000_000)
    max_tokens: int | None = Field(None, ge=1)
    seed: int | None = None
    prompts: Path | None = None
    require: Evidence | None = None
    sandbox: Literal["landlock", "bubblewrap", "seatbelt"] | None = None
    log: bool = True

    _given: frozenset[str] = frozenset()

    @property
    def given(self) -> frozenset[str]:
        """The names that came from arguments, and not from the environment or the file."""
        return self._given

    def overruled(self, **given: Any) -> "Settings":
        """For values that are already checked. None counts as not given."""
        given = {name: value for name, value in given.items() if value is not None}
        settings = self.model_copy(update=given)
        settings._given = self._given | given.keys()
        return settings

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, _read_config())


def _read_config() -> dict[str, Any]:
    try:
        return tomllib.loads(config_file().read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{config_file()} is not TOML: {error}; correct it") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {config_file()}: {error}; save it as UTF-8 TOML") from error


def load_settings(**given: Any) -> Settings:
    """Arguments that are None count as not given."""
    given = {name: value for name, value in given.items() if value is not None}
    try:
        settings = Settings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            known = ", ".join(Settings.model_fields)
            raise UsageError(f"unknown setting {name!r} in {config_file()}; use {known}") from None
        place = (
            f"--{name.replace('_', '-')}"
            if name in given
            else f"AGENTSM_{name.upper()}, or {name} in {config_file()}"
        )
        raise UsageError(f"bad value for {place}: {problem['msg']}") from None
    settings._given = frozenset(given)
    return settings
