"""A session as one JSON document, which a game keeps with its own saved game."""

import base64
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from agent.machines.npc.orders.world import Order

VERSION = 1
MAX_BYTES = 64 << 20


def _is_base64(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


class SavedTurn(BaseModel):
    """state.py has what each part is."""

    model_config = ConfigDict(extra="forbid")

    text: str
    task: Literal["DIALOGUE", "ACTION", "EVENT"]
    content: str
    reply: str | None
    facts: dict[str, str]
    lore: list[str]
    event: str = ""
    topics: list[str] = []
    memories: list[str] = []
    done: str = ""
    reason: str = ""
    pending: list[Order] = []
    unfinished: list[Order] = []
    vector: Annotated[str, AfterValidator(_is_base64)] = ""


class Save(BaseModel):
    """What each character remembers of one session. Keep it whole; it has no session's name."""

    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    characters: dict[Annotated[str, Field(max_length=500, pattern=r"^[^\x00]+$")], list[SavedTurn]]

    @model_validator(mode="before")
    @classmethod
    def _is_not_newer(cls, given: Any) -> Any:
        version = given.get("version") if isinstance(given, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise ValueError(
                f"the save has version {version}, and this agentsm reads {VERSION}; upgrade agentsm"
            )
        return given

    @property
    def turns(self) -> dict[str, list[dict[str, Any]]]:
        return {
            character: [turn.model_dump(exclude_unset=True) for turn in turns]
            for character, turns in self.characters.items()
        }


def save_of(turns: Mapping[str, Sequence[Mapping[str, Any]]]) -> dict[str, Any]:
    """What ties a turn to its run in this store stays behind."""
    characters = {
        character: [{k: v for k, v in turn.items() if k in SavedTurn.model_fields} for turn in own]
        for character, own in turns.items()
    }
    return {"version": VERSION, "characters": characters}
