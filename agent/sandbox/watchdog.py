"""Collects a job's output, and names the first cap that the job passes."""

import os
import selectors
import socket
import stat
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from agent.core.limits import MIB, Limits
from agent.sandbox.file_calls import answer
from agent.sandbox.scratch import is_overfull

_POLL_SECONDS = 0.05


def watch(
    process: "subprocess.Popen[bytes]",
    scratch: Path,
    limits: Limits,
    file_calls: socket.socket | None,
    poll: Callable[[], object],
) -> tuple[bytes, bytes, str | None]:
    """Returns stdout, stderr, and why the job must be stopped, if it must."""
    assert process.stdout and process.stderr
    streams = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    started = inspected = time.monotonic()
    stopped = None
    with selectors.DefaultSelector() as selector:
        for descriptor in streams:
            selector.register(descriptor, selectors.EVENT_READ)
        if file_calls:
            selector.register(file_calls, selectors.EVENT_READ)
        # The launcher holds both pipes until it has killed the group, so their end is the job's.
        while any(each in selector.get_map() for each in streams) and not stopped:
            for ready, _ in selector.select(_POLL_SECONDS):
                if file_calls and ready.fileobj is file_calls:
                    answer(file_calls, scratch)
                elif chunk := os.read(ready.fd, 1 << 16):
                    streams[ready.fd] += chunk
                else:
                    selector.unregister(ready.fd)
            poll()
            now = time.monotonic()
            if any(len(stream) > limits.output for stream in streams.values()):
                stopped = f"it printed more than {limits.output // MIB} MiB"
            elif now - started > limits.seconds:
                stopped = f"it ran for more than {limits.seconds:.3g} s"
            elif now - inspected >= _POLL_SECONDS:
                stopped, inspected = _cap_passed(process.pid, scratch, limits), now
    stopped = stopped or _overfull(scratch, limits)  # or a quick job's files would be read in part
    stdout, stderr = (bytes(stream[: limits.output]) for stream in streams.values())
    return stdout, stderr, stopped


def _cap_passed(group: int, scratch: Path, limits: Limits) -> str | None:
    # RLIMIT_NPROC counts all of a user's processes and exempts root, so the group is counted here.
    processes = memory = 0
    unlinked: dict[tuple[int, int], int] = {}
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group:
                processes += 1
                memory += psutil.Process(pid).memory_info().rss
                unlinked |= _unlinked_files(pid)
        if processes > limits.processes:
            return f"it started more than {limits.processes} processes"
    if memory > limits.memory:
        return f"it used more than {limits.memory // MIB} MiB of memory"
    return _overfull(scratch, limits, sum(unlinked.values()))


def _unlinked_files(pid: int) -> dict[tuple[int, int], int]:
    """The sizes of those that it holds open, which no folder lists. Only Linux shows them."""
    sizes = {}
    for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
        with suppress(OSError):
            if stat.S_ISREG((status := descriptor.stat()).st_mode) and not status.st_nlink:
                sizes[status.st_dev, status.st_ino] = status.st_size
    return sizes


def _overfull(scratch: Path, limits: Limits, unlinked: int = 0) -> str | None:
    if is_overfull(scratch, limits, unlinked):
        return (
            f"it wrote more than {limits.folder_size // MIB} MiB or {limits.folder_entries} files"
        )
    return None
