"""What an interface shows of the folder that it is open in."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from noircode.client.api import Client
from noircode.client.errors import ApiError
from noircode.config.paths import project_root

if TYPE_CHECKING:
    from noircode.protocol.messages import Json


class Place(NamedTuple):
    agent: str = ""  # the default one
    model: Json | None = None  # the default one, as `/api/model` lists it
    trusted: bool = True
    warnings: tuple[str, ...] = ()


def describe_place(client: Client, directory: str | None = None) -> Place:
    """Faults in the settings become warnings, so that the interface opens and says what to fix."""
    place, query = Place(), {"location[directory]": directory or str(client.directory)}
    try:
        found = client.get("/api/location", query)
        place = Place(found["agent"], None, found["trusted"], tuple(filter(None, [client.warning, *found["warnings"]])))
        return place._replace(model=client.get("/api/model/default", query))
    except ApiError as error:
        return place._replace(warnings=(*place.warnings, str(error)))


def branch_of(directory: Path) -> str:
    """Read from HEAD, which costs no process and runs nothing that a repository configures."""
    git = project_root(directory) / ".git"
    with suppress(OSError, ValueError):
        if git.is_file():
            git = git.parent / git.read_text().removeprefix("gitdir:").strip()
        head = (git / "HEAD").read_text().strip()
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:8]
    return ""


def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else str(path)
