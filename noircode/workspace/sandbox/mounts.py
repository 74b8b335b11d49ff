"""Turn a policy into bubblewrap's mounts."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from noircode.workspace.sandbox.contract import Policy

TEMP_FOLDERS = ("/tmp", "/var/tmp")
_BOUND_SOCKET = re.compile(rb" 00010000 \w+ \w+ +\d+ (/.*)")  # a listening one, in /proc/net/unix


class Mode(IntEnum):
    """Of two that name one path, the later wins."""

    TEMP = 0
    SHOWN = 1
    WRITABLE = 2
    PROTECTED = 3
    HIDDEN = 4


def mount_arguments(policy: Policy) -> list[str]:
    modes = _plan(policy)
    arguments = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc"]
    arguments += ["--ro-bind", "/proc/sys", "/proc/sys"]
    sealed: list[str] = []

    def order(path: str) -> tuple[int, bool, int]:
        """Outer before inner, and hiding as late as it can be, so that no moved link undoes it."""
        veils = sum(modes.get(parent) is Mode.HIDDEN for parent in _parents(path))
        return veils, modes[path] is Mode.HIDDEN, path.count("/")

    for path in sorted(modes, key=order):
        match modes[path]:
            case Mode.TEMP:
                arguments += ["--bind", str(policy.temp), path]
            case Mode.WRITABLE:
                arguments += ["--bind-try", path, path]
            case Mode.HIDDEN if os.path.isdir(path):
                arguments += ["--tmpfs", path]
                sealed += ["--remount-ro", path]
            case Mode.HIDDEN:
                arguments += ["--dev-bind", "/dev/null", path]
            case _:
                arguments += ["--ro-bind-try", path, path]
    return arguments + sealed


def _plan(policy: Policy) -> dict[str, Mode]:
    """Only the mounts that change something: each one costs time."""
    modes = {os.path.realpath(path): Mode.TEMP for path in TEMP_FOLDERS if os.path.isdir(path)}
    modes.update((path, Mode.HIDDEN) for path in _existing(["/run", *policy.hidden]))

    def around(path: str) -> Mode:
        return next((modes[p] for p in (path, *_parents(path)) if p in modes), Mode.SHOWN)

    for path in sorted(_existing(policy.shown)):
        if around(path) is Mode.TEMP and path not in modes:
            # With its neighbours, or else a write beside it would seem to work.
            modes[next(p for p in (path, *_parents(path)) if os.path.dirname(p) in modes)] = Mode.SHOWN
        elif around(path) is Mode.HIDDEN:
            modes.setdefault(path, Mode.SHOWN)
    for path in map(str, policy.writable):
        modes[path] = max(modes.get(path, Mode.TEMP), Mode.WRITABLE)
    for path in sorted(_existing(policy.protected)):
        if around(path) is Mode.WRITABLE:
            modes[path] = Mode.PROTECTED
    for path in _host_sockets():
        # A read-only mount does not keep anyone from connecting.
        if around(path) not in (Mode.TEMP, Mode.HIDDEN) and os.path.exists(path):
            modes[os.path.realpath(path)] = Mode.HIDDEN
    for path in [path for path, mode in modes.items() if mode is Mode.HIDDEN]:
        if around(os.path.dirname(path)) in (Mode.TEMP, Mode.HIDDEN):
            del modes[path]
        elif not Path(path).is_socket():
            # A mount cannot be renamed, so the path cannot be carried to where it would not be hidden.
            modes.update((p, Mode.WRITABLE) for p in _parents(path) if around(p) is Mode.WRITABLE)
    return modes


def _parents(path: str) -> Iterator[str]:
    """Nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def _existing(paths: Iterable[Path | str]) -> list[str]:
    return [str(path) for path in paths if os.path.exists(path)]


def _host_sockets() -> set[str]:
    with suppress(OSError):
        return set(map(os.fsdecode, _BOUND_SOCKET.findall(Path("/proc/net/unix").read_bytes())))
    return set()
