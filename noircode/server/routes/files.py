"""Find files for `@` mentions."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from noircode.agent.errors import Invalid
from noircode.config.paths import project_root
from noircode.server.routing import Routes
from noircode.server.state import App
from noircode.tools.arguments import reason
from noircode.workspace.finder import Finder
from noircode.workspace.search import Searcher

routes = Routes()
_finder = Finder()


class FindQuery(TypedDict, total=False):
    query: Annotated[str, Field(max_length=300)]
    type: Literal["file", "directory"]
    limit: Annotated[int, Field(ge=1, le=1000)]


class FileEntry(TypedDict):
    path: str  # from the location; a folder's ends with a slash
    type: Literal["file", "directory"]


@routes.get("/api/fs/find")
async def find_files(app: App, location: Path, query: FindQuery) -> list[FileEntry]:
    """Files and folders whose paths hold the query's letters in order, best first. Skips ignored ones."""
    searcher = Searcher(app.coder.environments.at(location), project_root(location))
    try:
        listing = await _finder.listing(location, searcher)
    except (OSError, ValueError) as error:
        raise Invalid(f"{location} cannot be listed. {reason(error)}") from None
    entries: Iterator[FileEntry] = (
        {"path": path, "type": "directory" if path.endswith("/") else "file"}
        for path in listing.search(query.get("query", ""))
    )
    wanted = (entry for entry in entries if query.get("type") in (None, entry["type"]))
    return list(islice(wanted, query.get("limit", 50)))
