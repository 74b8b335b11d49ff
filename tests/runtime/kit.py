"""An agent with a channel in memory, on a real store."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx

from noircode.runtime import Agent, Channel, ChannelEvent, WorkerOptions, sqlite_store
from noircode.runtime.turn import resolved


async def eventually(condition):
    async with asyncio.timeout(60):
        while not (value := await resolved(condition())):
            await asyncio.sleep(0.005)
    return value


def client_of(asgi):
    return httpx.AsyncClient(transport=httpx.ASGITransport(asgi), base_url="http://agent")


class Room(Channel):
    """Each of `troubles` is awaited in place of one delivery."""

    def __init__(self, name="room", **options):
        super().__init__(name, **options)
        self.attempts, self.outputs, self.troubles, self._serial = [], [], [], 0

    async def receive(self, headers, body):
        return [ChannelEvent(**json.loads(body), reply_to={})]

    async def send(self, output):
        self.attempts.append(output)
        if self.troubles:
            await self.troubles.pop(0)()
        self.outputs.append(output)

    async def say(self, text="go", id=None, thread="t", sender="ann"):
        self._serial += 1
        event = {"id": id or str(self._serial), "thread": thread, "text": text, "sender": sender}
        async with client_of(self.agent.fetch) as client:
            return (await client.post(self.default_path, json=event)).json()["accepted"]

    async def heard(self, count=1):
        await eventually(lambda: len(self.outputs) >= count)
        return [output.text for output in self.outputs]

    async def asked(self, count=1):
        """The id of the `count`th request."""
        await eventually(lambda: sum(bool(output.request) for output in self.outputs) >= count)
        return [output.request["id"] for output in self.outputs if output.request][count - 1]


@asynccontextmanager
async def running(room=None, database=":memory:", **options):
    room = room or Room()
    defaults = {"store": sqlite_store(database), "worker": WorkerOptions(poll_ms=20)}
    room.agent = Agent(channels=[room], **defaults | options)
    try:
        await room.agent.start()
        yield room
    finally:
        await room.agent.close(grace_ms=0)
