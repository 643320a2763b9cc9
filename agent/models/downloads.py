"""Turns a local model's name into a GGUF file, downloading and converting it once."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from agent.core.errors import ModelError, UsageError
from agent.core.events import Emit, discard, event, warning
from agent.core.paths import cache_folder
from agent.core.text import one_line, size_text
from agent.models import hub
from agent.models.catalog import Entry, defaults, find_entry

_DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_SHARD_INDEX = "model.safetensors.index.json"


@dataclass(frozen=True)
class LocalModel:
    name: str
    path: Path
    template: str = ""  # a chat template to use in place of the model's own


def obtain(name: str | None, emit: Emit) -> LocalModel:
    """`name` is a catalog name, hub repo, GGUF file or model folder; None means the default."""
    try:
        if name is None:
            return _obtain_default(emit)
        if entry := find_entry(name):
            return _obtain_entry(entry, emit)
        if (path := Path(name).expanduser()).exists():
            return LocalModel(name, _from_disk(path, emit))
        return _obtain_entry(_entry_for_repo(name), emit)
    except OSError as error:
        raise ModelError(
            f"cannot store the model: {one_line(str(error))}; free some space, "
            "or set XDG_CACHE_HOME and HF_HOME to a writable folder"
        ) from error


def stored_path(entry: Entry) -> Path | None:
    """Where the entry's GGUF file is, if it is ready. Uses no network."""
    if entry.file.endswith(".gguf"):
        paths = [hub.cached(entry.repo, part) for part in _parts(entry.file)]
        return paths[0] if all(paths) else None
    converted = _converted_path(entry.repo.replace("/", "--"))
    return converted if converted.exists() else None


def stored_default() -> Entry | None:
    """A fallback is remembered by being on disk, so the hub is asked only once."""
    return next((entry for entry in defaults() if stored_path(entry)), None)


def _obtain_default(emit: Emit) -> LocalModel:
    if stored := stored_default():
        return _obtain_entry(stored, emit)
    refused: list[str] = []
    for entry in defaults():
        try:
            hub.size(entry.repo, entry.file)
        except hub.NotServedError:
            refused.append(entry.repo)
            continue
        if refused:
            message = f"the hub does not serve {' or '.join(refused)}; using {entry.name}"
            emit(warning(message))
        return _obtain_entry(entry, emit)
    raise ModelError("the hub serves none of the default models; pass --model local:FILE.gguf")


def _obtain_entry(entry: Entry, emit: Emit) -> LocalModel:
    if not (path := stored_path(entry)):
        with _store_lock():
            path = stored_path(entry) or _download(entry, emit)
    return LocalModel(entry.name, path, entry.chat_template)


def _download(entry: Entry, emit: Emit) -> Path:
    if entry.file.endswith(".gguf"):
        return fetch_files(entry.repo, _parts(entry.file), emit)[0]

    from agent.models.convert import read_description

    hub.size(entry.repo, entry.file)  # a refusal is reported as one
    for name in _DESCRIPTION_FILES:
        folder = hub.fetch(entry.repo, name, discard).parent
    read_description(folder)  # refuses another family before its weights are downloaded
    if "chat_template.jinja" in hub.listing(entry.repo):
        hub.fetch(entry.repo, "chat_template.jinja", discard)
    fetch_files(entry.repo, _shards(entry), emit)
    return _convert(folder, _converted_path(entry.repo.replace("/", "--")), emit)


def _parts(file: str) -> list[str]:
    """A large GGUF comes in parts. The engine gets the first, and finds the others by name."""
    if not (found := _PART.search(file)):
        return [file]
    stem, count = file[: found.start()], max(1, int(found[1]))
    return [f"{stem}-{number:05}-of-{found[1]}.gguf" for number in range(1, count + 1)]


def _shards(entry: Entry) -> list[str]:
    if entry.file != _SHARD_INDEX:
        return [entry.file]
    index = json.loads(hub.fetch(entry.repo, entry.file, discard).read_bytes())
    return sorted(set(index["weight_map"].values()))


