"""Shows how far a batch is: a live line on a terminal, and a line now and then otherwise."""

import sys
import threading
import time
from typing import Any

from agent.cli.ui.display import Display
from agent.core.events import Event, warning

_LONGEST_SILENCE = 10  # seconds


class BatchProgress:
    def __init__(self, total: int, display: Display, *, results_on_screen: bool) -> None:
        self.total, self.done, self.accepted, self.reused = total, 0, 0, 0
        self._display = display
        self._shown: set[str] = set()
        self._last_said = time.monotonic()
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
            failed = self.done - self.accepted
            self._display.activity = f"{self.done:,} of {self.total:,} done"
            self._display.activity += f", {failed:,} not accepted" if failed else ""
            if result["status"] not in ("success", "interrupted"):
                self._display.say(f"error: {_with_place(result)}", "yellow", always=True)
            is_tenth = self.done * 10 // self.total > (self.done - 1) * 10 // self.total
            is_slow = time.monotonic() - self._last_said > _LONGEST_SILENCE
            if not self._is_live and (is_slow or (is_tenth and self.total >= 20)):
                self._last_said = time.monotonic()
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


def _with_place(result: dict[str, Any]) -> str:
    error = str(result["error"])
    if "file" not in result:
        return (
            error if error.startswith(("line ", "in line ")) else f"line {result['line']}: {error}"
        )
    name = f"mail {result['mail']} in {result['file']}" if "mail" in result else result["file"]
    return f"{name}: {error}"
