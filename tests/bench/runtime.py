"""Measure the runtime on a real PostgreSQL with fsync on, beside DBOS.

python -m tests.bench.runtime [--dbos PYTHON]    PYTHON has `dbos` installed; without it, one is set up in a temp folder
"""

import argparse
import asyncio
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from noircode.store import NewJob, postgres_store, sqlite_store
from tests.bench.runtime_jobs import CONCURRENCY, SECRET
from tests.channels.fakes import signed_webhook
from tests.postgres import Postgres, free_port

JOBS_SCRIPT = Path(__file__).with_name("runtime_jobs.py")
ROUNDS, EVENTS, EVENTS_A_SECOND, CLAIMS = 3, 1_000, 100, 300


def jobs_a_second(python, contender, url, round):
    done = subprocess.run([python, JOBS_SCRIPT, contender, url, f"{contender}_{round}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@contextmanager
def serving(database):
    port = free_port()
    with subprocess.Popen([sys.executable, JOBS_SCRIPT, "serve", database, str(port)]) as server:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        try:
            while connection.sock is None:
                assert server.poll() is None
                try:
                    connection.connect()
                except ConnectionRefusedError:
                    time.sleep(0.05)
            yield connection
        finally:
            server.terminate()


def acceptance_ms(database):
    """Each event starts a turn in the same process, with a checkpoint and 200 ms of waiting: about 20 run at once.

    Time counts from when an event was due, so a stall is charged to all that it holds up.
    """
    times = []
    with serving(database) as connection:
        start = time.perf_counter()
        for number in range(EVENTS + EVENTS_A_SECOND):
            body, headers = signed_webhook(SECRET, f"e{number}", text="hello", conversation=f"c{number % 200}")
            if number == EVENTS_A_SECOND:  # The first second warms up.
                start, times = time.perf_counter() - 1, []
            due = start + number / EVENTS_A_SECOND
            if (early := due - time.perf_counter()) > 0:
                time.sleep(early)
                due = time.perf_counter()
            connection.request("POST", "/webhook", body, headers)
            assert json.loads(connection.getresponse().read()) == {"accepted": 1}
            times.append((time.perf_counter() - due) * 1000)
    return statistics.median(times), statistics.quantiles(times, n=100)[98]


async def claim_ms(store):
    medians, filled = [], 0
    for finished in (1_000, 1_000_000):
        await store.driver.write(
            f"""WITH RECURSIVE n (i) AS (SELECT {filled + 1} UNION ALL SELECT i + 1 FROM n WHERE i < {finished})
            INSERT INTO inbound_jobs (id, conversation, position, queue, execution_id, payload, status, active_at,
                finished_at)
            SELECT 'old' || (i + 1000000), 'c' || (i / 100), i, 'default', '', '{{}}', 'done', 1, 1 FROM n"""
        )
        filled, times = finished, []
        for number in range(CLAIMS):
            await store.enqueue_inbound(NewJob(f"{finished}:{number}", f"c{number}", {}))
        for _ in range(CLAIMS):
            start = time.perf_counter()
            job = await store.claim_inbound("bench", 60_000)
            times.append((time.perf_counter() - start) * 1000)
            assert await store.complete_inbound(job)
        medians.append(statistics.median(times))
    await store.close()
    return medians


def install_dbos(folder):
    uv, python = Path(sys.executable).with_name("uv"), f"{folder}/dbos/bin/python"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, f"{folder}/dbos"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "--python", python, "dbos"], check=True)
    return python


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def compare_jobs(url, dbos_python):
    contenders = {"noir": sys.executable, "dbos": dbos_python}
    rounds = [{name: jobs_a_second(python, name, url, n) for name, python in contenders.items()} for n in range(ROUNDS)]
    rates = {name: statistics.median(result[name]["rate"] for result in rounds) for name in contenders}
    for name in contenders:
        cpu = statistics.median(result[name]["cpu_ms"] for result in rounds)
        row(f"Jobs a second, {rounds[0][name]['label']}", f"{rates[name]:.0f} ({cpu:.2f} ms of worker CPU each)", "")
    row(f"Against DBOS, {CONCURRENCY} at a time", f"{rates['noir'] / rates['dbos']:.1f} times", "at least 2")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dbos")
    parser.add_argument("--only", choices=["jobs", "accept", "claim"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
        row("Measure", "Result", "Aim")
        row("---", "---", "---")
        if options.only in (None, "accept"):
            for name, database in (("PostgreSQL", postgres.url), ("SQLite", f"{folder}/accept.db")):
                median, p99 = acceptance_ms(database)
                row(f"Webhook accepted while turns run, {name}", f"p50 {median:.1f} ms, p99 {p99:.1f} ms", "p99 10 ms")
        if options.only in (None, "jobs"):
            compare_jobs(postgres.url, options.dbos or install_dbos(folder))
        if options.only in (None, "claim"):
            stores = {"PostgreSQL": postgres_store(postgres.url), "SQLite": sqlite_store(f"{folder}/claim.db")}
            for name, store in stores.items():
                few, many = asyncio.run(claim_ms(store))
                row(f"Claim after 1,000 and 1,000,000 jobs, {name}", f"{few:.2f} ms, {many:.2f} ms", "flat")


if __name__ == "__main__":
    main()
