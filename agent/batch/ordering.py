"""Keeps many lines going at once, and hands their results on in input order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Protocol

from agent.batch.lines import Line
from agent.batch.results import Results

Result = dict[str, Any]
Deliver = Callable[[Result], None]

MAX_AHEAD = 500  # lines, which bounds the memory


class Performer(Protocol):
    def submit(self, line: Line, deliver: Deliver, earlier: Result | None) -> None:
        """Calls `deliver` with the line's outcome, or `earlier` itself, from any thread."""


def results_in_order(
    lines: Iterable[Line],
    performer: Performer,
    kept: Results | None,
    on_done: Callable[[Result, bool], None],
) -> Iterator[Result]:
    """`on_done` hears of each result as soon as it exists, and of whether it was reused."""

    def start(line: Line) -> Future[Result]:
        future: Future[Result] = Future()
        earlier = kept.find(line) if kept and line.key else None

        def deliver(outcome: Result) -> None:
            is_reused = outcome is earlier
            try:
                result = line.result(outcome)
                if kept:
                    kept.use(outcome) if is_reused else kept.keep(result)
                on_done(result, is_reused)
                future.set_result(result)
            except Exception as error:
                future.set_exception(error)

        if line.key is None:
            deliver(line.failure())
        else:
            performer.submit(line, deliver, earlier)
        return future

    ahead: deque[Future[Result]] = deque()
    for line in lines:
        ahead.append(start(line))
        while ahead and (len(ahead) > MAX_AHEAD or ahead[0].done()):
            yield ahead.popleft().result()
    for future in ahead:
        yield future.result()
