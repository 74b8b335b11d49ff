"""Switch off the hooks and settings of repositories that confined commands made.

The sandbox keeps a `.git` read-only, but on Linux it cannot keep a new one from appearing. The user's
own git, editor or shell prompt would then run what that names, unconfined.
"""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from noircode.permissions.repositories import active_parts, git_folders, submodule_folders
from noircode.protocol.ids import now_ms
from noircode.workspace.sandbox.contract import Policy

_CLOCK_TICK_MS = 20  # the times of files lag behind the clock
_REMEMBERED = 200  # in a large project, a repository is found some commands after it was made


@dataclass
class Stay:
    """The time for which a confined command could write."""

    writable: Sequence[Path]
    exempt: set[int]  # the inodes of git folders that it could not change, or that were checked after it
    start: int
    end: int | None = None

    def could_change(self, folder: Path, inode: int) -> bool:
        return inode not in self.exempt and any(map(folder.is_relative_to, self.writable))

    def includes(self, time: int) -> bool:
        return self.start - _CLOCK_TICK_MS <= time <= (self.end or time)


class Quarantine:
    def __init__(self, project: Path) -> None:
        self._project = project  # its real path
        self._stays: list[Stay] = []
        self.notices: deque[str] = deque(maxlen=20)

    def begin(self, policy: Policy) -> Stay:
        if len(self._stays) >= _REMEMBERED:
            self._stays.remove(next((stay for stay in self._stays if stay.end), self._stays[0]))
        self._stays.append(Stay(policy.writable, set(map(_inode, policy.protected)), now_ms()))
        return self._stays[-1]

    def check(self, markers: Iterable[Path]) -> None:
        """`markers` are paths where there may be a `.git`."""
        folders = {folder for marker in markers for folder in (Path(os.path.realpath(marker)), *git_folders(marker))}
        for folder in filter(os.path.isdir, folders):
            inode = _inode(folder)
            if not (stays := [stay for stay in self._stays if stay.could_change(folder, inode)]):
                continue
            for inner in (folder, *submodule_folders(folder)):
                with suppress(OSError):  # a command may be removing it
                    self._hold([part for part in active_parts(inner, self._project) if _touched(part, stays)])
            for stay in stays:
                if stay.end:
                    stay.exempt.add(inode)

    def _hold(self, parts: Iterable[Path]) -> None:
        for part in parts:
            held = part.with_name(f"{part.name}.held")
            if os.path.lexists(held):
                held = held.with_suffix(f".held-{os.urandom(3).hex()}")
            part.parent.chmod(part.parent.stat().st_mode | 0o700)
            part.rename(held)
            self.notices.append(
                f"Sandbox: {part} was written during a confined command and could make git run programs outside, "
                f'so it is now {held.name}. Tell the user. To put it in effect, move it back with access="full".'
            )


def _inode(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_ino
    return 0


def _touched(part: Path, stays: Iterable[Stay]) -> bool:
    paths = (part.parent, part, *(part.glob("*")))
    times = [path.lstat().st_ctime_ns // 1_000_000 for path in paths]
    return any(stay.includes(time) for stay in stays for time in times)
