"""What all four adapters do alike."""

import asyncio
import itertools
import json

import pytest

from noircode.protocol.summary import count_tokens
from noircode.providers.network import Network
from noircode.providers.prices import Price
from noircode.runtime.model import Finish, ModelError, ModelRequest, ToolSpec
from tests.providers.loopback import Response, as_json
from tests.providers.talk import ADAPTERS, BUSY, READ, TWO_READS, Talk, calls, image, said, text
from tests.providers.vendors import Answer, Chat, GenerateContent, Messages, Responses

pytestmark = pytest.mark.anyio
signing = pytest.mark.parametrize("vendor", [Responses, Messages, GenerateContent], indirect=True)


def sent(vendor, index=-1):
    return json.dumps(vendor.requests[index].body, ensure_ascii=False)


async def failure(talk, model):
    with pytest.raises(ModelError) as caught:
        await talk.step(model)
    assert not any(isinstance(part, Finish) for part in talk.parts)
    return caught.value


def edited(vendor, answer, edit):
    """Script an answer whose stream is tampered with."""
    stream = vendor.stream
    vendor.stream = lambda *arguments: edit(stream(*arguments))
    vendor.script.append(answer)


async def test_reasoning_text_and_parallel_calls_go_round(vendor, connect):
    talk, model = Talk(text("Look."), image()), connect(vendor, effort="high")
    vendor.script += [BUSY, Answer(calls=[("read", {})]), Answer("Fine.", "All read.")]
    step = await talk.step(model, {"content": [text("a picture"), image()]})
    assert (said(step, "reasoning"), said(step), calls(step)) == ("Two files.", "Reading 雪.", TWO_READS)
    assert step["finish"] == "tool-calls"
    assert calls(await talk.step(model, {"error": {"message": "no path"}})) == [("read", {})]
    assert (await talk.step(model))["finish"] == "stop"
    talk.say(text("Again."))
    await talk.step(model)
    assert not vendor.rejections
    assert "Error: no path" in sent(vendor) and "high" in sent(vendor).lower()
    assert sent(vendor).count(image()["uri"].partition(",")[2]) == 3
    assert len({request.port for request in vendor.requests}) == 1


async def test_every_usage_format_gives_the_same_cost(vendor, connect):
    step = await Talk().step(connect(vendor, prices=[Price(2, 10, 0.2, 2.5)]))
    assert step["tokens"] == count_tokens(input=100, output=20, reasoning=10, read=400)
    assert step["cost"] == pytest.approx((100 * 2 + 400 * 0.2 + 30 * 10) / 1e6)
    assert (await Talk().step(connect(vendor)))["cost"] is None


async def test_each_request_extends_the_last_even_from_a_new_process(vendor, connect):
    talk = Talk()
    for answer in (BUSY, BUSY, Answer("Done.", "Hm."), BUSY, BUSY):
        vendor.script.append(answer)
        if (await talk.step(connect(vendor)))["finish"] == "stop":
            talk.say(text("More."))
    unmarked = (sent(vendor, n).replace(', "cache_control": {"type": "ephemeral"}', "") for n in range(5))
    bodies = list(map(json.loads, unmarked))
    histories = [body.pop(vendor.history) for body in bodies]
    assert all(body == bodies[0] for body in bodies) and not vendor.rejections
    assert all(later[: len(earlier)] == earlier != later for earlier, later in itertools.pairwise(histories))


async def test_vendors_can_be_switched_in_any_order(serve, connect):
    vendors, talk = [serve(kind()) for kind in ADAPTERS], Talk()
    for pair in itertools.permutations(vendors, 2):
        for vendor in pair:
            vendor.script.append(Answer("On it.", f"Secret of {vendor.model}", TWO_READS))
            await talk.step(connect(vendor, provider=vendor.model))
    for vendor, other in itertools.permutations(vendors, 2):
        assert not vendor.rejections and f"Secret of {other.model}" not in sent(vendor)


