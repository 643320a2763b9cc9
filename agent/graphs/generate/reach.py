"""Spots a script that cannot be checked, for want of the network or a screen."""

import re

from agent.graphs.context import Context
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


def was_blocked(trial: Trial) -> bool:
    """Whether the sandbox explains every fault. A script's own bug is never excused."""
    outputs = [execution.stdout + execution.stderr for _, execution in trial.runs] or trial.faults
    return sum(bool(_BLOCKED.search(output)) for output in outputs) >= len(trial.faults)


def out_of_reach(trials: list[Trial], context: Context, *, has_checks: bool) -> str | None:
    """Why more attempts are of no use. A test may fake the network, so then runs must show it."""
    written = [trial for trial in trials if trial.source]
    needs = [need_of(trial.source, context) for trial in written]
    if not needs or not all(needs) or (has_checks and not any(map(was_blocked, written))):
        return None
    ways = ["--allow-network to let it out"] * (needs[0] == NETWORK)
    ways.append(
        "a --test that fakes it" if has_checks else "--require reviewed to accept a model's reading"
    )
    return f"the script needs {needs[0]}, so the sandbox cannot check it; use {', or '.join(ways)}"
