"""The commands that the server runs, and the jobs that they leave behind."""

from __future__ import annotations

import asyncio
import errno
import os
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.protocol.ids import new_id
from noircode.protocol.text import printable
from noircode.runtime.errors import ToolError
from noircode.tools.job import Job
from noircode.workspace.output import Output
from noircode.workspace.process import Launch, Process
from noircode.workspace.watcher import Watcher

if TYPE_CHECKING:
    from noircode.config.schema import Config
    from noircode.protocol.messages import Json
    from noircode.runtime.turn import Turn
    from noircode.tools.guard import Access
    from noircode.tools.scope import Scope

MAX_JOBS = 32  # of a session: at most this many run, and as many ended ones are remembered

# Nobody is there to type. An editor that fails at once keeps git from taking a message nobody wrote.
UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
}


@dataclass
class _Session:
    jobs: list[Job] = field(default_factory=list)
    numbered: int = 0


class Shells:
    def __init__(self) -> None:
        self.watcher = Watcher()
        self._sessions: defaultdict[str, _Session] = defaultdict(_Session)

    @cached_property
    def _bash(self) -> str:
        return shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/sh"

    async def sandboxed(self, config: Config) -> bool:
        return False

    def jobs(self, session_id: str) -> list[Job]:
        """Those that outlived their call, oldest first."""
        session = self._sessions.get(session_id)
        return [job for job in session.jobs if job.number] if session else []

    @asynccontextmanager
    async def run(
        self, turn: Turn, scope: Scope, command: str, workdir: Path, access: Access, metadata: Json
    ) -> AsyncIterator[Job]:
        """Start a command and tell of it. What still runs afterwards is a job, or is stopped on an error."""
        session = self._sessions[scope.session_id]
        launch = Launch([self._bash, "-c", command], workdir, {**scope.guard.environment, **UNATTENDED})
        job = self._start(scope, launch, command, metadata)
        session.jobs.append(job)
        try:
            turn.emit("session.shell.started", shell=job.info())
            yield job
        except BaseException:
            await job.stop()
            raise
        finally:
            self._file(session, job)
            turn.emit("session.shell.ended", shell=job.info() | job.outcome(), output=job.page())

    async def forget(self, session_id: str) -> None:
        if session := self._sessions.pop(session_id, None):
            await asyncio.gather(*(job.stop() for job in session.jobs))

    async def close(self) -> None:
        await asyncio.gather(*map(self.forget, list(self._sessions)))
        self.watcher.close()

    def _start(self, scope: Scope, launch: Launch, command: str, metadata: Json) -> Job:
        id, mask = new_id("sh"), scope.guard.mask

        def clean(text: str) -> str:
            return mask(printable(text.replace("\r\n", "\n").replace("\r", "\n")))

        output = Output(scope.outputs / f"{id}.log", clean)
        try:
            process = Process.start(launch, output.write, self.watcher)
        except (OSError, ValueError) as error:
            too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
            advice = " Write it to a file and run that." if too_long else ""
            raise ToolError(f"The command could not be started: {error}.{advice}") from None
        return Job(id, mask(command), launch.cwd, self._bash, metadata, process, output)

    def _file(self, session: _Session, job: Job) -> None:
        if job.status != "running":
            session.jobs.remove(job)
            return
        job.number = session.numbered = session.numbered + 1
        for ended in [old for old in session.jobs if old.number and not old.running][:-MAX_JOBS]:
            session.jobs.remove(ended)
