"""Hold tool calls to the permission rules: go on, refuse, or park the turn and ask."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from noircode.config.load import Settings
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Rule, TurnOptions
    from noircode.store.contract import Approval
    from noircode.tools.scope import Context

Access = Literal["network", "full"] | None


@dataclass
class Guard:
    """The `permit` methods return if the call may go on, with the approval if one was needed."""

    location: Path
    project: Path
    outputs: Path
    settings: Settings
    client_environment: Mapping[str, str]
    options: TurnOptions
    agent_rules: Sequence[Rule]
    session_rules: Sequence[Rule]  # its ancestors' too
    read_only: bool  # the session, or one above it, is planning
    sandboxed: bool  # commands run in a sandbox that works
    secrets: Mapping[str, str]  # provider keys and the service password, by variable or label

    def permit(
        self,
        context: Context,
        action: str,
        resource: str,
        metadata: Json | None = None,
        *,
        mutates: bool = False,
    ) -> Approval | None:
        raise NotImplementedError

    def permit_paths(
        self,
        context: Context,
        action: Literal["read", "edit"],
        paths: Sequence[Path],
        metadata: Json | None = None,
    ) -> Approval | None:
        raise NotImplementedError

    def permit_command(
        self, context: Context, command: str, workdir: Path, access: Access
    ) -> Approval | None:
        raise NotImplementedError

    def readable(self, path: Path) -> bool:
        """Whether a search may show this file's content, the folder searched being permitted."""
        raise NotImplementedError

    def mask(self, text: str, context: Context | None = None) -> str:
        """Without secrets, save those that the user let this call read."""
        raise NotImplementedError

    def refuse_masks(self, before: str, after: str) -> None:
        """Fail a change that would write a mask into a file."""
        raise NotImplementedError

    @property
    def environment(self) -> Mapping[str, str]:
        """What commands run with."""
        raise NotImplementedError
