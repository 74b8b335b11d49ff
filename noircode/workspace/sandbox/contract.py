"""What a sandbox is told, and what it does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from noircode.workspace.process import Launch
from noircode.workspace.reaper import Family


class SandboxError(Exception):
    """The sandbox could not be set up. The message says why."""


@dataclass(frozen=True)
class Policy:
    """Whatever is not named here can be read and not changed. All paths are real ones."""

    temp: Path  # what commands get as their temp folder
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # read-only, even inside a writable folder
    protected_names: Collection[str] = ()  # the same by name in `writable[0]`, where the platform can
    hidden: Sequence[Path] = ()
    shown: Sequence[Path] = ()  # readable, even inside a hidden folder or the host's temp folder
    network: bool = False


class Sandbox(Protocol):
    """One session's."""

    async def confine(self, launch: Launch, policy: Policy) -> Launch: ...

    async def connect(self, families: Sequence[Family]) -> None:
        """Let confined commands reach the ports on which these host processes listen, and no others."""

    async def close(self) -> None: ...
