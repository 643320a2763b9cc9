"""Errors that end a run. Each message is one line: the cause, then the fix."""

from agent.core.keys import safe_to_show
from agent.core.text import one_line


class AgentError(Exception):
    """A run could not start or go on."""

    status = "error"


class UsageError(AgentError):
    """An argument, a file or a setting is wrong."""

    status = "usage_error"


class ModelError(AgentError):
    """The model or its provider failed."""

    status = "model_error"


class UnreadableReplyError(ModelError):
    """The model ignored the schema twice."""


class TooLongError(ModelError):
    """The prompt does not fit in the model's context."""


class BudgetError(AgentError):
    """The run is out of time or tokens."""

    status = "budget_exceeded"


class CancelledError(AgentError):
    """Whoever asked for the run has gone."""

    status = "interrupted"


class StoreError(UsageError):
    """The database cannot be read or written."""


class NotFoundError(UsageError):
    """No run or question has that id."""


class ConflictError(UsageError):
    """It contradicts what came before, as a second answer to one question does."""


class BusyError(ConflictError):
    """Another process or thread has the run."""


class NoSandboxError(AgentError):
    """Model-written code must run, and nothing here can confine it."""

    status = "no_sandbox"


def unexpected(error: BaseException) -> str:
    """For a fault in agentsm itself."""
    return f"unexpected {one_line(safe_to_show(repr(error)))}"


def how_to_install(extra: str) -> str:
    """agentsm is not on PyPI, so its name alone would fetch somebody else's package."""
    return f"run `pip install '.[{extra}]'` in a checkout of agentsm"
