"""The changes that one call means to make, worked out in memory."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from noircode.tools.scope import Scope
from noircode.workspace.files import MAX_FILE_BYTES, read_file
from noircode.workspace.journal import Change
from noircode.workspace.text import Span, decode


class Plan:
    """Files go by the names that the model gave. Later steps see the work of earlier ones."""

    def __init__(self, scope: Scope, real: Mapping[str, Path], seen: Mapping[Path, str | None]) -> None:
        self.scope, self.real, self.seen = scope, real, seen
        self.replaced: set[Path] = set()  # files whose old content, if any, is thrown away whole
        self.moved: dict[Path, Path] = {}  # where each moved file came from
        self._files: dict[Path, Change] = {}

    @property
    def changes(self) -> list[Change]:
        return [file for file in self._files.values() if file.before != file.after or file.mode is not None]

    def content(self, name: str) -> bytes | None:
        path = self.real[name]
        if path not in self._files:
            data = read_file(path, MAX_FILE_BYTES)
            self._files[path] = Change(path, data, data)
        return self._files[path].after

    def existing(self, name: str) -> bytes:
        if (data := self.content(name)) is None:
            raise FileNotFoundError(errno.ENOENT, "There is no such file")
        return data

    def mode(self, name: str) -> int:
        file = self._files[self.real[name]]
        return file.mode or (0o644 if file.before is None else stat.S_IMODE(file.path.stat().st_mode))

    def set_mode(self, name: str, mode: int) -> None:
        path = self.real[name]
        self._files[path] = replace(self._files[path], mode=mode)

    def put(self, name: str, data: bytes | None) -> None:
        path = self.real[name]
        if data is not None and len(data) > MAX_FILE_BYTES:
            raise ValueError(f"It would be larger than {MAX_FILE_BYTES >> 20} MB")
        if data is not None and name.endswith("/"):
            raise ValueError("That names a folder, not a file")
        self.content(name)
        # A rename would get past the file's own protection.
        protected = path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))
        if protected and data is not None:
            raise PermissionError(errno.EACCES, "It is read-only")
        file = self._files[path]
        self._files[path] = replace(file, after=data, mode=None if data is None else file.mode)

    def create(self, name: str, text: str) -> None:
        self.scope.guard.refuse_masks("", text)
        self.put(name, text.encode())
        self.replaced.add(self.real[name])

    def revise(self, name: str, locate: Callable[[str], Iterable[Span]]) -> None:
        """Change the spans that `locate` finds in the file's text, and no other byte."""
        before = decode(self.existing(name))
        after = before.splice(locate(before.text))
        self.scope.guard.refuse_masks(before.raw, after.raw)
        self.put(name, after.encode())
