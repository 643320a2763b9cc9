"""What a user can say about how their files are written, and files that come inside a request."""

import codecs
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from agent.core.checks import check_file_names


class Reading(BaseModel):
    """A part of each request that takes data."""

    files: dict[str, str | dict[Literal["base64"], str]] = Field(
        default={}, description='Data files by name. Each is its text, or {"base64": "…"}.'
    )
    encoding: str | None = Field(default=None, description="Of the files. Default: detected.")
    locale: str | None = Field(
        default=None, description="Settles 03/04/2025 and 1.250 in tables: en_US, en_GB, de_DE."
    )
    totals: Literal["stop", "skip", "keep"] = Field(
        default="stop", description="What to do with a row that looks like a total."
    )

    @field_validator("files")
    @classmethod
    def _are_relative(cls, files: dict[str, object]) -> dict[str, object]:
        check_file_names(list(files))
        return files

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name!r} is no encoding; use one like cp1250 or shift_jis") from None
        return name and codecs.lookup(name).name

    @field_validator("locale")
    @classmethod
    def _is_a_locale(cls, name: str | None) -> str | None:
        if name is None:
            return None
        from babel import Locale, UnknownLocaleError

        try:
            return str(Locale.parse(name.replace("-", "_")))
        except (ValueError, UnknownLocaleError):
            raise ValueError(f"{name!r} is no locale; use one like en_US or de_DE") from None
