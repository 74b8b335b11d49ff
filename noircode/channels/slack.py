"""Slack's Events API in, `chat.postMessage` out."""

import hmac
import html
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from noircode.channels.incoming import check_fresh, check_signature, normalizing, read_object, required
from noircode.channels.outgoing import Api, Pace, check_url
from noircode.protocol.messages import Json
from noircode.runtime.channel import Channel, ChannelEvent, DeliveryError, Output

SAID_BY_PEOPLE = (None, "file_share", "thread_broadcast")  # Other subtypes are edits, joins, bots and the like.
PASSING_ERRORS = (
    *("ratelimited", "rate_limited", "message_limit_exceeded"),
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout"),
    *("team_added_to_org", "org_login_required"),  # while a workspace moves into an organization
)


class _Message(BaseModel):
    channel: str
    user: str
    ts: str
    thread_ts: str | None = None
    text: str = ""


class _Authorization(BaseModel):
    user_id: str | None = None
    is_bot: bool = False


class _Envelope(BaseModel):
    event: dict[str, Any] = {}
    authorizations: list[_Authorization] = []


class Slack(Channel):
    """Hears mentions and direct messages, and answers in their threads. Senders are user ids."""

    max_reply_characters = 4_000
    how_to_reply = "mention me in this thread with `{}`"

    def __init__(
        self,
        secret: str,
        token: str,
        *,
        senders: Collection[str] | None = None,
        approvers: Collection[str] | None = None,
        name: str = "slack",
        path: str | None = None,
        api_url: str = "https://slack.com/api",
        interval_ms: int = 1_000,
    ) -> None:
        super().__init__(name, path, senders, approvers)
        self._secret, self._token = required("secret", secret).encode(), required("token", token)
        if self._secret.startswith(b"xox"):
            raise ValueError("The channel's secret is a Slack token. Give the app's signing secret.")
        self._api_url = check_url("api_url", api_url).rstrip("/")
        self._api, self._pace = Api("Slack"), Pace(interval_ms)

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Sequence[ChannelEvent] | Json:
        timestamp = headers.get("x-slack-request-timestamp", "")
        digest = hmac.digest(self._secret, f"v0:{timestamp}:".encode() + body, "sha256")
        check_signature(f"v0={digest.hex()}", [headers.get("x-slack-signature", "")])
        check_fresh(timestamp)
        payload = read_object(body)
        if payload.get("type") == "url_verification":
            return {"challenge": payload.get("challenge")}
        with normalizing():
            return _events(_Envelope.model_validate(payload))

    async def send(self, output: Output) -> None:
        if output.retried and await self._arrived(output):
            return
        await self._pace.wait(output.to["channel"])
        message = {
            "channel": output.to["channel"],
            "thread_ts": output.to["thread_ts"],
            "text": html.escape(output.text, quote=False),  # so that `<!channel>` is only text
            "unfurl_links": False,
            "unfurl_media": False,
            "metadata": {"event_type": "noir_reply", "event_payload": {"key": output.key}},
        }
        await self._call("POST", "chat.postMessage", json=message)

    async def _arrived(self, output: Output) -> bool:
        """Slack has no idempotency key, so look for ours in the thread.

        Only since the prompt: some apps may read just one page of 15 messages a minute.
        """
        to = output.to
        query = {"channel": to["channel"], "ts": to["thread_ts"], "oldest": to["since"], "include_all_metadata": "true"}
        cursor = None
        while cursor != "":
            try:
                page = await self._call("GET", "conversations.replies", params=query | {"cursor": cursor or ""})
            except DeliveryError as error:
                if error.retry:
                    raise
                return False  # Without the right to read history, twice is better than never.
            if any(m.get("metadata", {}).get("event_payload", {}).get("key") == output.key for m in page["messages"]):
                return True
            cursor = page.get("response_metadata", {}).get("next_cursor") or ""
        return False

    async def _call(self, verb: str, method: str, **options: Any) -> Json:
        headers = {"authorization": f"Bearer {self._token}", "content-type": "application/json; charset=utf-8"}
        response = await self._api.request(verb, f"{self._api_url}/{method}", headers=headers, **options)
        if not response.is_success:
            raise self._api.refusal(response)
        answer: Json = response.json()
        if not answer.get("ok"):
            raise self._api.refusal(response, retry=answer.get("error") in PASSING_ERRORS)
        return answer

    async def close(self) -> None:
        await self._api.close()


def _events(envelope: _Envelope) -> list[ChannelEvent]:
    event, bots = envelope.event, [a.user_id for a in envelope.authorizations if a.is_bot]
    direct = event.get("type") == "message" and event.get("channel_type") == "im"
    from_a_person = event.get("subtype") in SAID_BY_PEOPLE and not event.get("bot_id") and event.get("user") not in bots
    if not (from_a_person and (direct or event.get("type") == "app_mention")):
        return []
    message = _Message.model_validate(event)
    thread = message.thread_ts or message.ts
    text = re.sub(r"<@(\w+)(\|[^<>]*)?>[:,]?", lambda m: "" if m[1] in bots else m[0], message.text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
    reply_to = {"channel": message.channel, "thread_ts": thread, "since": message.ts}
    # By message and not by `event_id`: one message can come as two events.
    id = f"{message.channel}:{message.ts}"
    return [ChannelEvent(id, f"{message.channel}:{thread}", text, message.user, reply_to, data=event)] if text else []
