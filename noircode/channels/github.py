"""Comments on GitHub's issues and pull requests."""

import hmac
import re
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

import httpx
from pydantic import AliasChoices, BaseModel, Field

from noircode.channels.incoming import check_signature, normalizing, read_object, required
from noircode.channels.outgoing import Api, Pace, check_url
from noircode.protocol.text import clip
from noircode.runtime.channel import Channel, ChannelEvent, DeliveryError, Output

MARK = "<!-- noir:"  # Our comments start with it: with a personal token, the bot's login is a person's.
INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
PAGE = 100
REDIRECTS = 3


class _User(BaseModel):
    login: str
    type: str = "User"


class _Post(BaseModel):
    user: _User | None = None
    author_association: str = "NONE"
    body: str | None = None


class _Issue(_Post):
    number: int
    title: str = ""


class _Comment(_Post):
    id: int
    created_at: str
    in_reply_to_id: int | None = None
    path: str | None = None
    line: int | None = None


class _Repository(BaseModel):
    full_name: Annotated[str, Field(pattern=r"^[\w-]+/[\w.-]+$")]


class _Payload(BaseModel):
    repository: _Repository
    issue: _Issue = Field(validation_alias=AliasChoices("issue", "pull_request"))
    comment: _Comment


class GitHub(Channel):
    """Hears comments with a line that starts with `mention`. Senders are logins.

    Without `senders` it hears owners, members and collaborators, since anyone can comment on a public repository.
    """

    max_body_bytes = 25 * 2**20
    max_reply_characters = 65_000  # of 65,536, to leave room for the mark

    def __init__(
        self,
        secret: str,
        token: str | Callable[[], Awaitable[str]],
        *,
        mention: str = "/noir",
        senders: Collection[str] | None = None,
        approvers: Collection[str] | None = None,
        name: str = "github",
        path: str | None = None,
        api_url: str = "https://api.github.com",
        interval_ms: int = 1_000,
    ) -> None:
        super().__init__(name, path, senders, approvers)
        self._secret, mention = required("secret", secret).encode(), required("mention", mention)
        self._token = token if callable(token) else required("token", token)
        self._mention = re.compile(rf"^ {{0,3}}{re.escape(mention)}[:,]?(?:\s|$)", re.IGNORECASE | re.MULTILINE)
        self.how_to_reply = f"comment `{mention} {{}}`"
        self._api_url = check_url("api_url", api_url).rstrip("/")
        self._api, self._pace = Api("GitHub"), Pace(interval_ms)
        self._limited_until = 0.0

    def lists(self, people: Collection[str] | None, sender: str) -> bool:
        return people is None or sender.lower() in (login.lower().removeprefix("@") for login in people)

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Sequence[ChannelEvent]:
        digest = hmac.digest(self._secret, body, "sha256")
        check_signature(f"sha256={digest.hex()}", [headers.get("x-hub-signature-256", "")])
        if headers.get("x-github-event") not in ("issue_comment", "pull_request_review_comment"):
            return []
        if body.startswith(b"payload="):  # the content type that GitHub offers first
            body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
        data = read_object(body)
        with normalizing():
            return self._events(_Payload.model_validate(data), data) if data.get("action") == "created" else []

    def _events(self, payload: _Payload, data: dict[str, Any]) -> list[ChannelEvent]:
        comment, repository, number = payload.comment, payload.repository.full_name, payload.issue.number
        text, mentions = self._mention.subn("", (comment.body or "").replace("\r\n", "\n"), 1)
        if not (comment.user and mentions) or comment.user.type == "Bot" or text.startswith(MARK):
            return []
        if self.senders is None and comment.author_association not in INSIDERS:
            return []
        thread, comments = f"{repository}#{number}", f"repos/{repository}/issues/{number}/comments"
        post = comments
        if comment.path is not None:  # A review thread is answered through its first comment.
            first = comment.in_reply_to_id or comment.id
            thread, comments = f"{thread}/{first}", f"repos/{repository}/pulls/{number}/comments"
            post = f"{comments}/{first}/replies"
        reply_to = {"post": post, "comments": comments, "since": comment.created_at}
        # By comment and not by the delivery header, which the signature does not cover.
        id, context = f"{thread}:{comment.id}", self._context(payload)
        return [ChannelEvent(id, thread, text.strip(), comment.user.login, reply_to, context, data)]

    def _context(self, payload: _Payload) -> str:
        """The issue's own words reach the model only if their author may prompt it."""
        issue, comment = payload.issue, payload.comment
        place = f"{payload.repository.full_name}#{issue.number}"
        if comment.path is not None:
            place += f", at {comment.path!r}" + (f" line {comment.line}" if comment.line else "")
        author = issue.user.login if issue.user else ""
        heard = issue.author_association in INSIDERS if self.senders is None else self.lists(self.senders, author)
        about = f"\nTitle: {issue.title}\n{clip(issue.body or '', 8_000)}" if heard else ""
        return f"(Said on GitHub, in {place}.){about}".strip()

    async def send(self, output: Output) -> None:
        mark = f"{MARK}{output.key} -->"
        if output.retried and await self._arrived(output, mark):
            return
        await self._pace.wait()
        await self._call("POST", output.to["post"], json={"body": f"{mark}\n\n{output.text}"})

    async def _arrived(self, output: Output, mark: str) -> bool:
        """GitHub has no idempotency key, so look for our mark among the comments."""
        query = {"since": output.to["since"], "per_page": PAGE, "page": 1}
        while True:
            comments = (await self._call("GET", output.to["comments"], params=query)).json()
            if any((comment.get("body") or "").startswith(mark) for comment in comments):
                return True
            if len(comments) < PAGE:
                return False
            query["page"] += 1

    async def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        # GitHub may ban an integration that goes on asking, so one reply's limit holds back all the others.
        if (wait_ms := int((self._limited_until - time.time()) * 1000)) > 0:
            raise DeliveryError("GitHub's rate limit has been reached.", retry_after_ms=wait_ms)
        response = await self._request(method, f"{self._api_url}/{path}", **options)
        if response.is_success:
            return response
        refusal = self._refusal(response)
        self._limited_until = max(self._limited_until, time.time() + refusal.retry_after_ms / 1000)
        raise refusal

    async def _request(self, method: str, url: str, **options: Any) -> httpx.Response:
        """Follows a renamed repository or a transferred issue. httpx would turn the POST into a GET."""
        headers = {
            "authorization": f"Bearer {await self._token() if callable(self._token) else self._token}",
            "accept": "application/vnd.github+json",
            "x-github-api-version": "2022-11-28",
        }
        for _ in range(1 + REDIRECTS):
            response = await self._api.request(method, url, headers=headers, **options)
            url = response.headers.get("location", "")
            if not (response.is_redirect and url.startswith(f"{self._api_url}/")):
                break
        return response

    def _refusal(self, response: httpx.Response) -> DeliveryError:
        status, headers = response.status_code, response.headers
        if status in (403, 429):
            reset = headers.get("x-ratelimit-reset", "")
            if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
                return self._api.refusal(response, wait_ms=int((int(reset) - time.time()) * 1000))
            if status == 429 or "retry-after" in headers or "rate limit" in response.text.lower():
                return self._api.refusal(response, wait_ms=60_000)
        too_quick = status == 422 and "too quickly" in response.text
        expired = status == 401 and callable(self._token)  # The next attempt asks for a new one.
        return self._api.refusal(response, retry=status >= 500 or too_quick or expired, wait_ms=60_000 * too_quick)

    async def close(self) -> None:
        await self._api.close()