@signing
async def test_signatures_go_only_to_their_own_model_and_only_when_whole(vendor, connect):
    talk = Talk()
    vendor.script.append(BUSY)
    step = await talk.step(connect(vendor))
    native = json.dumps([block.get("native") for block in step["content"]])
    signature = max(native.split('"'), key=len)
    await talk.step(connect(vendor))
    assert signature in sent(vendor)
    del talk.history[2:]
    await talk.step(connect(vendor, model=f"{vendor.model}-b"))
    del talk.history[2:], step["finish"]
    await talk.step(connect(vendor))
    assert signature not in sent(vendor) + sent(vendor, -2) and not vendor.rejections


@signing
async def test_refused_signatures_are_stripped_once_and_stay_out(vendor, connect):
    talk, model = Talk(), connect(vendor)
    vendor.script += [BUSY, Answer("", "New thought.", TWO_READS)]
    await talk.step(model)
    talk.system = "Other instructions."
    await talk.step(model)
    await talk.step(model)
    assert len(vendor.rejections) == 1 and len(vendor.requests) == 4
    assert "Two files." not in sent(vendor)
    assert ("New thought." in sent(vendor)) != isinstance(vendor, GenerateContent)


@signing
async def test_a_complaint_that_stripping_does_not_mend_ends_the_step(vendor, connect):
    talk, model = Talk(), connect(vendor)
    vendor.script += [BUSY, *[vendor.error(400, "Invalid signature")] * 5]
    await talk.step(model)
    assert (await failure(talk, model)).kind == "invalid"
    assert len(vendor.requests) == 3


async def test_a_reply_that_is_only_a_thought_is_not_replayed(vendor, connect):
    talk, model = Talk(), connect(vendor)
    vendor.script.append(Answer(thought="Hm.", length=True))
    assert (await talk.step(model))["finish"] == "length"
    talk.say(text("Well?"))
    await talk.step(model)
    assert not vendor.rejections and "Hm." not in sent(vendor)


async def test_a_refused_image_becomes_a_note_and_later_images_are_shown(vendor, connect):
    talk, model = Talk(text("See."), image(b"only text") | {"name": "pic.png"}), connect(vendor)
    await talk.step(model)
    assert "pic.png (image/png) is left out" in sent(vendor)
    talk.say(image())
    await talk.step(model)
    assert len(vendor.rejections) == 1 and image()["uri"].partition(",")[2] in sent(vendor)


async def test_files_that_a_model_cannot_view_are_never_sent(vendor, connect):
    vendor.sees_images = False
    await Talk(image()).step(connect(vendor, images=False))
    await Talk(image(b"%PDF", "application/pdf")).step(connect(vendor))
    assert not vendor.rejections and "left out" in sent(vendor, 0) and "left out" in sent(vendor, 1)


async def test_odd_tools_and_blank_text_do_not_fail_a_request(vendor, connect):
    talk, model, long = Talk(text(" \n")), connect(vendor), "server.with.dots_" + "x" * 73
    either = {"anyOf": [{"properties": {"a": {"type": "string"}}}, {"properties": {"b": {}}}]}
    talk.system = ""
    talk.tools = [READ, ToolSpec(long, "", either), ToolSpec(long + "y", "", {})]
    talk.tools.append(ToolSpec("odata", "", {"properties": {"$filter": {}}}))
    await talk.step(model)
    alias = next(word for word in sent(vendor).split('"') if "xxx" in word)
    talk.say(text("half a pair: \ud83d"))
    vendor.script.append(Answer(" ", calls=[(alias, {"a": "1"}), ("no such tool!", {})]))
    assert calls(await talk.step(model, {"content": []}))[0] == (long, {"a": "1"})
    await talk.step(model)
    assert not vendor.rejections and "half a pair: ?" in sent(vendor)


async def test_a_reply_cut_anywhere_never_finishes(vendor, connect):
    model = connect(vendor)
    vendor.script.append(BUSY)
    await Talk().step(model)
    frames = vendor.stream(BUSY, vendor.requests[0]).chunks
    mark = len(frames) - (3 if isinstance(vendor, Chat) else 1)  # chat's usage and [DONE] follow its mark
    for kept, then in itertools.product(range(mark + 1), ("end", "cut")):
        for tail in (b"", frames[kept][:-9]):
            vendor.script.append(Response([*frames[:kept], *filter(None, [tail])], then=then))
            assert (await failure(Talk(), model)).kind == "transient"


