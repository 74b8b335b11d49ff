import json
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest

from noircode.channels import GitHub, Slack, Webhook
from noircode.channels.outgoing import Pace
from noircode.runtime import Agent, DeliveryError, Output, Rejected, outbox, sqlite_store
from tests.channels.fakes import (
    SECRET,
    TOKEN,
    Provider,
    github_comment,
    signed_github,
    signed_slack,
    signed_webhook,
    slack_mention,
)
from tests.runtime.kit import client_of, eventually

pytestmark = pytest.mark.anyio
OTHER_SECRET = "whsec_" + "b3RoZXIh" * 4
REQUESTS = {
    "webhook": lambda text, n=1, secret=SECRET: signed_webhook(secret, f"e{n}", text=text, conversation="c"),
    "slack": lambda text, n=1, secret=SECRET: signed_slack(slack_mention(text, f"1.{n}", thread_ts="1.0"), secret),
    "github": lambda text, n=1, secret=SECRET: signed_github(github_comment(f"/noir {text}", n), secret=secret),
}


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(outbox, "backoff_ms", lambda *_: 1)
    with Provider() as provider:
        yield provider


def channel_to(url, kind):
    if kind == "webhook":
        return Webhook(SECRET, f"{url}/replies")
    return {"slack": Slack, "github": GitHub}[kind](SECRET, TOKEN, api_url=url, interval_ms=0)


@asynccontextmanager
async def echoing(provider, kind, times=1):
    async def echo(noir):
        return noir.text.partition("\n")[0] * times

    async def post(request):
        return await client.post(f"/{kind}", content=request[0], headers=request[1])

    agent = Agent(store=sqlite_store(":memory:"), handler=echo, channels=[channel_to(provider.url, kind)])
    async with agent, client_of(agent.fetch) as client:
        yield post


async def events(channel, request):
    return await channel.receive(request[1], request[0])


@pytest.mark.parametrize("kind", REQUESTS)
async def test_authentic_events_are_answered_once_and_in_order(provider, kind):
    body, headers = REQUESTS[kind]("forged")
    provider.troubles.extend([(503, {}, {}), (429, {"retry-after": "0"}, {}) if kind != "github" else (502, {}, {})])
    async with echoing(provider, kind) as post:
        for forged in (REQUESTS[kind]("forged", 9, OTHER_SECRET), (body + b" ", headers), (body, {})):
            assert (await post(forged)).status_code == 401
        assert (await post((body, dict.fromkeys(headers, b"\xff")))).status_code == 401
        for text, n in (("héllo", 1), ("héllo", 1), ("two", 2)):
            assert (await post(REQUESTS[kind](text, n))).status_code == 200
        await eventually(lambda: len(provider.posts) == 2)
    assert provider.texts() == ["héllo", "two"] and len(provider.attempts) == 4


@pytest.mark.parametrize(("kind", "times", "parts"), [("slack", 2_000, 3), ("github", 30_000, 3)])
async def test_a_long_reply_goes_in_parts_and_one_whose_answer_was_lost_is_not_repeated(provider, kind, times, parts):
    provider.troubles.extend([None, "lost"])
    async with echoing(provider, kind, times) as post:
        await post(REQUESTS[kind]("words"))
        await eventually(lambda: len(provider.posts) >= parts)
    assert "".join(provider.texts()) == "words" * times and len(provider.attempts) == parts


async def test_a_webhook_repeats_a_lost_reply_under_the_same_id_and_ignores_its_own(provider):
    provider.troubles.append("lost")
    async with echoing(provider, "webhook") as post:
        await post(REQUESTS["webhook"]("hi"))
        await eventually(lambda: len(provider.posts) == 2)
        first, second = provider.posts
        assert first["id"] == second["id"] and first["data"] == {"conversation": "c", "inReplyTo": "e1", "text": "hi"}
        assert (await post(signed_webhook(SECRET, "echo", json.dumps(first)))).json() == {"accepted": 0}


async def test_old_requests_are_refused_and_any_of_several_signatures_counts():
    for minutes in (-6, 6):
        with pytest.raises(Rejected, match="timestamp"):
            await events(
                Webhook(SECRET), signed_webhook(SECRET, "1", at=datetime.now(UTC) + timedelta(minutes=minutes))
            )
        with pytest.raises(Rejected, match="timestamp"):
            await events(Slack(SECRET, TOKEN), signed_slack(slack_mention("hi"), age=minutes * 60))
    body, headers = signed_webhook(SECRET, "1", text="hi")
    headers["webhook-signature"] = f"v1a,AAAA v1,b2xk {headers['webhook-signature']}"
    assert await events(Webhook(f"{SECRET}\r\n"), (body, headers))


