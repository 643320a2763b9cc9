"""Gives a command groups of shared flags, from the fields of Settings, LocalOptions and Flags."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, Literal

from typer import Option

from agent.core.local_options import LocalOptions
from agent.core.settings import Settings, option
from agent.data.destinations import one_command, will_write
from agent.machines.npc.options import NpcOptions
from agent.machines.retry.options import RetryOptions
from agent.machines.shared.scripts.options import ScriptOptions

MODEL = "model base_url profile max timeout max_tokens prompts"
RUN = f"{MODEL} seed no_log"
CHECKED = "judge_model require no_sandbox"
SCRIPT = "script_check inputs packages network"
CHARACTER = "world lore character player"
READING = "encoding locale totals"
MESSAGES = "quiet debug"
RESULT = f"json events {MESSAGES}"
_DESTINATIONS = {"output": "-o", "save": "--save", "save_examples": "--save-examples"}


@dataclass(frozen=True)
class Flags:
    settings: Settings
    local: LocalOptions
    output: Path | None = option(
        "FILE", "Write an accepted result here.", short="-o", readable=False
    )
    encoding: str | None = option("NAME", "Of the data, such as cp1250. Default: detected.")
    locale: str | None = option("NAME", "Settles 03/04/2025 and 1.250: en_US, en_GB, de_DE.")
    totals: Literal["stop", "skip", "keep"] = option(None, "For a row that is a total.", "stop")
    jobs: int | None = option(
        "N",
        "Lines or files at once. Default: 4; 1 on the embedded model.",
        short="-j",
        min=1,
        max=256,
    )
    best_effort: bool = option(None, "On failure, print the best candidate. It still fails.", False)
    no_log: bool = option(None, "Record nothing. It cannot then be resumed.", False)
    json: bool = option(None, "Print one JSON object.", False)
    events: bool = option(None, "Print each event as a line of JSON.", False)
    quiet: bool = option(None, "Only errors and warnings on stderr.", False, short="-q")
    debug: bool = option(
        None, "Show tracebacks, and a single run's states and failed attempts.", False
    )

    @property
    def output_file(self) -> Path | None:
        return None if self.output == Path("-") else self.output

    @property
    def reading(self) -> dict[str, Any]:
        """The fields of a request that say how its files are written."""
        given = {"encoding": self.encoding, "locale": self.locale, "totals": self.totals}
        return {name: value for name, value in given.items() if value not in (None, "stop")}

    def threads(self, is_embedded: bool) -> int:
        """The embedded engine takes requests in turn, and waiting counts towards a run's time."""
        return self.jobs or (1 if is_embedded else 4)


MACHINES_OPTIONS: tuple[Any, ...] = (RetryOptions, ScriptOptions, NpcOptions)
_KINDS = (*MACHINES_OPTIONS, LocalOptions, Settings, Flags)
_FIELDS = {each.name: each for kind in _KINDS for each in fields(kind)}


def _parameter(name: str, help: str | None) -> inspect.Parameter:
    field, about = _FIELDS[name], _FIELDS[name].metadata
    names = about.get("flag", f"--{name.replace('_', '-')}"), about.get("short")
    details = {key: about[key] for key in ("metavar", "min", "max", "readable") if key in about}
    flag = Option(*filter(None, names), help=help or about["help"], **details)
    kind: Any = field.type
    kind, default = (
        (GenericAlias(list, kind.__args__) | None, None)
        if field.default == ()
        else (kind, field.default)
    )
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=Annotated[kind, flag])


def shared(
    *groups: str, first: str = "", **helps: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The command gets these flags' values as its first argument. `helps` reword some.

    `first` names the common flags, shared or the command's own, which lead its help.
    """
    names = [name for name in _FIELDS if name in " ".join(groups).split()]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_flags(**values: Any) -> None:
            given = {name: value for name in names if (value := values.pop(name, None)) is not None}
            given |= {"log": False} if given.get("no_log") else {}

            def of(kind: Any) -> dict[str, Any]:
                return {each.name: given[each.name] for each in fields(kind) if each.name in given}

            local = LocalOptions(**of(LocalOptions))
            for kind in MACHINES_OPTIONS:
                local = local.having(kind, **of(kind))
            with one_command():
                for name, flag in _DESTINATIONS.items():
                    if path := (given | values).get(name):
                        will_write(path, flag)
                command(Flags(Settings(**of(Settings)), local, **of(Flags)), **values)

        _, *own = inspect.signature(command).parameters.values()
        parameters = {each.name: each.replace(kind=each.KEYWORD_ONLY) for each in own}
        parameters |= {name: _parameter(name, helps.get(name)) for name in names}
        common = [parameters.pop(name) for name in first.split()]
        vars(with_flags)["__signature__"] = inspect.Signature([*common, *parameters.values()])
        return with_flags

    return decorate


# These name files, or may be given only once, so each command reads them itself.
Example = Annotated[
    list[str] | None,
    Option(
        metavar="'ARGS => OUTPUT'", help="A run that it must match; < FILE is stdin. Repeatable."
    ),
]
Examples = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="JSON Lines of {args, stdin, files, stdout, …}. Repeatable."),
]
Test = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="A pytest file or folder, or a file of asserts. Repeatable."),
]
RunCommand = Annotated[
    list[str] | None,
    Option(metavar="CMD", help="Your command is the tool; the task says what is good."),
]
