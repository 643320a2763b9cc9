"""Loads a run's tables, once, into a SQLite file that all its queries read."""

import csv
import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePath

from agent.core.errors import UsageError
from agent.core.text import clip
from agent.data.reading import Reading
from agent.data.sources import Source
from agent.data.tables.columns import MAX_VALUES, Column, settle_columns, sql_name, totals_for
from agent.data.tables.grids import MAX_TABLES, Grid, find_grids, naming
from agent.data.tables.joins import find_joins, joined_columns
from agent.data.tables.standalone.loading import load, merge_spellings
from agent.data.tables.standalone.readers import Rows
from agent.data.tables.standalone.writing import written
from agent.data.tables.table import Table

FILE_COLUMN = "source_file"  # of a view of several tables


class NotATableError(UsageError):
    """A file holds no table, though it may be good text."""


class Database:
    """`runs` has the files of each example, or just the user's. Each gets a file in `paths`."""

    def __init__(
        self,
        runs: Sequence[Sequence[Source]],
        reading: Reading,
        words: set[str],
        tick: Callable[[], object] = lambda: None,
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="agentsm-")).resolve()
        self.close = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.sources, self.reading, self._tick = runs[0], reading, tick
        self.paths = [self.folder / f"{n}.sqlite3" for n in range(len(runs))]
        self.tables: list[Table] = []
        self.views: dict[str, list[Table]] = {}  # each joins tables of the same columns end to end
        self.merged: dict[str, dict[str, str]] = {}  # by columns: each spelling, and the usual one
        self.has_an_empty_file = False
        try:
            self._settle([self._grids(sources, words) for sources in runs])
            self._load()
        except sqlite3.OperationalError as error:
            self.close()
            raise UsageError(f"cannot load the tables ({error}); check TMPDIR's space") from None
        except BaseException:
            self.close()
            raise

    @contextmanager
    def connect(self, run: int = 0) -> Iterator[sqlite3.Connection]:
        """For agentsm's own statements. A model's run in the sandbox."""
        with closing(sqlite3.connect(self.paths[run])) as db:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            yield db
            db.commit()

    def table(self, name: str) -> Table | None:
        """For a view, the first of its tables."""
        named = {each.name.lower(): each for each in self.tables}
        named |= {view.lower(): tables[0] for view, tables in self.views.items()}
        return named.get(name.lower())

    @property
    def names(self) -> list[str]:
        """Of its tables and their columns."""
        return [name for t in self.tables for name in (t.name, *(c.name for c in t.columns))]

    def as_csv(self, table: Table) -> Source:
        """Its cells as they were read, for a Python program or a prompt."""
        path = self.folder / f"{table.name}.csv"
        if not path.exists():
            names = ", ".join(each.name for each in table.own_columns)
            with self.connect() as db, path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(each.title for each in table.own_columns)
                rows = db.execute(f"SELECT {names} FROM {table.name}")
                writer.writerows(map(written, row) for row in rows)
        return Source(path.name, path, given_encoding="utf-8")

    def as_text(self, table: Table, most: int) -> str | None:
        """The same, if it has no more than `most` characters."""
        if table.rows * len(table.own_columns) > most:
            return None
        text, _ = self.as_csv(table).for_programs()
        return text.rstrip() if len(text) <= most else None

    def _grids(self, sources: Sequence[Source], words: set[str]) -> list[Grid]:
        grids = []
        for source in sources:
            if not (path := source.path):
                with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                    file.write(source.start(-1))
                path = file.name
            if not (found := find_grids(source, Path(path), words)):
                raise NotATableError(
                    f"{source.name} holds no table; pass it alone, or leave it out"
                )
            grids += found
        if len(grids) > MAX_TABLES:
            raise UsageError(f"{len(grids):,} tables are too many; pass {MAX_TABLES} at most")
        return grids

    def _settle(self, runs: list[list[Grid]]) -> None:
        if len({tuple(frozenset(grid.titles) for grid in grids) for grids in runs}) > 1:
            raise NotATableError("the examples' tables have different columns")
        names = [grid.name.lower() for grid in runs[0]]
        for grids in zip(*runs, strict=True):
            name, file = grids[0].name, PurePath(grids[0].source.name)
            if names.count(name.lower()) > 1:
                name = f"{file.parent.name if name == file.stem else file.stem} {name}"
            columns = settle_columns(grids, self.reading, self._tick)
            self.tables.append(Table(sql_name(name, self._names()), [*grids], columns))
        for table in self.tables:
            alike = [t for t in self.tables if _shape(t) == _shape(table) and t.grid.is_a_report]
            if len(alike) > 1 and table is alike[0]:
                self.views[sql_name("all_rows", self._names())] = alike

    def _names(self) -> list[str]:
        return [*(each.name for each in self.tables), *self.views]

    def _load(self) -> None:
        for table in self.tables:
            for column in table.columns:
                column.is_unique = True
            for run in range(len(self.paths)):
                with self.connect(run) as db:
                    self._load_table(db, table, table.grids[run])
        find_joins(self.tables)
        groups = [group for group in joined_columns(self.tables) if self._may_merge(group)]
        for run in range(len(self.paths)):
            with self.connect(run) as db:
                self._keep_cases(db)
                for group in groups:
                    self._tick()
                    names = [f"{table.name}.{column.name}" for table, column in group]
                    if merged := merge_spellings(db, *names):
                        self.merged.setdefault(" and ".join(names), {}).update(merged)
                for view in self.views:
                    db.execute(self._view_definition(view))

    def _load_table(self, db: sqlite3.Connection, table: Table, grid: Grid) -> None:
        db.execute(definition(table.name, table.columns))
        readers = [(column.title, column.reader) for column in table.columns]
        with naming(grid.source, grid.label):
            try:
                rows = self._ticking(grid.rows())
                totals = totals_for(grid, self.reading)
                load(db, table.name, rows, readers, totals, may_be_empty=True)
            except ValueError as error:
                raise ValueError(str(error).removeprefix(f"{table.name}: ")) from None
        [(count,)] = db.execute(f"SELECT count(*) FROM {table.name}")
        table.rows += count
        self.has_an_empty_file |= not count
        for column in table.columns:
            column.is_unique = column.is_unique and _is_unique(db, table, column, count)

    def _ticking(self, rows: Rows) -> Rows:
        for each in rows:
            if not each[0] % 50_000:
                self._tick()
            yield each

    def _may_merge(self, group: list[tuple[Table, Column]]) -> bool:
        """In a unique key, aB3 and Ab3 are two things, and so they are wherever it is used."""
        table, key = group[0]
        distinct = f"count(DISTINCT {key.name})"
        differs = f"SELECT {distinct} < count(*) FROM {table.name}"
        for run in range(len(self.paths)) if key.is_unique and not key.references else ():
            with self.connect(run) as db:
                if db.execute(differs).fetchone()[0]:
                    for _, column in group:
                        column.keeps_case = True
                    return False
        values = {value for _, column in group for value in column.values}
        is_whole = all(len(column.values) < MAX_VALUES for _, column in group)
        return not is_whole or len({value.casefold() for value in values}) < len(values)

    def _keep_cases(self, db: sqlite3.Connection) -> None:
        """A column's collation is fixed when its table is made."""
        for table in self.tables:
            if any(column.keeps_case for column in table.columns):
                db.executescript(
                    f"{definition('_0_', table.columns)};"
                    f"INSERT INTO _0_ SELECT * FROM {table.name};"
                    f"DROP TABLE {table.name}; ALTER TABLE _0_ RENAME TO {table.name}"
                )

    def _view_definition(self, view: str) -> str:
        tables = self.views[view]
        names = ", ".join(column.name for column in tables[0].columns)
        files = (each.grid.name.replace("'", "''") for each in tables)
        parts = (
            f"SELECT {names}, '{file}' AS {FILE_COLUMN} FROM {table.name}"
            for table, file in zip(tables, files, strict=True)
        )
        return f"CREATE VIEW {view} AS {' UNION ALL '.join(parts)}"

    def notes(self) -> Iterator[str]:
        """What was read, and whatever in that a user would not take for granted."""
        for table in self.tables:
            grid = table.grid
            how = [f"{table.rows:,} rows" if table.rows != 1 else "1 row"]
            if not (encoding := grid.options.get("encoding", "utf")).startswith("utf"):
                how.append(f"decoded as {encoding}")
            if all(title.startswith("column_") for title in grid.titles):
                how.append("no header")
            elif grid.header_line > 1:
                how.append(f"header on line {grid.header_line}")
            yield f"read {grid.label} as {table.name}: {', '.join(how)}"
        for names, merged in self.merged.items():
            shown = [f"{other!r} as {usual!r}" for other, usual in [*merged.items()][:3]]
            more = f", and {len(merged) - 3:,} more" if len(merged) > 3 else ""
            yield f"merged in {names}: {clip(', '.join(shown), 200)}{more}"
        for table in self.tables:
            for column in (each for each in table.columns if each.keeps_case and each.is_unique):
                yield f"{table.name}.{column.name} is a unique key, so its case counts"


def definition(name: str, columns: Sequence[Column]) -> str:
    return f"CREATE TABLE {name} ({', '.join(column.definition for column in columns)})"


def _shape(table: Table) -> list[tuple[str, str]]:
    return sorted((column.name.lower(), column.kind) for column in table.columns)


def _is_unique(db: sqlite3.Connection, table: Table, column: Column, rows: int) -> bool:
    if len(column.values) < min(rows, MAX_VALUES - 1) or column.has_decimals:
        return False
    distinct = f"SELECT count(DISTINCT {column.name} COLLATE BINARY) = count(*) FROM"
    # A repeat mostly shows early, which spares a large table the sort.
    parts = (f"(SELECT * FROM {table.name} LIMIT 50000)", table.name)
    return all(db.execute(f"{distinct} {part}").fetchone()[0] for part in parts)
