"""Review, grant and revoke trust in a project."""

from pathlib import Path
from typing import TypedDict

from noircode.agent.errors import Conflict
from noircode.config import trust
from noircode.config.load import load_settings
from noircode.config.paths import project_root
from noircode.server.routing import Routes

routes = Routes()


class TrustItem(TypedDict):
    file: str
    key: str
    detail: str  # what would run or change
    accepted: bool  # it is as it was when trust was last given


class Trust(TypedDict):
    project: str
    trusted: bool  # also when there is nothing to trust
    fingerprint: str
    items: list[TrustItem]


class Grant(TypedDict):
    fingerprint: str


@routes.get("/api/trust")
async def review_trust(location: Path) -> Trust:
    """What the project's settings would run, redirect, spend or loosen in this folder."""
    settings, project = load_settings(location), project_root(location)
    accepted = trust.accepted(project)
    return {
        "project": str(project),
        "trusted": settings.trusted,
        "fingerprint": trust.fingerprint(settings.privileges),
        "items": [
            {"file": str(item.file), "key": item.key, "detail": item.detail, "accepted": item.digest in accepted}
            for item in settings.privileges
        ],
    }


@routes.post("/api/trust")
async def grant_trust(location: Path, body: Grant) -> Trust:
    """Trust exactly what was reviewed: the fingerprint is the one from `GET /api/trust`."""
    privileges = load_settings(location).privileges
    if body["fingerprint"] != trust.fingerprint(privileges):
        raise Conflict("The project's settings have changed since they were shown. Review them again.")
    trust.grant(project_root(location), privileges)
    return await review_trust(location)


@routes.delete("/api/trust")
async def revoke_trust(location: Path) -> None:
    trust.revoke(project_root(location))
