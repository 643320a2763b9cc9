"""The system calls that a job may make on Linux. Any other fails as if it did not exist."""

import errno
import fcntl
import os
import socket
import tempfile
import termios
from contextlib import ExitStack
from functools import cache
from itertools import product

import pyseccomp
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NE, Arg

# setsid and setpgid are left out, so that killing the process group kills everything.
_ALWAYS = """
    read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents64
    creat getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat unlink
    unlinkat symlink symlinkat readlink readlinkat umask ftruncate fsync fdatasync flock sendfile
    mmap munmap mremap mprotect madvise msync brk futex membarrier
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigpending
    sigaltstack restart_syscall alarm pause setitimer getitimer nanosleep clock_nanosleep
    clock_gettime clock_getres gettimeofday time times getrusage getrlimit sysinfo uname getrandom
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    sendto recvfrom getsockname getpeername getsockopt shutdown
    fork vfork execve exit exit_group wait4 waitid arch_prctl set_tid_address set_robust_list rseq
    getpid getppid gettid getuid geteuid getgid getegid getgroups getpgrp
    sched_yield sched_getaffinity
""".split()  # noqa: SIM905 - a list literal would take 110 lines
_NAMESPACE_FLAGS = 0x7E020000
_INT = 0xFFFFFFFF  # the kernel ignores the upper half of an int argument
_FILE_CONTROLS = (
    *(fcntl.F_DUPFD, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL),
    *(fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW, fcntl.F_DUPFD_CLOEXEC),
)
_DEVICE_CONTROLS = (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO, termios.FIONREAD)


def program_fd(
    cleanup: ExitStack, *, network: bool, signals_confined: bool, outside_read_only: bool
) -> int:
    """A file that holds the BPF program. The flags say what is already guarded."""
    file = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
    file.write(_program(network, signals_confined, outside_read_only))
    file.seek(0)
    return file.fileno()


@cache
def _program(network: bool, signals_confined: bool, outside_read_only: bool) -> bytes:
    rules = pyseccomp.SyscallFilter(ERRNO(errno.ENOSYS))

    def add(action: int, names: str, *conditions: Arg) -> None:
        for name in names.split():
            if pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) >= 0:
                rules.add_rule(action, name, *conditions)

    add(ALLOW, " ".join(_ALWAYS))
    add(ALLOW, "clone", Arg(0, MASKED_EQ, _NAMESPACE_FLAGS, 0))
    add(ALLOW, "prlimit64", Arg(0, EQ, 0), Arg(2, EQ, 0))  # read its own limits; raise none
    for command in _FILE_CONTROLS:  # F_SETOWN is a way to send signals
        add(ALLOW, "fcntl", Arg(1, MASKED_EQ, _INT, command))
    for command in _DEVICE_CONTROLS:
        add(ALLOW, "ioctl", Arg(1, MASKED_EQ, _INT, command))
    for name, flags in (("open", 1), ("openat", 2)):
        # Before ABI 3, Landlock lets a read-only open truncate the file.
        add(ALLOW, name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            add(ALLOW, name, Arg(flags, MASKED_EQ, os.O_ACCMODE, mode))

    if network:  # but no Unix socket, which could be a desktop's or a container engine's
        add(ALLOW, "connect bind listen accept accept4 setsockopt sendmsg sendmmsg recvmsg")
        for family in (socket.AF_INET, socket.AF_INET6):
            for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                add(ALLOW, "socket", Arg(0, EQ, family), Arg(1, MASKED_EQ, 0xF, kind))
    else:
        add(ERRNO(errno.EACCES), "socket")
    # asyncio needs a pair. A datagram pair could be aimed at another socket.
    add(ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))
    add(ALLOW if signals_confined else ERRNO(errno.EPERM), "kill tkill tgkill")
    add(ERRNO(errno.ENOTSUP), "listxattr llistxattr flistxattr")
    # A job's files are its own already. Archivers skip a file's mode and time if this fails.
    for names, at in (("chown fchown lchown", 1), ("fchownat", 2)):
        for user, group in product((os.geteuid(), _INT), (os.getegid(), _INT)):
            add(
                ERRNO(0), names, Arg(at, MASKED_EQ, _INT, user), Arg(at + 1, MASKED_EQ, _INT, group)
            )
    if outside_read_only:
        add(ALLOW, "chmod fchmod fchmodat utimensat truncate")
    else:
        # Landlock doesn't guard modes or times. Skipping these calls keeps shutil.copy2 working;
        # Path.touch passes no times, and creates its file when that call fails.
        add(ERRNO(0), "chmod fchmod fchmodat")
        add(ERRNO(0), "utimensat", Arg(2, NE, 0))

    with tempfile.TemporaryFile(buffering=0) as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
