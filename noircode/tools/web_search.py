"""Search through SearXNG or Brave."""

import asyncio
import html
import json
import re

import httpx

from noircode.config.paths import config_file
from noircode.config.schema import WebSettings
from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult
from noircode.tools.scope import Context
from noircode.tools.web import Route
from noircode.tools.web_fetch import get, host_of, parse_url

BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
BRAVE_KEY = "BRAVE_API_KEY"
MAX_RESULTS = 10


def _endpoint(settings: WebSettings) -> httpx.URL:
    if settings.search == "brave":
        return parse_url(settings.url or BRAVE_URL)
    if not (settings.search and settings.url):
        advice = f'search = "searxng" and its url, or search = "brave", under [web] in {config_file()}'
        raise ToolError(f"No search service is set up, so fetch a url instead. The user can set {advice}.")
    url = parse_url(settings.url)
    return url.copy_with(path=f"{url.path.rstrip('/').removesuffix('/search')}/search")


def permit(query: str, context: Context) -> None:
    """The user chose this address, so it may be a private one."""
    context.deps.guard.permit(context, "web", host_of(_endpoint(context.deps.config.web)), {"query": query})


async def search(query: str, context: Context, route: Route) -> ToolResult:
    settings, environment = context.deps.config.web, context.deps.environment
    brave, headers = settings.search == "brave", {"Accept": "application/json"}
    if variable := settings.api_key_env or (brave and BRAVE_KEY):
        key = environment.get(variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ToolError(f"Search needs a key in the variable {variable}, which holds none.")
        headers |= {"X-Subscription-Token": key} if brave else {"Authorization": f"Bearer {key}"}
    url = _endpoint(settings).copy_merge_params({"q": query} | ({} if brave else {"format": "json"}))
    reply = await get(url, headers, *await asyncio.to_thread(route, str(url), environment))
    if not reply.head.is_success:
        advice = "Check its key and url." if brave else "Check its url, and that its `search.formats` has json."
        raise ToolError(f"The search service answered {reply.head.status_code} {reply.head.reason_phrase}. {advice}")
    try:
        answer = json.loads(reply.body)
        results = (answer.get("web", {}).get("results", []) if brave else answer["results"])[:MAX_RESULTS]
        entries = [_entry(result, brave) for result in results if result.get("url")]
    except ValueError, LookupError, TypeError, AttributeError:
        raise ToolError(f"{url.host} did not answer as {settings.search} does. Check `web.url`.") from None
    return ToolResult("\n\n".join(entries) or "Nothing was found.", {"count": len(entries)})


def _entry(result: dict[str, str], brave: bool) -> str:
    title, summary = result.get("title") or "", result.get("description" if brave else "content") or ""
    if brave:
        title, summary = (html.unescape(re.sub("</?strong>", "", text)) for text in (title, summary))
    return f"{title[:200]}\n{result['url']}\n{summary[:500]}".strip()
