"""Record what a session does to files, and take it back."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any


class Recording:
    """The interface only: it records nothing yet."""

    def prepare(self) -> None: ...

    @asynccontextmanager
    async def command(self, prompt_id: str, call_id: str) -> AsyncIterator[None]:
        yield

    edit = command

    async def before_write(self, *paths: Path) -> None: ...

    async def close(self) -> None: ...


class Undo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def recording(self, session_id: str, project: Path) -> Recording:
        return Recording()

    async def recover(self) -> None: ...

    async def fork(self, source_session: str, new_session: str, message_ids: list[str]) -> None: ...

    async def forget(self, session_id: str) -> None: ...

    async def close(self) -> None: ...


async def commit_staged(sessions: Any, session: Any) -> None: ...
