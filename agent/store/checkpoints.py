"""A run's LangGraph checkpoints, and the way back into its graph."""

import json
import re
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.types import Command

from agent.core.errors import StoreError, UsageError
from agent.core.machine import RunSpec
from agent.store import get_store
from agent.store.masking import is_plain, masked, shown, unmasked
from agent.store.record import Record

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # PostgreSQL refuses a NUL, and msgpack a surrogate
_ESCAPED = "agentsm:escaped"
_GRAPHS_OWN = re.compile("__start__|branch:")  # the channels that hold no state


def _as_stored(values: dict[Any, Any]) -> dict[Any, Any]:
    return (
        values
        if is_plain(values, _ESCAPED)
        else {k: _escaped(masked(v)) for k, v in values.items()}
    )


def _restored(value: Any) -> Any:
    return value if is_plain(value, _ESCAPED) else unmasked(_unescaped(value))


def _escaped(value: Any) -> Any:
    """Also what merely looks escaped, since a model can write that."""
    if _looks_escaped(value) or (isinstance(value, str) and _UNSTORABLE.search(value)):
        return {_ESCAPED: json.dumps(value)}
    return _each(_escaped, value)


def _unescaped(value: Any) -> Any:
    return json.loads(value[_ESCAPED]) if _looks_escaped(value) else _each(_unescaped, value)


def _looks_escaped(value: Any) -> bool:
    return type(value) is dict and value.keys() == {_ESCAPED}


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {name: change(each) for name, each in value.items()}
    return [change(each) for each in value] if type(value) is list else value


