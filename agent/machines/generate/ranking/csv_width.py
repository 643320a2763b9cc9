"""Where a script writes CSV, a comma or a quote in a field must not change its width."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import product

from agent.checks.running import input_of, run_invocation
from agent.core.checks import Invocation, ScriptRun
from agent.core.context import Context
from agent.core.protocols import Execution
from agent.core.text import words_of
from agent.machines.generate.probes.data import Data, read_data
from agent.machines.generate.probes.on_data import data_probes, with_changed_values
from agent.machines.generate.probes.on_values import PROBE_SECONDS

_LONGEST = 100_000
_MAX_COLUMNS = 8
_STDOUT = "stdout"


def broken_csv(
    source: str, runs: Sequence[ScriptRun], requirements: str, context: Context
) -> str | None:
    """`runs` are those that the script has passed, so they show what it is to write."""
    runs = [each for each in runs if not each[1].exit_code]
    if context.resources.network or not runs:
        return None
    given, execution = max(runs, key=lambda each: len(each[1].stdout))
    data = read_data([input_of(given)], context.resources.data, requirements)

    def widths(probe: Invocation, place: str, delimiter: str) -> list[int]:
        done = run_invocation(context.runs, source, probe, PROBE_SECONDS)
        text = "" if done.exit_code else _written(done).get(place, "")
        return [*map(len, _rows(text, delimiter))]

    for (place, text), delimiter in product(_written(execution).items(), ",;\t"):
        rows = _rows(text, delimiter)
        texts = [_written(done).get(place, "") for _, done in runs]
        if not rows or not _is_csv(texts, delimiter, requirements):
            continue
        # Names joined by commas are a list, which grows with the data.
        more = data_probes(data, requirements).get("repeated records", given)
        if set(widths(more, place, delimiter)) - {len(rows[0])}:
            continue
        for mark, plain, probe in _awkward(rows, data, delimiter):
            if widths(probe, place, delimiter) not in ([], widths(plain, place, delimiter)):
                return f"with {mark!r} in a field, its CSV gets another width; use csv.writer"
    return None


def _written(execution: Execution) -> dict[str, str]:
    files = execution.changed_files.items()
    tables = {name: text for name, text in files if text and name.lower().endswith(".csv")}
    return {_STDOUT: execution.stdout, **tables}


def _rows(text: str, delimiter: str) -> list[list[str]]:
    whole = text if len(text) <= _LONGEST else text[: text.rfind("\n", 0, _LONGEST) + 1]
    lines = io.StringIO(whole.replace("\0", ""), newline="")
    return [row for row in csv.reader(lines, delimiter=delimiter) if row]


def _is_csv(texts: Sequence[str], delimiter: str, requirements: str) -> bool:
    """In a sentence, a space follows the comma. A lone line may be anything."""
    tables = [rows for text in texts if (rows := _rows(text, delimiter))]
    is_named = bool(words_of(requirements) & ({"csv"} if delimiter != "\t" else {"tsv"}))
    if not is_named and (delimiter != "," or max(map(len, tables)) < 2):
        return False
    cells = (cell for rows in tables for row in rows for cell in row[1:])
    is_even = all(len({*map(len, rows)}) == 1 and len(rows[0]) > 1 for rows in tables)
    is_plain = not any(text.lstrip().startswith(("[", "{", "(")) for text in texts)
    return is_even and is_plain and not all(cell.startswith(" ") for cell in cells)


def _awkward(
    rows: list[list[str]], data: Data, delimiter: str
) -> Iterator[tuple[str, Invocation, Invocation]]:
    """For each column of text in the output: its values get a letter in the input, or a mark."""
    for column in [*zip(*rows, strict=True)][:_MAX_COLUMNS]:
        texts = [cell for cell in column if re.search(r"[^\W\d_]", cell)]
        plain, *marked = (
            with_changed_values(data, {t.casefold(): form.format(t) for t in texts}, delimiter)
            for form in ("{}x", "{}" + delimiter + "x", '"{}')
        )
        for mark, probe in zip((delimiter, '"'), marked, strict=True):
            if plain and probe:
                yield mark, plain, probe
