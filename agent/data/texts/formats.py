"""The kinds of text that scripts read: how each is read, shown to a model, and varied.

A format is a guess. It shapes prompts and probes, and never accepts or rejects a script.
"""

import csv
import io
import json
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar
from xml.etree import ElementTree

from agent.data.texts.previews import preview

NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,11})(?:\.\d{1,12})?")
_KEY = re.compile(r"(?i)(^|[_ ])(id|zip|code)$")  # digits in one file, and not in the next
ACCESS_LOG = (
    r'(?P<ip>\S+) \S+ (?P<user>\S+) \[(?P<time>.*?)\] "(?P<method>\S+) (?P<path>\S+).*?" '
    r"(?P<status>\d+) (?P<size>\S+)"
)

# Gets a field's name and its value as text, and returns the new value.
Change = Callable[[str, str], str]


@dataclass(frozen=True)
class Lines:
    """Plain text, and the base of the other formats."""

    kind: ClassVar[str] = "text"
    variable: ClassVar[str] = "lines"
    imports: ClassVar[tuple[str, ...]] = ()
    open_options: ClassVar[str] = ""
    has_fields: ClassVar[bool] = False  # whose text may hold any character

    def code(self, target: str, file: str) -> list[str]:
        """Statements that read `file` into `target`."""
        return [f"{target} = {file}.read().splitlines()"]

    def parse(self, text: str) -> Any:
        """What `code` reads."""
        return text.splitlines()

    def notes(self, name: str, texts: list[str]) -> Iterator[str]:
        """Comments on what `name` holds. The first text is the one to show."""
        yield f"{name} = {preview(self.parse(texts[0]), most=8)}"

    def with_values(self, text: str, change: Change) -> str:
        return re.sub(
            rf"(?<![^\s,;|=]){NUMBER.pattern}(?![^\s,;|])", lambda found: change("", found[0]), text
        )

    def with_records(self, text: str, change: Callable[[list[Any]], list[Any]]) -> str:
        return "".join(f"{line}\n" for line in change(text.splitlines()))


@dataclass(frozen=True)
class Log(Lines):
    """A record on each line, with fields that are known by their position."""

    kind = "log"
    separator: str | None = None

    def code(self, target: str, file: str) -> list[str]:
        return [f"{target} = [line.strip() for line in {file} if line.strip()]"]

    def parse(self, text: str) -> Any:
        return [line.strip() for line in text.splitlines() if line.strip()]

    def notes(self, name: str, texts: list[str]) -> Iterator[str]:
        lines = self.parse(texts[0])
        yield f"{name} = {preview(lines)}"
        if lines:
            fields = lines[0].split(self.separator)[:14]
            split = f"split({json.dumps(self.separator) if self.separator else ''})"
            places = ", ".join(f"[{n}] {preview(field)}" for n, field in enumerate(fields))
            yield f"{name}[0].{split} has {places}"


@dataclass(frozen=True)
class AccessLog(Lines):
    """A web server's Common or Combined Log Format."""

    kind = "log"
    variable = "requests"
    imports = ("import re",)

    def code(self, target: str, file: str) -> list[str]:
        return [
            f"pattern = re.compile(r'{ACCESS_LOG}')",
            f"{target} = [match.groupdict() for match in map(pattern.match, {file}) if match]",
        ]

    def parse(self, text: str) -> Any:
        matches = (re.match(ACCESS_LOG, line[:2000]) for line in text.splitlines())
        return [match.groupdict() for match in matches if match]

    def notes(self, name: str, texts: list[str]) -> Iterator[str]:
        yield f"{name} = {preview(self.parse(texts[0]), most=2)}"
        yield from _type_notes([row for text in texts for row in self.parse(text)])

    def with_values(self, text: str, change: Change) -> str:
        return text  # a status or a size has no decimals or sign


@dataclass(frozen=True)
class PairLog(Lines):
    """Lines of key=value pairs."""

    kind = "log"
    variable = "entries"
    imports = ("import shlex",)

    def code(self, target: str, file: str) -> list[str]:
        entry = 'dict(pair.split("=", 1) for pair in shlex.split(line))'
        return [f"{target} = [{entry} for line in {file} if line.strip()]"]

    def parse(self, text: str) -> Any:
        lines = (line for line in text.splitlines() if line.strip())
        return [dict(pair.split("=", 1) for pair in shlex.split(line)) for line in lines]

    def notes(self, name: str, texts: list[str]) -> Iterator[str]:
        yield f"{name} = {preview(self.parse(texts[0]))}"
        rows = [row for text in texts for row in self.parse(text)]
        yield from _type_notes(rows)
        yield from _key_notes(rows)


