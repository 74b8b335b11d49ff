import asyncio
import subprocess
import sys

import pytest
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.routing import Mount

from noircode.providers.chat import OpenAIChat
from noircode.runtime import Agent, Capability, ChannelEvent, Limits, sqlite_store, tool
from noircode.runtime.reply import MAX_CALLS
from noircode.testing import Call, Refuse
from tests.runtime.kit import Room, client_of, eventually, running

pytestmark = pytest.mark.anyio


class Query(BaseModel):
    n: int = 0


@tool(retry="safe")
async def look(input: Query, context) -> str:
    """Look something up."""
    return "x" * input.n


@pytest.fixture
def chat(model):
    def chat(**options):
        return running(model=OpenAIChat(model="scripted", base_url=model.url), **{"tools": [look]} | options)

    return chat


def sent(request, role):
    return [message["content"] for message in request["messages"] if message["role"] == role]


async def test_prompts_capabilities_memory_and_connectors_reach_the_model(chat, model):
    class Notes(list):
        async def recall(self, noir):
            return f"Notes: {self}"

        async def remember(self, noir, answer):
            self.append(answer)

    @tool(retry="safe", project=lambda found: f"{found.n} in stock")
    async def stock(input: Query, context) -> Query:
        return {"n": context.connectors["shop"][input.n]}

    model.play(Call("stock", n=1), "Seven.", "Again.")
    options = {"capabilities": [Capability([stock], ["Use stock."])], "connectors": {"shop": {1: 7}}}
    async with chat(prompts=["Be brief.", lambda noir: f"It is {noir.sender}."], memory=Notes(), **options) as room:
        await room.say("How many?")
        await room.say("Sure?")
        assert await room.heard(2) == ["Seven.", "Again."]
    assert sent(model.requests[1], "tool") == ["7 in stock"]
    assert sent(model.requests[2], "system") == ["Be brief.\n\nIt is ann.\n\nUse stock.\n\nNotes: ['Seven.']"]
    assert sent(model.requests[2], "user") == ["How many?", "Sure?"]


async def test_input_and_output_are_validated_and_results_bounded(chat, model):
    @tool(retry="safe")
    async def wrong(input: Query, context) -> Query:
        return "nonsense"

    strict = tool(retry="safe", name="strict", max_output_bytes=100)(look.run)
    model.play([Call("look", n="many"), Call("wrong"), Call("look", n=9999), Call("strict", n=9999)], "Done.")
    async with chat(tools=[look, wrong, strict], limits=Limits(tool_result_bytes=500)) as room:
        await room.say()
        await room.heard()
    bad_input, bad_output, long, longer = sent(model.requests[1], "tool")
    assert "Invalid arguments" in bad_input and "invalid output" in bad_output
    assert 400 < len(long.encode()) <= 500 and len(longer.encode()) <= 100


@pytest.mark.parametrize(("verb", "result"), [("approve", "xx"), ("deny", "rejected"), (None, "in time")])
async def test_a_tool_waits_for_its_approval(chat, model, verb, result):
    guarded = tool(approval=lambda input: input.n > 1, approval_timeout_ms=60_000 if verb else 20)(look.run)
    model.play(Call("look", n=1), Call("look", n=2), "Done.")
    async with chat(tools=[guarded]) as room:
        await room.say()
        id = await room.asked()
        if verb:
            await room.say(f"{verb} {id}")
        assert (await room.heard(2))[1] == "Done."
    assert len(model.requests) == 3 and result in sent(model.requests[2], "tool")[1]


@pytest.mark.parametrize(("retry", "runs"), [("safe", 2), ("idempotent", 2), ("never", 1)])
async def test_a_call_cut_off_by_a_restart_follows_its_retry_mode(chat, model, tmp_path, retry, runs):
    keys = []

    @tool(retry=retry)
    async def act(input: Query, context) -> str:
        keys.append(context.idempotency_key)
        await asyncio.sleep(600 if len(keys) == 1 else 0)
        return "acted"

    model.play(Call("act"), "Done.")
    async with chat(tools=[act], database=tmp_path / "db") as room:
        await room.say()
        await eventually(lambda: keys)
    async with chat(tools=[act], database=tmp_path / "db") as room:
        assert await room.heard() == ["Done."]
    assert keys == keys[:1] * runs
    assert ("unknown" if retry == "never" else "acted") in sent(model.requests[1], "tool")[0]


