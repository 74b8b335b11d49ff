"""Speak to one server through the SDK."""

import asyncio
import base64
import json
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx2
import jsonschema
from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from noircode import __version__
from noircode.protocol.messages import FileContent, Json
from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult
from noircode.tools.mcp.oauth import user_auth
from noircode.tools.mcp.remote import Lost, RemoteTool
from noircode.tools.mcp.stdio import Child, stdio_transport
from noircode.tools.mcp.target import Target
from noircode.tools.web import Route
from noircode.workspace.pages import as_image
from noircode.workspace.watcher import Watcher

logger = logging.getLogger(__name__)
MAX_TOOLS = 5000
MAX_PAGES = 500
MAX_IMAGES = 8


class Link:
    """An open connection. `ended` is set when a server's process goes."""

    def __init__(self, client: Client, target: Target, child: Child | None) -> None:
        self._client, self._target, self._child = client, target, child
        self.ended = child.exited if child else asyncio.Event()
        self.instructions = client.instructions or ""

    async def tools(self) -> list[RemoteTool]:
        found: list[types.Tool] = []
        cursor = None
        for _ in range(MAX_PAGES if self._client.server_capabilities.tools else 0):
            page = await self._client.list_tools(cursor=cursor)
            found += page.tools
            if not (cursor := page.next_cursor) or len(found) >= MAX_TOOLS:
                break
        return [_remote(tool) for tool in found[:MAX_TOOLS]]

    async def follow_changes(self, changed: Callable[[], None]) -> None:
        """Since protocol 2026-07-28 a server tells of changes only when asked to."""
        if (tools := self._client.server_capabilities.tools) and tools.list_changed:
            with suppress(Exception):  # An older one refuses, and tells unasked.
                async with self._client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        changed()

    def last_words(self) -> Lost:
        return _lost(Exception("It exited"), self._target, self._child)

    async def call(self, name: str, arguments: Json) -> ToolResult:
        seconds = self._target.timeout_ms / 1000
        try:
            return _result(await self._client.call_tool(name, arguments, read_timeout_seconds=seconds))
        except RequestTimeoutError:
            raise ToolError(f"No answer came within {seconds:g} s (timeout_ms). The call may have run.") from None
        except SessionNotFoundError:
            raise Lost("It forgot the session.", refused=True) from None
        except (ConnectionClosedError, AuthorizationRequiredError) as error:
            raise _lost(error, self._target, self._child) from None
        except ToolError:
            raise
        except Exception as error:
            raise ToolError(self._target.masked(str(error))) from None


@asynccontextmanager
async def connect(target: Target, watcher: Watcher, route: Route, changed: Callable[[], None]) -> AsyncIterator[Link]:
    """Raises `Lost`."""

    async def on_message(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            changed()

    # The handshake comes first, since older servers hang or crash on the SDK's probe for the newest protocol.
    for mode in ("legacy", "auto"):
        child, link = Child() if target.command else None, None
        try:
            async with AsyncExitStack() as stack:
                client = Client(
                    stdio_transport(target, child, watcher) if child else await _http_transport(target, route, stack),
                    client_info=types.Implementation(name="noircode", version=__version__),
                    message_handler=on_message,
                    middleware=[_without_broken_tools],
                    mode=mode,
                    validate_tool_results=False,
                )
                yield (link := Link(await stack.enter_async_context(client), target, child))
                return
        except Exception as error:
            cause = _first(error)
            refused = isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError)
            if link or mode == "auto" or not refused:
                raise _lost(cause, target, child) from None


async def _http_transport(target: Target, route: Route, stack: AsyncExitStack) -> Any:
    proxy, tls = await asyncio.to_thread(route, target.url, target.variables)
    new_client = partial(httpx2.AsyncClient, proxy=proxy, verify=tls, trust_env=False)
    headers = dict(target.headers)
    auth = None if "authorization" in map(str.lower, headers) else user_auth(target.url, new_client=new_client)
    if urlsplit(target.url).path.rstrip("/").endswith("/sse"):
        return sse_client(target.url, headers, 30, 86_400, httpx_client_factory=new_client, auth=auth)
    http = await stack.enter_async_context(
        new_client(headers=headers, auth=auth, timeout=httpx2.Timeout(30, read=None))
    )
    return streamable_http_client(target.url, http_client=http, keep_open_on_network_error=True)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _lost(error: BaseException, target: Target, child: Child | None) -> Lost:
    if isinstance(error, AuthorizationRequiredError):
        return Lost("It wants you to sign in.", needs_auth=True)
    if isinstance(error, OSError) and error.filename:
        return Lost(target.masked(f"{error.filename} cannot be started: {error.strerror}."))
    if str(error).startswith("Failed to parse"):  # the SDK goes on to list every field that it missed
        return Lost("It does not answer as an MCP server does. Check its url.")
    cause = f"{error}: {error.__cause__}" if isinstance(error, ConnectionClosedError) and error.__cause__ else error
    said = child.complaints.decode(errors="replace").strip() if child else ""
    message = f"{str(cause).rstrip('.')[:500] or type(error).__name__}."
    return Lost(target.masked(f"{message} It said: {said}" if said else message))


async def _without_broken_tools(message: Any, call_next: Any) -> Any:
    """The SDK rejects a whole list for one bad entry."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    kept = []
    for entry in result["tools"]:
        try:
            tool = {key: entry[key] for key in ("name", "description", "annotations") if entry.get(key)}
            tool["inputSchema"] = {**(entry.get("inputSchema") or {}), "type": "object"}
            types.Tool.model_validate(tool)
            kept.append(tool)
        except AttributeError, TypeError, ValueError:
            logger.warning("An MCP server lists a tool that cannot be used: %.200r", entry)
    return {**result, "tools": kept}


def _remote(tool: types.Tool) -> RemoteTool:
    schema = {key: value for key, value in tool.input_schema.items() if key != "$schema"}
    read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return RemoteTool(tool.name, (tool.description or "")[:4000], schema, read_only)


def is_portable(schema: Json) -> bool:
    """A provider rejects a whole request for one schema that it cannot read."""

    def complete(part: object) -> bool:
        if isinstance(part, dict):
            return (part.get("type") != "array" or "items" in part) and all(map(complete, part.values()))
        return not isinstance(part, list) or all(map(complete, part))

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
        return complete(schema)
    except jsonschema.SchemaError, RecursionError:
        return False


def _result(result: types.CallToolResult) -> ToolResult:
    texts: list[str] = []
    files: list[FileContent] = []
    for block in result.content:
        match block:
            case types.TextContent():
                texts.append(block.text)
            case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
                texts.append(f"{resource.uri}\n{resource.text}")
            case types.ResourceLink():
                texts.append(f"[{block.name}]({block.uri}) {block.description or ''}")
            case types.ImageContent() if len(files) < MAX_IMAGES and (image := _image(block.data)):
                files.append(image)
            case _:
                texts.append(f"[{block.type} content that cannot be shown was left out]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    if result.is_error:
        raise ToolError("\n".join(texts) or "The tool failed and did not say why.")
    return ToolResult("\n".join(texts) or "The image is attached." * bool(files), files=files)


def _image(data: str) -> FileContent | None:
    with suppress(ValueError):
        if image := as_image(base64.b64decode(data)):
            return image.as_content()
    return None
