"""What applies in a folder."""

from pathlib import Path
from typing import TypedDict

from noircode.config.paths import project_root
from noircode.server.routing import Routes
from noircode.server.state import App

routes = Routes()


class LocationInfo(TypedDict):
    directory: str
    project: str
    agent: str
    trusted: bool
    warnings: list[str]


class AgentInfo(TypedDict):
    id: str
    name: str
    description: str
    mode: str


@routes.get("/api/location")
async def describe_location(app: App, location: Path) -> LocationInfo:
    """The folder's project and default agent, and what is wrong or switched off in its settings."""
    settings = (await app.coder.extensions.setup(location)).settings
    return {
        "directory": str(location),
        "project": str(project_root(location)),
        "agent": settings.config.agent,
        "trusted": settings.trusted,
        "warnings": list(settings.warnings),
    }


@routes.get("/api/agent")
async def list_agents(app: App, location: Path) -> list[AgentInfo]:
    agents = (await app.coder.extensions.setup(location)).agents.values()
    return [{"id": a.name, "name": a.name, "description": a.description, "mode": a.mode} for a in agents]
