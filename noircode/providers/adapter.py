"""What the four adapters share: one attempt at a reply, and mending a request that was refused."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from noircode.protocol.messages import AssistantMessage, Content, FileContent, Json, ModelRef
from noircode.protocol.sse import Frame
from noircode.protocol.summary import count_tokens
from noircode.providers.dialect import Dialect
from noircode.providers.network import Network, network_for
from noircode.providers.prices import Price, cost_of
from noircode.providers.reply import Refusal, Reply
from noircode.providers.service import Service
from noircode.providers.stall import StallTimer
from noircode.providers.tools import portable_name
from noircode.providers.wire import decode_keeping_halves
from noircode.runtime.model import (
    Arguments,
    Call,
    Finish,
    ModelError,
    ModelInfo,
    ModelRequest,
    Part,
    UserTurn,
    result_of,
)

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
NO_CONTENT = "(empty)"
MAX_CONTINUATIONS = 32
USAGE_SECONDS = 5  # from a reply's last word to its usage
HANG_UP_SECONDS = 0.05  # from its last event to the end of the body, which lets us keep the connection

_BAD_REASONING = re.compile(
    r"signature|different conversation|encrypted.content|`(redacted_)?thinking`|reasoning_(content|details)"
    r"|type 'reasoning'|'reasoning' item",
    re.IGNORECASE,
)
_BAD_IMAGE = re.compile(r"image|\bvision\b|multi-?modal|content.{0,3} must be a string", re.IGNORECASE)


@dataclass(eq=False, kw_only=True)
class Adapter(ABC):
    """A model behind an HTTP API. Without `network`, proxies come from this process's environment."""

    model: str
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    provider: str = "model"
    context: int = ModelInfo.context
    output: int = ModelInfo.output
    effort: str | None = None
    images: bool = True
    prices: Sequence[Price] = ()
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: Json = field(default_factory=dict)  # more fields for every request
    dialect: Dialect = field(default_factory=Dialect)
    network: Network | None = None

    image_types: ClassVar[tuple[str, ...]] = IMAGE_TYPES

    def __post_init__(self) -> None:
        self._network = self.network or network_for(self.base_url, os.environ)
        # What was refused stays out, so that later requests still extend this one.
        self._refused_reasoning: set[str] = set()
        self._refused_images: set[int] = set()

    @abstractmethod
    def _path(self) -> str: ...

    @abstractmethod
    def _body(self, request: ModelRequest) -> Json: ...

    @abstractmethod
    def _reply(self, request: ModelRequest) -> Reply: ...

    def _credentials(self) -> dict[str, str]:
        if not self.api_key:
            return {}
        if self.dialect.key_header:
            return {self.dialect.key_header: self.api_key}
        return {"authorization": f"Bearer {self.api_key}"}

    @cached_property
    def service(self) -> Service:
        return Service(self.provider, self.base_url, {**self._credentials(), **self.headers}, self._network)

    @property
    def info(self) -> ModelInfo:
        ref: ModelRef = {"providerID": self.provider, "id": self.model}
        if self.effort:
            ref["variant"] = self.effort
        return ModelInfo(ref, self.context, self.output)

    async def close(self) -> None:
        await self.service.close()

    async def stream(self, request: ModelRequest) -> AsyncGenerator[Part]:
        names = {portable_name(tool.name): tool.name for tool in request.tools}
        begun = False
        while True:
            try:
                async with aclosing(self._attempt(request)) as parts:
                    async for part in parts:
                        begun = True
                        if isinstance(part, Call):
                            part = part._replace(name=names.get(part.name, part.name))
                        yield part
                return
            except ModelError as error:
                if error.window and error.window < self.context:
                    self.context, self.output = error.window, min(self.output, error.window // 4)
                # llama.cpp answers 500 to what its template cannot hold.
                mendable = error.kind == "invalid" or (error.kind == "transient" and error.status == 500)
                if begun or not mendable or not self._mend(error.message, request):
                    raise

    async def _attempt(self, request: ModelRequest) -> AsyncGenerator[Part]:
        reply, body = self._reply(request), _merged(self._body(request), self.body)
        header, session = self.dialect.session_header, request.cache_key
        headers = {header: session} if header and session else {}
        for _ in range(MAX_CONTINUATIONS):
            timer = StallTimer(self._network)
            try:
                async with aclosing(self.service.events(self._path(), body, headers, timer)) as reads:
                    async for frames in reads:
                        for part in self._parts(reply, frames):
                            timer.begun = True
                            yield part
                        if reply.ended or reply.reason:
                            timer.grace_seconds = HANG_UP_SECONDS if reply.ended else USAGE_SECONDS
            except ModelError:
                if not reply.reason:
                    raise
            if reply.reason or not reply.continuation:
                break
            body, reply.continuation = body | reply.continuation, None
        if not reply.reason:
            raise ModelError("transient", f"The reply from {self.provider} was cut off before its end.")
        with self._reading(reply):
            reply.settle()
            rest = reply.take()
        for part in rest:
            yield part
        if reply.cost is None and reply.tokens:
            reply.cost = cost_of(reply.tokens, self.prices)
        reason = "tool-calls" if reply.reason == "stop" and Arguments in reply.kinds.values() else reply.reason
        yield Finish(reason, reply.tokens or count_tokens(), reply.cost)

    def _parts(self, reply: Reply, frames: list[Frame]) -> list[Part]:
        with self._reading(reply):
            for data, _ in frames:
                if reply.ended:
                    break
                if data.startswith(b"[DONE]"):
                    reply.end()
                elif data:
                    reply.read(decode_keeping_halves(data))
            return reply.take()

    @contextmanager
    def _reading(self, reply: Reply) -> Iterator[None]:
        """Events are read without validation, for speed, so a wrong shape shows as one of these errors."""
        try:
            yield
        except Refusal as refusal:
            reply.reason = None
            raise self.service.failure(refusal.body) from None
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            reply.reason = None
            message = f"{self.provider} sent a reply that could not be read. If it persists, check its `api`."
            raise ModelError("transient", message) from error

    def _mend(self, complaint: str, request: ModelRequest) -> bool:
        """Leave out what the provider complains of. False when there is nothing more to leave out."""
        if _BAD_REASONING.search(complaint):
            replayed = {turn["id"] for turn in request.history if isinstance(turn, dict) and self._signed(turn)}
            self._refused_reasoning |= replayed
            return bool(replayed)
        if _BAD_IMAGE.search(complaint):
            shown = {hash(file["uri"]) for file in _files(request) if self._can_show(file)}
            self._refused_images |= shown
            return bool(shown)
        return False

    def _signed(self, message: AssistantMessage) -> bool:
        """Whether the message has provider data to replay: only to its own model, and only if whole."""
        for block in message["content"]:
            if "native" in block:
                return (
                    "finish" in message
                    and (message["model"]["providerID"], message["model"]["id"]) == (self.provider, self.model)
                    and message["id"] not in self._refused_reasoning
                )
        return False

    def _can_show(self, file: FileContent) -> bool:
        return self.images and file["mime"] in self.image_types and hash(file["uri"]) not in self._refused_images

    def _split(self, content: list[Content]) -> tuple[str, list[FileContent]]:
        """The text, never blank, and the images. Any other file becomes a note."""
        texts, images = [], []
        for item in content:
            if item["type"] == "text":
                texts.append(item["text"])
            elif self._can_show(item):
                images.append(item)
            else:
                texts.append(f"[{item.get('name', 'A file')} ({item['mime']}) is left out: you cannot view it.]")
        text = "\n\n".join(texts)
        if not text or text.isspace():
            text = "(image)" if images else NO_CONTENT
        return text, images

    def _max_output(self, request: ModelRequest) -> int:
        return min(request.max_output or self.output, self.output)

    def _change_dialect(self, **changes: object) -> bool:
        """False if it was so already."""
        before, self.dialect = self.dialect, replace(self.dialect, **changes)  # type: ignore[arg-type]
        return self.dialect != before


def base64_of(file: FileContent) -> str:
    return file["uri"].partition(",")[2]


def _files(request: ModelRequest) -> Iterator[FileContent]:
    for turn in request.history:
        if isinstance(turn, UserTurn):
            content = turn.content
        else:
            content = [item for block in turn["content"] if block["type"] == "tool" for item in result_of(block)]
        yield from (item for item in content if item["type"] == "file")


def _merged(body: Json, extra: Json) -> Json:
    for key, value in extra.items():
        both = isinstance(value, dict) and isinstance(body.get(key), dict)
        body[key] = _merged(dict(body[key]), value) if both else value
    return body
