"""Work that arrives as JSON. No field here can name a command, a path, a model URL or a key."""

from collections.abc import Sequence
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from agent.core.evidence import Evidence
from agent.core.outcome import Outcome
from agent.core.settings import MOST_ATTEMPTS, Settings
from agent.graphs.npc.world import Actions, Facts
from agent.runs.given_checks import GivenChecks, as_list, files_of_tests
from agent.runs.machines import run_generate, run_retry
from agent.runs.memory import MOST_NAME
from agent.runs.runner import Run
from agent.runs.selecting import run_select
from agent.runs.talking import MOST_LINE
from agent.runs.task_data import data_of_text


def _main_text(other_name: str, description: str) -> Any:
    return Field(validation_alias=AliasChoices("input", other_name), description=description)


class Job(BaseModel):
    model_config = ConfigDict(extra="forbid")

    max_attempts: int | None = Field(None, ge=1, le=MOST_ATTEMPTS)
    seed: int | None = None

    def settings(self, given: Settings) -> Settings:
        require = getattr(self, "require", None)
        return given.overruled(max=self.max_attempts, seed=self.seed, require=require)


class GenerateJob(Job):
    input: str = _main_text("requirements", "What the script must do.")
    examples: list[str | dict[str, Any]] = []
    test: str | None = Field(None, description="The source of a test file. It runs in the sandbox.")
    require: Evidence | None = None

    def run(self, run: Run) -> Outcome:
        tests = files_of_tests(as_list(self.test))
        return run_generate(run, self.input, GivenChecks(self.examples, tests))


class RetryJob(Job):
    input: str = _main_text("task", "The task.")
    data: str | None = Field(None, description="Data for the task.")
    judge: bool = False
    require: Evidence | None = None

    def run(self, run: Run, command: str | None = None, checks: Sequence[str] = ()) -> Outcome:
        data = None if self.data is None else data_of_text(self.data)
        return run_retry(
            run, self.input, data=data, judge=self.judge, command=command, checks=checks
        )


class SelectJob(Job):
    input: str = _main_text("html", "The page itself.")
    want: list[str]
    exclude: list[str] = Field([], alias="not")
    agent: bool = False

    def run(self, run: Run) -> Outcome:
        return run_select(
            run, self.input, self.want, self.exclude, agent=self.agent, max_steps=self.max_attempts
        )


class NpcJob(Job):
    text: str = Field(max_length=MOST_LINE, validation_alias=AliasChoices("text", "input"))
    session: str | None = Field(
        None, max_length=MOST_NAME, description="Without it, nothing is kept."
    )
    character: str | None = Field(None, description="A name from the --characters folder.")
    facts: Facts | None = Field(None, description="Replaces the world's, for this turn.")
    actions: Actions | None = Field(None, description="Replaces the world's, for this turn.")


AnyJob = GenerateJob | RetryJob | SelectJob | NpcJob
JOBS: dict[str, type[AnyJob]] = {
    "generate": GenerateJob,
    "retry": RetryJob,
    "select": SelectJob,
    "npc": NpcJob,
}
