"""An invitation, as iCalendar has it: what a calendar shows of each event, a field on each line."""

import re

from agent.data.documents.readers.decoding import decoded
from agent.data.documents.readers.part import Content, Part, Text, Tick

_SHOWN = {
    "SUMMARY": "Event",
    "DTSTART": "Start",
    "DTEND": "End",
    "DUE": "Due",
    "DURATION": "Duration",
    "RRULE": "Repeats",
    "EXDATE": "Except",
    "LOCATION": "Location",
    "ORGANIZER": "Organizer",
    "ATTENDEE": "Attendee",
    "STATUS": "Status",
    "URL": "Link",
    "DESCRIPTION": "Description",
    "COMMENT": "Comment",
}
_FIELD = re.compile(r'([\w-]++)((?:"[^"]*+"|[^":])*+):(.*)')


def read(part: Part, tick: Tick) -> Content:
    text = re.sub(r"\r\n?", "\n", decoded(part, part.data, part.charset))
    lines: list[str] = []
    inside: list[str] = []
    for line in re.sub(r"\n[ \t]", "", text).split("\n"):
        tick()
        if not (field := _FIELD.match(line)):
            continue
        name, about, value = field[1].upper(), field[2], field[3]
        if name == "BEGIN":
            inside.append(value.strip().upper())
        elif name == "END":
            del inside[-1:]
            lines += [""] if lines and lines[-1] and len(inside) == 1 else []
        elif inside[-1:] in (["VEVENT"], ["VTODO"], ["VJOURNAL"]):
            if name == "ATTACH" and "BASE64" in about.upper():
                raise part.unreadable("holds a file that cannot be read", "pass that file")
            if name in _SHOWN:
                lines.append(f"{_SHOWN[name]}: {_readable(name, about, value)}")
    yield Text("\n".join(lines))


def _readable(name: str, about: str, value: str) -> str:
    if name in ("DTSTART", "DTEND", "DUE", "EXDATE"):
        value = re.sub(r"\b(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", value)
        value = re.sub(r"T(\d\d)(\d\d)(\d\d)", r" \1:\2:\3", value).replace("Z", " UTC")
    value = re.sub(r"\\(.)", lambda found: "\n" if found[1] in "nN" else found[1], value)
    note = re.search(r'(?i);(?:CN|TZID)=(?:"([^"]*)"|([^;]*))', about)
    return re.sub("(?i)^mailto:", "", value) + (f" ({note[1] or note[2]})" if note else "")
