"""Spots a script that cannot be checked, for want of the network or a screen."""

import re

from agent.graphs.context import Context
from agent.graphs.generate.finding import Finding
from agent.graphs.generate.state import GenerateState, has_checks
from agent.graphs.generate.trials import Trial
from agent.graphs.programs import imported_modules
from agent.graphs.replies import parse

NETWORK, SCREEN = "the network", "a full-screen terminal or a window"

_SCREEN_MODULES = {"curses", "tkinter", "turtle", "pygame", "textual", "urwid"}
_NETWORK_MODULES = {
    *("socketserver", "http.client", "http.server", "ftplib", "smtplib", "imaplib", "poplib"),
    *("xmlrpc.client", "requests", "httpx", "urllib3", "aiohttp"),
}
# These modules have other uses too, such as parsing an address.
_NETWORK_CALL = re.compile(
    r"\b(?:urlopen|urlretrieve|build_opener|create_connection|create_server|open_connection"
    r"|start_server|gethostbyname\w*|gethostbyaddr|getaddrinfo|socket)\("
)
_BLOCKED = re.compile(
    r"Permission denied|not permitted|urlopen error|gaierror|name resolution|Max retries"
    r"|setupterm|DISPLAY|_tkinter|_curses"
)


def need_of(source: str, context: Context) -> str | None:
    try:
        modules = imported_modules(parse(source))
    except SyntaxError:
        return None
    if modules & _SCREEN_MODULES:
        return SCREEN
    uses_network = modules & _NETWORK_MODULES or _NETWORK_CALL.search(source)
    return NETWORK if uses_network and not context.equipment.network else None


def is_needed(trials: list[Trial], context: Context) -> bool:
    """Where half of the scripts need more, those that run without it are likely dodging the job."""
    needs = [need_of(trial.source, context) is not None for trial in trials if trial.source]
    return any(needs) and 2 * sum(needs) >= len(needs)


def was_blocked(trial: Trial) -> bool:
    """Whether the sandbox explains every fault. A script's own bug is never excused."""
    outputs = [execution.stdout + execution.stderr for _, execution in trial.runs] or trial.faults
    return sum(bool(_BLOCKED.search(output)) for output in outputs) >= len(trial.faults)


def out_of_reach(finding: Finding, state: GenerateState, context: Context) -> str | None:
    """Why more attempts are of no use."""
    written = [trial for trial in finding.tried if trial.source]
    needs = [need for trial in written if (need := need_of(trial.source, context))]
    if has_checks(state):  # a test may fake the network, so the runs have to show it
        if len(needs) < len(written) or not any(map(was_blocked, written)):
            return None
    elif not is_needed(written, context) or context.require == "reviewed":
        return None
    ways = ["--allow-network to let it out"] * (needs[0] == NETWORK)
    if has_checks(state):
        ways.append("a --test that fakes it")
    else:
        ways.append("--require reviewed to accept a model's reading")
    return f"the script needs {needs[0]}, so the sandbox cannot check it; use {', or '.join(ways)}"
