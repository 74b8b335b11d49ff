"""The methods that an editor calls."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from noircode import __version__
from noircode.acp.editor import Editor
from noircode.acp.menus import load_menus
from noircode.acp.prompts import Block
from noircode.acp.session import EditorSession
from noircode.client.api import Client, session_path
from noircode.client.errors import ApiError, ClientError
from noircode.client.sessions import Choice
from noircode.client.threads import in_thread
from noircode.protocol.ids import new_id
from noircode.protocol.messages import Json

INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002
McpServers = Sequence[schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio] | None


async def serve(choice: Choice) -> None:
    """Until the editor closes standard input."""
    reader, writer = await acp.stdio_streams()
    agent = EditorAgent(choice, editor_has_quit=reader.at_eof)
    try:
        await acp.run_agent(cast(acp.Agent, agent), writer, reader, observers=[agent.observe])
    finally:
        agent.close()


def explained[**P, T](method: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """Editors show an error's message, so that is where the cause goes."""

    @functools.wraps(method)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await method(*args, **kwargs)
        except ClientError as error:
            missing = isinstance(error, ApiError) and error.status == 404
            raise RequestError(
                NOT_FOUND if missing else INVALID_PARAMS if error.usage else INTERNAL_ERROR, str(error)
            ) from None

    return wrapper


class EditorAgent:
    """The part of `acp.Agent` that NoirCode offers. The SDK answers the rest with "method not found"."""

    def __init__(self, choice: Choice, editor_has_quit: Callable[[], bool]) -> None:
        self._choice, self._editor_has_quit = choice, editor_has_quit
        self._abilities = schema.ClientCapabilities()
        self._sessions: dict[str, EditorSession] = {}
        self._greetings: dict[str, Callable[[], None]] = {}

    def on_connect(self, connection: acp.Client) -> None:
        self._connection = connection

    def observe(self, event: StreamEvent) -> None:
        """An editor drops updates to a new session until it has the reply that names it."""
        result = event.message.get("result") if event.direction == StreamDirection.OUTGOING else None
        if result and (greet := self._greetings.pop(result.get("sessionId"), None)):
            greet()

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._abilities = client_capabilities or self._abilities
        sessions = schema.SessionCapabilities(
            list=schema.SessionListCapabilities(),
            resume=schema.SessionResumeCapabilities(),
            close=schema.SessionCloseCapabilities(),
        )
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="noircode", title="NoirCode", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                session_capabilities=sessions,
            ),
        )

    @explained
    async def new_session(self, cwd: str, mcp_servers: McpServers = None, **_: Any) -> schema.NewSessionResponse:
        session, greet = await self._prepare(id := new_id("ses"), _folder(cwd), mcp_servers)
        session.begin(self._choice)
        self._keep(session)
        self._greetings[id] = greet
        return schema.NewSessionResponse(session_id=id, **_settings(session))

    @explained
    async def load_session(
        self, session_id: str, mcp_servers: McpServers = None, **_: Any
    ) -> schema.LoadSessionResponse:
        return schema.LoadSessionResponse(**await self._reopen(session_id, mcp_servers, replay=True))

    @explained
    async def resume_session(
        self, session_id: str, mcp_servers: McpServers = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        return schema.ResumeSessionResponse(**await self._reopen(session_id, mcp_servers, replay=False))

    @explained
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        query = {"directory": cwd and _folder(cwd), "cursor": cursor, "parentID": "null"}
        page = await in_thread(Client().request, "GET", "/api/session", None, query)
        sessions = [
            schema.SessionInfo(
                session_id=session["id"],
                cwd=cwd or session["location"]["directory"],
                title=session.get("title"),
                updated_at=datetime.fromtimestamp(session["time"]["updated"] / 1000, UTC).isoformat(),
            )
            for session in page["data"]
        ]
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=page["cursor"]["next"])

    @explained
    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        await self._session(session_id).finish()
        self._sessions.pop(session_id, None)
        return schema.CloseSessionResponse()

    @explained
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        await self._session(session_id).choose("mode", mode_id)
        return schema.SetSessionModeResponse()

    @explained
    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._session(session_id)
        await session.choose(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(config_options=session.options())

    @explained
    async def prompt(self, session_id: str, prompt: Sequence[Block], **_: Any) -> schema.PromptResponse:
        session = self._session(session_id)
        turn = asyncio.create_task(session.prompt(prompt))
        try:
            return schema.PromptResponse(stop_reason=await asyncio.shield(turn))
        except asyncio.CancelledError:
            if not self._editor_has_quit():  # It withdrew the request. Quitting leaves the turn running.
                await session.cancel()
            raise

    async def cancel(self, session_id: str, **_: Any) -> None:
        await asyncio.sleep(0)  # A prompt that came in the same read has yet to start.
        if session := self._sessions.get(session_id):
            try:
                await session.cancel()
            except ClientError as error:
                session.editor.note(str(error), "error")

    def _session(self, id: str) -> EditorSession:
        if id not in self._sessions or self._sessions[id].editor.closed:
            raise RequestError(NOT_FOUND, f"The session {id} is not open. Load it, or start a new one.")
        return self._sessions[id]

    def _keep(self, session: EditorSession) -> None:
        if earlier := self._sessions.get(session.editor.session_id):
            earlier.close()
        self._sessions[session.editor.session_id] = session
        session.editor.open()

    async def _prepare(self, id: str, directory: Path, servers: McpServers) -> tuple[EditorSession, Callable[[], None]]:
        """The session, and what sends its commands and warnings."""
        client, editor = Client(directory), Editor(self._connection, self._abilities, id)
        menus = await in_thread(load_menus, client)
        warnings = [*menus.warnings, *await in_thread(_unused_servers, client, servers)]

        def greet() -> None:
            editor.send(menus.command_list())
            for warning in warnings:
                editor.note(warning, "warning")

        return EditorSession(editor, client, menus, self._choice.auto), greet

    async def _reopen(self, id: str, servers: McpServers, replay: bool) -> Json:
        """A session stays in its own folder, wherever the editor is."""
        stored = await in_thread(Client().get, session_path(id))
        session, greet = await self._prepare(id, Path(stored["location"]["directory"]), servers)
        self._keep(session)
        try:
            await session.load(replay)
        except BaseException:
            session.close()
            raise
        greet()
        return _settings(session)


def _settings(session: EditorSession) -> Json:
    return {"modes": session.menus.modes(session.agent), "config_options": session.options()}


def _folder(cwd: str) -> Path:
    if not Path(cwd).is_absolute():
        raise ClientError(f"The editor must give its folder as an absolute path, not {cwd!r}.")
    return Path(cwd)


def _unused_servers(client: Client, offered: McpServers) -> list[str]:
    """A session outlives the editor and has the same tools in every client, so only the settings name servers."""
    names = {server.name for server in offered or ()}
    if names and (names := names - {server["name"] for server in client.get("/api/mcp", client.location)}):
        return [f"The editor's MCP servers are not used: {', '.join(sorted(names))}. Add them with `noircode mcp add`."]
    return []
