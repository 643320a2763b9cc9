"""What the runner hands to a graph. It is never checkpointed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from agent.core.budget import Budget
from agent.core.events import Emit
from agent.core.evidence import Evidence
from agent.core.protocols import Model, Prompts, Sandbox

if TYPE_CHECKING:
    from langgraph.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class Context:
    model: Model
    sandbox: Sandbox
    prompts: Prompts
    budget: Budget
    emit: Emit
    require: Evidence | None = None  # None leaves it to the model's profile

    @property
    def wants_agreement(self) -> bool:
        if self.require is None:
            return not self.model.profile.trusts_opinion
        return self.require == "agreement"

    @property
    def samples(self) -> int:
        return max(self.model.profile.samples, 2 if self.require == "agreement" else 1)


C = TypeVar("C", bound=Context)


def as_node(step: Callable[[Any, C], Any], fallback: Callable[[], C] | None) -> Any:
    """A node for `step`. `fallback` supplies the context when a graph is invoked with none."""

    def node(state: Any, runtime: "Runtime[Any]") -> Any:
        given: Any = runtime.context
        context = fallback() if fallback and not isinstance(given, Context) else given
        context.budget.seconds_left()
        return step(state, context)

    return node
