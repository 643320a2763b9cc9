"""What a reader takes and gives."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from agent.core.errors import UsageError
from agent.core.text import one_line, printable

MAX_BYTES = 32 << 20
MAX_CHARACTERS = 2_000_000
MAX_UNZIPPED = 128 << 20
OCR = "run OCR on it, as with ocrmypdf"

Tick = Callable[[], object]


class Text(NamedTuple):
    text: str
    page: str | None = None


@dataclass(frozen=True)
class Part:
    """A file, a mail of an mbox, or an attachment."""

    data: bytes
    name: str  # its suffix hints at its kind
    title: str  # what an error calls it
    label: str | None = None  # where it is in the whole file
    media_type: str = ""
    charset: str | None = None  # as a mail declares it
    encoding: str | None = None  # as the user gave it
    is_attached: bool = False

    def inner(
        self,
        data: bytes,
        name: str,
        media_type: str = "",
        charset: str | None = None,
        *,
        is_attached: bool = True,
    ) -> "Part":
        name = printable(one_line(name, 255))
        label, title = f"{self.label}, {name}" if self.label else name, f"{name} in {self.title}"
        return Part(data, name, title, label, media_type, charset, self.encoding, is_attached)

    def unreadable(self, cause: str, fix: str) -> UsageError:
        return UsageError(f"{self.title} {cause}; {fix}")

    def damaged(self, kind: str) -> UsageError:
        return self.unreadable(f"is damaged, or is no {kind}", "get a new copy of it")

    def past(self, limit: str) -> UsageError:
        return self.unreadable(limit, "pass a part of it")

    def too_long(self) -> UsageError:
        return self.past(f"has over {MAX_CHARACTERS:,} characters")

    def unzipped(self) -> zipfile.ZipFile:
        try:
            archive = zipfile.ZipFile(BytesIO(self.data))
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            raise self.damaged("Office file") from None
        if sum(each.file_size for each in archive.infolist()) > MAX_UNZIPPED:
            raise self.past(f"is larger than {MAX_UNZIPPED >> 20} MiB when unzipped")
        return archive


Content = Iterator[Text | Part]
Reader = Callable[[Part, Tick], Content]
