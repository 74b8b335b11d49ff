"""The processes that runtime.py measures. Each contender runs in its own Python.

The job is the same for both: accepted durably under an id, claimed from a queue, one checkpoint, finished.
The clock runs from the first enqueue until the database shows every job done.
"""

import asyncio
import json
import sys
import time
from importlib.metadata import version

JOBS, WARM_UP, PRODUCERS, CONCURRENCY = 1_000, 100, 8, 32
SECRET = "whsec_" + "YmVuY2htYXJr" * 4


async def measure(label, submit, count_done, ran):
    async def produce(numbers):
        for number in numbers:
            await submit(number)

    for first, last in ((0, WARM_UP), (WARM_UP, WARM_UP + JOBS)):
        wall, cpu, numbers = time.perf_counter(), time.process_time(), iter(range(first, last))
        await asyncio.gather(*(produce(numbers) for _ in range(PRODUCERS)))
        while len(ran) < last or await count_done() < last:
            await asyncio.sleep(0.01)
    rate, cpu_ms = JOBS / (time.perf_counter() - wall), (time.process_time() - cpu) * 1000 / JOBS
    print(json.dumps({"label": label, "rate": rate, "cpu_ms": cpu_ms}))


async def noir(url, schema):
    from noircode.runtime import Agent, WorkerOptions, postgres_store

    ran, store = set(), postgres_store(url, schema=schema)

    async def job(noir):
        ran.add(await noir.run("step", lambda: int(noir.text)))

    async def count_done():
        return (await store.driver.read("SELECT count(*) FROM inbound_jobs WHERE status = 'done'"))[0][0]

    async with Agent(store=store, handler=job, worker=WorkerOptions(concurrency=CONCURRENCY)) as agent:
        await measure("NoirCode", lambda n: agent.submit(str(n), conversation=f"c{n}", id=str(n)), count_done, ran)


async def dbos(url, schema):
    import psycopg
    from dbos import DBOS, SetWorkflowID

    ran = set()
    DBOS(config={"name": "bench", "system_database_url": url, "dbos_system_schema": schema, "log_level": "ERROR"})

    @DBOS.step()
    async def step(number):
        return number

    @DBOS.workflow()
    async def job(number):
        ran.add(await step(number))

    DBOS.launch()
    # By default it polls once a second, which would be all that we measured.
    queue = await DBOS.register_queue_async("jobs", worker_concurrency=CONCURRENCY, polling_interval_sec=0.01)

    async def submit(number):
        with SetWorkflowID(str(number)):
            await queue.enqueue_async(job, number)

    async def count_done():
        query = f"SELECT count(*) FROM {schema}.workflow_status WHERE status = 'SUCCESS'"
        return (await (await connection.execute(query)).fetchone())[0]

    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
        await measure(f"DBOS {version('dbos')}", submit, count_done, ran)
    DBOS.destroy()


async def serve(database, port):
    import uvicorn

    from noircode.channels import Webhook
    from noircode.runtime import Agent, postgres_store, sqlite_store

    async def turn(noir):
        await noir.run("think", lambda: asyncio.sleep(0.2))

    store = postgres_store(database, schema="accept") if "://" in database else sqlite_store(database)
    agent = Agent(store=store, handler=turn, channels=[Webhook(SECRET)])
    await uvicorn.Server(uvicorn.Config(agent.fetch, port=int(port), log_level="warning")).serve()


if __name__ == "__main__":
    asyncio.run({"noir": noir, "dbos": dbos, "serve": serve}[sys.argv[1]](*sys.argv[2:]))
