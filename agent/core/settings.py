"""Each setting, declared once. Its flag, AGENTSM_ variable and TOML key all follow from this."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from agent.core.outcome import Evidence
from agent.core.profiles import ProfileName

DEFAULT_ATTEMPTS = 5
MAX_ATTEMPTS = 1000


def option(metavar: str | None, help: str, default: Any = None, **more: Any) -> Any:
    """A field that a command can take as a flag. `more` holds pydantic's limits, or its `flag`."""
    return field(default=default, metadata={"metavar": metavar, "help": help, **more})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None means not given. Keys are no settings: they are read where they are sent."""

    model: str | None = option(
        "NAME", "openai:NAME, local:NAME, or a model on the --base-url server."
    )
    base_url: str | None = option("URL", "An OpenAI-compatible server.")
    engine: str | None = option("PATH", "A llama-server, or `bundled`.")
    judge_model: str | None = option("NAME", "Another model, which can veto any result.")
    profile: ProfileName | None = option(None, "How far to trust the model. Default: by its size.")
    max: int | None = option("N", "The most attempts. Default: 5.", ge=1, le=MAX_ATTEMPTS)
    timeout: float | None = option(
        "SECONDS",
        "For the whole run. Default: 120; on the embedded model, 600 for each of --max.",
        gt=0,
        le=1_000_000,
    )
    max_tokens: int | None = option("N", "A token budget for the whole run.", ge=1)
    seed: int | None = option("N", "Makes sampling repeatable.")
    prompts: Path | None = option("DIR", "Templates that replace the shipped ones, by file.")
    require: Evidence | None = option(None, "The least evidence that counts as accepted.")
    sandbox: Literal["landlock", "bubblewrap", "seatbelt"] | None = option(None, "The back end.")
    log: bool | None = option(None, "Whether a run is recorded.")

    model_object: Any = None  # a LangChain chat model, in place of `model`
    given: frozenset[str] | None = None  # once loaded: those that came from arguments

    def values(self) -> dict[str, Any]:
        return {name: value for name in NAMES if (value := getattr(self, name)) is not None}

    def over(self, base: "Settings") -> "Settings":
        """These settings, with those of `base` for the ones that are not given."""
        given = None if base.given is None else base.given | self.values().keys()
        chosen = self if self.model or self.model_object is not None else base
        return replace(base, **self.values(), model_object=chosen.model_object, given=given)


NAMES = tuple(each.name for each in fields(Settings) if each.metadata)
