"""The questions that wait for a person: `runs list --waiting` and `runs answer`."""

import subprocess
import sys
import textwrap
from datetime import UTC, datetime
from typing import Any

from agent.cli import inputs
from agent.cli.ui.output import print_error, print_json, print_result
from agent.cli.ui.questions import ask_about
from agent.core.errors import StoreError, UsageError
from agent.core.text import clip, one_line, printable
from agent.machines.workflow.answering import SETTLED, settle
from agent.machines.workflow.options import Answer
from agent.store.history import waiting_runs, whole_run
from agent.store.inbox import StoredInbox

_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))


def list_waiting(most: int | None, as_json: bool) -> None:
    runs = waiting_runs(most and most + 1)
    if as_json:
        print_json(runs[:most])
        return
    entries = [
        f"{_heading(run)}\n{textwrap.indent(clip(run['pending']['text'], 1000), '    ')}"
        for run in runs[:most]
    ]
    print_result(printable("\n".join(entries)))
    if most and len(runs) > most:
        _say("more are waiting; --limit 0 lists all")
    _say("to go through them: agentsm runs answer" if runs else "nothing waits for a person")


def go_through(by: str | None) -> None:
    if not inputs.on_terminal():
        raise UsageError("this needs a terminal; answer with `agentsm resume QUESTION --approve`")
    # A case's `reply` is its user's to give.
    runs = [
        r for r in waiting_runs(None) if not (r["workflow"] and r["pending"]["kind"] == "reply")
    ]
    answered = 0
    for number, run in enumerate(runs, 1):
        pending, inbox = run["pending"], StoredInbox(run["run_id"], run["workflow"])
        if inbox.answer_to(pending["id"]):  # by somebody else, meanwhile
            continue
        _say(f"\n[{number} of {len(runs)}] {_heading(run)}")
        whole = whole_run(run["run_id"])
        for said in filter(None, [whole["request"].get("input"), *_texts(inbox)]):
            _say(f"user: {one_line(said)}")
        if answer := ask_about(pending, is_first=number == 1, asks_why=True):
            answer = answer._replace(question=pending["id"], by=by)
            is_stored = run["workflow"] or whole["request"].get("is_stepped")
            answered += _store(answer, run, inbox) if is_stored else _resume(answer)
    _say(f"\nanswered: {answered} of {len(runs)}" if runs else "nothing waits for an approval")


def _texts(inbox: StoredInbox) -> list[str]:
    return [each["text"] for each in inbox.messages()]


def _store(answer: Answer, run: dict[str, Any], inbox: StoredInbox) -> bool:
    try:
        settle(answer, run, inbox)
    except StoreError:
        raise
    except UsageError as error:
        print_error(str(error))
        return False
    who = f"a server or worker of {run['workflow']}" if run["workflow"] else "its program's run()"
    _say(f"{SETTLED[answer.kind]}; {who} goes on with it")
    return True


def _resume(answer: Answer) -> bool:
    """In a process of its own, since each run loads its file and moves to its folder."""
    own = {
        "approve": ["--approve", f"--reason={answer.text}"],
        "deny": [f"--deny={answer.text}"],
        "say": [f"--say={answer.text}"],
        "happened": [f"--happened={answer.result}", f"--state={answer.state}"],
        "not_happened": ["--not-happened", f"--reason={answer.text}"],
    }[answer.kind]
    own += [f"--reason={answer.text}"] if answer.kind == "happened" else []
    own += [f"--by={answer.by}"] if answer.by else []
    # -P, or an agent.py in this folder would be taken for the package.
    command = [sys.executable, "-P", "-m", "agent", "resume", *own, "--", str(answer.question)]
    return subprocess.run(command, check=False).returncode != 2


def _heading(run: dict[str, Any]) -> str:
    pending = run["pending"]
    seconds = (datetime.now(UTC) - datetime.fromisoformat(pending["asked_at"])).total_seconds()
    size, unit = next((each for each in _UNITS if seconds >= each[0]), (1, "s"))
    return f"{pending['id']}  {pending['kind']}  for {max(0, seconds) // size:.0f} {unit}"


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
