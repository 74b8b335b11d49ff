import asyncio
from collections import Counter

import pytest
from pydantic import BaseModel

from noircode.runtime import Limits, ToolError, TurnFailed, WorkerOptions, sqlite_store, tool
from tests.runtime.kit import Room, eventually, running

pytestmark = pytest.mark.anyio


class Amount(BaseModel):
    cents: int


def payment_tool(paid, **options):
    @tool(**options)
    async def pay(input: Amount, context) -> Amount:
        paid.append((input.cents, context.idempotency_key))
        if input.cents < 0:
            raise ToolError("Too little.")
        return input

    return pay


async def test_a_duplicate_runs_nothing_and_a_conversation_runs_one_turn_at_a_time():
    active, peaks, both = Counter(), Counter(), asyncio.Barrier(2)

    async def handle(noir):
        active[noir.conversation] += 1
        peaks[noir.conversation] = max(peaks[noir.conversation], active[noir.conversation])
        await both.wait()  # Only turns of two conversations, side by side, get past this.
        active[noir.conversation] -= 1
        return noir.text

    async with running(handler=handle) as room:
        for id in ("a1", "a2", "a1", "a3", "b1", "b2", "b3"):
            await room.say(id, id, thread=id[0])
        heard = await room.heard(6)
    assert sorted(heard, key=lambda text: text[0]) == ["a1", "a2", "a3", "b1", "b2", "b3"]
    assert set(peaks.values()) == {1}


async def test_a_replay_reuses_checkpoints_and_repeats_no_reply():
    effects, seen = [], []

    async def handle(noir):
        async def effect():
            effects.append(1)
            noir.reply("inside")
            return {"pair": (1, 2)}

        noir.reply("before")
        seen.append((noir.execution_id, await noir.run("any name \0 \ud800", effect)))
        noir.reply("after")
        if len(seen) < 3:
            raise OSError("flaky")
        noir.reply("new")
        return "done"

    async with running(handler=handle) as room:
        await room.say()
        assert await room.heard(5) == ["before", "inside", "after", "new", "done"]
    assert effects == [1] and seen == [(seen[0][0], {"pair": [1, 2]})] * 3


@pytest.mark.parametrize(("retry", "runs", "said"), [("never", 1, "not repeated"), ("idempotent", 2, "done")])
async def test_a_step_cut_off_by_a_restart_follows_its_retry_mode(tmp_path, retry, runs, said):
    begun = []

    async def effect():
        begun.append(1)
        await asyncio.sleep(600 if len(begun) == 1 else 0)

    async def handle(noir):
        await noir.run("charge", effect, retry)
        return "done"

    async with running(handler=handle, database=tmp_path / "db") as room:
        await room.say()
        await eventually(lambda: begun)
    async with running(handler=handle, database=tmp_path / "db") as room:
        assert said in (await room.heard())[0]
    assert len(begun) == runs


async def test_a_reply_goes_out_while_the_turn_still_runs():
    async def handle(noir):
        noir.reply("working")
        await asyncio.sleep(600)

    async with running(handler=handle) as room:
        await room.say()
        assert await room.heard() == ["working"]


async def test_a_dead_turn_keeps_its_error_private_and_can_be_retried():
    broken, effects = [True], []

    async def handle(noir):
        await noir.run(noir.text, lambda: effects.append(noir.text))
        if noir.text == "first" and broken:
            raise OSError("password=hunter2")
        return noir.text

    async with running(handler=handle, limits=Limits(max_attempts=2)) as room:
        await room.say("first")
        await room.say("second")
        apology, second = await room.heard(2)
        [dead] = await room.agent.dead_jobs()
        assert "hunter2" in dead.error and "hunter2" not in apology and dead.execution_id in apology
        assert (dead.attempts, second) == (2, "second")
        broken.clear()
        assert await room.agent.retry(dead.id) and not await room.agent.retry(dead.id)
        assert (await room.heard(3))[2] == "first" and effects == ["first", "second"]
        assert not await room.agent.dead_jobs()


async def cancelled_inside(noir):
    task = asyncio.create_task(asyncio.sleep(600))
    task.cancel()
    await task


async def gives_up(noir):
    raise TurnFailed("No such order.")


@pytest.mark.parametrize(
    ("handler", "error"),
    [
        (lambda noir: noir.run("x", lambda: {1, 2}), "must return JSON"),
        (lambda noir: noir.run("x", lambda: 1), "returns text or None"),
        (lambda noir: noir.run("x", list, "Never"), "not 'Never'"),
        (lambda noir: noir.call("missing"), "no tool 'missing'"),
        (cancelled_inside, "cancelled"),
        (gives_up, "No such order."),
    ],
)
async def test_a_mistake_in_a_handler_ends_as_a_dead_job_that_names_it(handler, error):
    async with running(handler=handler) as room:
        await room.say()
        [dead] = await eventually(room.agent.dead_jobs)
    assert error in dead.error