@dataclass(frozen=True)
class Table(Lines):
    kind = "table"
    has_fields = True
    variable = "rows"
    imports = ("import csv",)
    open_options = ', newline=""'

    delimiter: str = ","
    has_header: bool = True

    @property
    def dialect(self) -> str:
        return "" if self.delimiter == "," else f", delimiter={json.dumps(self.delimiter)}"

    def code(self, target: str, file: str) -> list[str]:
        if not self.has_header:
            return [f"{target} = [row for row in csv.reader({file}{self.dialect}) if row]"]
        return [f"reader = csv.DictReader({file}{self.dialect})", f"{target} = list(reader)"]

    def cells(self, text: str) -> list[list[str]]:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=self.delimiter)
        return [row for row in rows if row]

    def header(self, text: str) -> list[str]:
        return next(iter(self.cells(text)), []) if self.has_header else []

    def parse(self, text: str) -> Any:
        header, rows = self.header(text), self.cells(text)
        return [dict(zip(header, row, strict=False)) for row in rows[1:]] if header else rows

    def notes(self, name: str, texts: list[str]) -> Iterator[str]:
        yield f"{name} = {preview(self.parse(texts[0]))}"
        if header := self.header(texts[0]):
            rows = [row for text in texts for row in self.parse(text)]
            yield from _type_notes([{k: row[k] for k in header if k in row} for row in rows])
            if len({frozenset(self.header(text)) for text in texts}) > 1:
                yield "Other files have other columns."

    def with_values(self, text: str, change: Change) -> str:
        names = dict(enumerate(self.header(text)))
        return self.with_records(
            text,
            lambda rows: [
                [change(names.get(n, str(n)), cell) for n, cell in enumerate(row)] for row in rows
            ],
        )

    def with_records(self, text: str, change: Callable[[list[Any]], list[Any]]) -> str:
        rows, written = self.cells(text), io.StringIO()
        writer = csv.writer(written, delimiter=self.delimiter, lineterminator="\n")
        start = 1 if self.has_header else 0
        writer.writerows(rows[:start] + change(rows[start:]))
        return written.getvalue()


@dataclass(frozen=True)
class Json(Lines):
    kind = "json"
    has_fields = True
    variable = "data"
    imports = ("import json",)

    def code(self, target: str, file: str) -> list[str]:
        return [f"{target} = json.load({file})"]

    def parse(self, text: str) -> Any:
        return json.loads(text)

    def write(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False) + "\n"

    def notes(self, name: str, texts: list[str]) -> Iterator[str]:
        values = [self.parse(text) for text in texts]
        yield f"{name} = {preview(values[0])}"
        yield from _key_notes([row for each in values if isinstance(each, list) for row in each])

    def with_values(self, text: str, change: Change) -> str:
        def changed(name: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {key: changed(key, each) for key, each in value.items()}
            if isinstance(value, list):
                return [changed(name, each) for each in value]
            if type(value) in (int, float):
                return json.loads(change(name, json.dumps(value)) or "null")
            return change(name, value) if isinstance(value, str) else value

        return self.write(changed("", self.parse(text)))

    def with_records(self, text: str, change: Callable[[list[Any]], list[Any]]) -> str:
        def changed(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: changed(each) for key, each in value.items()}
            return change(value) if isinstance(value, list) else value

        return self.write(changed(self.parse(text)))


@dataclass(frozen=True)
class JsonLines(Json):
    variable = "records"

    def code(self, target: str, file: str) -> list[str]:
        return [f"{target} = [json.loads(line) for line in {file} if line.strip()]"]

    def parse(self, text: str) -> Any:
        return [json.loads(line) for line in text.split("\n") if line.strip()]

    def write(self, value: Any) -> str:
        return "".join(Json().write(record) for record in value)


@dataclass(frozen=True)
class Xml(Lines):
    kind = "xml"
    has_fields = True
    variable = "root"
    imports = ("import xml.etree.ElementTree as ET",)

    def code(self, target: str, file: str) -> list[str]:
        return [f"{target} = ET.parse({file}).getroot()"]

    def parse(self, text: str) -> Any:
        return ElementTree.fromstring(text)

    def notes(self, name: str, texts: list[str]) -> Iterator[str]:
        """How to reach each attribute and text, with its first value."""
        reached: dict[str, dict[str, str]] = {}
        for root in map(self.parse, texts):
            for node in root.iter():
                leaves = [child for child in node if (child.text or "").strip()]
                ways = {f"get({key!r})": value for key, value in node.attrib.items()}
                ways |= {f"findtext({child.tag!r})": child.text for child in leaves}
                ways |= {f"findall({child.tag!r})": "" for child in node if child not in leaves}
                reached[node.tag] = reached.get(node.tag, {}) | ways | reached.get(node.tag, {})
        for tag, ways in [(tag, ways) for tag, ways in reached.items() if ways][:8]:
            shown = (
                f".{way} = {preview(value)}" if value else f".{way}" for way, value in ways.items()
            )
            yield f"each node of {name}.iter({tag!r}) has {', '.join(list(shown)[:10])}"

    def with_values(self, text: str, change: Change) -> str:
        root = self.parse(text)
        for node in root.iter():
            node.attrib = {key: change(key, value) for key, value in node.attrib.items()}
            if (node.text or "").strip():
                node.text = change(node.tag, node.text)
        return ElementTree.tostring(root, encoding="unicode")

    def with_records(self, text: str, change: Callable[[list[Any]], list[Any]]) -> str:
        root = self.parse(text)
        root[:] = change(list(root))
        return ElementTree.tostring(root, encoding="unicode")


def _type_notes(rows: list[dict[str, str]]) -> Iterator[str]:
    columns: dict[str, set[str]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, set()).add(value)
    numbers = []
    for name, values in list(columns.items())[:20]:
        gaps = values & {"", "-"}
        is_number = values - gaps and all(map(NUMBER.fullmatch, values - gaps))
        if is_number and not _KEY.search(name):
            kind = "float" if any("." in value for value in values) else "int"
            numbers.append(f"{name!r} needs {kind}()")
        if gaps:
            numbers.append(f"{name!r} may be {min(gaps)!r}")
    if numbers:
        yield f"All values are text: {', '.join(numbers)}."


def _key_notes(rows: list[Any]) -> Iterator[str]:
    records = [row for row in rows if isinstance(row, dict)]
    keys = list(dict.fromkeys(key for record in records for key in record))[:20]
    if optional := [key for key in keys if not all(key in record for record in records)]:
        yield f"Some have no {' or '.join(map(preview, optional))}."