class RunSaver(BaseCheckpointSaver[Any]):
    """Hands on to the store's checkpointer, but stores no key, and never fails a run by writing."""

    def __init__(self, record: Record) -> None:
        super().__init__()
        self._record = record
        self._tail = secrets.randbelow(10**16)  # keeps apart a step that another process repeats
        self._peeked: CheckpointTuple | None = None
        # Writes that the next checkpoint will cover, each with the id of its own.
        self._held: deque[tuple[str, Callable[[], None]]] = deque()

    def peek(self, config: Any) -> CheckpointTuple | None:
        """The last checkpoint. The next `get_tuple` gives it again, without a query."""
        self._peeked = self.get_tuple(config)
        return self._peeked

    def changes_in(self, whole: dict[str, Any]) -> dict[str, Any]:
        """What a graph's input changes in the checkpoint that was peeked at."""
        if not self._peeked or self._peeked.pending_writes:  # an input discards those
            return whole
        stored = self._peeked.checkpoint["channel_values"]
        return {
            name: value
            for name, value in whole.items()
            if name not in stored or value not in (stored[name], {"__overwrite__": stored[name]})
        }

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        if peeked := self._peeked:
            self._peeked = None
            return peeked
        # A new run can do without; a resumed one would start again unasked.
        leniency = nullcontext() if self._record.previous else self._record.tolerated()
        with leniency, self._record.store.checkpoints() as saver:
            found = saver.get_tuple(config)
            self._expect_last(found.checkpoint["id"] if found else None)
            if found is None:
                return None
            values = _restored(found.checkpoint["channel_values"])
            writes = [(*rest, _restored(v)) for *rest, v in found.pending_writes or ()]
            checkpoint: Any = found.checkpoint | {"channel_values": values}
            return found._replace(checkpoint=checkpoint, pending_writes=writes)  # type: ignore[arg-type]
        return None

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        stored = {"configurable": config["configurable"] | {"checkpoint_id": checkpoint["id"]}}
        if self._record.spec.checkpoints_suffice and metadata["source"] == "input":
            return stored  # it only holds the input, which the next one has too
        self._record.has_moved = True
        while self._held and self._held[0][0] < checkpoint["id"]:
            self._held.popleft()
        write = partial(self._put, config, checkpoint, metadata, new_versions)
        # A program's next step starts from the state alone, and here that is as it was stored.
        if self._record.spec.is_stepped and all(map(_GRAPHS_OWN.match, new_versions)):
            self._hold(checkpoint["id"], write)
        else:
            write()
        return stored

    def put_writes(
        self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        write = partial(self._put_writes, config, writes, task_id, task_path)
        if self._record.spec.checkpoints_suffice:
            self._hold(config["configurable"]["checkpoint_id"], write)
        else:
            write()

    def _hold(self, checkpoint_id: str, write: Callable[[], None]) -> None:
        self._held.append((checkpoint_id, write))
        self._record.before_finish = self._put_held

    def _put_held(self) -> None:
        """No checkpoint follows them, since the graph has paused or been stopped."""
        while self._held:
            self._held.popleft()[1]()

    def _put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        clean = checkpoint | {"channel_values": _as_stored(checkpoint["channel_values"])}
        self._write(lambda saver: saver.put(config, clean, metadata, new_versions))
        if self._record.is_open:
            self._expect_last(checkpoint["id"])

    def _put_writes(
        self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str
    ) -> None:
        values = _as_stored({place: value for place, (_, value) in enumerate(writes)})
        clean = [(channel, values[place]) for place, (channel, _) in enumerate(writes)]
        self._write(lambda saver: saver.put_writes(config, clean, task_id, task_path))

    def get_next_version(self, current: Any, channel: None) -> str:
        # The form that both databases' checkpointers use.
        return f"{int(str(current or 0).partition('.')[0]) + 1:032}.{self._tail:016}"

    def _write(self, write: Callable[[BaseCheckpointSaver[Any]], Any]) -> None:
        def work() -> None:
            with self._record.store.checkpoints() as saver:
                try:
                    write(saver)
                except (TypeError, UnicodeError) as error:
                    raise StoreError(f"its state cannot be stored ({error})") from error

        self._record.write(work)

    def _expect_last(self, checkpoint_id: str | None) -> None:
        def is_another() -> bool:
            with self._record.store.checkpoints() as saver:
                found = saver.get_tuple({"configurable": {"thread_id": self._record.run_id}})
            return (found and found.checkpoint["id"]) != checkpoint_id

        self._record.has_moved_elsewhere = is_another


def last_state(run_id: str) -> dict[str, Any]:
    """To show. It takes no lock, so it can be read while the run goes on."""
    with get_store().checkpoints() as saver:
        found = saver.get_tuple({"configurable": {"thread_id": run_id}})
    state: dict[str, Any] = shown(_unescaped(found.checkpoint["channel_values"])) if found else {}
    return state if "attempts" in state else {}


def reenter(
    graph: Any,
    thread: Any,
    spec: RunSpec,
    most: int | None,
    ask_consent: Callable[[str], None],
    first_input: Any,
) -> tuple[dict[str, Any], Any]:
    """The stored state, and the input that makes the graph go on for `most` attempts."""
    snapshot = graph.get_state(thread)
    state: dict[str, Any] = snapshot.values
    # With no attempt on record, nothing tells how far it got.
    for node in snapshot.next if "attempts" in state else spec.side_effects:
        if node in spec.side_effects and not ("attempts" in state and spec.is_guarded(state)):
            ask_consent(spec.side_effects[node])
    if "attempts" not in state:
        with get_store().checkpoints() as saver:
            saver.delete_thread(thread["configurable"]["thread_id"])
        return {}, first_input
    if most is None or most == state["max_attempts"]:
        return state, None
    if most <= state["attempts"]:
        raise UsageError(f"the run has made {state['attempts']} attempts; pass a higher --max")
    if state["status"] != "max_attempts":
        return state | {"max_attempts": most}, Command(update={"max_attempts": most})
    more = {"max_attempts": most, "status": "pending"}
    graph.update_state(thread, more)  # as the node that ran last, which is the one that gave up
    return state | more, None
