"""A session, the work waiting in it and what it asks of the user."""

from typing import Literal, NotRequired, TypedDict

from noircode.protocol.messages import Json, Message, ModelRef, Outcome, Tokens

Effect = Literal["allow", "ask", "deny"]
Decision = Literal["once", "always", "reject"]
Delivery = Literal["steer", "queue"]


class Rule(TypedDict):
    action: str
    resource: str
    effect: Effect


class Location(TypedDict):
    directory: str


class SessionTimes(TypedDict):
    created: int
    updated: int
    busy: NotRequired[int]  # when the current or last turn began


class Todo(TypedDict):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class Session(TypedDict):
    id: str
    projectID: str
    project: str  # the project's root folder
    location: Location
    agent: str
    time: SessionTimes
    status: Literal["idle", "running"]
    waiting: list[str]  # ids of the requests that the user has yet to answer
    cost: float  # USD, of the steps whose price is known
    unpriced: bool  # some step's price is unknown
    tokens: Tokens
    context: int  # tokens in the window after the last step
    metadata: Json  # such as `todos`, `budget`, and `paused` (why a turn is waiting for a client)
    permissions: list[Rule]
    host: NotRequired[str]  # the machine that has its files, when several share a database
    parentID: NotRequired[str]
    title: NotRequired[str]
    model: NotRequired[ModelRef]
    outcome: NotRequired[Outcome]
    revert: NotRequired[Json]  # a staged undo; interfaces hide messages from its `messageID` on


class TurnOptions(TypedDict, total=False):
    """What a client chose for one prompt and its subagents. None of it sticks to the session."""

    auto: bool  # turn `ask` into `allow`
    unattended: bool  # nobody can answer, so refuse what would ask
    allow: list[Rule]
    maxSteps: int
    timeoutMs: int
    budget: float  # USD
    agent: str  # These two are selected when the turn begins, and so do stick.
    model: ModelRef


class InboxItem(TypedDict):
    """Accepted work; the payload of an inbound job."""

    id: str
    sessionID: str
    type: Literal["user", "compaction", "shell"]
    payload: Json  # {text, files?, metadata?}, {focus?} or {command}
    delivery: Delivery
    time: Json
    options: NotRequired[TurnOptions]
    environment: NotRequired[str]  # a fingerprint of the one that it came with
    origin: NotRequired[Json]  # the channel event that it came from, which gets the answer


class PermissionRequest(TypedDict):
    id: str
    sessionID: str
    action: str
    resources: list[str]
    save: NotRequired[list[str]]  # the patterns that `always` saves; without any it is not offered
    message: NotRequired[str]  # why it asks
    metadata: NotRequired[Json]  # `command`, `diff`, `url`, `query` or `input`, to show exactly
    source: Json  # {type: "tool", messageID, id}


class FormOption(TypedDict):
    value: str
    label: str
    description: NotRequired[str]


class FormField(TypedDict):
    key: str
    type: Literal["string", "multiselect"]
    title: str
    options: NotRequired[list[FormOption]]
    custom: NotRequired[bool]  # free text is welcome too


class Form(TypedDict):
    id: str
    sessionID: str
    title: str
    fields: list[FormField]
    source: Json


class SessionState(TypedDict):
    """A session as of one event. Follow the stream from `eventID` to stay current."""

    session: Session
    messages: list[Message]  # the newest, oldest first
    earlier: bool  # there are older messages
    inbox: list[InboxItem]
    permissions: list[PermissionRequest]  # its children's too
    forms: list[Form]
    eventID: str