@pytest.mark.parametrize(
    ("id", "body", "message"),
    [
        ("1", "{", "not valid JSON"),
        ("1", "[]", "JSON object"),
        ("1", '{"a":' + "[" * 500 + "]" * 500 + "}", "recursion"),
        ("1", '{"text": {}}', "text: "),
        ("1", '{"text": " "}', "empty"),
        ("1", '{"conversation": "a\\u0000"}', "printable"),
        ("x" * 300, "{}", "256"),
    ],
)
async def test_a_malformed_webhook_is_told_why(id, body, message):
    with pytest.raises(Rejected, match=message):
        await events(Webhook(SECRET), signed_webhook(SECRET, id, body))


async def test_any_webhook_payload_is_an_event():
    [flat] = await events(Webhook(SECRET), signed_webhook(SECRET, "1", '\ufeff{"text": "hi", "conversation": 7}\r\n'))
    [other] = await events(Webhook(SECRET), signed_webhook(SECRET, "2", '{"type": "invoice.paid"}'))
    assert (flat.text, flat.thread, flat.reply_to) == ("hi", "7", None)
    assert (other.text, other.thread, other.data) == ('{"type": "invoice.paid"}', "2", {"type": "invoice.paid"})


async def test_slack_hears_people_who_address_it():
    slack = Slack(SECRET, TOKEN)
    assert await events(slack, signed_slack({"type": "url_verification", "challenge": "c"})) == {"challenge": "c"}
    [mention] = await events(slack, signed_slack(slack_mention("a &amp;&amp; b &lt; &amp;lt; <@UBOB>")))
    assert (mention.text, mention.sender) == ("a && b < &lt; <@UBOB>", "UANN")
    [direct] = await events(slack, signed_slack(slack_mention("hi", type="message", channel_type="im")))
    assert direct.id == mention.id
    own, edit = {"type": "message", "channel_type": "im"}, {"subtype": "message_changed"}
    for fields in (own | {"bot_id": "B1"}, own | {"user": "UBOT"}, own | edit, {"type": "message"}, {"type": "other"}):
        assert await events(slack, signed_slack(slack_mention("hi", **fields))) == []


async def test_a_reply_cannot_ping_a_slack_channel(provider):
    async with echoing(provider, "slack") as post:
        await post(REQUESTS["slack"]("&lt;!channel&gt; &amp;"))
        [sent] = await eventually(lambda: provider.posts)
    assert (sent["text"], sent["channel"], sent["thread_ts"]) == ("&lt;!channel&gt; &amp;", "C1", "1.0")


async def test_github_s_documented_signature_is_accepted():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"x-hub-signature-256": signature, "x-github-event": "ping"}
    assert await GitHub("It's a Secret to Everybody", TOKEN).receive(headers, b"Hello, World!") == []


async def test_github_hears_insiders_who_address_it():
    github, said = GitHub(SECRET, TOKEN), github_comment("See this.\r\n/Noir fix a+b")
    [event] = await events(github, signed_github(said))
    assert await events(github, signed_github(urlencode({"payload": json.dumps(said)}).encode())) == [event]
    assert event.text == "See this.\nfix a+b" and "It breaks" in event.context
    for ignored in (
        github_comment("no mention"),
        github_comment("> /noir quoted"),
        github_comment("/noirish"),
        github_comment("/noir hi", association="CONTRIBUTOR"),
        github_comment("/noir hi", type="Bot"),
        github_comment("<!-- noir:out_1 -->\n\n/noir approve"),
        {**said, "action": "edited"},
    ):
        assert await events(github, signed_github(ignored)) == []


@pytest.mark.parametrize("senders", [None, ["Ann"]])
async def test_a_stranger_s_issue_is_not_put_in_the_prompt(senders):
    github = GitHub(SECRET, TOKEN, senders=senders)
    [event] = await events(github, signed_github(github_comment("/noir look", author=("eve", "NONE"))))
    assert event.prompt == "look\n\n(Said on GitHub, in acme/shop#7.)" and github.lists(github.senders, "aNN")


