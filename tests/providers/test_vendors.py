"""What is particular to Anthropic, Responses and Gemini."""

import json
import random

import pytest

from noircode.runtime.model import Arguments, Call, Finish, ModelError, ModelRequest, Native
from tests.providers.loopback import Response, sse
from tests.providers.talk import BUSY, TWO_READS, Talk, calls, image, said, text
from tests.providers.vendors import Answer, GenerateContent, Messages, Responses, candidate

pytestmark = pytest.mark.anyio


async def events_of(vendor, model, answer=BUSY):
    await Talk().step(model)
    frames = vendor.stream(answer, vendor.requests[-1]).chunks
    return [json.loads(frame.partition(b"data: ")[2]) for frame in frames if b"[DONE]" not in frame]


@pytest.mark.parametrize(
    ("name", "effort", "thinking"),
    [
        ("claude-sonnet-5-6", None, "adaptive"),
        ("claude-opus-4-7", "max", "adaptive"),
        ("claude-haiku-4-5-20251001", "high", "enabled"),
        ("claude-haiku-4-5", None, None),
        ("a-local-model", None, None),
    ],
)
async def test_each_claude_is_asked_to_think_in_its_own_way(serve, connect, name, effort, thinking):
    vendor = serve(Messages())
    await Talk().step(connect(vendor, model=name, effort=effort))
    assert vendor.requests[0].body.get("thinking", {}).get("type") == thinking


async def test_budgeted_thinking_does_not_start_in_the_middle_of_calls(serve, connect):
    vendor, talk = serve(Messages()), Talk()
    vendor.script.append(BUSY)
    await talk.step(connect(vendor))
    model = connect(vendor, model="claude-haiku-4-5", effort="low")
    await talk.step(model)
    talk.say(text("Next."))
    await talk.step(model)
    assert ["thinking" in request.body for request in vendor.requests[1:]] == [False, True]


async def test_anthropic_cache_marks_reach_the_end_of_the_last_request(serve, connect):
    vendor, talk = serve(Messages()), Talk()
    vendor.script += [Answer(calls=TWO_READS * 15)] * 2
    for _ in range(3):
        await talk.step(connect(vendor))
    body = vendor.requests[-1].body
    assert [n for n, message in enumerate(body["messages"]) if "cache_control" in message["content"][-1]] == [2, 4]
    assert "cache_control" in body["system"][0]


async def test_redacted_thinking_is_replayed_in_place(serve, connect):
    vendor, talk = serve(Messages()), Talk()
    model, hidden = connect(vendor), {"type": "redacted_thinking", "data": "opaque"}
    first, *rest = await events_of(vendor, model)
    vendor.script.append(sse(first, {"type": "content_block_start", "index": 9, "content_block": hidden}, *rest))
    await talk.step(model)
    await talk.step(model)
    assert vendor.requests[-1].body["messages"][1]["content"][0] == hidden


async def test_responses_items_are_replayed_as_they_were_delivered(serve, connect):
    vendor, talk = serve(Responses()), Talk()
    model = connect(vendor)
    *events, last = await events_of(vendor, model)
    for event in events:  # as Azure does
        event.get("item", {}).pop("encrypted_content", None)
    vendor.script.append(sse(*events, last))
    await talk.step(model)
    await talk.step(model)
    assert vendor.requests[-1].body["input"][1:5] == last["response"]["output"]


@pytest.mark.parametrize("left_out", ["indexes", "deltas", "all but the end"])
async def test_sparse_responses_streams(serve, connect, left_out):
    vendor = serve(Responses())
    model = connect(vendor)
    events = await events_of(vendor, model)
    sparse = {
        "indexes": [{key: value for key, value in event.items() if key != "output_index"} for event in events],
        "deltas": [event for event in events if "delta" not in event],
        "all but the end": events[-1:],
    }
    vendor.script.append(sse(*sparse[left_out]))
    step = await Talk().step(model)
    assert (said(step, "reasoning"), said(step), calls(step)) == (BUSY.thought, BUSY.text, TWO_READS)


async def test_a_response_that_used_its_whole_limit_was_cut_whatever_it_says(serve, connect):
    assert (await Talk().step(connect(serve(Responses()), output=30)))["finish"] == "length"


