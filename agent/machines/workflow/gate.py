"""The states of a machine, and the one place where its functions are called."""

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import isawaitable

from pydantic import BaseModel

from agent.core.errors import CancelledError, UsageError
from agent.core.inbox import Entry
from agent.core.text import one_line
from agent.machines.workflow import data as stored_data
from agent.machines.workflow.awaiting import wait_for
from agent.machines.workflow.data import Stored
from agent.machines.workflow.dependencies import Dependencies
from agent.machines.workflow.guards import BypassError, Permit, permit
from agent.machines.workflow.pausing import UserTurn
from agent.machines.workflow.transition import Arguments, Transition, name_of

FIRST_STATE = "INIT"

FunctionsByName = Mapping[str, Callable[..., object]]

# The states that the running transition has asked for.
_asked: ContextVar[list[str]] = ContextVar("asked")


def set_next_state(state: str) -> None:
    """Moves the agent whose transition is running in this thread, once that transition returns.

    Anywhere else it does nothing, so a transition can also be called as a plain function.
    """
    _asked.get([]).append(state)


@dataclass(frozen=True)
class Move:
    text: str
    state: str
    worked: bool = False  # whether the function ran and returned
    data: Stored | None = None  # None: as it was
    asks_user: bool = False


def by_name(state: str, functions: Iterable[Callable[..., object]]) -> FunctionsByName:
    if callable(functions) or isinstance(functions, str):
        raise UsageError(f"the transitions of {state} must be a set of functions; write {{f}}")
    named: dict[str, Callable[..., object]] = {}
    for function in functions:
        if named.setdefault(name := name_of(function), function) != function:
            raise UsageError(f"duplicate function name {name} in {state}; rename one")
    return named


class Gate:
    """A state with no functions is an end state. `failures` are the ends that are no success."""

    def __init__(
        self,
        states: Mapping[str, FunctionsByName],
        data_type: type[BaseModel] | None = None,
        failures: frozenset[str] = frozenset(),
        dependencies: Dependencies | None = None,
    ) -> None:
        if FIRST_STATE not in states:
            raise UsageError(f"the machine has no {FIRST_STATE} state; add one, to start in")
        if all(states.values()):
            raise UsageError("the machine has no end state; add one with add_end_state")
        given = dependencies or Dependencies()
        self.states = {
            state: {n: Transition(functions[n], data_type, given) for n in sorted(functions)}
            for state, functions in states.items()
        }
        self.transitions = [each for allowed in self.states.values() for each in allowed.values()]
        self.failures = failures
        self.data_type = data_type
        self._working: BaseModel | None = None  # the data that the running transition has

    def load(self, data: Stored | None) -> BaseModel | None:
        if self.data_type is None or data is None:
            return None
        return stored_data.load(self.data_type, data)

    def refreshed(self, data: Stored | None) -> Stored | None:
        if self.data_type is None or data is None:
            return data
        return stored_data.refreshed(self.data_type, data)

    def is_end(self, state: str) -> bool:
        return not self.states[state]

    def as_if_called(self, answer: Entry, data: Stored | None) -> Move:
        """The move that a person says a call made. Raises if the machine has no such move."""
        if (state := answer["state"]) not in self.states:
            known = ", ".join(self.states)
            raise UsageError(f"there is no state {one_line(state, 60)!r}; use one of {known}")
        changed = self.load((data or {}) | answer["data"])
        stored = None if changed is None else stored_data.dump(changed)
        for unknown in stored_data.dropped(answer["data"], stored or {}):
            raise UsageError(f"the data has no field {one_line(unknown, 60)!r}; drop it")
        return Move(answer["result"], state, worked=True, data=stored)

    def call_within(self, state: str, name: str, arguments: Arguments) -> Move:
        """For a transition that triggers another. Its changes become that transition's."""
        if (transition := self.states[state].get(name)) and transition.guards:
            raise BypassError(f"a transition cannot trigger {name}, which is guarded; return first")
        outer = self._working
        move = self.call(state, name, arguments, None if outer is None else stored_data.dump(outer))
        if outer is not None and (changed := self.load(move.data)) is not None:
            vars(outer).update(vars(changed))
        set_next_state(move.state)
        return move

    def call(
        self, state: str, name: str, arguments: Arguments, data: Stored | None = None, key: str = ""
    ) -> Move:
        """A call that is forbidden, malformed or raises leaves the state and data as they were."""
        transition = self.states[state].get(name)
        if transition is None:
            allowed = ", ".join(self.states[state]) or "none"
            return Move(
                f"Illegal function call '{name}' in current state. Allowed in {state}: {allowed}.",
                state,
            )
        working = self.load(data)
        try:
            bound = transition.bind(arguments, working, key)
        except TypeError as error:
            return Move(f"Wrong arguments for {name}: {error}", state)
        asked = [state]
        tokens = _asked.set(asked), permit.set(Permit(transition.guards.function))
        outer, self._working = self._working, working
        try:
            returned = transition.function(*bound.args, **bound.kwargs)
            returned = wait_for(returned) if isawaitable(returned) else returned
        except (BypassError, CancelledError):
            raise
        except Exception as error:
            # The text of a KeyError is only the key.
            plain = str(error) and not isinstance(error, KeyError)
            return Move(str(error) if plain else repr(error), state)
        finally:
            _asked.reset(tokens[0])
            permit.reset(tokens[1])
            self._working = outer

        next_state: object = None
        if isinstance(returned, tuple) and len(returned) == 2:
            returned, next_state = returned
        next_state = asked[-1] if next_state is None else next_state
        known = next((each for each in self.states if each == next_state), None)
        if known is None:
            raise UsageError(
                f"{name} moved to the state {next_state!r}, which doesn't exist; "
                f"use one of {', '.join(self.states)}"
            )
        return Move(
            "" if returned is None else str(returned),
            known,
            worked=True,
            data=None if working is None else stored_data.dump(working),
            asks_user=isinstance(returned, UserTurn),
        )
