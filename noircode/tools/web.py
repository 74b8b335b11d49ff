"""The `web` tool."""

import ssl
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Self

from pydantic import Field, model_validator

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import Tool, ToolResult, tool
from noircode.tools.arguments import Arguments, Name
from noircode.tools.scope import Context, Scope
lazy from noircode.tools import web_fetch, web_search, web_text

# For a URL and an environment: the proxy, if any, and whom to trust. It may block.
Route = Callable[[str, Mapping[str, str]], tuple[str | None, ssl.SSLContext]]

PAGE_BYTES = 30_000
REMEMBERED = 4  # long pages, so that their parts fit together


class WebInput(Arguments):
    url: Name | None = None
    query: Name | None = None
    offset: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if bool(self.url and self.url.strip()) == bool(self.query and self.query.strip()):
            raise ValueError("give either url or query")
        return self


def web_tool(route: Route) -> Tool[WebInput, Scope]:
    pages: OrderedDict[tuple[str, str], tuple[str, str]] = OrderedDict()

    async def check(input: WebInput, context: Context) -> None:
        if input.url and input.url.strip():
            web_fetch.permit_name(web_fetch.parse_url(input.url), context)
        else:
            web_search.permit(input.query or "", context)

    @tool(retry="safe", check=check)
    async def web(input: WebInput, context: Context) -> ToolResult:
        """Fetch a url as Markdown, or search for a query."""
        if not (input.url and input.url.strip()):
            return await web_search.search(input.query or "", context, route)
        key, offset = (context.deps.session_id, input.url), input.offset or 0
        if not (offset and key in pages):
            content = await web_text.present(reply := await web_fetch.fetch(input.url, context, route))
            if isinstance(content, ToolResult):
                return content
            pages.pop(key, None)
            pages[key] = str(reply.url), context.deps.guard.mask(content)
            while len(pages) > REMEMBERED:
                pages.popitem(last=False)
        return _page(*pages[key], offset, min(PAGE_BYTES, context.turn.limits.tool_result_bytes * 4 // 5))

    return web


def _page(url: str, text: str, offset: int, budget: int) -> ToolResult:
    if offset and offset >= len(text):
        raise ToolError(f"The page has only {len(text)} characters.")
    part = text[offset : offset + budget].encode(errors="replace")[:budget].decode(errors="ignore")
    if offset + len(part) < len(text) and (line_end := part.rfind("\n")) > len(part) // 2:
        part = part[: line_end + 1]
    end = offset + len(part)
    more = f"\n[Characters {offset} to {end} of {len(text)}. Go on with offset={end}.]" if end < len(text) else ""
    return ToolResult(f"{url}\n\n{part or '(the page has no text)'}{more}", {"url": url, "characters": len(text)})
