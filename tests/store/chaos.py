"""Kill and pause workers and crash PostgreSQL under a stream of webhooks, and count what went wrong.

python -m tests.store.chaos [EVENTS [CONVERSATIONS [SEED]]]
"""

import asyncio
import json
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import httpx

from noircode.channels import Webhook
from noircode.runtime import Agent, postgres_store
from tests.channels.fakes import SECRET, Provider, signed_webhook
from tests.harness import NOIRCODE
from tests.postgres import Postgres

WORKERS, SENDERS = 4, 16
APP = """
import asyncio, os
from noircode.channels import Webhook
from noircode.runtime import Agent, Limits, TurnFailed, WorkerOptions, postgres_store

effects = os.open("effects", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

async def handle(noir):
    async def effect():
        os.write(effects, f"{noir.text}\\n".encode())
        await asyncio.sleep(0.01)

    try:
        await noir.run("effect", effect, retry="never")
    except TurnFailed:
        return f"{noir.text} unknown"
    return f"{noir.text} done"

agent = Agent(
    store=postgres_store(os.environ["DATABASE"], schema="chaos"),
    handler=handle,
    channels=[Webhook(os.environ["SECRET"], os.environ["REPLY_URL"])],
    limits=Limits(max_attempts=50),
    worker=WorkerOptions(lease_ms=1000, poll_ms=200),
)
"""


class Chaos:
    def __init__(self, postgres, provider, folder, events, conversations, seed):
        self.postgres, self.provider, self.folder = postgres, provider, Path(folder)
        self.random, self.events = random.Random(seed), events
        self.threads = [[f"c{c}:{n}" for n in range(c, events, conversations)] for c in range(conversations)]
        self.counts, self.workers = Counter(), []
        self.store = postgres_store(postgres.url, schema="chaos")

    def spawn(self):
        env = {"DATABASE": self.postgres.url, "SECRET": SECRET, "REPLY_URL": f"{self.provider.url}/replies"}
        env |= {"HOME": str(self.folder), "PATH": os.environ["PATH"]}
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen([NOIRCODE, "worker", "app:agent"], cwd=self.folder, env=env, stderr=log)

    def answered(self):
        return len({post["data"]["inReplyTo"] for post in self.provider.posts})

    async def send(self, client, threads):
        """Each conversation's events in order, each until it is accepted, and one in five twice."""
        for turn in range(len(threads[0])):
            for thread in (thread for thread in threads if turn < len(thread)):
                while self.counts["accepted"] - len(self.provider.posts) > self.events / 5:
                    await asyncio.sleep(0.02)  # so that events keep coming for as long as the troubles do
                again = [self.random.choice(thread[: turn + 1])] if self.random.random() < 0.2 else []
                for id in (thread[turn], *again):
                    body, headers = signed_webhook(SECRET, id, text=id, conversation=id.partition(":")[0])
                    while (await client.post("/webhook", content=body, headers=headers)).status_code != 200:
                        self.counts["refused and sent again"] += 1
                        await asyncio.sleep(0.1)
                self.counts.update({"accepted": 1, "duplicates sent": len(again)})

    async def pause(self, worker):
        worker.send_signal(signal.SIGSTOP)
        await asyncio.sleep(self.random.uniform(1.2, 2))  # longer than a lease
        worker.send_signal(signal.SIGCONT)

    async def disturb(self, tasks):
        """Troubles come by progress and not by the clock, so that a slow machine meets as many."""
        troubles = ["kills", "pauses"] * max(2, self.events // 400)
        self.random.shuffle(troubles)
        troubles.insert(len(troubles) // 2, "database crashes")
        for number, trouble in enumerate(troubles, 1):
            while len(self.provider.posts) < self.events * number / (len(troubles) + 2):
                await asyncio.sleep(0.01)
            self.counts[trouble] += 1
            victim = self.random.randrange(WORKERS)
            if trouble == "pauses":
                tasks.create_task(self.pause(self.workers[victim]))
            elif trouble == "kills":
                self.workers[victim].kill()
                self.workers[victim].wait()
                self.workers[victim] = self.spawn()
            else:
                await asyncio.to_thread(self.postgres.crash_and_restart)

    async def supervise(self):
        """A worker that starts while the database is down exits, and its supervisor starts it again."""
        while self.answered() < self.events:
            self.workers = [worker if worker.poll() is None else self.spawn() for worker in self.workers]
            await asyncio.sleep(0.3)

    async def run(self, seconds):
        (self.folder / "app.py").write_text(APP)
        self.workers = [self.spawn() for _ in range(WORKERS)]
        channel = Webhook(SECRET, f"{self.provider.url}/replies")
        front = Agent(store=self.store, handler=print, channels=[channel], autostart=False)
        try:
            async with (
                asyncio.timeout(seconds),
                httpx.AsyncClient(transport=httpx.ASGITransport(front.fetch), base_url="http://agent") as client,
                asyncio.TaskGroup() as tasks,
            ):
                for sender in range(min(SENDERS, len(self.threads))):
                    tasks.create_task(self.send(client, self.threads[sender::SENDERS]))
                tasks.create_task(self.disturb(tasks))
                tasks.create_task(self.supervise())
            return {**self.counts, **await self.tally(), "faults": await self.faults(front)}
        finally:
            for worker in self.workers:
                worker.kill()
                worker.wait()
            await front.close()

    async def tally(self):
        [(rerun,)] = await self.store.driver.read("SELECT count(*) FROM inbound_jobs WHERE epoch > 1")
        replies = {post["id"]: post["data"]["text"] for post in self.provider.posts}
        return {
            "turns taken over": rerun,
            "effects reported unknown": sum(text.endswith("unknown") for text in replies.values()),
            "replies repeated under their key": len(self.provider.posts) - len(replies),
        }

    async def faults(self, front):
        effects = Counter((self.folder / "effects").read_text().split())
        replies = {post["id"]: post["data"] for post in self.provider.posts}.values()  # as a receiver deduplicates
        heard, ran = defaultdict(list), {}
        for reply in replies:
            heard[reply["conversation"]].append(reply["inReplyTo"])
        for name in heard:
            messages = await self.store.load_messages(f"agent:webhook:{name}", 3 * self.events)
            ran[name] = [message["text"] for message in messages if message["type"] == "user"]
        sent = {thread[0].partition(":")[0]: thread for thread in self.threads}
        return {
            "conversations with a turn lost, doubled or out of order": sum(ran.get(c) != sent[c] for c in sent),
            "conversations with a reply lost, doubled or out of order": sum(heard[c] != sent[c] for c in sent),
            "effects that happened twice": sum(count > 1 for count in effects.values()),
            "effects claimed that did not happen": sum(
                reply["text"].endswith("done") and reply["inReplyTo"] not in effects for reply in replies
            ),
            "dead jobs": len(await front.dead_jobs()),
            "tracebacks": (self.folder / "log").read_text().count("Traceback"),
        }


def run_chaos(postgres, folder, events=10_000, conversations=200, seed=1, seconds=900):
    with Provider() as provider:
        return asyncio.run(Chaos(postgres, provider, folder, events, conversations, seed).run(seconds))


if __name__ == "__main__":
    logging.disable()  # Refusals while the database is down are counted instead.
    with Postgres(durable=True) as server, tempfile.TemporaryDirectory() as scratch:
        report = run_chaos(server, scratch, *map(int, sys.argv[1:]))
        print(json.dumps(report, indent=2))
        if any(report["faults"].values()):
            sys.exit(Path(scratch, "log").read_text()[-5000:])