@pytest.mark.parametrize("excess", [0, 1, 2000])
async def test_calls_past_the_limit_of_a_reply_are_not_run_and_the_model_is_told_once(chat, model, excess):
    model.play([Call("look", n=1)] * (MAX_CALLS + excess), "Done.")
    async with chat() as room:
        await room.say()
        assert await room.heard() == ["Done."]
    results = sent(model.requests[1], "tool")
    assert results[:MAX_CALLS] == ["x"] * MAX_CALLS
    assert [f"The last {excess}, from this one on," in result for result in results[MAX_CALLS:]] == [True][:excess]


async def test_the_step_limit_says_so_and_a_long_turn_keeps_its_prompt(chat, model):
    model.fallback = Call("look", n=1)
    async with chat(limits=Limits(max_steps=5, history_messages=3)) as room:
        await room.say("the task")
        assert "max_steps" in (await room.heard())[0]
    assert len(model.requests) == 5
    assert sent(model.requests[-1], "user") == ["the task"] and len(sent(model.requests[-1], "assistant")) == 2


async def test_history_is_bounded_and_shrinks_when_the_model_s_window_overflows(chat, model):
    overflow = Refuse(400, {"error": {"code": "context_length_exceeded", "message": "maximum context length"}})
    model.play("a", "b", "c", overflow, "d", overflow, overflow, overflow)
    async with chat(limits=Limits(history_messages=6)) as room:
        for text in "12345":
            await room.say(text)
        assert (await room.heard(5))[3] == "d" and room.outputs[4].kind == "failure"
    assert [sent(request, "user") for request in model.requests[3:5]] == [["2", "3", "4"], ["4"]]


async def test_a_retried_turn_says_its_prompt_again_after_what_came_since(chat, model):
    model.play(Refuse(401, {"error": {"message": "Bad key sk-123"}}), "Second.", "First.")
    async with chat() as room:
        await room.say("first")
        await room.say("second")
        assert "sk-123" not in (await room.heard(2))[0]
        await room.agent.retry((await room.agent.dead_jobs())[0].id)
        assert (await room.heard(3))[2] == "First."
    assert model.requests[-1]["messages"][-1] == {"role": "user", "content": "first"}


async def test_the_application_submits_work_and_agents_share_a_store(tmp_path):
    def agent(name):
        async def handle(noir):
            ran.append((name, noir.text, noir.data))

        return Agent(store=sqlite_store(tmp_path / "db"), handler=handle, name=name)

    ran = []
    async with agent("one") as one, agent("two") as two:
        assert await one.submit("a", conversation="c", id="1", data={"k": 1})
        assert not await one.submit("again", conversation="c", id="1")
        assert await two.submit("b", conversation="c", id="1")
        assert (await eventually(lambda: two.messages("c")))[0]["text"] == "b"
        await eventually(lambda: len(ran) == 2)
        with pytest.raises(ValueError, match="printable"):
            await one.submit("a", conversation="nul\0")
    assert sorted(ran) == [("one", "a", {"k": 1}), ("two", "b", {})]


async def test_fetch_routes_by_path_and_starts_work_when_mounted():
    async def handle(noir):
        return noir.text

    rooms = [Room("a"), Room("b", default_path="/hooks/b")]
    agent = Agent(store=sqlite_store(":memory:"), handler=handle, channels=rooms)
    async with client_of(Starlette(routes=[Mount("/bot", agent.fetch)])) as client:
        event = {"id": "1", "thread": "t"}
        assert (await client.post("/bot/a", json={**event, "text": "to a"})).status_code == 200
        assert (await client.post("/bot/hooks/b", json={**event, "text": "to b"})).status_code == 200
        assert (await client.post("/bot/b")).status_code == 404
        assert (await client.get("/bot/a")).status_code == 405
        assert (await client.post("/bot/a", content=b" " * 1_000_001)).status_code == 413
        assert [await room.heard() for room in rooms] == [["to a"], ["to b"]]
        await agent.close()
        assert (await client.post("/bot/a", json={**event, "text": "late"})).status_code == 503


