"""Between an editor's content blocks and a prompt's text and files."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from acp import schema

from noircode.acp.editor import text_block
from noircode.client.errors import ClientError
from noircode.client.mentions import as_typed, mention
from noircode.protocol.messages import Json, UserMessage

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_LINES = re.compile(r"L?([0-9]{1,9})(?:[:-]L?([0-9]{1,9}))?")


class Prompt(NamedTuple):
    text: str
    files: list[Json]
    pasted: bool  # some file is not on disk, so its name is not enough


class _Local(NamedTuple):
    name: str
    uri: str  # as the server reads it


def read_prompt(blocks: Sequence[Block], directory: Path) -> Prompt:
    """A resource is named where it stood in the text, and attached."""
    text, files, pasted = "", [], False
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            piece = block.text
        elif isinstance(block, schema.ImageContentBlock):
            piece, pasted = "", True
            files.append({"uri": f"data:;base64,{block.data}", "name": "image"})
        elif isinstance(block, schema.ResourceContentBlock):
            local = _local(block.uri, directory)
            piece = mention(local.name) if local else block.uri
            files += [{"uri": local.uri, "name": local.name}] if local else []
        elif isinstance(block, schema.EmbeddedResourceContentBlock):
            local = _local(block.resource.uri, directory)
            name = local.name if local else block.resource.uri
            piece, pasted = mention(name), pasted or not local
            files.append({"uri": f"data:;base64,{_encoded(block.resource)}", "name": name})
        else:
            raise ClientError("NoirCode does not take audio. Send text, images or files.")
        text += " " + piece if text[-1:].strip() and piece[:1].strip() else piece
    return Prompt(text, files, pasted)


def _encoded(resource: schema.TextResourceContents | schema.BlobResourceContents) -> str:
    if isinstance(resource, schema.BlobResourceContents):
        return resource.blob
    return base64.b64encode(resource.text.encode(errors="replace")).decode()


def _local(uri: str, directory: Path) -> _Local | None:
    """A fragment such as `#L10:20` picks lines."""
    if not uri.lower().startswith(("file:///", "file://localhost/")):
        return None
    parts = urlsplit(uri)
    path = Path(unquote(parts.path))
    name = str(path.relative_to(directory) if path.is_relative_to(directory) else path)
    if lines := _LINES.fullmatch(parts.fragment):
        start, end = lines[1], lines[2] or lines[1]
        return _Local(f"{name}#{start}-{end}", f"{path.as_uri()}?start={start}&end={end}")
    return _Local(name, path.as_uri())


def prompt_blocks(message: UserMessage) -> Iterator[Block]:
    """A stored prompt, as it was typed."""
    yield text_block(as_typed(message))
    for file in message.get("files", []):
        if file["mime"].startswith("image/"):
            yield schema.ImageContentBlock(data=file["data"], mime_type=file["mime"])
        elif "uri" in file["source"]:
            yield schema.ResourceContentBlock(name=file["name"], uri=file["source"]["uri"])
        elif file["name"] not in message["text"]:
            yield text_block(f" {mention(file['name'])}")
