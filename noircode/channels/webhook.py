"""A generic channel, signed both ways as Standard Webhooks (standardwebhooks.com) lays down."""

import base64
import hmac
import json
import time
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

from pydantic import BaseModel

from noircode.channels.incoming import check_fresh, check_signature, normalizing, read_object, required
from noircode.channels.outgoing import Api, check_url
from noircode.runtime.channel import Channel, ChannelEvent, Output, Rejected

OWN_TYPES = ("noir.reply", "noir.request", "noir.failure")
GONE = 410


class _Message(BaseModel, coerce_numbers_to_str=True):
    text: str | None = None
    conversation: str | None = None
    sender: str | None = None


class Webhook(Channel):
    """Takes `{"type", "data": {"text", "conversation", "sender"}}`, and posts replies to `reply_url`."""

    def __init__(
        self,
        secret: str,
        reply_url: str | None = None,
        *,
        senders: Collection[str] | None = None,
        approvers: Collection[str] | None = None,
        name: str = "webhook",
        path: str | None = None,
    ) -> None:
        super().__init__(name, path, senders, approvers)
        self._key = _key(required("secret", secret))
        self._reply_url = reply_url and check_url("reply_url", reply_url)
        self._api = Api("the reply URL")

    def _sign(self, id: str, timestamp: str, body: bytes) -> str:
        digest = hmac.digest(self._key, f"{id}.{timestamp}.".encode() + body, "sha256")
        return f"v1,{base64.b64encode(digest).decode()}"

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Sequence[ChannelEvent]:
        id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
        check_signature(self._sign(id, timestamp, body), headers.get("webhook-signature", "").split())
        check_fresh(timestamp)
        payload = read_object(body)
        if payload.get("type") in OWN_TYPES:
            return []
        fields = payload["data"] if isinstance(payload.get("data"), dict) else payload
        with normalizing():
            message = _Message.model_validate(fields)
            text = json.dumps(payload, ensure_ascii=False) if message.text is None else message.text
            if not text.strip():
                raise Rejected("The event's text is empty.")
            thread = message.conversation or id
            reply_to = {"conversation": thread, "inReplyTo": id} if self._reply_url else None
            return [ChannelEvent(id, thread, text, message.sender or "", reply_to, data=payload)]

    async def send(self, output: Output) -> None:
        data = {**output.to, "text": output.text} | ({"request": output.request} if output.request else {})
        now = datetime.now(UTC).isoformat()
        body = json.dumps({"type": f"noir.{output.kind}", "timestamp": now, "data": data}).encode()
        timestamp = str(int(time.time()))
        headers = {
            "content-type": "application/json",
            "webhook-id": output.key,
            "webhook-timestamp": timestamp,
            "webhook-signature": self._sign(output.key, timestamp, body),
        }
        response = await self._api.request("POST", self._reply_url or "", content=body, headers=headers)
        if not response.is_success:
            raise self._api.refusal(response, retry=response.status_code != GONE)

    async def close(self) -> None:
        await self._api.close()


def _key(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        raise ValueError('The secret is "whsec_" and at least 24 bytes in base64, as from `openssl rand -base64 32`.')
    return key
