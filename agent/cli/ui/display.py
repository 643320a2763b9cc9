"""Shows a run on stderr: its notes and warnings, and on a terminal one live line of progress."""

import sys
import time
from typing import TYPE_CHECKING

from agent.core.events import Event
from agent.core.text import one_line, printable

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

# What the progress line calls the machines' states.
_ACTIVITIES = {
    "REQUIREMENTS_EVALUATION": "reading the request",
    "SCRIPT_GENERATION": "writing a script",
    "SOLUTION_VERIFICATION": "checking the script",
    "REQUIREMENTS_REVISION": "working out what went wrong",
    "execute_task": "working on the task",
    "verify_result": "checking the result",
    "generate_dialogue": "writing a reply",
    "generate_action": "working out the order",
}


class Display:
    def __init__(self, *, quiet: bool = False, debug: bool = False) -> None:
        self._quiet = quiet
        self._debug = debug
        self._on_terminal = sys.stderr.isatty()
        self._live: Live | None = None
        self._started = time.monotonic()
        self._progress = ""  # of a download or an index; it replaces the activity
        self._tokens = 0
        self._last_tenth = -1
        self._transcript: list[Event] = []  # runs of the accepted script
        self.activity = "preparing"
        self.subject = ""  # starts each warning, where there are several runs

    def __call__(self, event: Event) -> None:
        match event["type"]:
            case "model" if event["role"] == "judge":
                self.say(f"judge: {event['model']}", "dim")
            case "model":
                self.say(f"model: {event['model']} ({event['profile']} profile)", "dim")
            case "download":
                self.say(event["message"], always=True)
            case "progress":
                self._show_progress(event)
            case "transition":
                self._show_transition(event)
            case "usage":
                self._tokens = event["total_tokens"]
            case "run":
                self._transcript.append(event)
            case "attempt_failed" if self._debug:
                if event["result"]:
                    self.say(event["result"].rstrip(), "dim")
                self.say(f"attempt {event['attempt']} failed: {event['error']}", "yellow")
            case "call":
                self._show_call(event)
            case "note":
                self.say(event["message"])
            case "warning":
                self.warn(event["message"])
            case "final":
                self.close()
                if self._debug or event["evidence"] != "examples":  # no check vouches for it
                    for run in self._transcript:
                        self._show_run(run)

    def say(self, message: str, style: str = "", *, always: bool = False) -> None:
        if self._quiet and not always:
            return
        if not self._on_terminal:
            print(printable(message), file=sys.stderr, flush=True)
            return
        from rich.console import Console
        from rich.text import Text

        console = self._live.console if self._live else Console(stderr=True)
        console.print(Text(printable(message), style), soft_wrap=True)

    def show_activity(self, activity: str) -> None:
        self.activity = activity
        self._go_live()

    def warn(self, message: str) -> None:
        self.say(f"warning: {self.subject}{message}", "yellow", always=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _show_transition(self, event: Event) -> None:
        if self._debug and event["source"]:
            arrow = f"--{event['event']}-->" if event["event"] else "-->"
            self.say(f"{event['source']} {arrow} {event['state']}", "cyan")
        otherwise = "working" if event["source"] else "working on the first step"
        activity = _ACTIVITIES.get(event["state"], otherwise)
        if event["attempt"] > 1:
            activity += f" · attempt {event['attempt']}"
        self.show_activity(activity)

    def _show_call(self, event: Event) -> None:
        if self._debug:
            arguments = "" if event["arguments"] == "{}" else one_line(event["arguments"], 120)
            said = f"{arguments} → {one_line(event['text'], 160)}".strip()
            self.say(f"  {said}", "dim" if event["worked"] else "yellow")
        self.show_activity(
            f"working on the step after {printable(one_line(event['function'], 30))}"
        )

    def _show_progress(self, event: Event) -> None:
        share = event["done"] / event["total"]
        message = f"{event['task']}: {share:.0%}"
        self._progress = message if share < 1 else ""
        self._go_live()
        if not self._live and int(share * 10) != self._last_tenth:
            self._last_tenth = int(share * 10)
            self.say(message)

    def _show_run(self, event: Event) -> None:
        self.say(f"$ {event['command']}", "bold")
        for stream in (event["stdout"], event["stderr"]):
            if stream.strip():
                self.say(stream.rstrip())
        for name, text in event["changed_files"].items():
            change = (
                "deleted" if text is None else "created" if name in event["created"] else "changed"
            )
            shown = f": {one_line(text, 80)!r}" if text and "\0" not in text else ""
            self.say(f"({name} {change}{shown})", "dim")
        if event["more_files"]:
            self.say(f"(and {event['more_files']} more files)", "dim")
        if event["exit_code"]:
            self.say(f"(exit {event['exit_code']})", "dim")

    def _go_live(self) -> None:
        if self._live or self._quiet or not self._on_terminal:
            return
        from rich.console import Console
        from rich.live import Live

        # Redirection would send stdout through Rich, which wraps lines. Each refresh takes a
        # core from the engine for a moment, so there are few.
        self._live = Live(
            console=Console(stderr=True),
            get_renderable=self._status_line,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()

    def _status_line(self) -> "Text":
        from rich.text import Text

        seconds = time.monotonic() - self._started
        tokens = f" · {self._tokens:,} tokens" if self._tokens else ""
        line = f"{self._progress or self.activity}{tokens} · {seconds:.0f} s"
        return Text(line, "dim", no_wrap=True, overflow="ellipsis")
