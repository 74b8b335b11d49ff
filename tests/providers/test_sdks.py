"""Each vendor's own SDK reads our fake of it, and our requests fit the SDK's types."""

import collections.abc
import json
import types
import typing
from functools import cache
from typing import get_type_hints

import pytest
from typing_extensions import is_typeddict

from tests.providers.talk import BUSY, TWO_READS, Talk, image, text
from tests.providers.vendors import KEY, Answer, Chat, GenerateContent, Messages, Responses

pytestmark = pytest.mark.anyio
HELLO = [{"role": "user", "content": "Hello"}]


@cache
def fields(kind):
    hints = get_type_hints(kind, include_extras=True)
    return hints, {name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required}


def fits(value, kind):
    """Pydantic would check an `Iterable` lazily and let unknown keys pass."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, choice) for choice in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict)
    if origin in (list, collections.abc.Iterable) or getattr(origin, "__name__", "") == "SequenceNotStr":
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if is_typeddict(kind):
        hints, required = fields(kind)
        known = isinstance(value, dict) and required <= set(value) <= set(hints)
        return known and all(fits(item, hints[name]) for name, item in value.items())
    return isinstance(value, kind)


@pytest.fixture
def converse(serve, connect):
    """Gives a fake that is about to answer `BUSY`, and a request of ours with everything in it."""

    async def run(kind, answer=BUSY):
        vendor, talk = serve(kind()), Talk(text("Look."), image())
        vendor.script += [answer, answer, answer, Answer("Done."), BUSY]
        await talk.step(connect(vendor, provider="another"))
        model = connect(vendor, effort="high")
        await talk.step(model, {"content": [image()]})
        await talk.step(model, {"error": {"message": "No."}})
        await talk.step(model)
        return vendor, vendor.requests[-1].body

    return run


def events(vendor):
    frames = vendor.stream(BUSY, vendor.requests[-1]).chunks
    return [frame.partition(b"data: ")[2] for frame in frames if b"[DONE]" not in frame and b"ping" not in frame]


async def test_chat_completions(converse):
    import openai
    from openai.types.chat import ChatCompletionChunk, completion_create_params

    vendor, body = await converse(Chat, Answer("Reading.", calls=TWO_READS))  # OpenAI's has no reasoning
    assert fits(body, completion_create_params.CompletionCreateParamsStreaming)
    assert not fits(body | {"messages": [{"role": "tool"}]}, completion_create_params.CompletionCreateParams)
    with (
        openai.OpenAI(base_url=vendor.url, api_key=KEY) as client,
        client.chat.completions.stream(model="m", messages=HELLO, stream_options={"include_usage": True}) as s,
    ):
        reply = s.get_final_completion()
    message = reply.choices[0].message
    assert (message.content, reply.usage.prompt_tokens_details.cached_tokens) == (BUSY.text, 400)
    assert [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls] == TWO_READS
    assert all(map(ChatCompletionChunk.model_validate_json, events(vendor)))


async def test_responses(converse):
    import openai
    from openai.types import responses

    vendor, body = await converse(Responses)
    assert fits(body, responses.response_create_params.ResponseCreateParamsStreaming)
    with (
        openai.OpenAI(base_url=vendor.url, api_key=KEY) as client,
        client.responses.stream(model="m", input=HELLO, store=False, max_output_tokens=99) as stream,
    ):
        reply = stream.get_final_response()
    assert (reply.output[0].summary[0].text, reply.output_text) == (BUSY.thought, BUSY.text)
    assert [(item.name, json.loads(item.arguments)) for item in reply.output[2:]] == TWO_READS
    kinds = typing.get_args(typing.get_args(responses.ResponseStreamEvent)[0])
    by_type = {typing.get_args(kind.model_fields["type"].annotation)[0]: kind for kind in kinds}
    assert all(by_type[json.loads(event)["type"]].model_validate_json(event) for event in events(vendor))


async def test_messages(converse):
    import anthropic
    from pydantic import TypeAdapter

    vendor, body = await converse(Messages)
    assert fits(body, anthropic.types.message_create_params.MessageCreateParamsStreaming)
    hello = [{"role": "user", "content": [text("Hello")]}]
    with (
        anthropic.Anthropic(base_url=vendor.origin, api_key=KEY) as client,
        client.messages.stream(model=vendor.model, max_tokens=99, messages=hello) as stream,
    ):
        reply = stream.get_final_message()
    assert (reply.content[0].thinking, reply.content[1].text) == (BUSY.thought, BUSY.text)
    assert [(block.name, block.input) for block in reply.content[2:]] == TWO_READS
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 30)
    assert all(map(TypeAdapter(anthropic.types.RawMessageStreamEvent).validate_json, events(vendor)))


async def test_generate_content(converse):
    from google import genai

    vendor, body = await converse(GenerateContent)
    config = {**body.pop("generationConfig"), "tools": body.pop("tools")}
    config["systemInstruction"] = body.pop("systemInstruction")
    assert genai.types.GenerateContentConfig.model_validate_json(json.dumps(config)).thinking_config.thinking_level
    contents = [genai.types.Content.model_validate_json(json.dumps(item)) for item in body.pop("contents")]
    assert not body
    with genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": vendor.origin}) as client:
        chunks = list(client.models.generate_content_stream(model="m", contents="Hello"))
    parts = [part for chunk in chunks for part in chunk.parts]
    assert "".join(part.text for part in parts if part.text) == BUSY.thought + BUSY.text
    assert [(p.function_call.name, p.function_call.args) for p in parts if p.function_call] == TWO_READS
    assert chunks[-1].usage_metadata.cached_content_token_count == 400
    assert contents[2].parts[0].function_response.response == {"output": "ok"}
