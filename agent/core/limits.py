"""The caps on one job."""

from dataclasses import dataclass, replace

MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    seconds: float = 10
    memory: int = 1024 * MIB
    processes: int = 32
    file_size: int = 64 * MIB
    folder_size: int = 256 * MIB
    folder_entries: int = 5000  # 0: the folder is not measured
    output: int = 4 * MIB  # for each of stdout and stderr, and for the files read back

    def for_data(self, size: int) -> "Limits":
        """SQLite sorts on disk, and a query's result may be as large as its data."""
        return replace(
            self,
            file_size=self.file_size + 4 * size,
            folder_size=self.folder_size + 8 * size,
            output=min(self.output + 4 * size, 128 * MIB),
        )
