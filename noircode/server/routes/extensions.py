"""Skills, slash commands and MCP servers."""

import asyncio
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field

from noircode.agent.attachments import MAX_ATTACHMENTS, load_attachments
from noircode.agent.errors import Invalid, NotFound
from noircode.agent.extensions import Command, Setup, expand
from noircode.config.paths import project_root
from noircode.protocol.messages import Attachment, Json
from noircode.protocol.sessions import InboxItem, Session
from noircode.protocol.summary import blank_session
from noircode.server.fields import Name
from noircode.server.routes.prompts import Sending, send
from noircode.server.routing import Routes
from noircode.server.state import App
from noircode.tools.guard import Guard

routes = Routes()
MAX_ARGUMENT_CHARACTERS = 1_000_000


class SkillInfo(TypedDict):
    id: str
    name: str
    description: str
    autoinvoke: bool  # the model may load it by itself
    path: str
    content: str


@routes.get("/api/skill")
async def list_skills(app: App, location: Path) -> list[SkillInfo]:
    return [
        {
            "id": skill.id,
            "name": skill.id,
            "description": skill.description,
            "autoinvoke": skill.for_model,
            "path": str(skill.path),
            "content": skill.body,
        }
        for skill in (await app.coder.extensions.setup(location)).skills.values()
    ]


class CommandInfo(TypedDict):
    name: str
    description: str
    hint: str  # the arguments that it takes
    source: Literal["command", "skill"]


@routes.get("/api/command")
async def list_commands(app: App, location: Path) -> list[CommandInfo]:
    """Commands that are prompts: `init`, `review`, custom ones, and the skills that can be used so."""
    commands = (await app.coder.extensions.setup(location)).commands.values()
    return [
        {"name": c.name, "description": c.description, "hint": c.hint, "source": "skill" if c.skill else "command"}
        for c in commands
    ]


class CommandBody(Sending):
    name: Name
    text: NotRequired[Annotated[str, Field(max_length=MAX_ARGUMENT_CHARACTERS)]]  # its arguments


@routes.post("/api/session/{sessionID}/command")
async def run_command(app: App, session: Session, body: CommandBody) -> InboxItem:
    """Expand a command or a skill, and submit it as a prompt."""
    location, arguments = Path(session["location"]["directory"]), body.get("text", "")
    setup = await app.coder.extensions.setup(location)
    if (command := setup.commands.get(name := body["name"].removeprefix("/"))) is None:
        raise NotFound(f"There is no command /{name}. There are: {', '.join(setup.commands)}.")
    text, snippets, mentions = expand(command.template, arguments)
    if not text.strip():
        raise Invalid(f"/{name} needs arguments. {command.hint}".strip())
    invoked = {"name": name, "arguments": arguments, "snippets": snippets, "skill": command.skill}
    payload: Json = {"text": await _addressed(text, command, setup, app, session), "metadata": {"command": invoked}}
    guard = await app.coder.guard([session], setup, body.get("environment", {}), body.get("options", {}))
    if files := await _mentioned(mentions, location, guard):
        payload["files"] = files
    return await send(app, session, payload, body)


async def _addressed(text: str, command: Command, setup: Setup, app: App, session: Session) -> str:
    """A command may take a session into planning, but only the user takes it out."""
    agent, current = setup.agents.get(command.agent) or setup.agents.get(command.agent.lower()), session["agent"]
    if agent is None or agent.name == current:
        return text
    if agent.mode != "primary":
        return f"Give this task to the subagent {agent.name}, and report its answer:\n\n{text}"
    if agent.read_only:
        await app.sessions.record(session["id"], "session.agent.selected", agent=agent.name, previous=current)
    return text


async def _mentioned(mentions: list[str], location: Path, guard: Guard) -> list[Attachment]:
    """Only what the model could read unasked. The rest stay names, which it can ask to read."""
    files: list[Attachment] = []
    for name in mentions[:MAX_ATTACHMENTS]:
        path = location / os.path.expanduser(name) if name.isprintable() else None
        if path and os.path.exists(path) and guard.read_effect(path) == "allow":
            with suppress(ValueError):
                files += await load_attachments([{"uri": path.as_uri()}], location, guard)
    return files


class McpStatus(TypedDict):
    status: Literal["connected", "pending", "disabled", "failed", "needs_auth"]
    error: NotRequired[str]


class McpServer(TypedDict):
    name: str
    status: McpStatus
    target: str  # its command or address, as the settings have it
    tools: list[str]


class McpQuery(TypedDict, total=False):
    wait: Annotated[float, Field(ge=0, le=120)]


@routes.get("/api/mcp")
async def list_mcp_servers(app: App, location: Path, query: McpQuery) -> list[McpServer]:
    """Starts the servers. With `wait`, tries failed ones again, and gives all that many seconds to connect."""
    setup, environment = await app.coder.extensions.setup(location), app.coder.environments.at(location)
    nobody, project = blank_session("none", 0), project_root(location)
    nobody.update({"location": {"directory": str(location)}, "project": str(project)})
    passed = (await app.coder.guard([nobody], setup, environment, {})).environment
    connections = {c.name: c for c in app.coder.extensions.mcp.connections(location, project, environment, passed)}
    if seconds := query.get("wait"):
        for connection in connections.values():
            connection.start()
        await asyncio.gather(*(connection.wait(seconds) for connection in connections.values()))
    servers: list[McpServer] = []
    for name, settings in setup.settings.config.mcp.items():
        found = connections.get(name)
        status: McpStatus = {"status": found.status if found else "disabled"}
        if found and found.status in ("failed", "needs_auth"):
            status["error"] = found.error
        target = settings.url or shlex.join(settings.command or ())
        servers.append({"name": name, "status": status, "target": target, "tools": list(found.tools if found else ())})
    return servers
