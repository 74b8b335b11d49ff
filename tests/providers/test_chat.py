"""The oddities of servers that imitate Chat Completions."""

import json
import re

import pytest

from noircode.protocol.summary import count_tokens
from noircode.providers.dialect import Dialect
from noircode.providers.presets import PRESETS
from noircode.providers.prices import Price
from noircode.runtime.model import ModelError
from tests.providers.loopback import Response, sse
from tests.providers.talk import BUSY, TWO_READS, Talk, calls, said, text
from tests.providers.vendors import KEY, Answer, Chat, chunk

pytestmark = pytest.mark.anyio
P, Q = '{"path": "p.txt"}', '{"path": "q.txt"}'


@pytest.fixture
def vendor(serve):
    return serve(Chat())


def piece(index=None, id=None, name=None, arguments=None):
    fields = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {key: value for key, value in fields.items() if value is not None}


def spread(first, second, rest=lambda first: {"index": first.get("index")}):
    """Each call as an opening piece, and its arguments in two more."""
    return [
        one
        for opening, arguments in ((first, P), (second, Q))
        for one in (piece(**opening), *(piece(**rest(opening), arguments=a) for a in (arguments[:5], arguments[5:])))
    ]


A, B = {"id": "a", "name": "read"}, {"id": "b", "name": "read"}
TWO_READS_AS = {
    "no index": spread(A, B),
    "index always 0": spread(A | {"index": 0}, B | {"index": 0}),
    "index from 1": spread(A | {"index": 1}, B | {"index": 2}),
    "no ids": spread({"index": 0, "name": "read"}, {"index": 1, "name": "read"}),
    "no ids and no index": spread({"name": "read"}, {"name": "read"}),
    "one id for both": spread(A | {"index": 0}, A | {"index": 1}),
    "id and name repeated": spread(A | {"index": 0}, B | {"index": 1}, lambda first: first),
    "blank id and name": spread(A | {"index": 0}, B | {"index": 1}, lambda f: f | {"id": "", "name": ""}),
    "late name": spread({"index": 0, "id": "a"}, {"index": 0, "id": "b"}, lambda f: {"index": 0, "name": "read"}),
    "name last": [piece(0, "a", None, P), piece(0, name="read"), piece(1, "b", None, Q), piece(1, name="read")],
    "late id": [piece(0, None, "read"), piece(0, "a", None, P), piece(1, None, "read"), piece(1, "b", None, Q)],
    "an id a piece": [piece(0, "1", "read", P[:5]), piece(0, "2", None, P[5:]), piece(1, "3", "read", Q)],
    "an index a piece": [piece(0, "a", "read", P[:5]), piece(1, None, None, P[5:]), piece(2, "b", "read", Q)],
    "interleaved": [piece(0, **A), piece(1, **B), piece(1, arguments=Q), piece(0, arguments=P)],
    "whole": [piece(0, **A, arguments=P), piece(1, **B, arguments=Q)],
    "whole, with nothing to tell them apart": [piece(0, None, "read", P), piece(0, None, "read", Q)],
    "sent again whole": [*spread(A | {"index": 0}, B | {"index": 1}), piece(1, **B, arguments=Q)],
    "arguments as objects": [piece(0, **A, arguments=json.loads(P)), piece(1, **B, arguments=json.loads(Q))],
}


@pytest.mark.parametrize("variant", TWO_READS_AS)
async def test_odd_call_deltas_give_the_same_two_calls(vendor, connect, variant):
    pieces = TWO_READS_AS[variant]
    for deltas in ([[one] for one in pieces], [pieces]):
        vendor.script.append(sse(*(chunk({"tool_calls": delta}) for delta in deltas), chunk({}, "stop"), "[DONE]"))
        step = await Talk().step(connect(vendor))
        assert (calls(step), step["finish"]) == (TWO_READS, "tool-calls")
        assert all(block["id"] for block in step["content"])


