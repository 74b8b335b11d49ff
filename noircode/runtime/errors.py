"""The ways in which a turn or a call stops early."""

from noircode.protocol.messages import Failure, Json


class Parked(BaseException):
    """Give up the lease until something wakes the job, or for `wait_ms` at most.

    The handler then runs again from its start. Like cancellation, it passes `except Exception`.
    """

    def __init__(self, wait_ms: int | None = None) -> None:
        self.wait_ms = wait_ms


class Interrupted(BaseException):
    """End the turn as interrupted."""

    def __init__(self, reason: str = "user") -> None:
        self.reason = reason


class LeaseLost(BaseException):
    """The job is another worker's now, and nothing more may be written for it."""


class Reported(Exception):
    """An error whose message is written for whoever reads the transcript."""

    def __init__(self, message: str, type: str) -> None:
        super().__init__(message)
        self.failure: Failure = {"type": type, "message": message}


class TurnFailed(Reported):
    """End the turn as failed, with no retry."""

    def __init__(self, message: str, type: str = "failed") -> None:
        super().__init__(message, type)


class ToolError(Reported):
    """Fail one call. The model reads the message and goes on."""

    def __init__(self, message: str, type: str = "tool", metadata: Json | None = None) -> None:
        super().__init__(message, type)
        self.metadata = metadata or {}
