"""A table as it was settled: where it comes from, and its columns."""

from dataclasses import dataclass

from agent.data.tables.columns import Column
from agent.data.tables.grids import Grid


@dataclass
class Table:
    name: str  # in SQL
    grids: list[Grid]  # one for each example, or just one
    columns: list[Column]
    rows: int = 0

    @property
    def grid(self) -> Grid:
        return self.grids[0]

    @property
    def own_columns(self) -> list[Column]:
        """Those of the file."""
        return [each for each in self.columns if each.kind != "first_number"]

    def text_of(self, column: Column) -> Column:
        """The column that it holds the numbers of, or else itself."""
        return next((each for each in self.columns if each.twin == column.name), column)

    def column(self, name: str) -> Column | None:
        return next((each for each in self.columns if each.name.lower() == name.lower()), None)
