"""Find and end every process that a command started.

When the server dies, its watcher runs this file as a script, so it imports only the standard library.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

GRACE = 1.0  # seconds between TERM and KILL


class Family(NamedTuple):
    """The processes in a leader's session, and those that left it but still hold its pipe."""

    leader: int
    pipe: int = 0  # the inode
    descriptor: int = 1  # where they hold it, beside stdout and stderr

    def includes(self, pid: int) -> bool:
        with suppress(OSError):
            if os.getsid(pid) == self.leader:
                return True
        held = (link(f"/proc/{pid}/fd/{number}") for number in (self.descriptor, 1, 2))
        return bool(self.pipe) and pid != os.getpid() and f"pipe:[{self.pipe}]" in held


def link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def _living() -> Iterator[int]:
    if sys.platform == "linux":
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
                if not stat.read(512).rpartition(b") ")[2].startswith(b"Z"):
                    yield int(pid)
    else:
        table = subprocess.run(["/bin/ps", "-Ao", "pid=,stat="], capture_output=True, text=True).stdout
        yield from (int(pid) for pid, state in map(str.split, table.splitlines()) if state[0] != "Z")


def members(families: Sequence[Family]) -> list[int]:
    return [pid for pid in _living() if any(family.includes(pid) for family in families)]


def end(families: Sequence[Family]) -> None:
    """Ask once, then kill until none is left. Gives up on a process that cannot be killed."""
    started, pause, asked = time.monotonic(), 0.002, False
    while (pids := members(families)) and (waited := time.monotonic() - started) < 3 * GRACE:
        if not asked or waited > GRACE:
            for pid in pids:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL if asked else signal.SIGTERM)
        asked, pause = True, min(2 * pause, 0.1)
        time.sleep(pause)


if __name__ == "__main__":
    end([Family(*map(int, word.split(":"))) for word in sys.argv[1:]])
