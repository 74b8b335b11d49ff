"""Hand work over between servers: take up that of one that is gone, and wind up a private one's."""

import asyncio
import os
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

from noircode.agent.coder import STALE_MS
from noircode.protocol.ids import now_ms
from noircode.store.catalog import Catalog
from noircode.store.contract import Job

if TYPE_CHECKING:
    from noircode.agent.sessions import Sessions

PRIVATE = ":private:"


def private_queue(queue: str) -> str:
    """The queue of a server that lives only as long as one `run`."""
    return f"{queue}{PRIVATE}{os.getpid()}"


async def recover_own(sessions: Sessions) -> None:
    """Only for the holder of the service lock, before it works: no lease on its queue can be alive."""
    catalog, queue = sessions.catalog, sessions.engine.options.queue
    jobs = await catalog.unfinished_jobs()
    for session_id, group in groupby((job for job in jobs if job.queue == queue), lambda job: job.conversation):
        waiting = list(group)
        # A turn that awaits an answer was not cut off, however long ago it asked.
        cut_off = not await sessions.pending_requests(session_id)
        stale = cut_off and now_ms() - waiting[0].active_at > STALE_MS
        for job in waiting if stale else waiting[:1]:
            await catalog.take_over(job, queue, "inactivity" if stale else None)
        if cut_off:  # The crash may have come between a subagent's end and its parent's wake-up.
            await sessions.store.wake_inbound(session_id)
    await adopt_orphans(catalog, queue, jobs)


async def abandon_own(sessions: Sessions) -> None:
    """For a private server that is ending: its work ends with it, and other clients' prompts stay."""
    engine = sessions.engine

    async def own() -> list[Job]:
        return [job for job in await sessions.catalog.unfinished_jobs() if job.queue == engine.options.queue]

    for job in reversed(await own()):
        if not await engine.withdraw(job):
            await engine.interrupt(job.conversation)
    with suppress(TimeoutError):
        async with asyncio.timeout(10):
            while await own():
                await asyncio.sleep(0.01)


async def heed_interrupts(sessions: Sessions) -> None:
    """The service can only mark a private server's job as interrupted, not reach into its process."""
    while True:
        await asyncio.sleep(0.5)
        for job in await sessions.catalog.unfinished_jobs():
            if job.interrupted and job.queue == sessions.engine.options.queue:
                await sessions.engine.interrupt(job.conversation, job.interrupted)


async def adopt_orphans(catalog: Catalog, queue: str, jobs: list[Job]) -> None:
    """Wind up the jobs of private servers that were killed, which would block their sessions."""
    host = queue.partition(PRIVATE)[0]
    for job in jobs:
        if job.queue.startswith(host + PRIVATE) and not _alive(int(job.queue.rpartition(":")[2])):
            await catalog.take_over(job, queue, "shutdown")


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
