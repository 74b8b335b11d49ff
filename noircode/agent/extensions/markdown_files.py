"""Find the Markdown files that define skills, agents and commands."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from noircode.agent.extensions.front_matter import Page, parse
from noircode.config.cached import Watched
from noircode.config.load import Settings
from noircode.config.paths import config_folder, project_root
from noircode.permissions.paths import PathPolicy
from noircode.permissions.rulebook import Rulebook
from noircode.permissions.rules import strictest
from noircode.protocol.text import printable
from noircode.tools.arguments import reason
from noircode.workspace.files import read_file, real_path
from noircode.workspace.text import decode

MAX_FILE_BYTES = 2**20
MAX_TOTAL_BYTES = 32 * 2**20
MAX_ENTRIES = 2000  # looked at below one folder
MAX_DEPTH = 4
SHARED_FOLDERS = (".claude", ".agents")


@dataclass(frozen=True)
class MarkdownFile:
    path: Path
    name: str  # as its path suggests
    page: Page
    own: bool  # the user's, not a project's


class MarkdownFiles:
    """One pass over the files that apply in a folder: the user's, then the project's from its root down."""

    def __init__(self, location: Path, settings: Settings, watched: Watched) -> None:
        self.settings, self.watched, self.project = settings, watched, project_root(location)
        self.warnings: list[str] = []
        self._bytes = 0
        home = Path.home()
        own = [*(home / name for name in SHARED_FOLDERS), config_folder()]
        folders = [folder for folder in (location, *location.parents) if folder.is_relative_to(self.project)]
        bases = [folder / name for folder in reversed(folders) for name in (*SHARED_FOLDERS, ".noircode")]
        self._bases = {base: base in own for base in (*own, *bases) if watched.add(base)}
        self._policy = PathPolicy(Rulebook.gather(settings, self.project), self.project, home)

    def load[T](self, kind: str, build: Callable[[MarkdownFile], T]) -> Iterator[T]:
        """`build` raises `ValueError` for a file that is to be named and skipped."""
        for base, own in self._bases.items():
            for path in self._walk(base / kind, skills=kind == "skills"):
                nested = ":".join(path.relative_to(base / kind).with_suffix("").parts)
                name = {"skills": path.parent.name, "commands": nested}.get(kind, path.stem)
                try:
                    yield build(MarkdownFile(path, name, self._read(path, own), own))
                except (OSError, ValueError) as error:
                    self.warn(path, f"is skipped: {reason(error)}")

    def warn(self, path: Path, problem: str) -> None:
        self.warnings.append(printable(f"{path} {problem}"))

    def _walk(self, root: Path, skills: bool) -> Iterator[Path]:
        pending, seen, left = [(root, 0)], set[Path](), MAX_ENTRIES
        while pending:
            folder, depth = pending.pop(0)
            if not self.watched.add(folder) or (real := real_path(folder)) in seen:
                continue
            seen.add(real)
            try:
                names = sorted(name for name in os.listdir(folder) if name[0] != "." and name != "node_modules")
            except OSError as error:
                self.warn(folder, f"is skipped: {reason(error)}")
                continue
            if skills and (main := next((name for name in names if name.lower() == "skill.md"), None)):
                yield folder / main
                continue
            if (left := left - len(names)) < 0:
                self.warn(root, f"holds more than {MAX_ENTRIES} entries; the rest are skipped.")
                return
            for name in names:
                if os.path.isdir(folder / name):
                    pending += [(folder / name, depth + 1)] if depth < MAX_DEPTH else []
                elif not skills and name.lower().endswith(".md") and name.lower() != "readme.md":
                    yield folder / name

    def _read(self, path: Path, own: bool) -> Page:
        self.watched.add(path)
        if (real := real_path(path)) != path:
            # The user's own files are often links into a dotfiles repository.
            verdict = strictest(self._policy.judge("read", path))
            permitted = verdict.effect == "allow" or (own and verdict.effect == "ask" and not verdict.firm)
            if not permitted:
                raise ValueError(verdict.reason)
            if real.suffix.lower() != ".md":
                raise ValueError(f"it leads to {real}, which is not Markdown")
        if self._bytes > MAX_TOTAL_BYTES:
            raise ValueError(f"the files before it come to more than {MAX_TOTAL_BYTES >> 20} MB")
        if (data := read_file(path, MAX_FILE_BYTES)) is None:
            raise ValueError("it leads nowhere")
        self._bytes += len(data)
        return parse(decode(data).text)


def plain_name(name: str) -> str:
    """One word, so that it can be typed after `/` or `--agent`."""
    name = "-".join(printable(name).split())
    if not 0 < len(name) <= 100:
        raise ValueError("its name should have 1 to 100 characters")
    return name
