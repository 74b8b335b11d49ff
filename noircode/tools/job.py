"""One shell command, from its start until the last of its processes ends."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from noircode.permissions.shell.policy import Access
from noircode.protocol.ids import now_ms
from noircode.protocol.messages import Json
from noircode.workspace.output import Output
from noircode.workspace.process import Process, bash

DRAIN = 0.1  # seconds that survivors get to finish once the shell has exited
REPORT_EVERY = 0.1
REPORT_BYTES = 4_000

Status = Literal["running", "exited", "timeout", "killed"]


class ShellTimes(TypedDict):
    started: int
    completed: NotRequired[int]


class ShellInfo(TypedDict):
    id: str
    status: Status
    command: str
    cwd: str
    shell: str
    file: str  # exists once the output is too long to show
    pid: int
    exit: NotRequired[int]
    metadata: Json  # `callID` or `messageID`, and `job` for one that outlived its call
    time: ShellTimes


class ShellOutput(TypedDict):
    output: str
    cursor: int
    size: int
    truncated: bool


@dataclass(eq=False)
class Job:
    id: str
    command: str  # masked
    cwd: Path
    access: Access  # "full" when there is no sandbox
    metadata: Json
    process: Process
    output: Output
    started: int = field(default_factory=now_ms)
    completed: int | None = None
    stopped: Literal["timeout", "killed"] | None = None
    number: int | None = None  # as in `kill %1`, once it has outlived its call
    seen: int = 0  # bytes of output that the model has been given
    announced: bool = False  # the model knows that it has ended
    _stopping: asyncio.Task[None] | None = None

    def __post_init__(self) -> None:
        self.process.gone.add_done_callback(lambda _: setattr(self, "completed", now_ms()))

    @property
    def running(self) -> bool:
        return not self.process.gone.done()

    @property
    def status(self) -> Status:
        return self.stopped or ("running" if self.running else "exited")

    @property
    def exit(self) -> int | None:
        return self.process.exited.result() if self.process.exited.done() and not self.stopped else None

    def outcome(self) -> Json:
        """How the shell itself ended, whatever it left running."""
        if self.exit is None:
            return {"status": self.status}
        return {"status": "exited", "exit": self.exit}

    def info(self) -> ShellInfo:
        info: ShellInfo = {
            "id": self.id,
            "status": self.status,
            "command": self.command,
            "cwd": str(self.cwd),
            "shell": bash(),
            "file": str(self.output.path),
            "pid": self.process.family.leader,
            "metadata": self.metadata | ({"job": self.number} if self.number else {}),
            "time": {"started": self.started},
        }
        if not self.running:
            info["time"]["completed"] = self.completed or now_ms()
            if self.exit is not None:
                info["exit"] = self.exit
        return info

    def page(self, since: int = 0) -> ShellOutput:
        size, text = self.output.size, self.output.text(since)
        return {"output": text, "cursor": size, "size": size, "truncated": self.output.is_long(since)}

    async def follow(self, until: asyncio.Future[Any], seconds: float, report: Callable[[Json], None]) -> None:
        """Wait for `until`, or for `seconds` at most, reporting new output meanwhile."""
        loop, reported = asyncio.get_running_loop(), self.seen
        deadline = loop.time() + seconds
        while not until.done() and (left := deadline - loop.time()) > 0:
            await asyncio.wait([until], timeout=min(left, REPORT_EVERY))
            if not until.done() and self.output.size > reported:
                reported = self.output.size
                report({"output": self.output.tail(REPORT_BYTES)})

    async def finish(self, seconds: float, report: Callable[[Json], None]) -> None:
        """Wait for the shell to exit, and stop it if it has not in time."""
        await self.follow(self.process.exited, seconds, report)
        if not self.process.exited.done():
            await self.stop("timeout")
        elif self.running:
            await asyncio.wait([self.process.gone], timeout=DRAIN)

    async def stop(self, reason: Literal["timeout", "killed"] = "killed") -> None:
        """Goes through with it even if the caller is cancelled."""
        if self.running and not self._stopping:
            self.stopped, self._stopping = reason, asyncio.create_task(self.process.stop())
        if self._stopping:
            await asyncio.shield(self._stopping)
