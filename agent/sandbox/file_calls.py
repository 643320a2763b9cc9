"""Changes the mode or times of a job's own files, where its back end cannot confine that."""

import errno
import os
import socket
from contextlib import suppress
from pathlib import Path

_LONGEST_REQUEST = 8192


def answer(channel: socket.socket, scratch: Path) -> None:
    """Serves one request from observer.py, and replies with an error number or 0."""
    with suppress(OSError):
        request = channel.recv(_LONGEST_REQUEST, socket.MSG_DONTWAIT)
        try:
            call, path, *numbers = request.split(b"\0")
            code = _perform(call, path, [int(each) for each in numbers], scratch)
        except OSError as error:
            code = error.errno or errno.EPERM
        except (ValueError, TypeError, IndexError, OverflowError):
            code = errno.EINVAL
        channel.send(b"%d" % code, socket.MSG_DONTWAIT)


def _perform(call: bytes, path: bytes, numbers: list[int], scratch: Path) -> int:
    # The file is held open while it is checked and changed, so the job cannot swap it for a link.
    descriptor = os.open(path, os.O_PATH)
    try:
        held = Path(f"/proc/self/fd/{descriptor}")
        if not held.readlink().is_relative_to(scratch):
            return errno.EPERM
        if call == b"chmod":
            held.chmod(numbers[0] & 0o777)
        elif numbers:
            os.utime(held, ns=(numbers[0], numbers[1]))
        else:
            os.utime(held)
        return 0
    finally:
        os.close(descriptor)
