"""What the model is told about where it works: the agent's prompt, the config's instructions and AGENTS.md."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from noircode.agent import prompts
from noircode.agent.agents import AgentDefinition
from noircode.config.cached import Cached, Watched
from noircode.config.paths import config_folder, folders_between
from noircode.config.section import ConfigError
from noircode.protocol.transcript import calls_of
from noircode.runtime.turn import Turn
from noircode.tools.scope import Scope
from noircode.workspace.text import BinaryError, decode

NAMES = ("agents.md", "claude.md")  # in any letter case; the first that is there counts
MAX_BYTES = 256_000
MAX_IMPORTS = 20
_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<![^\s(*])@(\S{1,300}\.md)\b", re.DOTALL | re.IGNORECASE)  # not in code


def instruction_sections(turn: Turn, scope: Scope, agent: AgentDefinition) -> dict[str, str]:
    sections = {
        "basics": prompts.BASE,
        "mode": agent.prompt,
        "place": _place(scope),
        "date": f"Today: {date.today()}",
    }
    entries = scope.config.instructions
    sections["instructions"] = "\n\n".join(entry for entry in entries if not os.path.isabs(entry))
    own = _file_in(config_folder()) or _file_in(Path.home() / ".claude")
    files = [*filter(None, [own]), *(Path(entry) for entry in entries if os.path.isabs(entry))]
    for file in (*files, *_project_files(turn, scope)):
        for path in _with_imports(file, scope, trusted=file == own):
            if text := _text_of(path):
                sections[str(path)] = f"Instructions from {path}:\n{text}"
    return sections


def _with_imports(file: Path, scope: Scope, trusted: bool) -> list[Path]:
    """In a CLAUDE.md, `@name.md` brings that file in."""
    found = [file]
    for path in found if file.name.lower() == "claude.md" else ():
        for name in filter(None, _IMPORT.findall(_text_of(path))):
            target = Path(os.path.normpath(path.parent / os.path.expanduser(name))) if name.isprintable() else file
            if target not in found and len(found) <= MAX_IMPORTS and os.path.isfile(target):
                found += [target] * (target.stat().st_size <= MAX_BYTES and (trusted or _stays_inside(target, scope)))
    return found


def _place(scope: Scope) -> str:
    sandbox = "sandboxed" if scope.guard.sandboxed else "not sandboxed"
    root = "" if scope.project == scope.location else f", in the repository {scope.project}"
    return f"Working folder: {scope.location}{root}. System: {os.uname().sysname}. Commands are {sandbox}."


def _project_files(turn: Turn, scope: Scope) -> Iterator[Path]:
    for folder in dict.fromkeys((*folders_between(scope.project, scope.location), *_reached(turn, scope))):
        # A stranger's AGENTS.md may be a link to a secret.
        if (path := _file_in(folder)) and (not path.is_symlink() or _stays_inside(path, scope)):
            yield path


def _stays_inside(path: Path, scope: Scope) -> bool:
    inside = Path(os.path.realpath(path)).is_relative_to(scope.project)
    return inside and scope.guard.read_effect(path) == "allow"


def _reached(turn: Turn, scope: Scope) -> list[Path]:
    """The subfolders with instructions that work has reached. The session remembers them."""
    known = turn.session["metadata"].get("folders", [])
    inside = (path for path in _touched(turn, scope) if path.is_relative_to(scope.project))
    above = (folder for path in inside for folder in folders_between(scope.project, path)[1:])
    if new := [str(folder) for folder in dict.fromkeys(above) if str(folder) not in known and _file_in(folder)]:
        known = known + new
        turn.emit("session.metadata.updated", metadata={"folders": known})
    return [Path(folder) for folder in known]


def _touched(turn: Turn, scope: Scope) -> Iterator[Path]:
    step = next((message for message in reversed(turn.messages) if message["type"] == "assistant"), None)
    for call in calls_of(step) if step else ():
        if (state := call["state"])["status"] == "completed":
            changed = state["metadata"].get("files", []) if call["name"] == "patch" else []
            for name in (state["input"].get("path"), state["input"].get("workdir"), *(f["file"] for f in changed)):
                if isinstance(name, str) and "\0" not in name:
                    yield Path(os.path.realpath(scope.resolve(name)))


@Cached
def _file_in(folder: Path, watched: Watched) -> Path | None:
    watched.add(folder)
    with suppress(OSError):
        found = {name.lower(): name for name in sorted(os.listdir(folder), reverse=True) if name.lower() in NAMES}
        return next((folder / found[name] for name in NAMES if name in found), None)
    return None


@Cached
def _text_of(path: Path, watched: Watched) -> str:
    if not (watched.add(path) and path.is_file()):
        return ""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_BYTES // 1000} kB, too much to send with every request.")
        return decode(path.read_bytes()).text.strip()
    except BinaryError:
        raise ConfigError(f"{path} is not text. Save it as UTF-8, or remove it.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
