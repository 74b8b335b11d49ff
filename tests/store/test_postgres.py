import asyncio
import subprocess

import asyncpg
import pytest

from noircode.runtime import Agent, WorkerOptions
from noircode.store import Changes, NewJob, StoreError, postgres_store
from noircode.store.postgres import SETTINGS, translate
from tests.harness import NOIRCODE
from tests.postgres import free_port
from tests.runtime.kit import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture
async def admin(postgres):
    connection = await asyncpg.connect(postgres.url)
    yield connection
    await connection.close()


def test_only_parameters_are_translated():
    query = "SELECT :a, ':b', x::text, :c, :a -- it's :d"
    assert translate(query) == ("SELECT $1, ':b', x::text, $2, $1 -- it's :d", ("a", "c"))


async def test_another_process_is_woken_without_polling_also_after_its_connections_are_cut(postgres, schema, admin):
    ran, listeners = [], f"""SELECT pid FROM pg_stat_activity WHERE query = 'LISTEN "{schema}"'"""

    async def handle(noir):
        ran.append(noir.text)

    front = Agent(store=postgres_store(postgres.url, schema=schema), handler=handle)
    never_polls = WorkerOptions(poll_ms=10**7, lease_ms=10**8)
    async with Agent(store=postgres_store(postgres.url, schema=schema), handler=handle, worker=never_polls):
        for text in ("one", "two"):
            pid = await eventually(lambda: admin.fetchval(listeners))
            await asyncio.sleep(0.05)
            await front.submit(text, conversation=text)
            await eventually(lambda: text in ran)  # noqa: B023
            await admin.execute("SELECT pg_terminate_backend($1, 5000)", pid)
    await front.close()


async def test_a_borrowed_pool_and_the_application_s_tables_are_left_as_they_were(postgres, schema):
    async with asyncpg.create_pool(postgres.url, min_size=1, max_size=1) as pool:
        await pool.execute("CREATE TABLE IF NOT EXISTS messages (own TEXT)")
        ran = []
        async with Agent(
            store=postgres_store(pool, schema=schema), handler=lambda n: n.run("x", lambda: ran.append(1))
        ) as agent:
            await agent.submit("hi", conversation="c")
            await eventually(lambda: agent.messages("c"))
        assert await pool.fetchval("SHOW search_path") == '"$user", public'
        assert ran and await pool.fetch("SELECT own FROM messages") == []


async def test_printed_migrations_set_up_a_database_that_the_store_may_not_change(postgres, schema, admin):
    store = postgres_store(postgres.url, schema=schema, migrate=False)
    with pytest.raises(StoreError, match=f"noircode worker migrations --schema {schema} --after 0"):
        await store.load_conversation("c")
    await admin.execute(subprocess.check_output([NOIRCODE, "worker", "migrations", "--schema", schema], text=True))
    assert await store.enqueue_inbound(NewJob("a", "c", {}))
    await store.close()


async def test_a_process_that_freezes_in_a_transaction_does_not_hold_its_conversation(postgres, schema, monkeypatch):
    other = postgres_store(postgres.url, schema=schema)
    await other.commit(Changes("c"))
    monkeypatch.setitem(SETTINGS, "idle_in_transaction_session_timeout", "300")
    frozen = postgres_store(postgres.url, schema=schema)

    async def freeze(sql):
        await sql.rows("UPDATE conversations SET data = '1'")
        assert await other.enqueue_inbound(NewJob("a", "c", {}))

    with pytest.raises(StoreError):
        await frozen.driver.transact(freeze)
    assert await frozen.load_conversation("c") is None
    await asyncio.gather(frozen.close(), other.close())


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{closed}/db", "Cannot connect"),
        ("postgresql://noir:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://me:pass@127.0.0.1:hunter2/db", "not valid"),
        ("mysql://me:hunter2@127.0.0.1:{closed}/db", "not valid"),
    ],
)
async def test_a_wrong_url_is_explained_without_its_password(postgres, url, message):
    store = postgres_store(url.format(closed=free_port(), port=postgres.port))
    with pytest.raises(StoreError, match=message) as failed:
        await store.load_conversation("c")
    assert "hunter2" not in str(failed.value)
    await store.close()
