"""An editor made of the SDK's own client, driving the real command."""

import asyncio
import json
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema

from tests.harness import NOIRCODE

FORMS = schema.ClientCapabilities(elicitation={"form": {}}, session={"notices": {}})


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


class Editor:
    """Keeps the wire's messages, and answers requests when the test says how."""

    def __init__(self):
        self.wire, self.session = [], None
        self.requests = asyncio.Queue()

    def observe(self, event):
        if event.direction == "incoming":
            self.wire.append(event.message)

    async def session_update(self, session_id, update, **_):
        """The SDK has checked it against the schema by now."""

    async def _ask(self, request):
        await self.requests.put((request, answer := asyncio.get_running_loop().create_future()))
        return await answer

    async def request_permission(self, session_id, tool_call, options, **_):
        choice = await self._ask((tool_call, options))
        outcome = {"outcome": "selected", "optionId": choice} if choice else {"outcome": "cancelled"}
        return schema.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, message, mode, **_):
        return await self._ask(mode.requested_schema)

    async def asked(self):
        return await asyncio.wait_for(self.requests.get(), 60)

    async def new(self, folder, servers=()):
        self.wire.clear()
        reply = await self.agent.new_session(cwd=str(folder), mcp_servers=list(servers))
        self.session = reply.session_id
        return reply

    async def load(self, folder, session):
        self.wire.clear()
        self.session = session
        return await self.agent.load_session(cwd=str(folder), session_id=session, mcp_servers=[])

    def prompt(self, *blocks):
        """A task that gives the reason why the turn stopped."""

        async def turn():
            prompt = [schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks]
            return (await self.agent.prompt(session_id=self.session, prompt=prompt)).stop_reason

        return asyncio.create_task(turn())

    def updates(self, kind):
        found = [m["params"] for m in self.wire if m.get("method") == "session/update"]
        return [p["update"] for p in found if p["sessionId"] == self.session and p["update"]["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))

    def calls(self):
        """Each call with its updates applied. An update to a call that was never announced fails."""
        calls = {call["toolCallId"]: dict(call) for call in self.updates("tool_call")}
        for update in self.updates("tool_call_update"):
            calls[update["toolCallId"]].update(update)
        return list(calls.values())


@asynccontextmanager
async def open_editor(home, *flags, abilities=None):
    """On leaving, checks that the command ended cleanly and wrote nothing but the protocol."""
    editor, pipe, lines = Editor(), asyncio.subprocess.PIPE, []
    process = await asyncio.create_subprocess_exec(
        NOIRCODE, "acp", *flags, env=home.env, stdin=pipe, stdout=pipe, stderr=pipe, limit=2**26
    )
    reader = asyncio.StreamReader(limit=2**26)

    async def relay():
        async for line in process.stdout:
            lines.append(line)
            reader.feed_data(line)
        reader.feed_eof()

    relaying, complaints = asyncio.create_task(relay()), asyncio.create_task(process.stderr.read())
    editor.agent = acp.connect_to_agent(
        editor, process.stdin, reader, use_unstable_protocol=True, observers=[editor.observe]
    )
    try:
        editor.hello = await editor.agent.initialize(acp.PROTOCOL_VERSION, abilities)
        yield editor
    finally:
        await editor.agent.close()
        process.stdin.close()
        await asyncio.wait([relaying, complaints], timeout=30)
        if not relaying.done():
            process.kill()
        assert (await process.wait(), await complaints) == (0, b"")
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in lines)


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def shared_editor(shared_home, anyio_backend):
    async with open_editor(shared_home) as editor:
        yield editor


@pytest.fixture
async def editor(noir, shared_editor):
    """With a new session open, and none of the protocol's optional abilities."""
    shared_editor.opened = await shared_editor.new(noir.project)
    await until(lambda: shared_editor.updates("available_commands_update"))  # so that none arrives mid-test
    yield shared_editor
    await shared_editor.agent.close_session(shared_editor.session)
