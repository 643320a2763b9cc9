"""Says what stands behind an accepted script, and what does not, in events and in `--json`."""

import difflib
from collections.abc import Iterator
from typing import Any

from agent.checks.coverage import lines_note, uncovered_lines
from agent.checks.running import transcript
from agent.checks.unchanged import described
from agent.core.checks import run_checks
from agent.core.events import Event, event, note, warning
from agent.core.protocols import Sandbox
from agent.core.text import clip
from agent.machines.generate.probes.old_script import old_behaviour
from agent.machines.generate.ranking.checks import given_checks, try_out
from agent.machines.generate.ranking.choice import Ranking
from agent.machines.generate.ranking.tie_break import Dispute
from agent.machines.generate.request.tables import table_job
from agent.machines.generate.state import GenerateContext, GenerateState, candidate_of

_MAX_SHOWN = 3


def disclose(
    ranking: Ranking, source: str, state: GenerateState, context: GenerateContext
) -> dict[str, Any]:
    """`source` is the chosen script, as it is delivered."""
    written, tie_break = ranking.best.text, ranking.tie_break

    def check(sandbox: Sandbox) -> None:
        run_checks(given_checks(state, context), source, sandbox, to_the_end=True)
        try_out(sandbox, source, state["invocations"])

    for run in transcript(ranking.best.runs):
        context.emit(event("run", attempt=state["attempts"], **run))
    chosen = candidate_of(written, state)
    guards = ["added a check that its data has the expected form"] if written != source else []
    # The guards, and the lines around a query, are agentsm's own.
    lines = [] if chosen.get("query") else uncovered_lines(source, context.runs, check)
    query = chosen.get("query")
    details: dict[str, Any] = {
        "mended": [*chosen.get("mended", []), *guards],
        "uncovered_lines": lines and sorted(set(lines) - _added_lines(written, source)),
        "disputes": [*tie_break.disputes] if tie_break else [],
        "crashes": [*tie_break.crashes] if tie_break else [],
    }
    if changing := [given for given, run in ranking.best.runs if run.changed_files]:
        details["apply_arguments"] = changing[0]["args"]
    if query and (job := table_job(state, context)):
        details["program"] = query
        job.report(query, context)
    if old := old_behaviour(state, context):
        before, after = old.old.splitlines(), source.splitlines()
        diff = difflib.unified_diff(before, after, "yours", "changed", lineterm="")
        details |= {"diff": "\n".join(diff), "differences": old.differences(source, context.runs)}
    for message in _messages(details):
        context.emit(message)
    return details


def _messages(details: dict[str, Any]) -> Iterator[Event]:
    if "diff" in details:
        yield note(details["diff"])
        for difference in details["differences"][:_MAX_SHOWN]:
            yield warning(f"no example asks for this change: {described(difference)}")
    if details["mended"]:
        yield note(f"mended: {'; '.join(details['mended'])}")
    if details["uncovered_lines"]:
        yield note(lines_note(details["uncovered_lines"]))
    if details["disputes"]:
        yield warning(
            f"scripts that pass your checks disagree: {_described(details['disputes'][0])}. "
            "The result follows the first; add a check for that input"
        )
    if crashes := " or ".join(details["crashes"][:_MAX_SHOWN]):
        yield warning(
            f"the script crashes on your data with {crashes}. "
            "If that can occur, add an example of it"
        )


def _added_lines(before: str, after: str) -> set[int]:
    matcher = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n"), autojunk=False)
    changes = (each for each in matcher.get_opcodes() if each[0] != "equal")
    return {line + 1 for *_, start, end in changes for line in range(start, end)}


def _described(dispute: Dispute) -> str:
    shown = " or ".join(repr(clip(text, 60)) for text in dispute["outputs"])
    how = f"gave {shown}" if len(dispute["outputs"]) > 1 else "left different files"
    return f"{dispute['input']} {how}"
