"""Run a claimed job to one of its ends: done, failed, interrupted, parked or due for retry."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from noircode.protocol.events import EventType
from noircode.protocol.ids import new_id
from noircode.protocol.messages import Failure
from noircode.runtime.errors import Interrupted, LeaseLost, Parked, Reported, TurnFailed
from noircode.runtime.model import ModelError
from noircode.runtime.retries import backoff_ms
from noircode.runtime.step import abandon_open_work
from noircode.runtime.turn import STORE_PAUSE_SECONDS, Services, Turn
from noircode.runtime.wording import describe_request, shareable
from noircode.store.contract import Job, StoreError

logger = logging.getLogger(__name__)
Handler = Callable[[Turn], Coroutine[Any, Any, str | None]]
# These failures quote exceptions, paths or a provider's words, which are for the log and not for a channel.
PRIVATE_FAILURES = ("error", "internal", "config", "provider.")


class Execution:
    def __init__(self, services: Services, job: Job, handler: Handler) -> None:
        self._services, self._job, self._handler = services, job, handler
        self._interrupted = job.interrupted
        self._work: asyncio.Task[str | None] | None = None

    def interrupt(self, reason: str) -> None:
        if not self._interrupted:
            self._interrupted = reason
            if self._work:
                self._work.cancel()

    async def run(self) -> int | None:
        """Returns how many milliseconds from now the job is due again, if that is known."""
        try:
            return await self._run()
        except StoreError as error:
            logger.warning("Job %s runs again once the store is back: %s", self._job.id, error)
            reason = str(error)
        while True:
            await asyncio.sleep(STORE_PAUSE_SECONDS)
            with suppress(StoreError):
                await self._services.store.retry_inbound(self._job, 0, reason)
                return None

    async def _run(self) -> int | None:
        try:
            turn = await Turn.open(self._services, self._job)
        except asyncio.CancelledError:
            with suppress(StoreError):
                await self._services.store.park_inbound(self._job, 0)
            raise
        try:
            return await self._settle(turn)
        except LeaseLost:
            return None
        finally:
            turn.journal.close()

    async def _settle(self, turn: Turn) -> int | None:
        self._begin(turn)
        try:
            answer = await self._handle(turn)
        except Parked as parked:
            return await self._park(turn, parked.wait_ms)
        except Interrupted as interrupted:
            cause: Failure = {"type": "interrupted", "message": "The turn was interrupted."}
            await self._finish(turn, "session.execution.interrupted", cause, reason=interrupted.reason)
        except (Reported, ModelError) as error:
            await self._fail(turn, error.failure)
        except asyncio.CancelledError:
            # The worker is closing, or the lease is gone and this does nothing.
            with suppress(LeaseLost, StoreError):
                await self._park(turn, 0)
            raise
        except StoreError:
            raise
        except Exception as error:
            return await self._retry(turn, error)
        else:
            if answer:
                turn.reply(answer, "answer")
            await self._finish(turn, "session.execution.succeeded")
        return None

    def _begin(self, turn: Turn) -> None:
        if not turn.progress.get("begun"):
            turn.progress["begun"] = True
            item = turn.item.copy()
            if turn.job.progress.get("revived"):  # The prompt is said again, after all that came since.
                item["id"] = new_id("msg")
            turn.transcript.inbox[item["id"]] = item
            turn.emit("session.inbox.delivered", inboxID=item["id"])
            turn.emit("session.execution.started", inboxID=turn.item["id"])

    def _failed_attempts(self, turn: Turn) -> int:
        """Those before this one, since the turn last got anywhere."""
        return self._job.attempts - 1 - int(turn.progress.get("forgiven", 0))

    async def _handle(self, turn: Turn) -> str | None:
        if self._interrupted:
            raise Interrupted(self._interrupted)
        if self._failed_attempts(turn) >= turn.limits.max_attempts:
            raise TurnFailed(f"The turn was cut off {turn.limits.max_attempts} times in a row.", "attempts")
        # In a task of its own, so that an interrupt cancels the work and never the winding up.
        self._work = asyncio.create_task(self._timed(turn))
        try:
            return await self._work
        except asyncio.CancelledError:
            if self._interrupted:
                raise Interrupted(self._interrupted) from None
            if (task := asyncio.current_task()) and not task.cancelling():
                raise RuntimeError("The handler awaited something that was cancelled.") from None
            raise
        except BaseExceptionGroup as group:  # from a handler's TaskGroup
            for stop in (LeaseLost, Parked):
                if group.subgroup(stop):
                    raise stop from None
            raise

    async def _timed(self, turn: Turn) -> str | None:
        async with turn.deadline():
            return await self._handler(turn)

    async def _park(self, turn: Turn, wait_ms: int | None) -> int | None:
        turn.requests.close_expired()
        if origin := turn.item.get("origin"):
            # All that are pending: a crash may have come between storing one and announcing it.
            for approval in turn.requests.pending:
                text = describe_request(approval, origin["how"])
                turn.reply(text, approval.id, "request", shareable(approval.request))
        await turn.commit(lambda changes: turn.store.park_inbound(self._job, wait_ms, changes))
        waits = [wait_ms, *(approval.expires_ms for approval in turn.requests.pending)]
        return min((wait for wait in waits if wait is not None), default=None)

    async def _retry(self, turn: Turn, error: Exception) -> int | None:
        logger.exception("Job %s failed", self._job.id)
        reason, attempt = f"{type(error).__name__}: {error}", self._failed_attempts(turn) + 1
        if attempt >= turn.limits.max_attempts:
            await self._fail(turn, {"type": "error", "message": reason})
            return None
        delay = backoff_ms(attempt)
        await turn.commit(lambda changes: turn.store.retry_inbound(self._job, delay, reason, changes))
        return delay

    async def _fail(self, turn: Turn, failure: Failure) -> None:
        private = failure["type"].startswith(PRIVATE_FAILURES)
        if private and turn.item.get("origin"):  # The channel gets only the id, so the log must explain it.
            logger.error("%s failed: %s", turn.execution_id, failure["message"])
        said = f"Something went wrong, and this was not finished ({turn.execution_id})." if private else None
        turn.reply(said or failure["message"], f"failure-{self._job.epoch}", "failure")
        await self._finish(turn, "session.execution.failed", failure, error=failure)

    async def _finish(self, turn: Turn, ending: EventType, cause: Failure | None = None, **data: Any) -> None:
        if cause:
            abandon_open_work(turn, cause)
        turn.requests.close()
        turn.emit(ending, inboxID=turn.item["id"], **data)
        error = data["error"]["message"] if "error" in data else None
        await turn.commit(lambda changes: turn.store.complete_inbound(self._job, changes, error))
