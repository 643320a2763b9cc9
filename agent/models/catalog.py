"""The models that the embedded engine knows by name."""

import tomllib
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
    note: str = ""


@cache
def catalog() -> tuple[Entry, ...]:
    listing = tomllib.loads(files("agent.models").joinpath("catalog.toml").read_text("utf-8"))
    return tuple(Entry(**fields) for fields in listing["model"])


def find_entry(name: str) -> Entry | None:
    wanted = name.lower()
    return next((each for each in catalog() if wanted in (each.name, each.repo.lower())), None)
