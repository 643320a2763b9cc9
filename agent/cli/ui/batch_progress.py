"""Shows how far a batch is: a bar on a terminal, and a line for each tenth otherwise."""

import sys
import threading
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from agent.core.events import Event
from agent.core.text import printable


class BatchProgress:
    def __init__(self, total: int, *, quiet: bool, results_on_screen: bool) -> None:
        self.total, self.done, self.accepted, self.reused = total, 0, 0, 0
        self._quiet = quiet
        self._said: set[str] = set()
        self._lock = threading.Lock()
        self._has_bar = sys.stderr.isatty() and not quiet and not results_on_screen
        self._bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("batch", total=total)

    def __enter__(self) -> "BatchProgress":
        if self._has_bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_bar:
            self._bar.stop()
            self._has_bar = False

    def count(self, result: dict[str, Any], is_reused: bool) -> None:
        with self._lock:
            self.done += 1
            self.accepted += result["status"] == "success"
            self.reused += is_reused
            self._bar.advance(self._task)
            if result["status"] not in ("success", "interrupted"):
                named = str(result["error"]).startswith(("line ", "in line "))
                place = "" if named else f"line {result['line']}: "
                place = f"{result['file']}: " if "file" in result else place
                self._print(f"error: {place}{result['error']}", "yellow")
            is_tenth = self.done * 10 // self.total > (self.done - 1) * 10 // self.total
            if is_tenth and not self._has_bar and self.total >= 20:
                self.say(f"{self.done:,} of {self.total:,} done")

    def listen(self, happened: Event) -> None:
        if happened["type"] == "model":
            self._once(f"{happened['role']}: {happened['model']}", always=False)
        elif happened["type"] == "download":
            self._once(happened["message"], always=True)
        elif happened["type"] == "warning":
            self.warn(happened["message"])

    def warn(self, message: str) -> None:
        self._once(f"warning: {message}", always=True)

    def say(self, message: str) -> None:
        if not self._quiet:
            self._print(message)

    def _once(self, message: str, *, always: bool) -> None:
        with self._lock:
            if message not in self._said and (always or not self._quiet):
                self._said.add(message)
                self._print(message)

    def _print(self, message: str, style: str = "") -> None:
        if self._has_bar:
            self._bar.console.print(Text(printable(message), style), soft_wrap=True)
        else:
            print(printable(message), file=sys.stderr, flush=True)
