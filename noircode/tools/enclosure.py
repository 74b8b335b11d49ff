"""One session's sandbox, and the servers outside it that its commands may reach."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.config.paths import folders_between
from noircode.permissions.paths import PROTECTED_NAMES
from noircode.protocol.ids import now_ms
from noircode.runtime.errors import ToolError
from noircode.tools.confinement import confined_environment, policy_for
from noircode.tools.quarantine import Quarantine, Stay
from noircode.workspace.sandbox.contract import SandboxError
from noircode.workspace.sandbox.probe import new_sandbox
from noircode.workspace.sandbox.survey import Survey

if TYPE_CHECKING:
    from noircode.tools.job import Job
    from noircode.tools.scope import Scope
    from noircode.workspace.process import Launch, Process
    from noircode.workspace.reaper import Family

LOOK_EVERY = 0.1  # seconds between looks for newly opened ports
PAUSE = 0.2  # seconds after a command until the project is searched for repositories that it made


class Enclosure:
    def __init__(self, scope: Scope, jobs: Sequence[Job]) -> None:
        """`jobs` is the session's own list, which changes."""
        self._jobs = jobs
        self._sandbox = new_sandbox()
        self._survey = Survey(scope.project, PROTECTED_NAMES)
        self._nearby = [folder / ".git" for folder in folders_between(scope.project, scope.location)]
        self._too_wide = scope.guard.paths.too_wide
        self._quarantine = Quarantine(Path(scope.guard.paths.root))
        self._review: asyncio.Task[None] | None = None  # while one is owed

    async def start(self, scope: Scope, launch: Launch, network: bool, start: Callable[[Launch], Process]) -> Process:
        found = [] if self._too_wide else await self._survey.found()
        self._check(found)
        launch = replace(launch, environment=confined_environment(scope, launch.environment))
        try:
            policy = policy_for(scope, found, network)
            launch = await self._sandbox.confine(launch, policy)
            await self._sandbox.connect(self._servers())
        except (SandboxError, OSError) as error:
            raise ToolError(f"The sandbox failed, so nothing was run: {error}. See `noircode doctor`.") from None
        stay = self._quarantine.begin(policy)  # first, or what the command makes at once would count as protected
        try:
            process = start(launch)
        except ToolError:
            self._ended(stay)
            raise
        process.gone.add_done_callback(lambda _: self._ended(stay))
        return process

    async def review(self) -> None:
        """Before anything runs unconfined, catch up with what confined commands have made."""
        owed, self._review = self._review, None
        if owed:
            owed.cancel()
        if not self._too_wide and (owed or any(job.running and job.access != "full" for job in self._jobs)):
            self._check(await self._survey.fresh())

    def expect_repositories(self) -> None:
        """The next command waits for a fresh search."""
        self._survey.expire()

    def notices(self) -> list[str]:
        return [self._quarantine.notices.popleft() for _ in list(self._quarantine.notices)]

    async def close(self) -> None:
        await self._sandbox.close()
        await self.review()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """A server may open its port only after the command that waits for it has begun."""
        done = asyncio.Event()

        async def look() -> None:
            while not done.is_set():
                await self._sandbox.connect(self._servers())
                with suppress(TimeoutError):
                    await asyncio.wait_for(done.wait(), LOOK_EVERY)

        looking = asyncio.create_task(look()) if self._servers() else None
        try:
            yield
        finally:
            done.set()
            if looking:
                await asyncio.shield(looking)

    def _ended(self, stay: Stay) -> None:
        stay.end = now_ms()
        self._check(self._nearby)
        if not (self._review or self._too_wide):
            self._review = asyncio.create_task(self._review_later())

    async def _review_later(self) -> None:
        await asyncio.sleep(max(PAUSE, self._survey.rest))
        self._review = None
        self._check(await self._survey.fresh())

    def _check(self, found: Iterable[Path]) -> None:
        self._quarantine.check(path for path in found if path.name == ".git")

    def _servers(self) -> list[Family]:
        """The user approved each of these. Their own commands are not the model's to reach."""
        outside = (job for job in self._jobs if job.access and "callID" in job.metadata)
        return [job.process.family for job in outside if job.running]
