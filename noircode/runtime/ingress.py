"""Take providers' requests: verify, normalize, enqueue, answer. Turns run afterwards."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from noircode.protocol.messages import Json
from noircode.runtime.channel import Channel, ChannelEvent, Rejected
from noircode.runtime.engine import Engine
from noircode.runtime.turn import outputs
from noircode.runtime.wording import Command, describe_request, read_command
from noircode.store.contract import Approval, Changes, StoreError

logger = logging.getLogger(__name__)


class Ingress(ABC):
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @abstractmethod
    def conversation(self, channel: Channel, event: ChannelEvent) -> str: ...

    @abstractmethod
    async def accept(self, channel: Channel, event: ChannelEvent) -> None:
        """Enqueue durably, once."""

    async def family(self, conversation: str) -> list[str]:
        """The conversations whose requests can be answered from this one."""
        return [conversation]

    def routes(self, channels: Iterable[Channel]) -> list[Route]:
        routes: dict[str, Route] = {}
        for channel in channels:
            if (path := channel.default_path) in routes:
                raise ValueError(f"Two channels have the path {path}. Give one another.")
            routes[path] = Route(path, partial(self._respond, channel), methods=["POST"], name=channel.name)
        return list(routes.values())

    async def _respond(self, channel: Channel, request: Request) -> Response:
        try:
            received = await channel.receive(request.headers, await _read(request, channel.max_body_bytes))
            if isinstance(received, dict):
                return JSONResponse(received)
            if not isinstance(received, Sequence):
                raise TypeError(f"{type(channel).__name__}.receive must return a list of events, if only an empty one.")
            taken = [await self._take(channel, event) for event in received]
            return JSONResponse({"accepted": sum(taken)})
        except Rejected as error:
            return JSONResponse({"error": str(error)}, error.status)
        except StoreError as error:
            logger.error("An event of %s was not accepted: %s", channel.name, error)
            return JSONResponse({"error": "The event was not stored. Send it again."}, 503, {"Retry-After": "1"})

    async def _take(self, channel: Channel, event: ChannelEvent) -> bool:
        command = read_command(event.text)
        if command and await self._obey(channel, event, command):
            return True
        if not channel.lists(channel.senders, event.sender):
            logger.info("%s ignored %r, who is not among its senders", channel.name, event.sender)
            return False
        await self.accept(channel, event)
        return True

    async def _obey(self, channel: Channel, event: ChannelEvent, command: Command) -> bool:
        """Whether the event was meant as the answer to a request, and is dealt with."""
        may_decide = channel.lists(channel.approvers, event.sender)
        if not (may_decide or channel.lists(channel.senders, event.sender)):
            return False
        family = await self.family(self.conversation(channel, event))
        approval = await self._meant(command, family)
        if approval is None and not command.approval_id:
            return False
        if approval is None:
            await self._tell(channel, event, f"This conversation has no request {command.approval_id}.")
        elif not may_decide:
            await self._tell(channel, event, "You are not among those who may answer this request.")
        elif decision := command.approval_id and command.decision(approval):
            await self._decide(channel, event, approval, decision)
        else:  # A bare "approve" decides nothing: delivered twice, it would also grant the next request.
            await self._tell(channel, event, describe_request(approval, channel.how_to_reply))
        return True

    async def _meant(self, command: Command, family: list[str]) -> Approval | None:
        store = self.engine.store
        if command.approval_id:
            found = [await store.get_approval(command.approval_id)]
        else:
            heads = [job for member in family for job in (await store.unfinished_inbound(member))[:1]]
            found = [a for job in heads for a in await store.load_approvals(job.id) if a.status == "pending"]
        return next((approval for approval in found if approval and approval.conversation in family), None)

    async def _decide(self, channel: Channel, event: ChannelEvent, approval: Approval, decision: Json) -> None:
        if not await self.engine.decide(approval, {**decision, "by": event.sender, "event": event.id}):
            settled = await self.engine.store.get_approval(approval.id)
            if not (settled and settled.decision and settled.decision.get("event") == event.id):
                await self._tell(channel, event, "That request has already been answered, or has expired.")

    async def _tell(self, channel: Channel, event: ChannelEvent, text: str) -> None:
        if origin := channel.origin(event):
            conversation, queue = self.conversation(channel, event), self.engine.options.queue
            jobs = outputs(f"{conversation}:{event.id}:note", conversation, "", queue, origin, text)
            await self.engine.store.commit(Changes(conversation, outbound=jobs))


async def _read(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise Rejected(f"A request may hold {limit:,} bytes at most.", 413)
    except ClientDisconnect:
        raise Rejected("The request was cut off.") from None
    return bytes(body)
