"""Small text helpers."""

import hashlib
import json
import re

# Control characters but tab and newline, bidi overrides, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROL_TOKEN = re.compile(r"<(?=\|\w+\|>)")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    """Lossless, so that outputs which differ only in invalid bytes still differ."""
    return data.decode("utf-8", "surrogateescape")


def sha256_of(text: str) -> str:
    """The same as of the file that held it."""
    escaped = re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", text)  # no file gives these
    return hashlib.sha256(encode(escaped)).hexdigest()


def readable_json(value: object) -> str:
    """Bytes that were not UTF-8 become JSON escapes, and all other text stays readable."""
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()


def printable(text: str) -> str:
    """Spells out whatever a terminal would act on."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def without_control_tokens(text: str) -> str:
    """Open servers read `<|im_end|>` in a message as the end of it, so such text is split."""
    return _CONTROL_TOKEN.sub("<\u200b", text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit} more characters)"


def one_line(text: str, limit: int = 300) -> str:
    return clip(" ".join(text.split()), limit)


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def as_output(result: str) -> str:
    """A result as it reaches stdout or a check."""
    return result + "\n" if result and not result.endswith("\n") else result
