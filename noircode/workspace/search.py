"""List and search the files that ignore rules leave, with `rg` or else with git."""

import asyncio
import os
import re
import signal
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
lazy import shutil
lazy import tempfile

from noircode.workspace.globs import Glob

_RG = ["--no-config", "--no-messages", "--hidden", "--no-require-git", "--glob=!.git", "--null"]
_PASSED = ("HOME", "XDG_CONFIG_HOME", "LANG", "LC_ALL", "LC_CTYPE")  # for global ignore rules, and Unicode
_HIT = re.compile(rb"([^\0]+)\0(\d+)[:\0](\d+)[:\0](.*)", re.DOTALL)
_RECORD_BYTES = 16_384  # of a longer record, only the start is kept


class SearchError(ValueError):
    """The search could not be made."""


class Hit(NamedTuple):
    path: str  # from the folder searched
    line: int
    column: int  # the byte where the first match starts, from 1
    text: bytes


@dataclass
class Found[T]:
    items: list[T]
    complete: bool = True  # or else it stopped at its limit of items or time


@dataclass(frozen=True)
class Searcher:
    environment: Mapping[str, str]
    project: Path
    limit: int = 10_000
    seconds: float = 30

    async def files(self, folder: Path, glob: Glob | None = None) -> Found[str]:
        found: Found[str] = Found([])
        folders = [""]

        def take(record: bytes) -> str | None:
            path = prefix + os.fsdecode(record).removeprefix("./")
            if path.endswith("/"):  # git stops at a nested repository
                folders.append(path)
                return None
            return path if glob is None or glob.matches(path) else None

        async with self._bounded(found):
            while folders and found.complete:
                prefix = folders.pop()
                if rg := self._program("rg"):
                    await self._collect([rg, *_RG, "--files", *_type_options(glob)], folder, b"\0", take, found)
                    continue
                async with self._git(folder / prefix) as git:
                    command = [*git, "ls-files", "-z", "--others", "--exclude-standard"]
                    await self._collect(command, folder / prefix, b"\0", take, found)
        return found

    async def grep(self, pattern: str, target: Path, glob: Glob | None = None) -> Found[Hit]:
        """Search a folder, or one file whether ignored or not."""
        found: Found[Hit] = Found([])
        folder, name = (target, ".") if target.is_dir() else (target.parent, f"./{target.name}")

        def take(record: bytes) -> Hit | None:
            if not (parts := _HIT.fullmatch(record)):
                return None
            path = os.fsdecode(parts[1]).removeprefix("./")
            hit = Hit(path, int(parts[2]), int(parts[3]), parts[4].removesuffix(b"\r"))
            return hit if glob is None or glob.matches(hit.path) else None

        async with self._bounded(found):
            if rg := self._program("rg"):
                options = ["--column", "--with-filename", "--no-heading", "--crlf", "--engine=auto"]
                command = [rg, *_RG, *options, *_type_options(glob), "-e", pattern, name]
                await self._collect(command, folder, b"\n", take, found)
            else:
                options = ["--no-index", "--no-color", "--column", "--no-full-name", "-nzIP"]
                if name == ".":
                    scope = ["--exclude-standard", "--", *(f":(glob)**/{n}" for n in (glob.names if glob else ()))]
                else:
                    scope = ["--", f":(literal){target.name}"]
                async with self._git(folder) as git:
                    command = [*git, "grep", *options, "-e", f"(*ANYCRLF){pattern}", *scope]
                    await self._collect(command, folder, b"\n", take, found)
        return found

    def _program(self, name: str) -> str | None:
        """Searches run unasked and unconfined, so a program inside the project will not do."""
        folders = [Path(folder) for folder in self.environment.get("PATH", os.defpath).split(os.pathsep)]
        project = Path(os.path.realpath(self.project))
        for program in filter(None, (shutil.which(name, path=f) for f in folders if f.is_absolute())):
            if project == project.parent or not Path(os.path.realpath(program)).is_relative_to(project):
                return program
        return None

    @asynccontextmanager
    async def _git(self, folder: Path) -> AsyncIterator[list[str]]:
        """A git command on an empty repository: it works anywhere, and runs nothing that a project sets."""
        if not (program := self._program("git")):
            raise SearchError("Searching needs `rg` or `git` on PATH. Install one of them")
        root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
        with tempfile.TemporaryDirectory(prefix="noircode-search-") as empty:
            for name in ("objects", "refs", "info"):
                Path(empty, name).mkdir()
            Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
            if (excludes := root / ".git/info/exclude").is_file():
                Path(empty, "info/exclude").symlink_to(excludes)
            git = [program, "-c", "core.fsmonitor=", f"--git-dir={empty}"]
            ignored: Found[bytes] = Found([])
            if root != folder:  # a folder that is asked for by name is searched even if it is ignored
                command = [*git, f"--work-tree={root}", "check-ignore", "--no-index", str(folder)]
                await self._collect(command, folder, b"\n", bytes, ignored)
            yield [*git, f"--work-tree={folder if ignored.items else root}"]

    @asynccontextmanager
    async def _bounded[T](self, found: Found[T]) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.seconds):
                yield
        except TimeoutError:
            found.complete = False

    async def _collect[T](
        self, command: list[str], folder: Path, end: bytes, take: Callable[[bytes], T | None], found: Found[T]
    ) -> None:
        passed = {name: value for name, value in self.environment.items() if name in _PASSED}
        with tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                *command, cwd=folder, env=passed, stdin=DEVNULL, stdout=PIPE, stderr=errors
            )
            assert process.stdout
            try:
                rest = b""
                while chunk := await process.stdout.read(1 << 16):
                    *records, rest = (rest + chunk).split(end)
                    rest = rest[:_RECORD_BYTES]
                    found.items += filter(None, (take(record[:_RECORD_BYTES]) for record in records))
                    if len(found.items) > self.limit:
                        found.items[self.limit :], found.complete = [], False
                        return
                await process.wait()
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.kill(process.pid, signal.SIGKILL)
                await process.communicate()
            errors.seek(0)
            if process.returncode not in (0, 1) and not found.items and (said := errors.read(1000).strip()):
                raise SearchError(said.decode(errors="replace"))


def _type_options(glob: Glob | None) -> list[str]:
    """Narrow by file type, since `--glob` would override ignore rules."""
    names = glob.names if glob else []
    return [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"] if names else []
