import asyncio
import os
import sqlite3
import subprocess
import sys
import threading

import pytest

from noircode.store import Changes, NewJob, StoreError, postgres_store, sqlite_store
from noircode.store.sqlite import journal_mode

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["sqlite", "postgres"])
def opener(request, tmp_path, schema):
    if request.param == "sqlite":
        return lambda: sqlite_store(tmp_path / "new" / "noir.db")
    url = request.getfixturevalue("postgres").url
    return lambda: postgres_store(url, schema=schema)


async def test_twelve_stores_open_one_empty_database_at_once(opener):
    stores = [opener() for _ in range(12)]
    new = await asyncio.gather(*(store.enqueue_inbound(NewJob("a", "c", {})) for store in stores))
    claims = await asyncio.gather(*(store.claim_inbound("w", 60_000) for store in stores))
    await asyncio.gather(*(store.close() for store in stores))
    assert new.count(True) == 1 and claims.count(None) == 11


async def test_a_database_from_a_newer_release_is_left_alone(opener):
    first, second = opener(), opener()
    await first.driver.write("INSERT INTO noir_migrations VALUES (9999)")
    with pytest.raises(StoreError, match="newer NoirCode"):
        await second.load_conversation("c")
    await asyncio.gather(first.close(), second.close())


async def test_a_write_cancelled_at_any_point_is_whole_or_absent(store):
    await store.load_conversation("c")
    for number in range(40):
        id = str(number)
        write = asyncio.create_task(store.enqueue_inbound(NewJob(id, id, {}), Changes(id, {"m": "{}"})))
        await asyncio.sleep(number * 0.00005)
        write.cancel()
        await asyncio.wait([write])
        await store.commit(Changes(id))  # waits for the conversation's lock
        assert len(await store.unfinished_inbound(id)) == len(await store.load_messages(id, 9))


async def test_a_job_whose_enqueuer_is_cancelled_still_wakes_the_workers(tmp_path):
    store, woken, writing, cancelled = sqlite_store(tmp_path / "noir.db"), [], threading.Event(), threading.Event()
    store.watch(woken.append)

    def slowly(record):
        writing.set()
        cancelled.wait()
        return record

    write = asyncio.create_task(store.enqueue_inbound(NewJob("a", "c", {}), Changes("c", revise=slowly)))
    await asyncio.to_thread(writing.wait)
    write.cancel()
    await asyncio.wait([write])
    cancelled.set()
    assert "inbound" in woken and (await store.claim_inbound("w", 1000)).id == "a"
    await store.close()


async def test_no_revision_of_a_conversation_s_record_is_lost(store):
    assert await store.load_conversation("c") is None
    counting = Changes("c", revise=lambda record: {"n": record.get("n", 0) + 1})
    await asyncio.gather(*(store.commit(counting) for _ in range(8)))
    assert await store.load_conversation("c") == {"n": 8}


async def test_a_damaged_file_is_explained_and_kept(tmp_path):
    path, content = tmp_path / "noir.db", os.urandom(5000)
    path.write_bytes(content)
    store = sqlite_store(path)
    with pytest.raises(StoreError, match="damaged"):
        await store.load_conversation("c")
    await store.close()
    assert path.read_bytes() == content


async def test_a_full_disk_is_explained_and_the_store_recovers(tmp_path):
    store, big = sqlite_store(tmp_path / "noir.db"), NewJob("a", "c", {"text": "x" * 200_000})
    await store.driver.write("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match="is full"):
        await store.enqueue_inbound(big)
    await store.driver.write("PRAGMA max_page_count = 10000")
    assert await store.enqueue_inbound(big) and (tmp_path / "noir.db").stat().st_mode & 0o077 == 0
    await store.close()


async def test_no_queue_operation_scans_a_table(tmp_path):
    """This is what keeps a claim flat however many jobs have finished."""
    store, statements = sqlite_store(tmp_path / "noir.db"), []
    await store.load_conversation("c")
    await store.driver._connection.set_trace_callback(statements.append)
    await store.enqueue_inbound(NewJob("a", "c", {}))
    await store.complete_inbound(await store.claim_inbound("w", 1000), Changes("c", outbound=[NewJob("o", "c", {})]))
    await store.complete_outbound(await store.claim_outbound("w", 1000))
    await store.dead_jobs("inbound")
    await store.close()
    database = sqlite3.connect(tmp_path / "noir.db")
    database.create_function("clock_ms", 0, int)
    plans = [row[3] for statement in statements for row in database.execute(f"EXPLAIN QUERY PLAN {statement}")]
    database.close()
    assert plans and not [p for p in plans if (p.startswith("SCAN") and "CONSTANT" not in p) or "by_conversation" in p]


def test_a_network_disk_gets_a_journal_that_is_safe_there(tmp_path):
    mounts = tmp_path / "mounts"
    mounts.write_text("/dev/a / ext4 rw 0 0\nnas:/h /my\\040home nfs4 rw 0 0\n/dev/b /my\\040home/ssd xfs rw 0 0\n")
    root = tmp_path.parents[-1]
    modes = [journal_mode(root / path, mounts) for path in ("db", "my home/db", "my home/ssd/db")]
    assert modes == ["WAL", "TRUNCATE", "WAL"]


def test_a_script_that_leaves_its_store_open_still_exits_with_its_work_saved(tmp_path):
    script = (
        "import asyncio; from noircode.store import *; store = sqlite_store('~/noir.db');"
        "asyncio.run(store.enqueue_inbound(NewJob('a', 'c', {})))"
    )
    place = {"cwd": tmp_path, "env": os.environ | {"HOME": str(tmp_path)}}
    done = subprocess.run([sys.executable, "-c", script], **place, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    database = sqlite3.connect(tmp_path / "noir.db")
    assert database.execute("SELECT id FROM inbound_jobs").fetchall() == [("a",)]
    database.close()


async def test_a_file_that_cannot_be_opened_leaves_no_thread(tmp_path):
    def threads():
        return {thread for thread in threading.enumerate() if "_connection_worker" in thread.name}

    before = threads()
    with pytest.raises(StoreError, match="unable to open"):
        await sqlite_store(tmp_path).unfinished_inbound("c")
    assert threads() <= before


@pytest.mark.parametrize(("make", "source"), [(sqlite_store, "sqlite:///a.db"), (postgres_store, None)])
def test_a_wrong_source_is_refused_at_once(make, source):
    with pytest.raises(ValueError, match="takes a"):
        make(source)