@pytest.mark.parametrize("pause", [0, 0.002])
async def test_an_emoji_split_between_deltas_is_joined(vendor, connect, pause):
    deltas = [
        *({"reasoning_content": half} for half in ("hm \ud83e", "\udd14")),
        *({"content": half} for half in ("a\ud83d", "\ude00", "\ud83d", "\ude01 \ude02 \ud83d", "z")),
        {"tool_calls": [piece(0, "a\ud83d", "read", '{"path": "\ud83d')]},
        {"tool_calls": [piece(0, arguments='\ude00"}')]},
        {"tool_calls": [piece(0, None, "read", Q)]},
    ]
    events = [*map(chunk, deltas), chunk({}, "stop")]
    vendor.script.append(Response([f"data: {json.dumps(event)}\n\n".encode() for event in events], pause=pause))
    step = await Talk().step(connect(vendor))
    thought, answer, first, second = step["content"]
    assert (thought["text"], answer["text"]) == ("hm 🤔", "a😀😁 ? ?z")
    assert (first["id"], first["state"]["input"], second["state"]["input"]) == ("a?", {"path": "😀"}, json.loads(Q))


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning", "reasoning_text"])
async def test_reasoning_is_echoed_under_its_own_name(vendor, connect, name):
    talk, model = Talk(), connect(vendor)
    vendor.script.append(sse(chunk({"reasoning_text": "Hm.", name: "Hm."}), chunk({"content": "Hi"}, "stop")))
    assert said(await talk.step(model), "reasoning") == "Hm."
    await talk.step(model)
    assert vendor.requests[1].body["messages"][2] == {"role": "assistant", "content": "Hi", name: "Hm."}


async def test_openrouter(vendor, connect):
    talk = Talk()
    model = connect(vendor, model="anthropic/claude-x", effort="low", dialect=PRESETS["openrouter"].dialect)
    thought, hidden = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    details = [thought | {"text": "H"}, thought | {"text": "m"}, thought | {"signature": "s"}, hidden, hidden]
    deltas = [{"reasoning": detail.get("text"), "reasoning_details": [detail]} for detail in details]
    call = piece(0, **A, arguments=P) | {"extra_content": {"google": {"thought_signature": "g"}}}
    usage = {"choices": [], "usage": {"prompt_tokens": 9, "cost": 0.25}}
    vendor.script.append(sse(*map(chunk, deltas), chunk({"tool_calls": [call]}, "tool_calls"), usage, "[DONE]"))
    assert (await talk.step(model))["cost"] == 0.25
    await talk.step(model)
    request = vendor.requests[1]
    system, _, reply, result = request.body["messages"]
    assert reply["reasoning_details"] == [thought | {"text": "Hm", "signature": "s"}, hidden, hidden]
    assert reply["tool_calls"][0]["extra_content"] == call["extra_content"]
    assert "cache_control" in system["content"][0] and "cache_control" in result["content"][0]
    assert (request.body["reasoning"], request.headers["x-session-id"]) == ({"effort": "low"}, "ses_1")


async def second_request(vendor, connect, preset, answer=BUSY):
    talk, model = Talk(), connect(vendor, dialect=PRESETS[preset].dialect)
    vendor.script.append(answer)
    await talk.step(model)
    talk.say(text("A note."))
    await talk.step(model)
    assert not vendor.rejections
    return vendor.requests[-1].body


async def test_deepseek_always_gets_reasoning_and_groq_never(vendor, connect):
    body = await second_request(vendor, connect, "deepseek", Answer(calls=TWO_READS))
    assert body["messages"][2]["reasoning_content"] == ""
    assert set((await second_request(vendor, connect, "groq"))["messages"][2]) == {"role", "content", "tool_calls"}


async def test_mistral(vendor, connect):
    body = await second_request(vendor, connect, "mistral")
    assert [message["role"] for message in body["messages"]][-3:] == ["tool", "assistant", "user"]
    assert re.fullmatch("[a-zA-Z0-9]{9}", body["messages"][3]["tool_call_id"]) and "stream_options" not in body
    content = [{"type": "thinking", "thinking": [text("Hm.")]}, text("Hi")]
    vendor.script.append(sse(chunk({"content": content}, "stop")))
    step = await Talk().step(connect(vendor))
    assert (said(step, "reasoning"), said(step)) == ("Hm.", "Hi")


