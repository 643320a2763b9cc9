"""The models that the embedded engine knows by name."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Entry:
    name: str
    repo: str
    file: str
    megabytes: int = 0
    licence: str = ""
    default: bool = False
    languages: Sequence[str] = ()
    template: str = ""
    note: str = ""

    @property
    def chat_template(self) -> str:
        return self.template and _read(self.template)


def _read(name: str) -> str:
    return files("agent.models").joinpath(name).read_text("utf-8")


@cache
def catalog() -> tuple[Entry, ...]:
    listing = tomllib.loads(_read("catalog.toml"))
    return tuple(Entry(**fields) for fields in listing["model"])


def find_entry(name: str) -> Entry | None:
    wanted = name.lower()
    return next((each for each in catalog() if wanted in (each.name, each.repo.lower())), None)


def defaults() -> list[Entry]:
    """In the order to try them."""
    return [each for each in catalog() if each.default]
