"""What goes into an -o that ends in .csv or .xlsx."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from agent.core.outcome import Outcome


def spreadsheet_of(output: Path | None, schema: Any) -> Callable[[list[Any]], bytes] | None:
    """What makes the -o file of results, if it is a spreadsheet."""
    from agent.batch.spreadsheets.writing import is_a_spreadsheet, spreadsheet
    from agent.machines.retry.documents.schemas import check_of_schema

    # A wrong schema is refused here, or its fault would end every file's run.
    fits = None if schema is None else check_of_schema(schema)
    return (
        partial(spreadsheet, output, schema=fits) if output and is_a_spreadsheet(output) else None
    )


def spreadsheet_of_one(
    output: Path | None, schema: Any, document: str | None
) -> Callable[[Outcome], bytes] | None:
    if schema is None or not (of_results := spreadsheet_of(output, schema)):
        return None
    return lambda outcome: of_results([outcome.to_dict() | {"file": document}])
