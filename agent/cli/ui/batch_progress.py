"""Shows how far a batch is: a live line on a terminal, and a line for each tenth otherwise."""

import sys
import threading
from typing import Any

from agent.cli.ui.display import Display
from agent.core.events import Event, warning


class BatchProgress:
    def __init__(self, total: int, display: Display, *, results_on_screen: bool) -> None:
        self.total, self.done, self.accepted, self.reused = total, 0, 0, 0
        self._display = display
        self._shown: set[str] = set()
        self._lock = threading.Lock()
        self._is_live = sys.stderr.isatty() and not results_on_screen

    def start(self) -> None:
        if self._is_live:
            self._display.show_activity(f"0 of {self.total:,} done")

    def count(self, result: dict[str, Any], is_reused: bool) -> None:
        with self._lock:
            self.done += 1
            self.accepted += result["status"] == "success"
            self.reused += is_reused
            self._display.activity = f"{self.done:,} of {self.total:,} done"
            if result["status"] not in ("success", "interrupted"):
                named = str(result["error"]).startswith(("line ", "in line "))
                place = "" if named else f"line {result['line']}: "
                place = f"{result['file']}: " if "file" in result else place
                self._display.say(f"error: {place}{result['error']}", "yellow", always=True)
            is_tenth = self.done * 10 // self.total > (self.done - 1) * 10 // self.total
            if is_tenth and not self._is_live and self.total >= 20:
                self._display.say(self._display.activity)

    def listen(self, happened: Event) -> None:
        """Many lines report the same model, download or warning, so each is shown once."""
        if happened["type"] in ("model", "download", "warning"):
            with self._lock:
                if repr(happened) not in self._shown:
                    self._shown.add(repr(happened))
                    self._display(happened)

    def warn(self, message: str) -> None:
        self.listen(warning(message))
