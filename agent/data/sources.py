"""A file, a pipe or a text that a task is given. It stays on disk, and is read anew each time."""

import base64
import codecs
import gzip
import hashlib
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from agent.core.errors import UsageError
from agent.core.protocols import Stream
from agent.core.text import decode, encode
from agent.data.destinations import refuse_destination
from agent.data.files import MAX_MIB

_MIB = 1 << 20
_GZIP = b"\x1f\x8b"
# Among all code pages, short files are often misread.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp949"]


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes | Path
    is_text: bool = False  # given as a string, and so not in need of decoding
    spool: IO[bytes] | None = None  # holds a pipe's data, and deletes it when it is dropped
    given_encoding: str | None = None
    folder: Path | None = None  # the one that the user named, if it was found in one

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

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def sha256(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()

    @cached_property
    def is_zipped(self) -> bool:
        return self.start(2) == _GZIP

    @cached_property
    def encoding(self) -> str:
        if self.is_text or self.given_encoding:
            name = codecs.lookup("utf-8" if self.is_text else str(self.given_encoding)).name
        else:
            import charset_normalizer

            sample = next((p for p in self._pieces() if not p.isascii() or b"\0" in p), b"")
            found = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=0.5)
            # Valid UTF-8 is no accident, but a short text in it may rank below its own mojibake.
            texts = [each for each in found if "\0" not in str(each)]
            if not (best := max(texts, key=lambda each: each.encoding == "utf_8", default=None)):
                raise UsageError(
                    f"{self.name} is binary, or in an unusual encoding; name it with --encoding"
                )
            name = codecs.lookup(best.encoding).name
        return "utf-8-sig" if name == "utf-8" else name

    def _pieces(self) -> Iterator[bytes]:
        """Unzipped, and cut between characters."""
        with self.open() as raw:
            file: Any = gzip.GzipFile(fileobj=raw) if self.is_zipped else raw
            try:
                while piece := file.read(_MIB):
                    yield piece if b"\0" in piece else piece + file.readline(_MIB)
            except (OSError, EOFError, zlib.error) as error:
                raise UsageError(f"cannot read {self.name} ({error}); check the file") from None

    def texts(self) -> Iterator[str]:
        """In pieces, with plain line ends."""
        decoder = codecs.getincrementaldecoder(self.encoding)(
            "surrogateescape" if self.is_text else "strict"
        )
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        try:
            yield from map(lines.decode, self._pieces())
            yield lines.decode(b"", final=True)
        except UnicodeError:
            raise self.not_decodable() from None

    def not_decodable(self) -> UsageError:
        name = self.encoding.removesuffix("-sig")
        return UsageError(f"{self.name} is not all in {name}; name its encoding with --encoding")

    def for_programs(self) -> tuple[str, Stream | None]:
        """All of its text; or if it is large, lines from its start, and a stream of it all."""
        if self.is_text and isinstance(self.content, bytes):
            return decode(self.content), None
        size = 0
        for piece in self.texts():
            if (size := size + len(piece)) > MAX_MIB * _MIB:
                start = next(self.texts())
                return start[: start.rfind("\n") + 1] or start, lambda: map(encode, self.texts())
        return "".join(self.texts()), None


def source_of_text(text: str, name: str = "the data") -> Source:
    try:
        return Source(name, encode(text), is_text=True)
    except UnicodeEncodeError:
        raise UsageError(f"{name} holds half of a surrogate pair; pass valid text") from None


def sources_of_files(files: Mapping[str, Any], encoding: str | None = None) -> list[Source]:
    """Files that came inside a request: each is text, or {"base64": …}."""
    sources = []
    for name, content in files.items():
        if isinstance(content, str):
            sources.append(source_of_text(content, name))
            continue
        try:
            data = base64.b64decode("".join(content["base64"].split()), validate=True)
        except (ValueError, KeyError):
            raise UsageError(f'{name} is neither text nor {{"base64": …}}; correct it') from None
        sources.append(Source(name, data, given_encoding=encoding))
    return sources


def source_of(given: Path | IO[bytes], encoding: str | None = None) -> Source:
    is_path = isinstance(given, Path)
    name = str(given) if is_path else str(getattr(given, "name", "stdin")).strip("<>")
    refuse_destination(given, name)
    if not isinstance(given, Path):
        return _of_pipe(given, name, encoding)
    with (source := Source(name, given, given_encoding=encoding)).open() as file:
        return source if given.is_file() else _of_pipe(file, name, encoding)


def _of_pipe(pipe: IO[bytes], name: str, encoding: str | None) -> Source:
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
    return Source(name, Path(spool.name), spool=spool, given_encoding=encoding)


def to_store(sources: Sequence[Source]) -> dict[str, Any]:
    """What a resumed run finds them by. A file is read again, and a large pipe is not kept."""
    if len(sources) > 1 or sources[0].folder:
        files = [[_lasting_path(each), _stamp(Path(each.path))] for each in sources]
        given = (str(s.folder.absolute()) if s.folder else _lasting_path(s) for s in sources)
        return {"data": None, "data_files": [*dict.fromkeys(given)], "data_stamps": files}
    [source] = sources
    stamp = _stamp(Path(source.path)) if source.path else None
    if stamp and (not source.spool or stamp[0] > MAX_MIB * _MIB):
        return {"data": None, "data_file": _lasting_path(source), "data_stamp": stamp}
    named = {"data_name": source.name} if source.path else {}
    return {"data": decode(source.start(-1)), "data_is_text": source.is_text} | named


def _lasting_path(source: Source) -> str | None:
    return None if source.spool else str(Path(source.path).absolute())


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def from_store(request: Mapping[str, Any]) -> list[Path | IO[bytes]]:
    """Nothing if the request's own fields are all there was."""
    if "data_files" in request:
        for each in request["data_stamps"]:
            _unchanged(*each)
        return [*map(Path, request["data_files"])]
    if "data_stamp" in request:
        return [_unchanged(request["data_file"], request["data_stamp"])]
    if request.get("data_is_text", True):
        return []
    kept = io.BytesIO(encode(request["data"]))
    kept.name = request.get("data_name", "stdin")  # its suffix tells its format
    return [kept]


def _unchanged(name: str | None, stamp: list[int]) -> Path:
    if not name:
        raise UsageError("its piped data was not kept; start the run again")
    if (path := Path(name)).exists() and _stamp(path) != stamp:
        raise UsageError(f"{path} has changed since the run began; start the run again")
    return path
