"""The channel contract: verify and normalize what comes in, and send what goes out."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from noircode.protocol.messages import Json

MAX_ID_CHARACTERS = 256


class Rejected(Exception):
    """Answer a provider's request with an error. The sender reads the message."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class DeliveryError(Exception):
    """A reply was not taken. Any other exception from `send` is retried too."""

    def __init__(self, message: str, *, retry: bool = True, retry_after_ms: int = 0) -> None:
        super().__init__(message)
        self.retry, self.retry_after_ms = retry, retry_after_ms


def check_name(kind: str, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(f"The name of {kind} is 1 to 64 letters, digits, _ or -, not {name!r}.")
    return name


def check_id(what: str, id: str) -> str:
    if not (isinstance(id, str) and 0 < len(id) <= MAX_ID_CHARACTERS and id.isprintable()):
        raise ValueError(f"The {what} must be a string of 1 to {MAX_ID_CHARACTERS} printable characters.")
    return id


@dataclass(frozen=True)
class ChannelEvent:
    id: str  # the same each time the provider delivers it
    thread: str  # events of one thread share a conversation
    text: str
    sender: str = ""
    reply_to: Json | None = None  # comes back as `Output.to`; without it nothing is sent
    context: str = ""  # follows the text in the prompt
    data: Json = field(default_factory=dict)  # for handlers

    def __post_init__(self) -> None:
        check_id("event's id", self.id)
        check_id("conversation", self.thread)
        if not isinstance(self.text, str):
            raise ValueError(f"An event's text must be a string, not {type(self.text).__name__}.")

    @property
    def prompt(self) -> str:
        return f"{self.text}\n\n{self.context}" if self.context else self.text


@dataclass(frozen=True)
class Output:
    key: str  # the same on every attempt; letters, digits and _
    to: Json
    text: str
    kind: str  # "reply", "request" or "failure"
    retried: bool  # an earlier attempt may have arrived
    request: Json | None = None  # the approval or question that the text puts into words


class Channel(ABC):
    """Without `senders`, any verified sender may prompt. Without `approvers`, any of those may approve."""

    max_body_bytes = 1_000_000
    max_reply_characters = 1_000_000  # a longer reply goes out in parts
    how_to_reply = "reply `{}`"  # tells a person how to say something that the agent will hear

    def __init__(
        self,
        name: str,
        default_path: str | None = None,
        senders: Collection[str] | None = None,
        approvers: Collection[str] | None = None,
    ) -> None:
        self.name, self.default_path = check_name("a channel", name), default_path or f"/{name}"
        if not self.default_path.startswith("/"):
            raise ValueError(f"A channel's path starts with /, unlike {default_path!r}.")
        if isinstance(senders, str) or isinstance(approvers, str):
            raise ValueError("`senders` and `approvers` are lists of names.")
        self.senders, self.approvers = senders, senders if approvers is None else approvers

    @abstractmethod
    async def receive(self, headers: Mapping[str, str], body: bytes) -> Sequence[ChannelEvent] | Json:
        """The events of a request, or the answer to a handshake. Raises `Rejected` unless it is authentic."""

    @abstractmethod
    async def send(self, output: Output) -> None:
        """One attempt."""

    async def close(self) -> None:  # noqa: B027
        """Let go of connections, if there are any."""

    def lists(self, people: Collection[str] | None, sender: str) -> bool:
        return people is None or sender in people

    def origin(self, event: ChannelEvent) -> Json | None:
        """What a turn keeps in order to answer the event."""
        if event.reply_to is None:
            return None
        return {
            "channel": self.name,
            "to": event.reply_to,
            "limit": self.max_reply_characters,
            "how": self.how_to_reply,
        }
