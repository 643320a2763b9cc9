"""Picks the embedded model for talk in one language, when the user has named none."""

import time
from contextlib import suppress
from pathlib import Path

from agent.core.errors import ModelError
from agent.core.events import Emit, warning
from agent.core.paths import cache_folder
from agent.models import downloads
from agent.models.catalog import Entry, catalog
from agent.models.engine import running_engines, stop_if_idle

_SECONDS_BETWEEN_TRIES = 24 * 3600
_warned: set[Path] = set()


def model_for(language: str, emit: Emit) -> str | None:
    """None is the default. A language's model that is loaded stays for the other languages."""
    entry = next((each for each in catalog() if language in each.languages), None)
    if entry and (downloads.stored_path(entry) or _fetch(entry, language, emit)):
        return entry.name
    loaded = {Path(each.model) for each in running_engines()}
    return next(
        (e.name for e in catalog() if e.languages and downloads.stored_path(e) in loaded), None
    )


def stop_others(model: Path) -> None:
    """Of the models that are picked unasked, one is in memory at a time."""
    for engine in running_engines():
        picked = (downloads.stored_path(e) for e in catalog() if e.default or e.languages)
        if Path(engine.model) != model and Path(engine.model) in picked:
            stop_if_idle(engine)


def _fetch(entry: Entry, language: str, emit: Emit) -> bool:
    """A failure is remembered for a day, so that each turn does not wait for the hub."""
    failure, cause = cache_folder() / "models" / f"{entry.name}.failed", ""
    with suppress(OSError):
        if time.time() - failure.stat().st_mtime < _SECONDS_BETWEEN_TRIES:
            cause = failure.read_text("utf-8")
    if not cause:
        try:
            return bool(downloads.obtain(entry.name, emit))
        except ModelError as error:
            cause = str(error).partition("; ")[0]
        with suppress(OSError):
            failure.parent.mkdir(parents=True, exist_ok=True)
            failure.write_text(cause, "utf-8")
    if failure not in _warned:
        _warned.add(failure)
        fix = f"to try again, run `agentsm models pull {entry.name}`"
        emit(warning(f"using the default model, which is poor at {language}, since {cause}; {fix}"))
    return False
