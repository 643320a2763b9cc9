"""Calls a script's functions inside the sandbox, and prints a JSON line for each call.

The calls come on stdin, as a JSON list. A call that fails gives null. A lone call may be the
argument instead, and then a failure is a crash. It imports nothing of ours.
"""

import contextlib
import io
import json
import signal
import sys
from typing import Any

_SECONDS_FOR_A_CALL = 0.3


def _shown(value: Any) -> str:
    """Alike for values that a test would find equal."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.9g}"
    if isinstance(value, dict):
        return str(sorted(f"{_shown(key)}: {_shown(each)}" for key, each in value.items()))
    if isinstance(value, set | frozenset):
        return str(sorted(map(_shown, value)))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return repr(value).partition(" at 0x")[0]


def main() -> None:
    lone = sys.argv.pop() if sys.argv[1:] else None
    calls = [] if lone else json.load(sys.stdin)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with contextlib.redirect_stdout(io.StringIO()):
        names = vars(__import__("script"))
    if lone:
        print(_shown(eval(lone, names)))
    for call in calls:
        try:
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_FOR_A_CALL)
            with contextlib.redirect_stdout(io.StringIO()):
                result: str | None = _shown(eval(call, names))[:2000]
        except BaseException:
            result = None
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