async def test_silence_in_a_reply_meets_the_idle_timeout(vendor, connect):
    edited(vendor, BUSY, lambda response: Response(response.chunks[:-4], then="stall"))
    error = await failure(Talk(), connect(vendor, network=Network(idle_timeout_ms=30)))
    assert error.kind == "transient" and "idle_timeout_ms" in error.message


@pytest.mark.parametrize("response", [None, Response([], then="stall"), Response([], then="ping")])
async def test_no_reply_meets_the_first_byte_timeout(serve, connect, response):
    vendor = serve(Chat())
    vendor.script.append(response)
    error = await failure(Talk(), connect(vendor, network=Network(first_byte_timeout_ms=60)))
    assert error.kind == "transient" and "first_byte_timeout_ms" in error.message


async def test_reading_the_prompt_is_not_idleness(serve, connect):
    vendor = serve(Chat())
    edited(vendor, Answer("Hi"), lambda r: Response([r.chunks[0], b"".join(r.chunks[1:])], pause=0.1))
    assert said(await Talk().step(connect(vendor, network=Network(idle_timeout_ms=20)))) == "Hi"


async def test_a_reply_dripped_a_byte_at_a_time_is_read_whole(vendor, connect):
    def drip(response):
        data = b":\n\n" + b"".join(response.chunks).replace(b"\n", b"\r\n")
        return Response([bytes([byte]) for byte in data], pause=1e-6)

    edited(vendor, Answer("a\u2028b\x85雪"), drip)
    assert said(await Talk().step(connect(vendor))) == "a\u2028b\x85雪"


async def test_an_error_inside_a_stream_is_classified(vendor, connect):
    error = b'data: {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}\n\n'
    edited(vendor, BUSY, lambda response: Response([*response.chunks[:3], error]))
    caught = await failure(Talk(), connect(vendor))
    assert caught.kind == "transient" and "Overloaded" in caught.message


@pytest.mark.parametrize("data", [b"{", b"[]", b"null", b"[" * 5000])
async def test_an_unreadable_event_is_an_error(vendor, connect, data):
    vendor.script.append(Response([b"data: %b\n\n" % data]))
    assert "could not be read" in (await failure(Talk(), connect(vendor))).message


async def test_a_web_page_or_an_error_under_200_is_explained(vendor, connect):
    vendor.script += [Response([b"<html>Sign in</html>"]), as_json({"error": "prompt too long"})]
    assert "base_url" in (await failure(Talk(), connect(vendor))).message
    assert (await failure(Talk(), connect(vendor))).kind == "overflow"


async def test_a_wrong_key_is_final_and_never_quoted(vendor, connect):
    for key in ("sk-wrong-0123456789", "sk-wrong\r\nX-Injected: 0123456789", "sk-“0123456789”"):
        error = await failure(Talk(), connect(vendor, api_key=key))
        assert error.kind == "auth" and "0123456789" not in error.message
    assert len(vendor.requests) == 1


async def test_an_overflow_teaches_the_real_window(vendor, connect):
    model = connect(vendor)
    vendor.script.append(vendor.error(400, "prompt is too long: 9010 tokens > 8192 maximum"))
    assert (await failure(Talk(), model)).window == 8192
    assert (model.info.context, model.info.output) == (8192, 2048)


async def test_leaving_a_reply_hangs_up_so_that_the_model_stops(vendor, connect):
    edited(vendor, BUSY, lambda response: Response(response.chunks[:-4], then="ping"))
    parts = connect(vendor).stream(ModelRequest("", Talk().history))
    await anext(parts)
    await parts.aclose()
    assert await asyncio.to_thread(vendor.hung_up.wait, 30)


async def test_deltas_of_one_read_are_merged(serve, connect):
    vendor, talk = serve(Chat()), Talk()
    edited(vendor, Answer("abab"), lambda r: Response([r.chunks[1]] * 20_000 + r.chunks[3:]))
    assert said(await talk.step(connect(vendor))) == "ab" * 20_000
    assert len(talk.parts) < 2_000
