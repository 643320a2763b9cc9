"""What a machine is, and what the runner offers it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from agent.core.budget import Budget
from agent.core.context import C, Context
from agent.core.events import Event
from agent.core.inbox import Inbox
from agent.core.local_options import LocalOptions
from agent.core.masks import Masks
from agent.core.once_calls import OnceCalls
from agent.core.outcome import Outcome
from agent.core.protocols import Memory, SandboxResources
from agent.core.settings import MAX_ATTEMPTS, Settings

if TYPE_CHECKING:
    from agent.core.graph import MachineGraph

Update = dict[str, Any]
Build = Callable[[], "MachineGraph"]


class MachineInput(BaseModel):
    """A request. It may come from a stranger, so it names no command, path, model URL or key."""

    model_config = ConfigDict(extra="forbid")
    max_bytes: ClassVar[int] = 1 << 20  # of an HTTP body

    max_attempts: int | None = Field(default=None, ge=1, le=MAX_ATTEMPTS)
    seed: int | None = None

    def settings(self) -> Settings:
        require = getattr(self, "require", None)
        return Settings(max=self.max_attempts, seed=self.seed, require=require)

    def without_settings(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude={"max_attempts", "seed", "require"})


def main_text(other_name: str, description: str) -> Any:
    return Field(validation_alias=AliasChoices("input", other_name), description=description)


@dataclass(frozen=True)
class RunSpec:
    """How a run is recorded, so that it can be resumed."""

    title: str
    # A run that costs nothing, or that its replies alone would repeat, needs no checkpoints.
    keeps: Literal["checkpoints", "replies", "nothing"] = "nothing"
    request: dict[str, Any] = field(default_factory=dict)  # stored over the input's own keys
    side_effects: dict[str, str] = field(default_factory=dict)  # by node: what it would do again
    bulk: tuple[str, ...] = ()  # the keys that hold the user's data, which go once it has finished
    hashes: dict[str, str] = field(default_factory=dict)  # of that data by name, and they stay
    keeps_words: bool = True
    # Its nodes run one at a time, and end once the model has answered. So the checkpoint that
    # follows each holds all there is, and its reply and writes need no commits of their own.
    checkpoints_suffice: bool = False
    session: str | None = None
    character: str | None = None
    # Given the stored state: whether its next side effect is safe to come to without consent.
    is_guarded: Callable[[Update], bool] = lambda _: False
    is_stepped: bool = False  # by a program, which passes the state and may read it at any time


class Run(Protocol):
    id: str
    settings: Settings
    budget: Budget
    is_embedded: bool
    masks: Masks

    def emit(self, happened: Event) -> None: ...

    def context(self, kind: type[C], **particulars: Any) -> C: ...

    def equip(self, resources: SandboxResources) -> None: ...

    def prefer_language(self, language: str) -> None:
        """Before the model is used. It matters only where the user has named none."""

    def memory(self, session: str, character: str) -> Memory: ...

    def execute(self, spec: RunSpec, build: Build, inputs: Update, context: Context) -> Outcome:
        """Takes one graph to its end."""

    def supervise(self, spec: RunSpec, start: Update, updates: Iterator[Update]) -> Outcome:
        """For a run that is more than one graph. `updates` are changes to the state `start`."""

    def updates(
        self,
        build: Build,
        start: Any,
        context: Context,
        answer: Callable[[Any], object] | None = None,
    ) -> Iterator[Update]:
        """What each node returns, after the stored state if the run is resumed.

        `answer` gets each interrupt. If it returns None, the graph stays there.
        """

    def stored_state(self, build: Build) -> Update: ...

    def ensure_recorded(self) -> None:
        """Raises if the store has failed, which a run otherwise outlasts."""

    def once_calls(self) -> OnceCalls: ...

    def inbox(self) -> Inbox | None:
        """None if the run is not recorded."""


InputT = TypeVar("InputT", bound=MachineInput)


class Machine(Protocol[InputT]):
    """A subclass needs `name`, `Input` and `graph`. Its docstring describes its route and tool."""

    name: str
    Input: type[InputT]
    resumable: bool = True
    is_tool: bool = True  # whether `agentsm mcp` offers it
    prompts: Path | None = None  # a folder of templates, besides the shipped ones
    writes_a_script: bool = False

    def graph(self) -> "MachineGraph":
        raise NotImplementedError

    def context(self, request: InputT, local: LocalOptions, run: Run) -> Context:
        return run.context(Context)

    def run(self, request: InputT, local: LocalOptions, run: Run) -> Outcome:
        inputs = request.without_settings()
        spec = RunSpec(str(inputs.get("input", "")), "checkpoints" if self.resumable else "nothing")
        return run.execute(spec, self.graph, inputs, self.context(request, local, run))

    def defaults(self, given: Settings, local: LocalOptions) -> Settings:
        """Settings that only an argument overrules."""
        return Settings()

    def restore(self, stored: Mapping[str, Any], local: LocalOptions) -> LocalOptions:
        """For `resume`: adds what `run` stored under keys of its own."""
        return local

    def draw(self, local: LocalOptions) -> str:
        drawing = self.graph().compile().get_graph().draw_mermaid(with_styles=False)
        return drawing.replace("&nbsp;", "").replace("\t", "    ")


class Job(NamedTuple):
    machine: Machine[Any]
    request: MachineInput
