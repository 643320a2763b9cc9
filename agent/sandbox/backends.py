"""The ways to confine a process. Each one must pass tests/sandbox/test_contract.py."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from agent.core.views import View
from agent.sandbox.interpreter import base_python, readable_paths

_DEVICES = ("/dev/null", "/dev/urandom")

# What looking up a name and checking a certificate read. No folder of private keys is among them.
_FOR_THE_NETWORK = (
    *("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/usr/share/ca-certificates", "/etc/ca-certificates"),
    *("/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem"),
)


@dataclass(frozen=True)
class Confinement:
    prefix: tuple[str, ...] = ()  # a program that confines the rest of its command line
    ruleset_fd: int = -1  # for the launcher to enforce, with the seccomp program
    seccomp_fd: int = -1
    blocks_file_calls: bool = False  # whether it bars changing the job's own files' mode and times


@dataclass(frozen=True)
class Access:
    """What a job gets besides its folder and the interpreter."""

    notes: Path  # a file that it may append to
    paths: tuple[Path, ...] = ()  # to read and run
    network: bool = False
    is_supervised: bool = False  # whether supervisor.py makes its calls on modes and times
    root: View | None = None  # to see as the root of the file system. Only bubblewrap can do that
    cwd: str = ""  # in that root


# Takes a folder to read, a folder to write, where to register clean-up, and what else.
Backend = Callable[[Path, Path, ExitStack, Access], Confinement]


def _extra_paths(extra: Access) -> list[Path]:
    paths = list(extra.paths)
    if extra.network:
        import ssl

        paths += map(Path, (*_FOR_THE_NETWORK, ssl.get_default_verify_paths().openssl_cafile))
    # bubblewrap cannot bind onto a link inside a folder that it has already bound.
    return [p for p in paths if p.exists() and not any(map(p.is_relative_to, readable_paths()))]


def unconfined(root: Path, scratch: Path, cleanup: ExitStack, extra: Access) -> Confinement:
    return Confinement()


def landlock(root: Path, scratch: Path, cleanup: ExitStack, extra: Access) -> Confinement:
    from py_landlock import abi, landlock_sys
    from py_landlock.flags import AccessFs

    from agent.sandbox.seccomp import program_fd

    version = landlock_sys.get_abi_version()
    handled, scopes = abi.get_supported_fs(version), abi.get_supported_scope(version)
    ruleset = landlock_sys.create_ruleset(landlock_sys.RulesetAttr(handled, 0, scopes))
    cleanup.callback(os.close, ruleset)

    def allow(path: Path | str, access: AccessFs) -> None:
        descriptor = os.open(path, os.O_PATH)
        try:
            landlock_sys.add_rule(ruleset, landlock_sys.PathBeneathAttr(access, descriptor))
        finally:
            os.close(descriptor)

    read = AccessFs.READ_FILE | AccessFs.EXECUTE
    for path in (*readable_paths(), *_extra_paths(extra), root):
        allow(path, read | AccessFs.READ_DIR if path.is_dir() else read)
    allow("/dev/urandom", AccessFs.READ_FILE)
    allow("/dev/null", AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    allow(extra.notes, AccessFs.WRITE_FILE)
    allow(scratch, handled & ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK))
    seccomp = program_fd(
        cleanup,
        network=extra.network,
        signals_confined=bool(scopes),
        outside_read_only=extra.is_supervised,
    )
    return Confinement(
        ruleset_fd=ruleset, seccomp_fd=seccomp, blocks_file_calls=not extra.is_supervised
    )


def bubblewrap(root: Path, scratch: Path, cleanup: ExitStack, extra: Access) -> Confinement:
    from agent.sandbox.seccomp import program_fd

    program = shutil.which("bwrap")
    if program is None:
        raise FileNotFoundError("bwrap is not installed")
    # The devices are bound writable, so as root their modes need seccomp's guard.
    is_guarded = os.geteuid() == 0 and not extra.is_supervised
    seccomp = program_fd(
        cleanup, network=extra.network, signals_confined=True, outside_read_only=not is_guarded
    )
    prefix = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if extra.network:
        prefix.append("--share-net")
    if extra.root:
        prefix += ["--bind", str(scratch), "/"]
    readable = [*map(str, (*readable_paths(), *_extra_paths(extra), root))]
    for path in readable:
        prefix += ["--ro-bind", path, path]
    for device in _DEVICES:
        prefix += ["--dev-bind", device, device]
    prefix += ["--bind", str(extra.notes), str(extra.notes)]
    if view := extra.root:
        view.mounted = [*readable, *_DEVICES]
        for path in view.named:  # such as /usr/src/app, which the system's folder would hide
            if any(map(Path(path).is_relative_to, readable)) and Path(view.folder + path).is_dir():
                prefix += ["--bind", view.folder + path, path]
        prefix += ["--chdir", extra.cwd]
    else:
        prefix += ["--bind", str(scratch), str(scratch), "--remount-ro", "/"]
        prefix += ["--chdir", str(scratch) + extra.cwd]
    prefix += ["--seccomp", str(seccomp), "--"]
    return Confinement(tuple(prefix), seccomp_fd=seccomp, blocks_file_calls=is_guarded)


_SEATBELT_PROFILE = """
(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os")
    (sysctl-name "kern.hostname" "kern.version" "kern.argmax" "kern.maxfilesperproc"))
(allow signal (target same-sandbox))
(deny syscall-unix (syscall-number SYS_setsid SYS_setpgid))
(allow file-read* file-map-executable
    (literal "/" "/dev/null" "/dev/urandom" "/private/etc/localtime")
    (subpath "/usr/lib" "/System/Library" "/System/Volumes/Preboot/Cryptexes")
    (subpath "/private/var/db/timezone" "/opt/homebrew/Cellar" "/usr/local/Cellar")
    (literal (param "PYTHON")) (subpath (param "PREFIX")) (subpath (param "ROOT")))
(allow file-write-data (literal "/dev/null"))
(allow file-write* (subpath (param "SCRATCH")) (literal (param "NOTES")))
"""


def seatbelt(root: Path, scratch: Path, cleanup: ExitStack, extra: Access) -> Confinement:
    """It never opens the network, since no rules for that have been tried on a Mac."""
    prefix = Path(sys.base_prefix).resolve()
    paths = {"PYTHON": base_python(), "PREFIX": prefix, "ROOT": root, "SCRATCH": scratch}
    paths["NOTES"] = extra.notes
    profile = _SEATBELT_PROFILE
    for number, path in enumerate(_extra_paths(extra)):
        paths[f"EXTRA{number}"] = path.resolve()
        profile += f'(allow file-read* file-map-executable (subpath (param "EXTRA{number}")))\n'
    parameters = [word for name, path in paths.items() for word in ("-D", f"{name}={path}")]
    return Confinement(("/usr/bin/sandbox-exec", "-p", profile, *parameters))


def platform_backends() -> dict[str, Backend]:
    """In order of preference."""
    if sys.platform == "darwin":
        return {"seatbelt": seatbelt}
    return {"landlock": landlock, "bubblewrap": bubblewrap}
