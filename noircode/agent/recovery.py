"""Take over the work of a server that is gone."""

import os
from itertools import groupby

from noircode.agent.coder import STALE_MS
from noircode.protocol.ids import now_ms
from noircode.store.catalog import Catalog
from noircode.store.contract import Job

PRIVATE = ":private:"


def private_queue(queue: str) -> str:
    """The queue of a server that lives only as long as one `run`."""
    return f"{queue}{PRIVATE}{os.getpid()}"


async def recover_own(catalog: Catalog, queue: str) -> None:
    """Only for the holder of the service lock, before it works: no lease on its queue can be alive."""
    jobs = await catalog.unfinished_jobs()
    for _, group in groupby((job for job in jobs if job.queue == queue), lambda job: job.conversation):
        waiting = list(group)
        stale = _is_stale(waiting[0])
        for job in waiting if stale else waiting[:1]:
            await catalog.take_over(job, queue, "inactivity" if stale else None)
    await adopt_orphans(catalog, queue, jobs)


def _is_stale(job: Job) -> bool:
    """A parked turn was not cut off: it is waiting for an answer already."""
    return job.status != "parked" and now_ms() - job.active_at > STALE_MS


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
