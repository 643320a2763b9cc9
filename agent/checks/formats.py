"""The `format`s of JSON Schema that are checked.

jsonschema alone takes anything with an @ for an email address, and skips most others unless some
further package happens to be installed.
"""

import re
from collections.abc import Callable
from datetime import datetime, time

from jsonschema import FormatChecker

_LABEL = r"(?!-)(?:[^\W_]|-){1,63}(?<!-)"
_HOST = rf"{_LABEL}(?:\.{_LABEL})*"
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_EMAIL = rf'(?:{_ATOM}(?:\.{_ATOM})*|"[^"\n]+")@(?:{_HOST}|\[[\w:.]+\])'
_REFERENCE = r'[^\s<>"{}|\\^`]*'
_URI = rf"[A-Za-z][A-Za-z0-9+.-]*:{_REFERENCE}"
_TIME = r"\d\d:\d\d:\d\d(?:\.\d+)?(?:[Zz]|[+-]\d\d:\d\d)?"  # a document may give no zone
_AMOUNT = r"\d+(?:\.\d+)?"
_DURATION = rf"-?P(?=.)(?:{_AMOUNT}[YMWD])*(?:T(?:{_AMOUNT}[HMS])+)?"

FORMATS = FormatChecker(["date", "ipv4", "ipv6", "regex", "uuid"])


def _add(names: str, pattern: str, parse: Callable[[str], object] = str) -> None:
    def fits(value: object) -> bool:
        if not isinstance(value, str):
            return True
        return bool(re.fullmatch(pattern, value)) and parse(value.upper()) is not None

    for name in names.split():
        FORMATS.checks(name, raises=ValueError)(fits)


_add("email idn-email", _EMAIL)
_add("hostname idn-hostname", rf"{_HOST}\.?")
_add("uri iri", _URI)
_add("uri-reference iri-reference", _REFERENCE)
_add("date-time", rf"\d{{4}}-\d\d-\d\d[Tt ]{_TIME}", datetime.fromisoformat)
_add("time", _TIME, time.fromisoformat)
_add("duration", _DURATION)
