"""Turn what a server sent into what the model reads."""

import asyncio
import re
from contextlib import suppress
from urllib.parse import urljoin

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult
from noircode.tools.web_fetch import MAX_BYTES, Reply
from noircode.workspace.pages import as_image
from noircode.workspace.text import decode

_NOT_CONTENT = "script, style, noscript, template, svg, iframe, nav, [hidden], img[src^='data:']"


async def present(reply: Reply) -> str | ToolResult:
    """Text to page through, or an image."""
    head, kind = reply.head, reply.head.headers.get("content-type", "").partition(";")[0].strip().lower()
    text = None
    with suppress(ValueError):
        if head.is_success and (image := as_image(reply.body)):
            uri = f"data:{image.mime};base64,{image.data}"
            return ToolResult(
                "The image is attached.", {"url": str(reply.url)}, [{"type": "file", "uri": uri, "mime": image.mime}]
            )
        if not reply.body.startswith(b"%PDF"):
            text = await asyncio.to_thread(_text, reply, kind)
    if not head.is_success:
        raise ToolError(f"{reply.url} answered {head.status_code} {head.reason_phrase}.\n{(text or '')[:1000]}".strip())
    if text is None:
        raise ToolError(f"{reply.url} is not text ({kind or 'binary'}). Download it with the shell if you need it.")
    return text + f"\n[Only the first {MAX_BYTES // 10**6} MB were fetched.]" * reply.cut


def _text(reply: Reply, kind: str) -> str:
    charset = reply.head.charset_encoding
    if "html" in kind or (not kind and re.match(rb"\s*<(!doctype )?html", reply.body, re.IGNORECASE)):
        return markdown(reply.body, str(reply.url), charset)
    with suppress(LookupError):
        if charset:
            return reply.body.decode(charset, "replace")
    return decode(reply.body).text


def markdown(html: bytes, url: str, charset: str | None = None) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser", from_encoding=charset)
    for element in page.select(_NOT_CONTENT):
        element.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for element in page.select(f"{name}[{attribute}]"):
            with suppress(ValueError):
                element[attribute] = urljoin(url, str(element[attribute]))
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    try:
        text: str = converter.convert_soup(page)
    except RecursionError:  # Tags that are never closed nest without end.
        text = page.get_text(" ")
    return re.sub(r"\n{3,}", "\n\n", text).strip()
