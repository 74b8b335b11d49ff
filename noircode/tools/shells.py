"""The commands that the server runs, and the jobs that they leave behind."""

import asyncio
import errno
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.protocol.events import Event, new_event
from noircode.protocol.ids import new_id
from noircode.protocol.text import printable
from noircode.runtime.errors import ToolError
from noircode.tools.job import Job
from noircode.workspace.output import Output
from noircode.workspace.process import Launch, Process, bash
from noircode.workspace.watcher import Watcher
lazy from noircode.tools.enclosure import Enclosure
lazy from noircode.workspace.sandbox.probe import sandbox_problem

if TYPE_CHECKING:
    from noircode.config.schema import Config
    from noircode.permissions.shell.policy import Access
    from noircode.protocol.messages import Json
    from noircode.tools.guard import Guard
    from noircode.tools.scope import Context, Scope

MAX_JOBS = 32  # of a session: at most this many run, and as many ended ones are remembered
IDLE_SECONDS = 30 * 60

# Nobody is there to type. An editor that changes nothing lets a merge go on and an empty commit fail.
UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
}


class _Session:
    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self.numbered = 0
        self.enclosure: Enclosure | None = None
        self.idle: asyncio.TimerHandle | None = None
        self.resting: asyncio.Task[None] | None = None

    def file(self, job: Job) -> None:
        """After its call: keep it if it still runs."""
        if job.status == "running":
            job.number = self.numbered = self.numbered + 1
        else:
            self.jobs.remove(job)
        for ended in [old for old in self.jobs if old.number and not old.running][:-MAX_JOBS]:
            self.jobs.remove(ended)

    def rest_later(self) -> None:
        """An unused sandbox holds two processes, so it is closed. The next command opens it again."""
        if self.idle:
            self.idle.cancel()
        self.idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._rest)

    def _rest(self) -> None:
        if any(job.running for job in self.jobs):
            self.rest_later()
        elif self.enclosure:
            self.resting = asyncio.create_task(self.enclosure.close())

    async def close(self) -> None:
        if self.idle:
            self.idle.cancel()
        await asyncio.gather(*(job.stop() for job in self.jobs))
        if self.enclosure:
            await self.enclosure.close()


class Shells:
    def __init__(self) -> None:
        self.watcher = Watcher()
        self._sessions: defaultdict[str, _Session] = defaultdict(_Session)
        self._probe: asyncio.Task[str | None] | None = None

    async def sandboxed(self, config: Config) -> bool:
        if config.sandbox == "off":
            return False
        if self._probe is None:
            self._probe = asyncio.create_task(sandbox_problem())
        return await asyncio.shield(self._probe) is None

    def jobs(self, session_id: str) -> list[Job]:
        """Those that outlived their call, oldest first."""
        session = self._sessions.get(session_id)
        return [job for job in session.jobs if job.number] if session else []

    def notices(self, session_id: str) -> list[str]:
        """What the sandbox has done that the model has not yet heard of."""
        session = self._sessions.get(session_id)
        return session.enclosure.notices() if session and session.enclosure else []

    @asynccontextmanager
    async def run(
        self, context: Context, command: str, workdir: Path, access: Access, metadata: Json
    ) -> AsyncIterator[Job]:
        """Start a command and tell of it. What still runs afterwards is a job, or is stopped on an error."""
        scope, guard = context.deps, context.deps.guard
        session, access = self._sessions[scope.session_id], access if guard.sandboxed else "full"
        launch = Launch([bash(), "-c", command], workdir, {**guard.environment, **UNATTENDED})
        id = new_id("sh")
        output = Output(scope.outputs / f"{id}.log", partial(_clean, guard, context))
        start = partial(self._start, output=output)
        if access != "full":
            process = await self._enclosure(session, scope).start(scope, launch, access == "network", start)
        else:
            if session.enclosure:
                await session.enclosure.review()
            process = start(launch)
        job = Job(id, guard.mask(command), workdir, access, metadata, process, output)
        session.jobs.append(job)
        try:
            context.emit("session.shell.started", shell=job.info())
            async with session.enclosure.connected() if session.enclosure and not access else nullcontext():
                yield job
        except BaseException:
            await job.stop()
            raise
        finally:
            session.file(job)
            if job.number:  # It must not keep the turn in memory, nor the secrets that this call may see.
                output.clean = partial(_clean, guard, None)
                log, session_id = context.turn.journal.log, scope.session_id
                process.gone.add_done_callback(lambda _: log.announce([_exit_event(session_id, job)]))
            if session.enclosure and access == "full":
                session.enclosure.expect_repositories()  # it may have cloned one
            context.emit("session.shell.ended", shell={**job.info(), **job.outcome()}, output=job.page())

    async def forget(self, session_id: str) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.forget, list(self._sessions)), *([self._probe] if self._probe else []))
        self.watcher.close()

    def _enclosure(self, session: _Session, scope: Scope) -> Enclosure:
        session.rest_later()
        session.enclosure = session.enclosure or Enclosure(scope, session.jobs)
        return session.enclosure

    def _start(self, launch: Launch, output: Output) -> Process:
        try:
            return Process.start(launch, output.write, self.watcher)
        except (OSError, ValueError) as error:
            too_long = isinstance(error, OSError) and error.errno == errno.E2BIG
            reason = "it is too long. Write it to a file and run that" if too_long else error
            raise ToolError(f"The command could not be started: {reason}.") from None


def _exit_event(session_id: str, job: Job) -> Event:
    return new_event("shell.exited", session_id, id=job.id, **job.outcome())


def _clean(guard: Guard, context: Context | None, text: str) -> str:
    return guard.mask(printable(text.replace("\r\n", "\n").replace("\r", "\n")), context)
