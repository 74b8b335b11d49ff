import json
import time
from email.utils import formatdate

import pytest

from noircode.providers.errors import classify


def error(message="", **fields):
    return {"error": {"message": message, **fields}}


def exhausted(*details, message="You exceeded your current quota, please check your plan and billing details."):
    return [error(message, code=429, status="RESOURCE_EXHAUSTED", details=[*details, {"retryDelay": "36s"}])]


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (529, error("Overloaded", type="overloaded_error"), "transient"),
        (502, "<html><h1>Bad gateway</h1></html>", "transient"),
        (408, "", "transient"),
        (429, error("Rate limit reached. Upgrade at /billing", code="rate_limit_exceeded"), "transient"),
        (429, error("Too many tokens; reduce the length of the messages or wait"), "transient"),
        (429, exhausted({"violations": [{"quotaId": "RequestsPerMinute", "quotaValue": "10"}]}), "transient"),
        (400, error("Failed to call a function", code="tool_use_failed"), "transient"),
        (None, error("Provider disconnected", code=502), "transient"),
        (429, exhausted({"violations": [{"quotaId": "RequestsPerDayPerProject"}]}), "quota"),
        (429, exhausted(message="Quota exceeded for metric: requests, limit: 0"), "quota"),
        (429, error(type="insufficient_quota", code="project_spend_limit_exceeded"), "quota"),
        (429, error(type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}), "quota"),
        (400, error("Your credit balance is too low to access the Anthropic API."), "quota"),
        (402, error("Insufficient Balance"), "quota"),
        (413, error("Request too large for model `m` on tokens per minute", code="rate_limit_exceeded"), "quota"),
        (413, error("Request exceeds the maximum size", type="request_too_large"), "overflow"),
        (400, error("Please reduce the length of the messages or completion."), "overflow"),
        (None, {"error": "Context size has been exceeded."}, "overflow"),
        (401, "Unauthorized", "auth"),
        (403, error("No access to this model"), "auth"),
        (400, error("API key not valid.", details=[{"reason": "API_KEY_INVALID"}]), "auth"),
        (400, {"code": "Client specified an invalid argument", "error": "Incorrect API key provided"}, "auth"),
        (404, error("The model does not exist"), "invalid"),
        (422, {"detail": [{"msg": "Field required"}]}, "invalid"),
        (307, "", "invalid"),
    ],
)
def test_kinds(status, body, kind):
    data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    assert classify(data, status, {}, "p").kind == kind


@pytest.mark.parametrize(
    "body",
    [
        error("prompt is too long: 9010 tokens > 8192 maximum"),
        error("This model's maximum context length is 8192 tokens. However, you requested 9010 tokens."),
        error("The input token count (9010) exceeds the maximum number of tokens allowed (8192)."),
        error("too much", type="exceed_context_size_error", n_ctx=8192, n_prompt_tokens=9010),
        error("Trying to keep the first 9010 tokens, but the model is loaded with context length of only 8192 tokens"),
        error("Provider returned error", metadata={"raw": "prompt is too long: 9010 tokens > 8192 maximum"}),
    ],
)
def test_an_overflow_names_the_window(body):
    found = classify(body, 400, {}, "p")
    assert (found.kind, found.window) == ("overflow", 8192)


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "3"}, 3000),
        ({"retry-after": "0.25"}, 250),
        ({"retry-after": "900000"}, 900_000_000),
        ({"retry-after": "9", "retry-after-ms": "20"}, 20),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0),
        *(({"retry-after": garbage}, None) for garbage in ("soon", "", "-1", "nan", "inf", "9" * 400)),
    ],
)
def test_retry_after(headers, wait):
    assert classify(b"", 429, headers, "p").retry_after_ms == wait


def test_other_ways_to_ask_for_a_wait():
    date = formatdate(time.time() + 3600, usegmt=True)
    assert classify(b"", 429, {"retry-after": date}, "p").retry_after_ms == pytest.approx(3_600_000, rel=0.1)
    assert classify(exhausted(), 429, {}, "p").retry_after_ms == 36_000
    assert classify(b"", 402, {"retry-after": "1"}, "p").kind == "transient"


def test_the_provider_has_the_last_word_on_retrying():
    assert classify(b"", 500, {"x-should-retry": "false"}, "p").kind == "invalid"
    assert classify(b"", 400, {"x-should-retry": "true"}, "p").kind == "transient"


def test_a_message_is_one_short_printable_line_with_advice():
    message = classify(error("No\n\x1b[2Jway" + "!" * 9000), 401, {}, "groq").message
    assert message.startswith("groq answered 401: No way!") and len(message) < 800
    assert "noircode auth login groq" in message
