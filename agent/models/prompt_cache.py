"""Keeps on disk what the engine has read of constant prompts, so that each is read only once."""

import secrets
from contextlib import suppress
from pathlib import Path

from agent.core.errors import ModelError
from agent.core.text import sha256_of
from agent.models.engine import prompt_folder
from agent.models.engine_client import EngineClient

MAX_BYTES = 1 << 30
_START = 1500  # characters
CONVERSATION_SLOT = 4  # those below it are for samples


def load_prompt(client: EngineClient, prompt: str) -> None:
    """Leaves `prompt` in slot 0. If the disk fails, the engine just reads it with the request."""
    family, own = (
        sha256_of(f"{client.engine.folder.name}\n{text}")[:16] for text in (prompt[:_START], prompt)
    )
    name = f"{family}-{own}"
    loaded, mark = client.engine.folder / "loaded", f"{client.engine.pid} {name}"
    with suppress(OSError, ModelError):
        if loaded.exists() and loaded.read_text() == mark:
            return
        loaded.unlink(missing_ok=True)  # the run may be cancelled before the next is loaded
        # All slots share one context, and whatever is left in it slows every later token.
        for slot in range(CONVERSATION_SLOT):
            client.post(f"slots/{slot}?action=erase")
        path = prompt_folder() / name
        if not _restore(client, path):
            # One that starts alike, as for another game's actions, leaves only the rest to read.
            if alike := next(path.parent.glob(f"{family}-{'?' * len(own)}"), None):
                _restore(client, alike)
            _read_and_save(client, prompt, path)
        loaded.write_text(mark)


def forget_loaded_prompt(client: EngineClient) -> None:
    """Call it before any other request, which may take slot 0."""
    with suppress(OSError):
        (client.engine.folder / "loaded").unlink()


def _restore(client: EngineClient, path: Path) -> bool:
    if not path.exists():
        return False
    try:
        client.post("slots/0?action=restore", filename=path.name)
    except ModelError:  # damaged
        return False
    path.touch()
    return True


def _read_and_save(client: EngineClient, prompt: str, path: Path) -> None:
    read = client.post("completion", prompt=prompt, n_predict=0, id_slot=0)
    partial = path.with_suffix(f".{secrets.token_hex(4)}")
    try:
        saved = client.post("slots/0?action=save", filename=partial.name)
        # Another process may have used the slot meanwhile, and its text must not be kept.
        if saved["n_saved"] == read["tokens_evaluated"]:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _drop_least_used(path.parent)


def _drop_least_used(folder: Path) -> None:
    room = MAX_BYTES
    for path in sorted(folder.iterdir(), key=lambda each: each.stat().st_mtime, reverse=True):
        room -= path.stat().st_size
        if room < 0:
            path.unlink()