async def test_an_unverified_organisation_goes_without_summaries(serve, connect):
    vendor = serve(Responses())
    vendor.script.append(vendor.error(400, "Your organization must be verified to generate reasoning summaries."))
    await Talk().step(connect(vendor, effort="low"))
    assert vendor.requests[1].body["reasoning"] == {"effort": "low"}


async def test_gemini_signatures_return_on_the_parts_they_came_on(serve, connect):
    vendor, talk = serve(GenerateContent()), Talk()
    vendor.signature, model = lambda request: "s", connect(vendor)
    parts = [
        {"text": "a"},
        {"text": "雪", "thoughtSignature": "s"},
        {"text": "c"},
        {"text": "", "thoughtSignature": "s"},
    ]
    vendor.script.append(sse(*map(candidate, parts), candidate({}, finishReason="STOP")))
    assert len((await talk.step(model))["content"]) == 1
    await talk.step(model)
    assert vendor.requests[1].body["contents"][1]["parts"] == parts


async def test_older_geminis_get_budgets_and_images_after_the_results(serve, connect):
    vendor, talk = serve(GenerateContent()), Talk()
    model = connect(vendor, model="gemini-2.5-pro", effort="low")
    vendor.script.append(BUSY)
    await talk.step(model, {"content": [image()]})
    await talk.step(model)
    body = vendor.requests[1].body
    assert body["generationConfig"]["thinkingConfig"]["thinkingBudget"] == 2048
    assert [list(part) for part in body["contents"][-1]["parts"]] == [["inlineData"]] * 2


async def test_gemini_continues_where_it_paused(serve, connect):
    vendor = serve(GenerateContent())
    paused = candidate({"text": "One, "}, finishReason="CONTINUATION", continuationToken="t")
    vendor.script += [sse(paused | {"usageMetadata": {"candidatesTokenCount": 5}}), Answer("two.")]
    step = await Talk().step(connect(vendor))
    assert (said(step), step["tokens"]["output"]) == ("One, two.", 25)
    assert vendor.requests[1].body == vendor.requests[0].body | {"continuationToken": "t"}


@pytest.mark.parametrize(
    ("fake", "event", "kind"),
    [
        (GenerateContent, candidate({}, finishReason="MALFORMED_FUNCTION_CALL"), "transient"),
        (GenerateContent, candidate({}, finishReason="LANGUAGE"), "invalid"),
        (GenerateContent, {"promptFeedback": {"blockReason": "SAFETY"}}, "invalid"),
        (Responses, {"type": "response.failed", "response": {"error": {"code": "server_error"}}}, "transient"),
        (Responses, {"type": "response.failed", "response": {"error": {"code": "bio_policy"}}}, "invalid"),
        (Responses, {"type": "error", "code": "context_length_exceeded", "message": "Too long"}, "overflow"),
        (Responses, {"type": "error", "error": {"type": "insufficient_quota"}}, "quota"),
    ],
)
async def test_endings_that_are_failures(serve, connect, fake, event, kind):
    vendor = serve(fake())
    vendor.script.append(sse(event))
    with pytest.raises(ModelError) as caught:
        await Talk().step(connect(vendor))
    assert caught.value.kind == kind


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


async def test_a_damaged_stream_gives_well_formed_parts_or_a_model_error(vendor, connect):
    model, chance = connect(vendor), random.Random(7)
    original = json.dumps(await events_of(vendor, model))
    for _ in range(300):
        events = json.loads(original)
        holder, key = chance.choice(list(places(events)))
        if chance.random() < 0.3:
            del holder[key]
        else:
            holder[key] = chance.choice([None, -1, 1.5, True, "", "x", [], [None], {}, {"type": "x"}])
        vendor.script.append(Response([b"data: %b\n\n" % json.dumps(event).encode() for event in events]))
        try:
            parts = [part async for part in model.stream(ModelRequest("", Talk().history))]
        except ModelError:
            continue
        assert isinstance(parts.pop(), Finish)
        begun = {}
        for part in parts:
            if isinstance(part, Native | Arguments):
                assert part.block in begun and (isinstance(part, Native) or begun[part.block] is Call), events
            else:
                assert begun.setdefault(part.block, type(part)) is type(part), events
                assert all(isinstance(field, str) for field in part[1:])
