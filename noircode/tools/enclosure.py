"""One session's sandbox, and the servers outside it that its commands may reach."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from noircode.permissions.paths import PROTECTED_NAMES
from noircode.runtime.errors import ToolError
from noircode.tools.confinement import confined_environment, policy_for
from noircode.workspace.sandbox.contract import SandboxError
from noircode.workspace.sandbox.probe import new_sandbox
from noircode.workspace.sandbox.survey import Survey

if TYPE_CHECKING:
    from noircode.tools.job import Job
    from noircode.tools.scope import Scope
    from noircode.workspace.process import Launch
    from noircode.workspace.reaper import Family

LOOK_EVERY = 0.1  # seconds between looks for newly opened ports


class Enclosure:
    def __init__(self, scope: Scope, jobs: Sequence[Job]) -> None:
        """`jobs` is the session's own list, which changes."""
        self._jobs = jobs
        self._sandbox = new_sandbox()
        self.survey = Survey(scope.project, PROTECTED_NAMES)
        self.close = self._sandbox.close

    async def confine(self, scope: Scope, launch: Launch, network: bool) -> Launch:
        found = [] if scope.guard.paths.too_wide else await self.survey.found()
        launch = replace(launch, environment=confined_environment(scope, launch.environment))
        try:
            launch = await self._sandbox.confine(launch, policy_for(scope, found, network))
            await self._sandbox.connect(self._servers())
        except (SandboxError, OSError) as error:
            raise ToolError(f"The sandbox failed, so nothing was run: {error}. See `noircode doctor`.") from None
        return launch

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

    def _servers(self) -> list[Family]:
        """The user approved each of these. Their own commands are not the model's to reach."""
        outside = (job for job in self._jobs if job.access and "callID" in job.metadata)
        return [job.process.family for job in outside if job.running]
