"""The behavioural suite passes on both databases, and fails on stores that are broken."""

import asyncpg
import pytest

from noircode.store import SqlStore, postgres_store
from noircode.store.postgres import PostgresDriver
from noircode.store.sqlite import SqliteDriver
from noircode.testing import STORE_CHECKS, stores
from tests.runtime.kit import running
from tests.store.memory import MemoryStore

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("check", STORE_CHECKS)
async def test_the_contract_holds(check, store):
    await check(store)


@pytest.mark.parametrize("check", STORE_CHECKS)
async def test_the_contract_can_be_met_without_sql(check):
    await check(MemoryStore())


async def test_an_agent_needs_nothing_beyond_the_contract():
    async def handle(noir):
        await noir.run("draft", lambda: drafts.append(noir.text), retry="never")
        return "Sent." if await noir.approve("Send?") else "Kept."

    drafts = []
    async with running(store=MemoryStore(), handler=handle) as room:
        await room.say("letter")
        await room.say(f"approve {await room.asked()}")
        assert (await room.heard(2))[1] == "Sent." and drafts == ["letter"]


async def test_the_contract_holds_on_a_borrowed_pool(postgres, schema):
    async with asyncpg.create_pool(postgres.url, min_size=1, max_size=4) as pool:
        for check in STORE_CHECKS:
            store = postgres_store(pool, schema=schema)
            await check(store)
            await store.close()
            if check is not STORE_CHECKS[-1]:
                tables = "conversations inbound_jobs outbound_jobs messages tool_steps approvals"
                await pool.execute("".join(f"DELETE FROM {schema}.{table};" for table in tables.split()))


class Mistaken:
    """A real driver, or a transaction of one, that runs SQL with a mistake in it."""

    def __init__(self, real, right, wrong):
        self._real, self._mistake = real, (right, wrong)

    def __getattr__(self, name):
        real = getattr(self._real, name)
        if name in ("rows", "each", "read", "write"):
            return lambda query, *rows, **values: real(query.replace(*self._mistake), *rows, **values)
        return real

    async def transact(self, work):
        return await self._real.transact(lambda sql: work(Mistaken(sql, *self._mistake)))


MISTAKES = [
    ("duplicate_enqueue", "DO NOTHING RETURNING due_at", "DO UPDATE SET payload = excluded.payload RETURNING due_at"),
    ("competing_claimers", "due_at = COALESCE(:now, clock_ms()) + :lease_ms", "due_at = due_at"),
    ("conversation_order", "IS NULL THEN clock_ms() END", "IS NULL OR 1 THEN clock_ms() END"),
    ("expired_lease_takeover", "WHERE queue = :queue AND", "WHERE status <> 'running' AND queue = :queue AND"),
    ("expired_lease_takeover", "due_at = clock_ms() + :lease_ms", "due_at = due_at"),
    ("stale_owner_completion", " AND epoch = :epoch", ""),
    ("stale_owner_completion", " AND worker_id = :worker_id", ""),
    ("checkpoint_races", "WHEN tool_steps.done = 0", "WHEN 1"),
    ("double_approval", "status = 'pending' AND (expires_at", "(expires_at"),
    ("approval_expiry", "OR expires_at > clock_ms()", "OR 1"),
    ("replayed_approval", "WHERE id = :id AND status = 'pending'", "WHERE id = :id"),
    ("timed_waits", "WHEN interrupted IS NULL", "WHEN 1"),
    ("timed_waits", "CAST(:wait_ms AS BIGINT)", "NULL"),
    ("message_order", "DO UPDATE SET data = excluded.data", "DO NOTHING"),
    ("wake_before_park", "AND woken = 1", "AND 0"),
    ("outbound_retry", "CAST(:delay_ms AS BIGINT)", "0"),
    ("outbound_retry", "CAST(:delay_ms AS BIGINT)", "NULL"),
]


@pytest.mark.parametrize(("name", "right", "wrong"), MISTAKES)
async def test_the_suite_catches_a_mistake_in_the_sql(name, right, wrong):
    store = SqlStore(Mistaken(SqliteDriver(":memory:"), right, wrong))
    with pytest.raises(AssertionError):
        await getattr(stores, name)(store)
    await store.close()


async def test_the_suite_catches_claims_that_take_no_row_lock(postgres, schema):
    """The classic mistake, which only real transactions show: each claimer waits, and then overwrites."""
    driver = PostgresDriver(postgres.url, schema, True, stores.RACERS)
    driver.skip_locked = "OFFSET (SELECT 0 FROM pg_sleep(0.3))"
    store = SqlStore(driver)
    with pytest.raises(AssertionError, match="exactly one claimer"):
        await stores.competing_claimers(store)
    await store.close()


async def test_the_suite_catches_a_store_that_stays_open():
    class Leaky(SqlStore):
        async def close(self):
            pass

    store = Leaky(SqliteDriver(":memory:"))
    with pytest.raises(AssertionError, match="closed store"):
        await stores.clean_close(store)
    await store.driver.close()
