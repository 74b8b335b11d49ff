"""The user's own commands, and a session's background jobs."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import Field

from noircode.agent.errors import Invalid, NotFound
from noircode.protocol.sessions import Session
from noircode.server.fields import MessageId
from noircode.server.routing import Routes
from noircode.server.state import App
from noircode.tools.job import Job, ShellInfo, ShellOutput

routes = Routes()


class ShellBody(TypedDict):
    command: Annotated[str, Field(max_length=100_000)]
    id: NotRequired[MessageId]
    environment: NotRequired[dict[str, str]]


@routes.post("/api/session/{sessionID}/shell")
async def run_command(app: App, session: Session, body: ShellBody) -> None:
    """Run a command for the user, unconfined, once any running turn ends. The model sees its output."""
    if not body["command"].strip() or "\0" in body["command"]:
        raise Invalid("The command must not be empty or hold a NUL character.")
    payload = {"command": body["command"]}
    await app.sessions.submit(session, "shell", payload, id=body.get("id"), environment=body.get("environment"))


@routes.get("/api/session/{sessionID}/job")
async def list_jobs(app: App, session: Session) -> list[ShellInfo]:
    """The commands of a session and its subagents that outlived their call: running, or lately ended."""
    return [job.info() for job in await _jobs(app, session)]


class OutputQuery(TypedDict, total=False):
    cursor: Annotated[int, Field(ge=0)]


@routes.get("/api/session/{sessionID}/job/{shellID}/output")
async def job_output(app: App, session: Session, shellID: str, query: OutputQuery) -> ShellOutput:
    """Pass the `cursor` of the last reply to get only what is new."""
    return (await _job(app, session, shellID)).page(query.get("cursor", 0))


@routes.delete("/api/session/{sessionID}/job/{shellID}")
async def stop_job(app: App, session: Session, shellID: str) -> None:
    """Returns once its processes have ended."""
    await (await _job(app, session, shellID)).stop()


async def _jobs(app: App, session: Session) -> list[Job]:
    family = await app.catalog.family(session["id"])
    return [job for member in family for job in app.coder.shells.jobs(member)]


async def _job(app: App, session: Session, id: str) -> Job:
    for job in await _jobs(app, session):
        if job.id == id:
            return job
    raise NotFound(f"This session has no job {id}. Jobs end when the server does.")
