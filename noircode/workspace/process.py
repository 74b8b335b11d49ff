"""Run a program with no terminal and no input, and follow everything that it starts."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
lazy import shutil

from noircode.workspace import reaper
from noircode.workspace.reaper import Family
from noircode.workspace.watcher import Watcher

CHUNK = 65_536


@cache
def bash() -> str:
    return shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/sh"


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    environment: Mapping[str, str]
    spawn: Callable[..., subprocess.Popen[bytes]] = subprocess.Popen


class Process:
    """`exited` resolves when the program does, and `gone` when all that it started have too.

    This uses `Popen` and the loop's readers: asyncio's subprocesses cost a thread each, and their
    `wait` does not return while a grandchild holds the pipe.
    """

    def __init__(self, child: subprocess.Popen[bytes], pipe: int, family: Family, watcher: Watcher) -> None:
        self._child, self._watcher = child, watcher
        self._pipe: int | None = pipe
        self._loop = asyncio.get_running_loop()
        self.family = family
        self.exited: asyncio.Future[int] = self._loop.create_future()
        self.gone: asyncio.Future[None] = self._loop.create_future()

    @classmethod
    def start(cls, launch: Launch, write: Callable[[bytes], None], watcher: Watcher) -> Process:
        """`write` gets stdout and stderr, in the order in which they were written."""
        watcher.start()
        ours, theirs = os.pipe()
        try:
            child = launch.spawn(
                launch.argv,
                cwd=launch.cwd,
                env=launch.environment,
                stdin=subprocess.DEVNULL,
                stdout=theirs,
                stderr=theirs,
                pass_fds=[theirs],  # a third copy outlasts redirects, and so gives survivors away
                start_new_session=True,
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        process = cls(child, ours, Family(child.pid, os.fstat(ours).st_ino, theirs), watcher)
        watcher.watch(process.family)
        process._follow(ours, write)
        return process

    async def stop(self) -> None:
        if not self.gone.done():
            await asyncio.to_thread(reaper.end, [self.family])
            await asyncio.wait([self.gone], timeout=0.1)
            self._finish()

    def _follow(self, pipe: int, write: Callable[[bytes], None]) -> None:
        def read() -> None:
            if data := os.read(pipe, CHUNK):
                write(data)
            else:
                self._close_pipe()
                self._settle()

        self._loop.add_reader(pipe, read)
        if sys.platform == "linux":
            with suppress(OSError, AttributeError):  # old kernels and some builds of Python lack it
                handle = os.pidfd_open(self._child.pid)
                self._loop.add_reader(handle, self._reap, handle)
                return
        threading.Thread(target=self._wait_in_thread, daemon=True).start()

    def _wait_in_thread(self) -> None:
        self._child.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._reap, None)

    def _reap(self, handle: int | None) -> None:
        if handle is not None:
            self._loop.remove_reader(handle)
            os.close(handle)
        code = self._child.wait()
        self.exited.set_result(code if code >= 0 else 128 - code)
        self._settle()

    def _settle(self, pause: float = 0.005) -> None:
        if self._pipe is not None or not self.exited.done() or self.gone.done():
            return
        with suppress(OSError):
            os.killpg(self.family.leader, 0)  # a cheap no, nearly always
            if reaper.members([self.family]):  # they closed the pipe, so nothing will tell of their end
                self._loop.call_later(pause, self._settle, min(2 * pause, 2))
                return
        self._finish()

    def _close_pipe(self) -> None:
        if self._pipe is not None:
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)
            self._pipe = None

    def _finish(self) -> None:
        if not self.gone.done():
            self._close_pipe()
            self._watcher.release(self.family)
            self.gone.set_result(None)