def fetch_files(repo: str, files: list[str], emit: Emit) -> list[Path]:
    if missing := [file for file in files if not hub.cached(repo, file)]:
        size = sum(hub.size(repo, file) for file in missing)
        message = f"downloading {repo} ({size_text(size)}), once"
        emit(event("download", repo=repo, bytes=size, message=message))
    return [hub.cached(repo, file) or hub.fetch(repo, file, emit) for file in files]


def _from_disk(path: Path, emit: Emit) -> Path:
    if path.is_file() and _PART.search(path.name):
        # Not resolved: in the hub's cache each part is a link to a file of another name.
        parts = [path.absolute().with_name(name) for name in _parts(path.name)]
        if missing := [each for each in parts if not each.is_file()]:
            raise UsageError(f"{missing[0]} is missing; put all {len(parts)} parts in one folder")
        return parts[0]
    path = path.resolve()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise UsageError(f"{path} is not a GGUF file; name one, or a model folder")
        return path
    if gguf_name := _pick_gguf([each.name for each in path.iterdir()], str(path)):
        return _from_disk(path / gguf_name, emit)
    shards = sorted(path.glob("*.safetensors"))
    if not shards:
        raise UsageError(f"{path} holds no GGUF or safetensors file; name a model folder")
    stamp = repr([(str(shard), shard.stat().st_mtime_ns) for shard in shards])
    target = _converted_path(f"{path.name}-{hashlib.sha256(stamp.encode()).hexdigest()[:12]}")
    if target.exists():
        return target
    with _store_lock():
        return target if target.exists() else _convert(path, target, emit)


def _entry_for_repo(name: str) -> Entry:
    unknown = UsageError(
        f"local:{name} is not a catalog name, hub repo, file or folder; see `agentsm models list`"
    )
    parts = name.split("/", 2)
    if len(parts) == 3 and name.endswith(".gguf") and name[0].isalnum():
        return Entry(name, "/".join(parts[:2]), parts[2])
    if len(parts) != 2 or not name[0].isalnum():
        raise unknown
    # The listing needs the network, so its answer is kept for offline use.
    remembered = cache_folder() / "models" / f"{name.replace('/', '--')}.choice"
    if remembered.exists() and (file := remembered.read_text("utf-8")):
        return Entry(name, name, file)
    listing = hub.listing(name)
    weights = _SHARD_INDEX if _SHARD_INDEX in listing else "model.safetensors"
    file = _pick_gguf(listing, name) or weights
    if file not in listing:
        raise UsageError(f"{name} holds no GGUF file or model.safetensors; name a GGUF repo")
    remembered.parent.mkdir(parents=True, exist_ok=True)
    remembered.write_text(file, "utf-8")
    return Entry(name, name, file)


def _pick_gguf(names: list[str], place: str) -> str | None:
    found = sorted({_parts(name)[0] for name in names if name.endswith(".gguf")})
    preferred = [
        name for name in found if _PART.sub(".gguf", name).lower().endswith("q4_k_m.gguf")
    ] or found
    if len(preferred) > 1:
        raise UsageError(
            f"{place} holds several GGUF files; name one, as in local:{place}/{preferred[0]}"
        )
    return preferred[0] if preferred else None


def _convert(folder: Path, target: Path, emit: Emit) -> Path:
    from agent.models.convert import convert

    def report(done: int, total: int) -> None:
        emit(event("progress", task="converting to GGUF", done=done, total=total))

    # Renamed only when whole, so an interrupted conversion is never taken for a model.
    partial = target.with_suffix(".partial")
    try:
        convert(folder, partial, report)
        return partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _converted_path(stem: str) -> Path:
    return cache_folder() / "models" / f"{stem}.q4_0.gguf"


def _store_lock() -> FileLock:
    folder = cache_folder() / "models"
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")
