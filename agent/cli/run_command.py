"""Takes a machine's run from the command line to stdout, stderr and an exit code."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from agent.cli import inputs
from agent.cli.options import Flags
from agent.cli.ui import output, questions
from agent.cli.ui.display import Display
from agent.core.errors import UsageError
from agent.core.events import Emit, Event, discard, event
from agent.core.keys import safe_to_show
from agent.core.outcome import UNCONFIRMED, UNFINISHED, Outcome, failure_of, meets, outcome_from
from agent.core.text import printable
from agent.machines.workflow.options import WorkflowOptions

if TYPE_CHECKING:
    from agent.core.machine import MachineInput
    from agent.store.record import Record


class Command:
    """Inside `running`, a command reads its input and calls `perform`."""

    def __init__(self, flags: Flags) -> None:
        self.flags, self.settings = flags, flags.settings
        self.display = Display(quiet=flags.quiet, debug=flags.debug)
        self.local = replace(flags.local, ask_key=self._ask_key, around_user_code=self._user_code)
        self.listen: Emit = discard
        self.outcome = Outcome(status="error")
        self.is_script = self._can_be_resumed = False
        self.as_file: Callable[[Outcome], bytes] | None = None  # if -o is not to get the result
        self._script_file: Path | None = None

    def save_script_to(self, path: Path) -> None:
        """For retry's --save."""
        output.check_second_destination(path, "--save", self.flags.output)
        self._script_file = path.absolute()

    def perform(self, name: str, request: "MachineInput", record: "Record | None" = None) -> None:
        from agent.core.machine import Job
        from agent.machines.registry import load_machine
        from agent.runtime.runner import Runner

        settings, job = self.settings, Job(load_machine(name), request)
        if not record:  # a resumed run has its own
            settings = settings.over(job.machine.defaults(settings, self.local))
        self.is_script = job.machine.writes_a_script
        if name == "run" and inputs.on_terminal():
            self.local = self.local.having(
                WorkflowOptions, ask_person=partial(questions.ask_person, self.display)
            )
        runner = Runner(settings, self.local, self._on_event, job, record)
        try:
            self.outcome = runner.perform()
        finally:
            self._can_be_resumed = runner.can_be_resumed

    @contextmanager
    def running(
        self,
        summarise: Callable[[Display, Outcome], None],
        how_to_check: str = "",
        attempt_name: str = "attempt",
    ) -> Iterator[None]:
        """However the block ends, its outcome is printed, and the command exits."""
        flags = self.flags
        # Absolute, since a resumed run may move to the folder that it began in.
        target = flags.output_file and flags.output_file.absolute()
        try:
            from agent.runtime.settings import load_settings

            if flags.json and flags.events:
                raise UsageError("--json and --events both use stdout; pass one of them")
            if flags.output_file:
                output.check_destination(flags.output_file)
            load_settings(self.settings)  # before any question is asked
            yield
        except typer.Exit:
            raise
        except (Exception, KeyboardInterrupt) as error:
            if flags.debug:
                self.display.say(safe_to_show(traceback.format_exc()), always=True)
            if not (self.outcome.run_id and self.outcome.exit_code):  # a failed run keeps its error
                self.outcome = failure_of(error, "; --debug shows where")
        finally:
            self.display.close()
        written = self._deliver(target)
        if self.outcome.attempts:
            summarise(self.display, self.outcome)
        if written:
            self.display.say(written)
        self._say_how_it_ended(how_to_check, attempt_name)
        raise typer.Exit(self.outcome.exit_code)

    def _deliver(self, destination: Path | None) -> str:
        """Writes the result to its file or to stdout. Returns "wrote …" if it was the file."""
        outcome, flags, written = self.outcome, self.flags, ""
        if flags.best_effort and outcome.result is None:
            outcome = replace(outcome, result=outcome.candidate)
        if destination and outcome.status == "success":
            try:
                result = self.as_file(outcome) if self.as_file else outcome.result or ""
                written = output.write_result(destination, result, self.is_script, outcome.run_id)
            except OSError as error:
                cause = f"{output.cannot_write(destination, error)}; the result is on stdout"
                outcome = replace(outcome, status=UsageError.status, error=cause)
        if self._script_file and outcome.status == "success":
            try:
                script = outcome.details["script"]
                self.display.say(
                    output.write_result(self._script_file, script, True, outcome.run_id)
                )
            except OSError as error:
                cause = f"{output.cannot_write(self._script_file, error)}; choose another --save"
                outcome = replace(outcome, status=UsageError.status, error=cause)
        elif "script" in outcome.details:  # a resumed run does not know where it was to go
            self.display.say(f"the script is in `agentsm runs show {outcome.run_id} --json`")
        if flags.events or flags.json:
            fields = outcome.to_dict()
            output.print_json(event("final", **fields) if flags.events else fields)
        elif outcome.result is not None and not written:
            output.print_result(outcome.result, is_table=outcome.details.get("is_table", False))
        self.outcome = outcome
        return written

    def _say_how_it_ended(self, how_to_check: str, attempt_name: str) -> None:
        outcome, made = self.outcome, self.outcome.attempts
        resume, error = f"agentsm resume {outcome.run_id}", outcome.error
        # Also after an answer that was refused. A character's `pending` is not a run's question.
        if "id" in (pending := outcome.details.get("pending") or {}):
            print(printable(questions.how_to_answer(pending)), file=sys.stderr)
        if outcome.status == "waiting":
            return
        if outcome.status == "not_applied":  # which is no error
            self.display.say(str(error), "yellow", always=True)
            return
        if outcome.status == "max_attempts":
            error = f"not verified in {counted(made, attempt_name)}: {error}"
            hint = f"why: agentsm runs show {outcome.run_id}\nmore: {resume} --max {made + 5}"
        else:  # only where some work is there to save
            has_work = outcome.status in UNFINISHED and (made or outcome.usage.model_calls)
            hint = f"to go on: {resume}" if has_work else ""
        if hint and self._can_be_resumed and outcome.run_id:
            self.display.say(hint, "dim")
        if outcome.status != "success":
            output.print_error(str(error))
        elif outcome.evidence and not meets(outcome.evidence, "examples"):
            basis = UNCONFIRMED[outcome.evidence]
            self.display.warn(f"unconfirmed: {basis}. To check it, add {how_to_check}")

    def _on_event(self, happened: Event) -> None:
        if happened["type"] == "final":
            self.outcome = outcome_from(happened)  # printed once it is delivered, which may fail
        elif self.flags.events:
            output.print_json(happened)
        self.display(happened)
        self.listen(happened)

    def _ask_key(self, variable: str) -> str:
        self.display.close()
        return inputs.ask_key(variable)

    @contextmanager
    def _user_code(self) -> Iterator[None]:
        self.display.close()  # the live line would write over a function's prompt
        try:
            with output.stdout_to_stderr():
                yield
        except SystemExit as ending:  # its code could be 0, though no end state was reached
            raise UsageError(
                "a function of the machine exited; return an end state instead"
            ) from ending


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def cost_of(outcome: Outcome) -> str:
    return f"{outcome.usage.total_tokens:,} tokens · {outcome.usage.seconds:.0f} s"


def say_cost(display: Display, outcome: Outcome) -> None:
    if outcome.status == "waiting":
        display.say(f"waiting · {cost_of(outcome)}", "yellow")
        return
    verdict = "not accepted" if outcome.exit_code else "accepted"
    display.say(
        f"{verdict}{f' (evidence: {outcome.evidence})' if outcome.evidence else ''}"
        f" · attempt {outcome.attempts} of {outcome.max_attempts}"
        f" · {cost_of(outcome)}",
        "red" if outcome.exit_code else "green",
    )
