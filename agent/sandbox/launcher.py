"""Starts one confined command, and kills all that it started if agentsm dies.

It runs once for every job, under `python -I -S`, so it imports as little as it can.
Arguments: lifeline fd, report fd, Landlock ruleset fd, seccomp program fd, the supervisor's
socket (-1 for none), memory and file size caps in bytes, then the command.
"""

import _thread
import ctypes
import os
import resource
import sys

_SIGKILL = 9
_PR_SET_SECCOMP = 22
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_MODE_FILTER = 2
_SECCOMP_SET_MODE_FILTER, _SECCOMP_NEW_LISTENER = 1, 8
_LANDLOCK_RESTRICT_SELF = 446  # the same on every architecture
_BPF_INSTRUCTION_BYTES = 8


class _FilterProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def _call(function: str, *arguments: object) -> int:
    words = [ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def _cap(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def _be_supervised(channel: int) -> None:
    """See supervisor.py."""
    import array  # noqa: F401 - send_fds needs it, when no file can be opened
    import socket

    call, _, instructions = os.read(channel, 1 << 16).partition(b" ")
    filters = ctypes.byref(
        _FilterProgram(len(instructions) // _BPF_INSTRUCTION_BYTES, instructions)
    )
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    with socket.socket(fileno=channel) as supervisor:
        listener = _call(
            "syscall", int(call), _SECCOMP_SET_MODE_FILTER, _SECCOMP_NEW_LISTENER, filters
        )
        socket.send_fds(supervisor, [b"."], [listener])
    os.close(listener)


def _confine(ruleset: int, program: int, memory: int, file_size: int) -> None:
    os.nice(10)  # a fork bomb must not starve the watchdog
    _cap(resource.RLIMIT_CORE, 0)
    _cap(resource.RLIMIT_FSIZE, file_size)
    _cap(resource.RLIMIT_NOFILE, 256)
    if sys.platform == "linux":  # macOS refuses this one; there the watchdog alone caps memory
        _cap(resource.RLIMIT_DATA, memory)
    if ruleset < 0:
        return
    instructions = os.read(program, 1 << 16)
    filters = _FilterProgram(len(instructions) // _BPF_INSTRUCTION_BYTES, instructions)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.byref(filters), 0, 0)
    os.close(ruleset)
    os.close(program)


def _kill_all_when_closed(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, _SIGKILL)


def main() -> None:
    lifeline, report, ruleset, program, supervisor, memory, file_size = map(int, sys.argv[1:8])
    command = sys.argv[8:]
    os.set_inheritable(lifeline, False)
    os.set_inheritable(report, False)
    child = os.fork()
    if child == 0:
        try:
            if supervisor >= 0:
                _be_supervised(supervisor)
            _confine(ruleset, program, memory, file_size)
            os.execve(command[0], command, {})
        except Exception as error:
            os.write(report, f"{error}\n".encode())
        os._exit(127)
    _thread.start_new_thread(_kill_all_when_closed, (lifeline,))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.write(report, b"%d" % (code if code >= 0 else 128 - code))
    os.killpg(0, _SIGKILL)


if __name__ == "__main__":
    main()
