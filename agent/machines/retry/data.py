"""The data of `retry --input`. It stays on disk, and is read anew by all that need it."""

import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from agent.core.errors import UsageError
from agent.core.protocols import Stream
from agent.core.text import decode, encode
from agent.machines.shared.files import MAX_MIB

_MIB = 1 << 20
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class TaskData:
    name: str
    content: bytes | Path
    is_text: bool = False  # given as a string, and so not in need of decoding
    spool: IO[bytes] | None = None  # holds a pipe's data, and deletes it when it is dropped

    @property
    def path(self) -> str:
        return str(self.content) if isinstance(self.content, Path) else ""

    def open(self) -> IO[bytes]:
        """The bytes as they are."""
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        try:
            return self.content.open("rb")
        except OSError as error:
            raise UsageError(f"cannot read {self.name}: {error.strerror}; check the path") from None

    def for_programs(self) -> tuple[str, Stream | None]:
        """All of its text; or if it is large, lines from its start, and a stream of it all."""
        if self.is_text and isinstance(self.content, bytes):
            return decode(self.content), None
        size = 0
        for piece in self._text():
            if (size := size + len(piece)) > MAX_MIB * _MIB:
                start = decode(next(self._text()))
                return start[: start.rfind("\n") + 1] or start, self._text
        return decode(b"".join(self._text())), None

    def _text(self) -> Iterator[bytes]:
        """Unzipped, with no byte-order mark, and with plain line ends."""
        with self.open() as raw:
            is_zipped = raw.read(2) == _GZIP
            raw.seek(0)
            source: Any = gzip.GzipFile(fileobj=raw) if is_zipped else raw
            line = 1
            try:
                with io.TextIOWrapper(source, "utf-8-sig", "surrogateescape") as text:
                    while piece := text.read(_MIB):
                        if "\0" in piece:
                            raise UsageError(
                                f"{self.name} is UTF-16 or binary; save it as UTF-8 text"
                            )
                        yield piece.encode()
                        line += piece.count("\n")
            except UnicodeEncodeError as error:
                line += error.object.count("\n", 0, error.start)
                raise UsageError(
                    f"{self.name} line {line} is not UTF-8; save the file as UTF-8"
                ) from None
            except (OSError, EOFError, zlib.error) as error:
                raise UsageError(f"cannot read {self.name} ({error}); check the file") from None

    def to_store(self) -> dict[str, Any]:
        """What a resumed run finds it by. A large pipe's data is not kept."""
        if isinstance(self.content, Path):
            status = self.content.stat()
            if status.st_size > (MAX_MIB if self.spool else 1) * _MIB:
                path = None if self.spool else str(self.content.absolute())
                return {"data": None, "data_file": path, "data_stamp": _stamp(self.content)}
        named = {"data_name": self.name} if self.path and not self.spool else {}
        with self.open() as file:
            return {"data": decode(file.read()), "data_is_text": self.is_text} | named


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def data_of_text(text: str) -> TaskData:
    try:
        return TaskData("the data", encode(text), is_text=True)
    except UnicodeEncodeError:
        raise UsageError("the data holds half of a surrogate pair; pass valid text") from None


def data_of(given: str | Path | IO[bytes] | None) -> TaskData | None:
    if given is None or isinstance(given, str):
        return None if given is None else data_of_text(given)
    if not isinstance(given, Path):
        return _data_of_pipe(given, str(getattr(given, "name", "stdin")).strip("<>"))
    with (data := TaskData(str(given), given)).open() as file:
        return data if given.is_file() else _data_of_pipe(file, str(given))


def _data_of_pipe(pipe: IO[bytes], name: str) -> TaskData:
    """A pipe can be read only once, and there may be many attempts."""
    spool = tempfile.NamedTemporaryFile(prefix="agentsm-")  # noqa: SIM115
    try:
        shutil.copyfileobj(pipe, spool)
        spool.flush()
    except OSError as error:
        raise UsageError(
            f"cannot keep {name} in {tempfile.gettempdir()}: {error.strerror}; "
            "pass a file, or set TMPDIR"
        ) from None
    return TaskData(name, Path(spool.name), spool=spool)


def stored_data(request: Mapping[str, Any]) -> Path | IO[bytes] | None:
    """None if the request's own `data` is all there was."""
    if "data_stamp" not in request:
        if request.get("data_is_text", True):
            return None
        kept = io.BytesIO(encode(request["data"]))
        # Its suffix tells what kind of document it is.
        kept.name = request.get("data_name", "stdin")
        return kept
    if not request["data_file"]:
        raise UsageError("its piped data was too large to keep; start the run again")
    path = Path(request["data_file"])
    if path.exists() and _stamp(path) != request["data_stamp"]:
        raise UsageError(f"{path} has changed since the run began; start the run again")
    return path
