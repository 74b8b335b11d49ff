"""Turn what a server sent into what the model reads."""

import asyncio
import re
from contextlib import suppress

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult
from noircode.tools.web_fetch import MAX_BYTES, Reply
from noircode.workspace.pages import as_image
from noircode.workspace.text import decode
lazy from noircode.tools.web_html import markdown

_READ_AS_WINDOWS = ("iso-8859-1", "latin1", "us-ascii")  # as browsers do, by the Encoding Standard


async def present(reply: Reply) -> str | ToolResult:
    """Text to page through, or an image."""
    head, kind = reply.head, reply.head.headers.get("content-type", "").partition(";")[0].strip().lower()
    text = None
    with suppress(ValueError):
        if head.is_success and (image := as_image(reply.body)):
            return ToolResult("The image is attached.", {"url": str(reply.url)}, [image.as_content()])
        if not reply.body.startswith(b"%PDF"):
            text = await asyncio.to_thread(_text, reply, kind)
    if not head.is_success:
        raise ToolError(f"{reply.url} answered {head.status_code} {head.reason_phrase}.\n{(text or '')[:1000]}".strip())
    if text is None:
        raise ToolError(f"{reply.url} is not text ({kind or 'binary'}). Download it with the shell if you need it.")
    return text + f"\n[Only the first {MAX_BYTES // 10**6} MB were fetched.]" * reply.cut


def _text(reply: Reply, kind: str) -> str:
    """Raises `ValueError` for what is not text."""
    charset = reply.head.charset_encoding
    charset = "cp1252" if charset in _READ_AS_WINDOWS else charset
    if "html" in kind or (not kind and re.match(rb"\s*<(!doctype )?html", reply.body, re.IGNORECASE)):
        return markdown(reply.body, str(reply.url), charset)
    with suppress(LookupError):
        if charset and charset != "utf-8":  # which some servers say of everything, archives too
            return reply.body.decode(charset, "replace")
    return decode(reply.body).text
