"""Makes a document easier for a model to read, and gives its values back as they are printed."""

import re
from typing import Any

from agent.checks.grounding import Grounded
from agent.checks.placing import Path
from agent.data.documents.values import Values

_THEN_AN_ID = re.compile(
    r"(\D{4,}?) ?\((?!(?:19|20)\d\d\))[A-Z.: -]{0,12}\d{4,}[-A-Z\d ]{0,12}\)", re.IGNORECASE
)


def without_shouting(document: str) -> str:
    """A till prints in capitals, which cost more tokens, and which small models misread."""
    if 4 * sum(map(str.islower, document)) >= sum(map(str.isupper, document)):
        return document
    return re.sub(r"\b[^\W\d_]{2,}\b", lambda word: word[0].capitalize(), document)


def as_printed(answer: Any, grounding: Grounded, was_calmed: bool) -> Any:
    """Changes only values that must be found, so a choice keeps the schema's spelling."""
    texts = {
        path for path, value, parts in grounding.fields(answer) if parts and isinstance(value, str)
    }

    def changed(value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return {key: changed(each, (*path, key)) for key, each in value.items()}
        if isinstance(value, list):
            return [changed(each, (*path, n)) for n, each in enumerate(value)]
        return _printed(value, path, grounding.values, was_calmed) if path in texts else value

    return changed(answer, ())


def _printed(value: str, path: Path, values: Values, was_calmed: bool) -> str:
    if not (places := values.find(value)):
        return value
    start, end, _ = places[0]
    if was_calmed:
        printed = " ".join(values.text[start:end].split())
        value = printed if printed.casefold() == value.casefold() else value.upper()
    # A letterhead has a registration number after the name, and small models copy both.
    is_an_item = any(isinstance(step, int) for step in path)
    starts_a_line = values.line(values.line_at(start)).start == start
    name = starts_a_line and not is_an_item and len(value) < 200 and _THEN_AN_ID.fullmatch(value)
    return name[1] if name else value