async def test_a_review_comment_is_answered_in_its_thread(provider):
    comment = github_comment("/noir why?", 12, path="a.py", line=3, in_reply_to_id=11)
    async with echoing(provider, "github") as post:
        await post(signed_github(comment, "pull_request_review_comment"))
        [sent] = await eventually(lambda: provider.posts)
    assert sent["path"] == "/repos/acme/shop/pulls/7/comments/11/replies"


@pytest.mark.parametrize(
    ("kind", "answer", "retry", "seconds"),
    [
        ("webhook", (503, {"retry-after": "120"}, {}), True, 120),
        ("webhook", (429, {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}, {}), True, 86_400),
        ("webhook", (301, {"location": "/moved"}, {}), True, 0),
        ("webhook", (410, {}, {}), False, 0),
        ("slack", (429, {"retry-after": "30"}, {"ok": False, "error": "ratelimited"}), True, 30),
        ("slack", (200, {}, {"ok": False, "error": "internal_error"}), True, 0),
        ("slack", (200, {}, {"ok": False, "error": "team_added_to_org"}), True, 0),
        ("github", (401, {}, {"message": "Bad credentials"}), False, 0),
        ("github", (301, {"location": "/elsewhere"}, {}), False, 0),
        ("slack", (200, {}, {"ok": False, "error": "is_archived"}), False, 0),
        ("github", (403, {"retry-after": "7"}, {}), True, 7),
        ("github", (403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 2**32}, {}), True, 86_400),
        ("github", (403, {}, {"message": "You have exceeded a secondary rate limit."}), True, 60),
        ("github", (403, {}, {"message": "Resource not accessible by integration"}), False, 0),
    ],
)
async def test_refusals_are_read_as_their_provider_means_them(provider, kind, answer, retry, seconds):
    provider.troubles.append(answer)
    channel = channel_to(provider.url, kind)
    [event] = await events(channel, REQUESTS[kind]("hi"))
    with pytest.raises(DeliveryError) as refused:
        await channel.send(Output("out_1", event.reply_to, "hi", "reply", False))
    await channel.close()
    assert (refused.value.retry, refused.value.retry_after_ms) == (retry, seconds * 1000)


async def test_github_s_rate_limit_holds_back_every_reply_until_it_ends(provider, monkeypatch):
    provider.troubles.append((429, {"retry-after": "600"}, {}))
    github, to = channel_to(provider.url, "github"), {"post": "repos/acme/shop/issues/7/comments"}
    for key in ("out_1", "out_2"):
        with pytest.raises(DeliveryError) as refused:
            await github.send(Output(key, to, "hi", "reply", False))
        assert refused.value.retry and refused.value.retry_after_ms > 300_000
    assert len(provider.attempts) == 1
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    await github.send(Output("out_2", to, "hi", "reply", False))
    await github.close()
    assert provider.texts() == ["hi"]


@pytest.mark.parametrize("status", [301, 307])
async def test_a_reply_follows_a_repository_that_moved(provider, status):
    provider.troubles.append((status, {"location": f"{provider.url}/repositories/1/issues/7/comments"}, {}))
    async with echoing(provider, "github") as post:
        await post(REQUESTS["github"]("hi"))
        [sent] = await eventually(lambda: provider.posts)
    assert sent["path"] == "/repositories/1/issues/7/comments"


async def test_an_app_s_expired_token_is_asked_for_again(provider):
    async def token():
        return TOKEN

    provider.troubles.append((401, {}, {"message": "Bad credentials"}))
    github = GitHub(SECRET, token, api_url=provider.url)
    with pytest.raises(DeliveryError) as refused:
        await github.send(Output("out_1", {"post": "repos/acme/shop/issues/7/comments"}, "hi", "reply", False))
    await github.close()
    assert refused.value.retry


async def test_messages_to_one_place_are_spaced():
    pace, start = Pace(20), time.monotonic()
    for _ in range(3):
        await pace.wait("C1")
    assert time.monotonic() - start >= 0.039


@pytest.mark.parametrize(
    "build",
    [
        lambda: Webhook("short"),
        lambda: Webhook(SECRET, "example.com/replies"),
        lambda: Slack("", TOKEN),
        lambda: Slack("xoxb-1", SECRET),
        lambda: GitHub(None, TOKEN),
        lambda: GitHub(SECRET, TOKEN, senders="ann"),
    ],
)
def test_an_unsafe_channel_is_refused_at_once(build):
    with pytest.raises(ValueError):
        build()
