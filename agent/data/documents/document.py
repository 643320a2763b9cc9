"""The text of a document, and where in its file each part of that text stands."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple


class Page(NamedTuple):
    start: int  # in the document's text
    label: (
        str | None
    )  # "2" in a PDF, "invoice.pdf 2" in an attachment, None where there are no pages


@dataclass(frozen=True)
class Document:
    text: str  # in Unicode's NFC, with \n for each line end
    pages: tuple[Page, ...] = ()

    def page_at(self, place: int) -> str | None:
        after = bisect_right(self.pages, place, key=lambda page: page.start)
        return self.pages[after - 1].label if after else None
