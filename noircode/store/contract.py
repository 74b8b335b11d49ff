"""What the runtime needs of a database. Each method is one transaction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from noircode.protocol.events import Event
from noircode.protocol.messages import Json, Message

JobStatus = Literal["pending", "running", "parked", "done", "dead"]
Direction = Literal["inbound", "outbound"]
ApprovalKind = Literal["permission", "form"]
DIRECTIONS: tuple[Direction, ...] = ("inbound", "outbound")
DEFAULT_QUEUE = "default"


class StoreError(Exception):
    """The database cannot be opened, read or written. The message says what to do."""


@dataclass(frozen=True)
class NewJob:
    id: str  # the deduplication key
    conversation: str
    payload: Json
    execution_id: str = ""
    queue: str = DEFAULT_QUEUE  # only workers of this queue claim it


@dataclass(frozen=True)
class Job:
    """A stored job. A claimed one is also its lease: `worker_id` and `epoch` fence every write."""

    id: str
    conversation: str
    payload: Json
    execution_id: str
    queue: str
    status: JobStatus
    attempts: int
    worker_id: str | None
    epoch: int  # counts claims, and is never reset
    progress: Json  # the owner's own notes, at first {}
    interrupted: str | None  # why it was first asked to stop
    error: str | None  # of its last retry, or what it died of
    active_at: int  # when it was last enqueued, woken or worked on


@dataclass(frozen=True)
class ToolStep:
    key: str
    done: bool  # or else only started
    output: Any = None


@dataclass(frozen=True)
class Approval:
    """A pending one reads as expired once its time is up, though nothing has been written."""

    id: str
    kind: ApprovalKind
    conversation: str
    job_id: str
    request: Json
    status: Literal["pending", "decided", "expired", "cancelled"] = "pending"
    decision: Json | None = None  # {decision, message?} or {answer}
    expires_ms: int | None = None  # how long it stays open once stored

    @property
    def granted(self) -> bool:
        return self.decision is not None and self.decision.get("decision") in ("once", "always")


class LoggedEvent(NamedTuple):
    stream: str
    number: int
    event: Event


@dataclass
class Changes:
    """Records of one conversation that are written with an operation, or not at all."""

    conversation: str
    messages: dict[str, str] = field(default_factory=dict)  # JSON text by id; new ones go last, known ones are replaced
    steps: list[ToolStep] = field(default_factory=list)  # of the leased job, saved as by `save_tool_step`
    approvals: list[Approval] = field(default_factory=list)  # each inserted once
    closed_approvals: list[str] = field(default_factory=list)  # cancelled, unless decided or expired
    outbound: list[NewJob] = field(default_factory=list)  # each inserted once
    progress: Json | None = None  # replaces the leased job's
    # Only the NoirCode server uses these three; a store for the library alone may ignore them.
    revise: Callable[[Json], Json] | None = None  # maps the conversation's record, at first {}, to its next
    events: list[LoggedEvent] = field(default_factory=list)
    drop_from: str | None = None  # delete this message and all later ones


class RuntimeStore(Protocol):
    """A method that returns False has written nothing, its `changes` included.

    A conversation's jobs are claimed one at a time, oldest first, in each direction.
    A `Job` holds its lease while the stored one is running with the same `worker_id` and `epoch`, even past the
    lease's end. Without it, a method that takes one returns False. The outbound methods act as the inbound ones do.
    Times are milliseconds since 1970, by the database's clock unless `now` is given.
    A store that is closed or cannot be reached raises `StoreError`.
    """

    async def enqueue_inbound(self, job: NewJob, changes: Changes | None = None) -> bool:
        """Insert once; say whether the job was new."""

    async def claim_inbound(
        self, worker_id: str, lease_ms: int, queue: str = DEFAULT_QUEUE, now: int | None = None
    ) -> Job | None:
        """Lease one due job, or one whose lease ran out, under a new epoch. Counts an attempt."""

    async def renew_inbound(self, job: Job, lease_ms: int) -> bool:
        """Make the lease end `lease_ms` from now."""

    async def complete_inbound(self, job: Job, changes: Changes | None = None, error: str | None = None) -> bool:
        """Finish the job, as dead if there is an `error`, and let the next one run. A dead job keeps its steps."""

    async def retry_inbound(self, job: Job, delay_ms: int, error: str, changes: Changes | None = None) -> bool:
        """Give back the lease. The job is pending, and due after `delay_ms`, or at once if it is interrupted."""

    async def park_inbound(self, job: Job, wait_ms: int | None = None, changes: Changes | None = None) -> bool:
        """Give back the lease and the attempt until a wake-up, `wait_ms` or an approval's expiry.

        A wake-up that came since the claim counts.
        """

    async def wake_inbound(self, conversation: str, interrupt: str | None = None) -> Job | None:
        """Make the conversation's oldest unfinished job due now, mark it with any `interrupt`, and return it.

        A running job keeps its lease, and remembers the wake-up for `park_inbound`.
        """

    async def withdraw_inbound(self, job_id: str, changes: Changes, owner: Job | None = None) -> bool:
        """Finish a job that was never claimed, provided that `owner`, if any, holds its lease."""

    async def unfinished_inbound(self, conversation: str) -> list[Job]:
        """Those neither done nor dead, oldest first."""

    async def commit(self, changes: Changes, owner: Job | None = None) -> bool:
        """Write, provided that `owner`, if any, holds its lease."""

    async def load_conversation(self, conversation: str) -> Json | None:
        """What `Changes.revise` left. A store for the library alone may return None."""

    async def load_messages(self, conversation: str, limit: int, before: str | None = None) -> list[Message]:
        """The last `limit` messages before the one named, oldest first, each as `json.loads` gives it."""

    async def save_tool_step(self, job: Job, step: ToolStep) -> ToolStep | None:
        """Return the step as stored, where the first done one stays; None without the lease."""

    async def load_tool_steps(self, job_id: str) -> list[ToolStep]: ...

    async def load_approvals(self, job_id: str) -> list[Approval]:
        """Whatever their status, oldest first."""

    async def get_approval(self, approval_id: str) -> Approval | None: ...

    async def pending_approvals(self, queue: str = DEFAULT_QUEUE) -> list[Approval]:
        """The unexpired ones of the queue's unfinished jobs."""

    async def decide_approval(self, approval_id: str, decision: Json, changes: Changes | None = None) -> bool:
        """Decide a pending, unexpired approval and wake its job."""

    async def claim_outbound(
        self, worker_id: str, lease_ms: int, queue: str = DEFAULT_QUEUE, now: int | None = None
    ) -> Job | None: ...

    async def renew_outbound(self, job: Job, lease_ms: int) -> bool: ...

    async def complete_outbound(self, job: Job, error: str | None = None) -> bool: ...

    async def retry_outbound(self, job: Job, delay_ms: int, error: str) -> bool: ...

    async def dead_jobs(self, direction: Direction, queue: str = DEFAULT_QUEUE, limit: int = 100) -> list[Job]:
        """The latest first."""

    async def revive_job(self, direction: Direction, job_id: str) -> bool:
        """Put a dead job last in its conversation, with its steps, no attempts and the progress `{"revived": true}`."""

    def watch(self, wake: Callable[[Direction], None]) -> None:
        """Call `wake` when a job may have become due. Workers also poll, so this may do nothing."""

    async def close(self) -> None:
        """Leave no task behind. Closing twice is harmless."""
