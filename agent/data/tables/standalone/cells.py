"""Each function here makes the reader of one kind of cell. An empty result is a gap."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

Reader = Callable[[str], str]


def number(point: str = ".", unit: str = "", gaps: tuple[str, ...] = ()) -> Reader:
    group = r"[,' \xa0\u202f\u2019]" if point == "." else r"[.' \xa0\u202f\u2019]"
    whole = rf"\d*|[1-9]\d?\d?(?:(?:,\d\d)+,\d\d\d|(?:{group}\d\d\d)+)"
    form = re.compile(rf"([-+\u2212]?)\s*({whole})(?:[{point}](\d+))?([eE][-+]\d+)?", re.ASCII)

    def read(cell: str) -> str:
        if cell.replace(point, "", 1).isdecimal() and cell.isascii():
            return cell.replace(point, ".")
        if not cell.strip() or cell.strip() in gaps:
            return ""
        bare = cell.replace(unit, "", 1).strip()
        bare = re.sub(r"^\((.+?)\s*\)$|^(.+[.,]\d+)-$", r"-\1\2", bare)  # as accounts mark a loss
        if not (found := form.fullmatch(bare)) or not (found[2] or found[3]):
            raise ValueError(f"{cell!r} is not a number like 1250{point}50")
        sign, digits = "-" if found[1].strip("+") else "", re.sub(r"\D", "", found[2])
        return f"{sign}{digits}{f'.{found[3]}' if found[3] else ''}{found[4] or ''}"

    return read


def date(form: str = "", gaps: tuple[str, ...] = ()) -> Reader:
    @lru_cache(maxsize=1 << 14)
    def read(cell: str) -> str:
        if not (cell := cell.strip()) or cell in gaps:
            return ""
        try:
            moment = datetime.strptime(cell, form) if form else datetime.fromisoformat(cell)
        except ValueError:
            raise ValueError(f"{cell!r} is not a date like {form or 'YYYY-MM-DD'}") from None
        return str(moment if ":" in cell else moment.date())

    return read


def first_number(point: str = ".", gaps: tuple[str, ...] | None = None) -> Reader:
    """For a cell that has more than its number, as in `12 (3)`, `4th` or `1:02.5`."""
    plain = number(point)

    def read(cell: str) -> str:
        pattern = r"[=~#$€£¥]?([-+\u2212]?\d(?:[\d.,:]*\d)?)\.?(?:[\s(\[*†%°].*|[^\d\W]+\.?)?"
        found = re.fullmatch(pattern, cell.strip(), re.DOTALL)
        parts = []
        with suppress(ValueError):
            parts = [float(plain(part)) for part in found[1].split(":")] if found else []
        if not parts and gaps is not None and cell.strip() not in ("", *gaps):
            raise ValueError(f"{cell!r} does not start with a number")
        return str(sum(part * 60**n for n, part in enumerate(reversed(parts)))) if parts else ""

    return read
