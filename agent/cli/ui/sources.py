"""Shows each extracted value beside the line of the document that it came from."""

import sys

from agent.core.outcome import Outcome
from agent.core.text import one_line, printable, readable_json

_MAX_ROWS = 60


def show_sources(outcome: Outcome) -> None:
    """On stderr, and only for a terminal."""
    if not (spans := outcome.details.get("spans")) or not sys.stderr.isatty():
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from agent.checks.schema import name_of, value_at

    table = Table(box=None, show_header=False, pad_edge=False)
    for style in ("", "bold", "dim", "dim"):
        table.add_column(style=style, overflow="fold")
    for span in spans[:_MAX_ROWS]:
        value = value_at(outcome.details["data"], span["path"])
        shown = value if isinstance(value, str) else readable_json(value)
        place = f"page {span['page']}" if span["page"] else f"line {span['line']}"
        cells = name_of(span["path"]), shown, place, span["quote"]
        *others, quote = (Text(printable(one_line(each, 200))) for each in cells)
        quote.highlight_words([span["text"]], "not dim underline")
        table.add_row(*others, quote)
    console = Console(stderr=True)
    console.print(table)
    if len(spans) > _MAX_ROWS:
        console.print(f"and {len(spans) - _MAX_ROWS} more; --json has them all", style="dim")
