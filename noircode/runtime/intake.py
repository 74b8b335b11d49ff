"""Name and enqueue an `Agent`'s work, whether a channel or the application brings it."""

from noircode.protocol.ids import new_id, now_ms
from noircode.protocol.messages import Json
from noircode.protocol.sessions import InboxItem
from noircode.runtime.channel import Channel, ChannelEvent
from noircode.runtime.ingress import Ingress


class Intake(Ingress):
    """The application's own work has no channel."""

    def key(self, channel: Channel | None, id: str) -> str:
        """Keeps apart the jobs and conversations of agents and channels that share a store."""
        return f"{self.engine.options.queue}:{channel.name if channel else ''}:{id}"

    def conversation(self, channel: Channel, event: ChannelEvent) -> str:
        return self.key(channel, event.thread)

    async def accept(self, channel: Channel, event: ChannelEvent) -> None:
        await self.enqueue(channel, event)

    async def enqueue(self, channel: Channel | None, event: ChannelEvent) -> bool:
        """False if the event was accepted before."""
        metadata: Json = {"sender": event.sender, "data": event.data}
        item: InboxItem = {
            "id": new_id("msg"),
            "sessionID": self.key(channel, event.thread),
            "type": "user",
            "payload": {"text": event.prompt, "metadata": metadata},
            "delivery": "queue",
            "time": {"created": now_ms()},
        }
        if channel and (origin := channel.origin(event)):
            item["origin"] = origin
        return await self.engine.accept(item, self.key(channel, event.id))
