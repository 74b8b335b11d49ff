"""The behaviour that the runtime relies on in a `RuntimeStore`. Each check takes an empty store.

@pytest.mark.parametrize("check", STORE_CHECKS)
async def test_my_store(check, empty_store):
    await check(empty_store)
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from noircode.protocol.ids import now_ms
from noircode.store.contract import Approval, Changes, Job, NewJob, RuntimeStore, StoreError, ToolStep

Check = Callable[[RuntimeStore], Awaitable[None]]
STORE_CHECKS: list[Check] = []
MINUTE, HOUR = 60_000, 3_600_000
RACERS = 8
AWKWARD = {"z": "nul \0, half a pair \ud800, quote ', 🙂", "a": [2**63, 0.1, None, {"": True}]}


def _check(check: Check) -> Check:
    STORE_CHECKS.append(check)
    return check


def _later(ms: int) -> int:
    return now_ms() + ms


async def _race[T](attempt: Callable[[int], Awaitable[T]]) -> list[T]:
    return await asyncio.gather(*(attempt(number) for number in range(RACERS)))


async def _claim(store: RuntimeStore, worker: str = "w", now: int | None = None) -> Job:
    job = await store.claim_inbound(worker, MINUTE, now=now)
    assert job, "a job was due, and was not claimed"
    return job


async def _claim_output(store: RuntimeStore, now: int | None = None) -> Job:
    job = await store.claim_outbound("w", MINUTE, now=now)
    assert job, "an output was due, and was not claimed"
    return job


async def _running(store: RuntimeStore, id: str = "a", conversation: str = "c") -> Job:
    await store.enqueue_inbound(NewJob(id, conversation, {}, f"run-{id}"))
    return await _claim(store)


def _saying(*ids: str, text: str = "", **more: Any) -> Changes:
    message = {"type": "user", "time": {"created": 0}, "text": text}
    return Changes("c", {id: json.dumps({"id": id, **message}) for id in ids}, **more)


async def _said(store: RuntimeStore, limit: int = 100, before: str | None = None) -> list[str]:
    return [message["id"] for message in await store.load_messages("c", limit, before)]


def _asking(job: Job, expires_ms: int | None = None) -> Changes:
    return Changes("c", approvals=[Approval("p", "permission", "c", job.id, AWKWARD, expires_ms=expires_ms)])


def _sending(*ids: str) -> Changes:
    return Changes("c", outbound=[NewJob(id, "c", {"text": id}) for id in ids])


@_check
async def duplicate_enqueue(store: RuntimeStore) -> None:
    new = await _race(lambda n: store.enqueue_inbound(NewJob("a", "c", {"n": n}, f"run-{n}"), _saying(f"m{n}")))
    assert new.count(True) == 1, "exactly one enqueue of an id is new"
    job, winner = await _claim(store), new.index(True)
    assert (job.payload, job.execution_id) == ({"n": winner}, f"run-{winner}"), "the first enqueue stands"
    assert await _said(store) == [f"m{winner}"], "a duplicate writes nothing"
    await store.complete_inbound(job)
    assert not await store.enqueue_inbound(NewJob("a", "c", {})), "a finished job is still a duplicate"
    assert await store.claim_inbound("w", MINUTE, now=_later(HOUR)) is None, "a finished job is never claimed"


@_check
async def competing_claimers(store: RuntimeStore) -> None:
    for id in "abc":
        await store.enqueue_inbound(NewJob(id, id, {}), Changes(id, outbound=[NewJob(id, id, {})]))
    inbound = await _race(lambda n: store.claim_inbound(f"w{n}", MINUTE))
    outbound = await _race(lambda n: store.claim_outbound(f"w{n}", MINUTE))
    for claims in (inbound, outbound):
        assert sorted(job.id for job in claims if job) == list("abc"), "each job goes to exactly one claimer"
        assert all(job.worker_id == f"w{n}" for n, job in enumerate(claims) if job), "a claim names its owner"


@_check
async def conversation_order(store: RuntimeStore) -> None:
    for id in "zyx":
        await store.enqueue_inbound(NewJob(id, "c", {}))
    assert [job.id for job in await store.unfinished_inbound("c")] == list("zyx"), "jobs are listed oldest first"
    for id, error in zip("zyx", (None, "failed", None), strict=True):
        job = await _claim(store)
        assert job.id == id, "a conversation's jobs run oldest first, also after a dead one"
        assert await store.claim_inbound("other", MINUTE) is None, "a conversation runs one job at a time"
        assert await store.complete_inbound(job, error=error)


@_check
async def enqueue_races_completion(store: RuntimeStore) -> None:
    job = await _running(store)
    for number in range(RACERS):
        await asyncio.gather(store.complete_inbound(job), store.enqueue_inbound(NewJob(str(number), "c", {})))
        job = await _claim(store)


@_check
async def separate_queues(store: RuntimeStore) -> None:
    await store.enqueue_inbound(NewJob("a", "c", {}, queue="other"))
    assert await store.claim_inbound("w", MINUTE) is None, "a worker claims from its own queue alone"
    job = await store.claim_inbound("w", MINUTE, "other")
    assert job and await store.commit(replace(_asking(job), outbound=[NewJob("o", "c", {}, queue="other")]), job)
    assert not await store.pending_approvals() and await store.pending_approvals("other"), "approvals go by queue"
    assert await store.claim_outbound("w", MINUTE) is None, "output goes by queue"
    assert await store.claim_outbound("w", MINUTE, "other") and await store.complete_inbound(job, error="failed")
    assert not await store.dead_jobs("inbound") and await store.dead_jobs("inbound", "other"), "dead jobs go by queue"
    assert not await store.pending_approvals("other"), "a finished job waits for nothing"


@_check
async def expired_lease_takeover(store: RuntimeStore) -> None:
    first = await _running(store)
    assert await store.renew_inbound(first, HOUR), "the owner can renew"
    assert await store.claim_inbound("other", MINUTE, now=_later(HOUR // 2)) is None, "a renewed lease holds"
    second = await _claim(store, "other", _later(2 * HOUR))
    assert (second.id, second.execution_id) == ("a", "run-a"), "the execution id is stable"
    assert (first.attempts, second.attempts) == (1, 2), "each claim counts an attempt"
    assert first.epoch == 1 and second.epoch > 1, "epochs start at 1 and grow with each claim"
    assert not await store.renew_inbound(first, HOUR), "only the current owner can renew"


@_check
async def stale_owner_completion(store: RuntimeStore) -> None:
    stale = await _running(store)
    owner = await _claim(store, "w", _later(HOUR))  # the same worker: only the epoch tells them apart
    await store.enqueue_inbound(NewJob("next", "c", {}))
    changes = _saying("m", outbound=[NewJob("o", "c", {})])
    for job in (stale, replace(owner, worker_id="other")):
        assert not await store.complete_inbound(job, changes), "a stale owner cannot complete"
        assert not await store.retry_inbound(job, 0, "error", changes), "a stale owner cannot retry"
        assert not await store.park_inbound(job, 0, changes), "a stale owner cannot park"
        assert not await store.commit(changes, job), "a stale owner cannot commit"
        assert not await store.withdraw_inbound("next", changes, job), "a stale owner cannot withdraw"
        assert await store.save_tool_step(job, ToolStep("k", True)) is None, "a stale owner cannot checkpoint"
    assert not await _said(store) and not await store.claim_outbound("w", MINUTE), "a refusal writes nothing"
    assert await store.complete_inbound(owner, changes), "the owner can complete"
    assert await _said(store) == ["m"] and await _claim_output(store), "finishing queues the output"
    assert not await store.complete_inbound(owner), "a job is completed once"


@_check
async def inbound_retry(store: RuntimeStore) -> None:
    job = await _running(store)
    await store.enqueue_inbound(NewJob("next", "c", {}))
    assert await store.retry_inbound(job, HOUR, "busy", Changes("c", progress={"n": 1}))
    assert not await store.renew_inbound(job, MINUTE), "a retry gives up the lease"
    assert await store.claim_inbound("w", MINUTE) is None, "a retry waits, and later jobs wait behind it"
    again = await _claim(store, now=_later(2 * HOUR))
    assert (again.id, again.attempts, again.error, again.progress) == ("a", 2, "busy", {"n": 1})


@_check
async def checkpoint_races(store: RuntimeStore) -> None:
    job = await _running(store)
    await store.commit(Changes("c", steps=[ToolStep("k", False, "begun")]), job)
    assert await store.load_tool_steps("a") == [ToolStep("k", False, "begun")], "a begun step is kept"
    saved = await _race(lambda n: store.save_tool_step(job, ToolStep("k", True, n)))
    assert saved[0] and saved[0].done and saved == [saved[0]] * RACERS, "every racer learns the first result"
    await store.commit(Changes("c", steps=[ToolStep("k", False)]), job)
    assert await store.load_tool_steps("a") == [saved[0]], "the first successful result stays"


@_check
async def double_approval(store: RuntimeStore) -> None:
    job = await _running(store)
    await store.park_inbound(job, None, _asking(job))
    assert [approval.id for approval in await store.pending_approvals()] == ["p"]
    assert await store.claim_inbound("w", MINUTE, now=_later(HOUR)) is None, "a parked job waits"
    won = await _race(lambda n: store.decide_approval("p", {"decision": "once", "n": n}, _saying(f"m{n}")))
    assert won.count(True) == 1, "exactly one decision counts"
    [approval], winner = await store.load_approvals("a"), won.index(True)
    assert (approval.status, approval.decision) == ("decided", {"decision": "once", "n": winner})
    assert await _said(store) == [f"m{winner}"], "a late decision writes nothing"
    assert (await _claim(store)).attempts == 1, "a decision wakes the job, and waiting costs no attempt"
    assert not await store.pending_approvals() and not await store.decide_approval("unknown", {})


@_check
async def approval_expiry(store: RuntimeStore) -> None:
    job = await _running(store)
    await store.park_inbound(job, None, _asking(job, expires_ms=1))
    await asyncio.sleep(0.02)
    assert not await store.decide_approval("p", {"decision": "once"}), "an expired approval cannot be decided"
    approval = await store.get_approval("p")
    assert approval and approval.status == "expired" and not await store.pending_approvals()
    job = await _claim(store)
    await store.park_inbound(job, None, Changes("c", closed_approvals=["p"]))
    assert await store.claim_inbound("w", MINUTE) is None, "a closed approval wakes nothing"
    assert await store.get_approval("p") == approval, "closing keeps the fact that it expired"


@_check
async def replayed_approval(store: RuntimeStore) -> None:
    job = await _running(store)
    await store.commit(_asking(job), job)
    await store.decide_approval("p", {"decision": "reject"})
    decided = await store.load_approvals("a")
    for changes in (_asking(job), Changes("c", closed_approvals=["p"])):
        await store.commit(changes, job)
        assert await store.load_approvals("a") == decided, "neither asking again nor closing undoes a decision"
    await store.commit(Changes("c", approvals=[Approval("q", "permission", "c", "a", {})]), job)
    await store.park_inbound(job, None, Changes("c", closed_approvals=["q"]))
    assert not await store.decide_approval("q", {"decision": "once"}), "a closed approval cannot be decided"
    assert [approval.status for approval in await store.load_approvals("a")] == ["decided", "cancelled"]
    assert await store.claim_inbound("w", MINUTE), "a decision that came before the park counts"


@_check
async def timed_waits(store: RuntimeStore) -> None:
    await store.park_inbound(await _running(store), 0)
    notes = Changes("c", steps=[ToolStep("k", False)], progress={"n": 1})
    await store.park_inbound(await _claim(store), HOUR, notes)
    assert await store.claim_inbound("w", MINUTE) is None, "a parked job waits out its time"
    job = await _claim(store, now=_later(2 * HOUR))
    assert (job.progress, await store.load_tool_steps("a")) == ({"n": 1}, notes.steps), "parking writes its changes"
    await store.retry_inbound(job, HOUR, "busy")
    await store.wake_inbound("c", "user")
    job = await store.claim_inbound("w", MINUTE) or job
    assert await store.retry_inbound(job, HOUR, "busy"), "a wake-up cuts short the wait for a retry"
    assert await store.claim_inbound("w", MINUTE), "an interrupted job is retried at once"


@_check
async def wake_before_park(store: RuntimeStore) -> None:
    job = await _running(store)
    assert await store.wake_inbound("c", "user")
    assert await store.claim_inbound("other", MINUTE) is None, "waking a running job leaves its lease"
    await store.park_inbound(job)
    assert (await _claim(store)).interrupted == "user", "a wake-up that came before the park counts"
    assert await store.wake_inbound("empty") is None


@_check
async def withdrawal(store: RuntimeStore) -> None:
    job = await _running(store)
    for id in "bd":
        await store.enqueue_inbound(NewJob(id, "c", {}))
    assert not await store.withdraw_inbound("a", Changes("c")), "a claimed job cannot be withdrawn"
    await store.complete_inbound(job)
    assert (await _race(lambda _: store.withdraw_inbound("b", Changes("c")))).count(True) == 1
    assert (await _claim(store)).id == "d", "the job behind a withdrawn one runs"


@_check
async def outbound_retry(store: RuntimeStore) -> None:
    await store.complete_inbound(await _running(store), _sending("z", "y", "z"))
    first = await _claim_output(store)
    assert await store.renew_outbound(first, MINUTE) and await store.retry_outbound(first, HOUR, "down")
    assert await store.claim_outbound("w", MINUTE) is None, "a retry waits, and later output waits behind it"
    stale = await _claim_output(store, _later(2 * HOUR))
    assert (stale.id, stale.payload, stale.attempts) == ("z", {"text": "z"}, 2), "the same output comes again"
    owner = await _claim_output(store, _later(3 * HOUR))
    assert not await store.renew_outbound(stale, MINUTE), "a stale owner cannot renew"
    assert not await store.retry_outbound(stale, 0, "error"), "a stale owner cannot retry"
    assert not await store.complete_outbound(stale), "a stale owner cannot complete"
    assert await store.complete_outbound(owner) and await store.complete_outbound(await _claim_output(store))
    assert await store.claim_outbound("w", MINUTE, now=_later(9 * HOUR)) is None, "an output is queued once"
    assert await store.claim_inbound("w", MINUTE, now=_later(9 * HOUR)) is None, "delivery never reruns a turn"


@_check
async def dead_jobs(store: RuntimeStore) -> None:
    last = replace(_sending("o"), steps=[ToolStep("k", True, 1)], progress={"n": 1})
    await store.complete_inbound(await _running(store), last, "broken")
    await store.complete_outbound(await _claim_output(store), "gone")
    assert [(job.id, job.error) for job in await store.dead_jobs("inbound")] == [("a", "broken")]
    assert [(job.id, job.error) for job in await store.dead_jobs("outbound")] == [("o", "gone")]
    newer = await _running(store, "b")
    assert (await _race(lambda _: store.revive_job("inbound", "a"))).count(True) == 1, "a job is revived once"
    assert await store.claim_inbound("w", MINUTE) is None, "a revived job waits its turn"
    await store.complete_inbound(newer)
    job = await _claim(store)
    assert (job.execution_id, job.attempts, job.progress) == ("run-a", 1, {"revived": True})
    assert await store.load_tool_steps("a") == last.steps, "a revived job has its checkpoints"
    assert not await store.revive_job("inbound", "b"), "a job that succeeded is not revived"
    assert await store.revive_job("outbound", "o") and (await _claim_output(store)).id == "o"


@_check
async def message_order(store: RuntimeStore) -> None:
    await store.commit(_saying("z", "y", "x"))
    await store.commit(_saying("w", "y", text="changed"))
    assert "changed" in (await store.load_messages("c", 3))[0].values(), "a message that is saved again is replaced"
    assert await _said(store) == list("zyxw"), "new messages go last, and changed ones keep their place"
    assert await _said(store, 2) == list("xw") and await _said(store, 1, "x") == ["y"]


@_check
async def faithful_json(store: RuntimeStore) -> None:
    await store.enqueue_inbound(NewJob("a", "c", AWKWARD))
    job = await _claim(store)
    step = await store.save_tool_step(job, ToolStep("k", True, AWKWARD))
    await store.commit(_asking(job), job)
    [approval] = await store.load_approvals("a")
    for stored in (job.payload, step and step.output, approval.request):
        assert json.dumps(stored) == json.dumps(AWKWARD), "JSON comes back as it went in, key order included"
    assert await store.complete_inbound(job, error=str(AWKWARD["z"])), "any text can be an error"


@_check
async def clean_close(store: RuntimeStore) -> None:
    before = asyncio.all_tasks()
    store.watch(lambda direction: None)
    await _running(store)
    await store.close()
    await store.close()
    try:
        await store.enqueue_inbound(NewJob("b", "c", {}))
    except StoreError:
        await asyncio.sleep(0.01)
        assert asyncio.all_tasks() <= before, "closing leaves no task behind"
    else:
        raise AssertionError("a closed store raises StoreError")
