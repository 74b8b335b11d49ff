"""Make child processes die with this one, however it ends."""

import os
import subprocess
import sys
from contextlib import ExitStack
lazy import tempfile

from noircode.workspace import reaper
from noircode.workspace.reaper import Family

# Its stdin is a pipe that only we hold, and its stdout the ledger. It sleeps until the pipe closes.
_SCRIPT = 'read -r _; read -r families <&1; [ -z "$families" ] || exec "$0" -I -S "$1" $families'


class Watcher:
    """One idle `sh` for all children. Each must lead its own session (`start_new_session=True`)."""

    def __init__(self) -> None:
        self._families: set[Family] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = ExitStack()

    def watch(self, family: Family) -> None:
        self._families.add(family)
        self._record()

    def release(self, family: Family) -> None:
        self._families.discard(family)
        if self._process:
            self._record()

    def start(self) -> None:
        """Call this before spawning, so that the new child is not left unwatched meanwhile."""
        if self._process and self._process.poll() is None:
            return
        self.close()
        ledger = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._ledger = ledger.fileno()
        self._process = self._resources.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, sys.executable, reaper.__file__],
                stdin=subprocess.PIPE,
                stdout=ledger,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={k: v for k, v in os.environ.items() if k == "LD_LIBRARY_PATH"},
                start_new_session=True,
            )
        )

    def close(self) -> None:
        """End whatever is still watched."""
        self._resources.close()
        self._process = None

    def _record(self) -> None:
        self.start()
        line = " ".join(":".join(map(str, family)) for family in self._families)
        os.pwrite(self._ledger, f"{line}\n".encode(), 0)