async def test_the_time_limit_says_so():
    async with running(handler=lambda noir: asyncio.sleep(600), limits=Limits(run_timeout_ms=20)) as room:
        await room.say()
        assert "run_timeout_ms" in (await room.heard())[0]


async def test_a_handler_calls_tools_once_each_however_often_it_is_replayed():
    paid = []

    async def handle(noir):
        first, problems = await noir.call("pay", cents="5"), []
        for cents in (-1, "many"):
            try:
                await noir.call("pay", cents=cents)
            except ToolError as error:
                problems.append(str(error)[:17])
        await noir.approve("Finish?")
        return f"{first} {problems}"

    async with running(handler=handle, tools=[payment_tool(paid)]) as room:
        await room.say()
        await room.say(f"approve {await room.asked()}")
        assert (await room.heard(2))[1] == "{'cents': 5} ['Too little.', 'Invalid arguments']"
    assert [cents for cents, _ in paid] == [5, -1] and paid[0][1] != paid[1][1]


async def test_an_approval_is_for_those_exact_arguments():
    paid, prices = [], iter([5, 500, 500])

    async def handle(noir):
        return str(await noir.call("pay", cents=next(prices)))

    async with running(handler=handle, tools=[payment_tool(paid, approval=True)]) as room:
        await room.say()
        await room.say(f"approve {await room.asked()}")
        await room.say(f"deny {await room.asked(2)} too dear")
        heard = await room.heard(3)
    assert '"cents": 500' in heard[1] and "too dear" in heard[2] and not paid


async def asks(noir):
    async with asyncio.TaskGroup() as tasks:
        answer = tasks.create_task(noir.approve("Ship it?"))
    return str(answer.result())


async def test_an_approval_outlives_the_process_and_is_decided_once(tmp_path):
    async with running(handler=asks, database=tmp_path / "db") as room:
        await room.say()
        await room.asked()
    async with running(handler=asks, database=tmp_path / "db") as room:
        [approval] = await room.agent.approvals()
        assert await room.agent.decide(approval.id, True) and not await room.agent.decide(approval.id, False)
        await eventually(lambda: room.outputs and room.outputs[-1].text == "True")


async def test_an_approval_expires_and_the_next_one_waits_quietly():
    runs = []

    async def handle(noir):
        runs.append(1)
        return f"{await noir.approve('Quick?', timeout_ms=30)} {await noir.approve('Slow?')}"

    async with running(handler=handle) as room:
        await room.say()
        late, slow = await room.asked(1), await room.asked(2)
        await room.say(f"approve {late}")
        assert "expired" in (await room.heard(3))[2]
        await room.say(f"`approve {slow}`")
        assert (await room.heard(4))[3] == "False True"
    assert len(runs) == 3


async def test_only_approvers_decide_and_only_in_the_request_s_own_conversation():
    async with running(Room(senders=["ann"], approvers=["boss"]), handler=asks) as room:
        await room.say()
        id = await room.asked()
        assert not await room.say(f"approve {id}", sender="stranger")
        assert not await room.say("a prompt", sender="boss")
        await room.say(f"approve {id}", sender="ann")
        await room.say("Approve!", sender="boss")
        await room.heard(3)
        await room.say(f"approve {id}", sender="boss", thread="elsewhere")
        _, refused, reminded, unknown = await room.heard(4)
        assert "not among" in refused and id in reminded and "no request" in unknown
        assert await room.agent.approvals()
        for _ in range(2):
            await room.say(f"approve {id}", id="delivered twice", sender="boss")
        assert (await room.heard(5))[4:] == ["True"]


async def test_a_turn_keeps_its_lease_by_renewing_and_stops_when_it_is_taken(tmp_path):
    ends, rival = [], sqlite_store(tmp_path / "db")

    async def handle(noir):
        try:
            await asyncio.sleep(600)
        finally:
            ends.append(noir.job.epoch)
            noir.reply("too late")

    async def due_at():
        return (await rival.driver.read("SELECT due_at FROM inbound_jobs WHERE status = 'running'") or [(0,)])[0][0]

    async def renewed():
        return await due_at() > first

    async with running(handler=handle, database=tmp_path / "db", worker=WorkerOptions(lease_ms=150)) as room:
        await room.say()
        first = await eventually(due_at)
        await eventually(renewed)
        taken = await rival.claim_inbound("rival", 60_000, "agent", now=2**60)
        await eventually(lambda: ends)
    assert not await rival.claim_outbound("rival", 1, "agent") and not room.outputs
    assert await rival.complete_inbound(taken)
    await rival.close()
