"""Says what stands behind an accepted script, and what does not, in events and in `--json`."""

import difflib
from typing import Any, Literal

from agent.checks.coverage import lines_note, uncovered_lines
from agent.checks.running import transcript
from agent.checks.unchanged import told
from agent.core.checks import Candidate, run_checks
from agent.core.events import event
from agent.core.protocols import Sandbox
from agent.core.text import clip
from agent.machines.generate.checks import given_checks, old_behaviour
from agent.machines.generate.comparison import Dispute
from agent.machines.generate.echoes import ECHO_WARNING, looks_like_an_echo
from agent.machines.generate.ranking import Ranking
from agent.machines.generate.state import GenerateContext, GenerateState, program_of
from agent.machines.generate.tables import table_job
from agent.machines.generate.trials import try_out

_MAX_SHOWN = 3


def disclose(
    ranking: Ranking, source: str, state: GenerateState, context: GenerateContext
) -> dict[str, Any]:
    """`source` is the chosen script, as it is delivered."""
    written, comparison = ranking.trial.source, ranking.comparison

    def say(kind: Literal["note", "warning"], message: str) -> None:
        context.emit(event(kind, message=message))

    def check(sandbox: Sandbox) -> None:
        run_checks(given_checks(state, context), Candidate(source), sandbox, to_the_end=True)
        try_out(sandbox, source, state["invocations"])

    for run in transcript(ranking.trial.runs):
        context.emit(event("run", attempt=state["attempts"], **run))
    chosen = program_of(written, state)
    guards = ["added a check that its data has the expected form"] if written != source else []
    # The guards, and the lines around a query, are agentsm's own.
    lines = [] if chosen.get("query") else uncovered_lines(source, context.runs, check)
    query = chosen.get("query")
    details: dict[str, Any] = {
        "mended": [*chosen.get("mended", []), *guards],
        "uncovered_lines": lines and sorted(set(lines) - _added_lines(written, source)),
        "disputes": [*comparison.disputes] if comparison else [],
        "crashes": [*comparison.crashes] if comparison else [],
    }
    if query and (job := table_job(state, context)):
        details["program"] = query
        job.report(query, context)
    if old := old_behaviour(state, context):
        before, after = old.old.splitlines(), source.splitlines()
        diff = difflib.unified_diff(before, after, "yours", "changed", lineterm="")
        details |= {"diff": "\n".join(diff), "differences": old.differences(source, context.runs)}
        say("note", details["diff"])
        for difference in details["differences"][:_MAX_SHOWN]:
            say("warning", f"no example asks for this change: {told(difference)}")
    if details["mended"]:
        say("note", f"mended: {'; '.join(details['mended'])}")
    if details["uncovered_lines"]:
        say("note", lines_note(details["uncovered_lines"]))
    for dispute in details["disputes"][:1]:
        say(
            "warning",
            f"scripts that pass your checks disagree: {_told(dispute)}. "
            "The result follows the first; add a check for that input",
        )
    if crashes := " or ".join(details["crashes"][:_MAX_SHOWN]):
        say(
            "warning",
            f"the script crashes on your data with {crashes}. "
            "If that can occur, add an example of it",
        )
    if looks_like_an_echo(written, state["examples"], state["test"], state["requirements"]):
        say("warning", ECHO_WARNING)
    return details


def _added_lines(before: str, after: str) -> set[int]:
    matcher = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n"), autojunk=False)
    changes = (each for each in matcher.get_opcodes() if each[0] != "equal")
    return {line + 1 for *_, start, end in changes for line in range(start, end)}


def _told(dispute: Dispute) -> str:
    shown = " or ".join(repr(clip(text, 60)) for text in dispute["outputs"])
    how = f"gave {shown}" if len(dispute["outputs"]) > 1 else "left different files"
    return f"{dispute['input']} {how}"