async def test_azure_takes_the_key_in_its_own_header(vendor, connect):
    vendor.key_of = lambda request: request.headers["api-key"]
    assert "max_completion_tokens" in await second_request(vendor, connect, "azure")
    assert KEY not in vendor.requests[0].headers.get("authorization", "")


@pytest.mark.parametrize(
    ("status", "complaint", "change"),
    [
        (400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "max_completion_tokens"),
        (422, "Extra inputs are not permitted: stream_options", "include_usage"),
        (500, "Conversation roles must alternate user/assistant", "Noted."),
        (400, "The reasoning_content in the thinking mode must be passed back", '"reasoning_content": ""'),
        (400, "property 'reasoning_content' is unsupported", "Two files."),
    ],
)
async def test_a_server_that_names_its_quirk_is_obliged_from_then_on(vendor, connect, status, complaint, change):
    talk, model = Talk(), connect(vendor)
    vendor.script += [BUSY, Answer("Hi"), vendor.error(status, complaint)]
    for _ in range(4):
        talk.say(text("More."))
        await talk.step(model)
    refused, retried, later = (change in json.dumps(request.body) for request in vendor.requests[2:])
    assert refused != retried == later


async def test_a_reply_needs_a_finish_reason_unless_the_server_is_excused(vendor, connect):
    vendor.script += [sse(chunk({"content": "Hi"}), "[DONE]")] * 2
    with pytest.raises(ModelError, match="cut off"):
        await Talk().step(connect(vendor))
    assert said(await Talk().step(connect(vendor, dialect=Dialect(require_finish_reason=False)))) == "Hi"


async def test_a_whole_reply_without_usage_has_an_unknown_cost(vendor, connect):
    vendor.script.append(sse(chunk({"content": "Hi"}, "stop"), then="cut"))
    step = await Talk().step(connect(vendor, prices=[Price(1, 1, 1, 1)]))
    assert (said(step), step["cost"]) == ("Hi", None)


@pytest.mark.parametrize(
    ("last", "kind"), [(chunk({}, "insufficient_system_resource"), "transient"), (chunk({}, "stop"), "overflow")]
)
async def test_a_failure_that_looks_like_an_ending(vendor, connect, last, kind):
    vendor.script.append(sse(last, "[DONE]"))
    with pytest.raises(ModelError) as caught:
        await Talk().step(connect(vendor, dialect=PRESETS["lmstudio"].dialect))
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 30, "total_tokens": 530, "prompt_cache_hit_tokens": 400},
        {"completion_tokens": 20, "total_tokens": 530, "prompt_tokens_details": {"cached_tokens": 400}},
    ],
    ids=["deepseek", "xai"],
)
async def test_other_ways_to_report_usage(vendor, connect, usage):
    usage = usage | {"prompt_tokens": 500, "completion_tokens_details": {"reasoning_tokens": 10}}
    vendor.script.append(sse(chunk({}, "stop") | {"usage": usage}))
    assert (await Talk().step(connect(vendor)))["tokens"] == count_tokens(100, 20, 10, 400)


@pytest.mark.parametrize(
    ("content", "thought", "answer"),
    [
        ("\n<think>a < b</think>\n\nSo <think> it is.", "a < b", "So <think> it is."),
        ("<think>cut off </th", "cut off </th", ""),
        (" <thin", "", " <thin"),
        ("<b>No</b> <think>x</think>", "", "<b>No</b> <think>x</think>"),
    ],
)
async def test_think_tags_that_open_a_reply_are_reasoning_however_they_are_cut(
    vendor, connect, content, thought, answer
):
    for size in (1, 2, 3, 5, 100):
        deltas = [chunk({"content": content[at : at + size]}) for at in range(0, len(content), size)]
        vendor.script.append(sse(*deltas, chunk({}, "stop"), "[DONE]"))
        blocks = {block["type"]: block["text"] for block in (await Talk().step(connect(vendor)))["content"]}
        assert (blocks.get("reasoning", ""), blocks.get("text", "")) == (thought, answer)