async def test_close_lets_work_end_and_closes_every_part_even_if_one_fails():
    log = []

    class Part(Room):
        async def close(self):
            log.append(self.name)
            if self.name == "connector":
                raise OSError("stuck")

    async def slow(noir):
        log.append("begun")
        await asyncio.sleep(0.05)
        log.append("ended")

    before, store = asyncio.all_tasks(), sqlite_store(":memory:")
    parts = {"connectors": {"c": Part("connector")}, "capabilities": [Capability(close=lambda: log.append("bundle"))]}
    agent = Agent(store=store, handler=slow, channels=[Part("channel")], **parts)
    await agent.start()
    await agent.submit("go", conversation="c")
    await eventually(lambda: log)
    with pytest.raises(OSError, match="stuck"):
        await agent.close(grace_ms=60_000)
    await agent.close()
    await Agent(store=store, model=Part("model")).close()
    assert log == ["begun", "ended", "channel", "connector", "bundle", "model"]
    assert asyncio.all_tasks() <= before
    with pytest.raises(Exception, match="closed"):
        await store.load_conversation("c")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"handler": None}, "either a model or a handler"),
        ({"model": object()}, "either a model or a handler"),
        ({"prompts": "Hi."}, "for a model"),
        ({"tools": [look], "capabilities": [Capability([look])]}, "Two tools"),
        ({"channels": [Room(), Room()]}, "Two channels are named"),
        ({"channels": [Room("a"), Room("b", default_path="/a")]}, "Two channels have the path"),
        ({"store": "noir.db"}, "is a RuntimeStore"),
        ({"handler": None, "model": "gpt"}, "is an adapter"),
        ({"channels": Room()}, "list of Channel objects"),
        ({"channels": [Room]}, "list of Channel objects"),
        ({"tools": [look.run]}, "'look' is not a tool"),
        ({"name": "a:b"}, "name of an agent"),
    ],
)
def test_a_wrong_agent_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        Agent(**{"store": sqlite_store(), "handler": print} | options)


async def test_a_handler_need_not_be_async():
    async with running(handler=lambda noir: noir.text.upper()) as room:
        await room.say("hi")
        assert await room.heard() == ["HI"]


async def test_a_channel_s_author_is_told_what_an_event_takes():
    class Single(Room):
        async def receive(self, headers, body):
            return ChannelEvent("1", "t", "hi")

    for fields in ((1, "t", "hi"), ("1", "t", b"hi")):
        with pytest.raises(ValueError, match="must be a string"):
            ChannelEvent(*fields)
    async with running(Single(), handler=print) as room:
        with pytest.raises(TypeError, match="receive must return a list"):
            await room.say()


def test_importing_is_light_and_constructing_does_no_io(tmp_path):
    script = """
import sys, threading
import noircode.runtime, noircode.testing
assert not {"pytest", "starlette", "httpx", "asyncpg", "aiosqlite"} & sys.modules.keys()
import noircode.store.postgres, noircode.store.sqlite
from noircode.channels import GitHub, Slack, Webhook
from noircode.providers.chat import OpenAIChat
from noircode.runtime import *

events = []
sys.addaudithook(lambda event, _: events.append(event))
for store in sqlite_store(), postgres_store("postgresql://127.0.0.1:1/none"):
    channels = [Webhook("a" * 32, "http://127.0.0.1:1"), Slack("s", "t"), GitHub("s", "t")]
    Agent(store=store, model=OpenAIChat(model="m", base_url="http://127.0.0.1:1"), channels=channels)
assert not {"open", "socket.__new__", "socket.getaddrinfo", "sqlite3.connect", "os.mkdir"} & {*events}, {*events}
assert threading.active_count() == 1 and callable(tool)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
