"""Any other kind, in gzip."""

import gzip
import zlib
from dataclasses import replace
from io import BytesIO

from agent.data.documents.readers.part import MAX_BYTES, Content, Part, Tick


def read(part: Part, tick: Tick) -> Content:
    try:
        data = gzip.GzipFile(fileobj=BytesIO(part.data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise part.damaged("gzip file") from None
    if len(data) > MAX_BYTES:
        raise part.past(f"is larger than {MAX_BYTES >> 20} MiB when unzipped")
    yield replace(part, data=data, name=part.name.removesuffix(".gz"), is_attached=False)
