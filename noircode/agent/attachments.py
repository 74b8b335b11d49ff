"""Load the files that a prompt comes with."""

import asyncio
import base64
from pathlib import Path
from urllib.parse import parse_qs, unquote, unquote_to_bytes, urlsplit

from noircode.protocol.messages import Attachment, Json
from noircode.protocol.text import printable
from noircode.tools.arguments import reason
from noircode.tools.guard import Guard
from noircode.workspace.files import real_path
from noircode.workspace.pages import Image, Page, Window, as_image, read_page
from noircode.workspace.text import decode

MAX_ATTACHMENTS = 50
MAX_TOTAL_BYTES = 20_000_000  # in base64, as providers count it
TEXT_BYTES = 100_000  # of one file; the model reads on by itself
INLINE_TEXT_BYTES = 1_000_000  # of text that exists nowhere else, and so is never cut


async def load_attachments(files: list[Json], location: Path, guard: Guard) -> list[Attachment]:
    """`files` are `{uri, name?}`. Raises `ValueError` with a message for the user."""
    if len(files) > MAX_ATTACHMENTS:
        raise ValueError(f"A prompt takes {MAX_ATTACHMENTS} attachments at most. Attach their folder instead.")
    attachments, size = [], 0
    for file in files:
        attachments.append(await _load(file["uri"], file.get("name"), location, guard))
        if (size := size + len(attachments[-1]["data"])) > MAX_TOTAL_BYTES:
            raise ValueError(f"The attachments come to more than {MAX_TOTAL_BYTES // 10**6} MB. Send fewer.")
    return attachments


async def _load(uri: str, name: str | None, location: Path, guard: Guard) -> Attachment:
    scheme = uri[:5].lower()
    source: Json = {"type": "uri", "uri": uri} if scheme == "file:" else {"type": "inline"}
    if scheme == "file:":
        path, window = _locate(uri, location)
        name = name or str(path.relative_to(location) if path.is_relative_to(location) else path)
        try:
            guard.admit(path)
        except PermissionError as error:
            raise ValueError(str(error)) from None
        work = asyncio.to_thread(read_page, path, window)
    elif scheme == "data:":
        work = asyncio.to_thread(_unpack, uri)
    else:
        raise ValueError(f"{printable(uri[:80])} was not attached: only file: and data: addresses can be.")
    name = " ".join(printable(name or "attachment").split())[:300]
    try:
        content = await work
    except (OSError, ValueError) as error:
        raise ValueError(f"{name} was not attached. {reason(error)}") from None
    if isinstance(content, Image):
        return {"name": name, "mime": content.mime, "data": content.data, "source": source}
    if scheme == "file:":
        source["seen"] = {str(real_path(path)): content.digest}
    data = base64.b64encode(guard.mask(content.text).encode()).decode()
    return {"name": name, "mime": "text/plain", "data": data, "source": source}


def _locate(uri: str, location: Path) -> tuple[Path, Window]:
    """`?start=3&end=9` picks lines."""
    parts = urlsplit(uri)
    path, query = unquote(parts.path, errors="surrogateescape"), parse_qs(parts.query)
    start, end = (query.get(key, ["0"])[0] for key in ("start", "end"))
    if parts.netloc not in ("", "localhost") or "\0" in path or not (start + end).isdecimal():
        raise ValueError(f"{printable(uri[:200])} is not the address of a local file, like file:///path?start=1.")
    first = max(int(start), 1)
    limit = max(int(end) - first + 1, 1) if int(end) else TEXT_BYTES
    return location / path, Window(first, limit, budget=TEXT_BYTES)


def _unpack(uri: str) -> Page | Image:
    """The type that the address claims is ignored: the content decides."""
    head, comma, payload = uri.partition(",")
    if not comma:
        raise ValueError("Its data: address has no content")
    data = unquote_to_bytes(payload)
    if head.lower().endswith(";base64"):
        data = base64.b64decode(b"".join(data.split()), validate=True)
    if image := as_image(data):
        return image
    text = decode(data).text
    if len(data) > INLINE_TEXT_BYTES:
        raise ValueError(f"It is over {INLINE_TEXT_BYTES // 10**6} MB. Save it and attach the file instead")
    return Page(text, text.count("\n"))
