"""Exactly what a permission request asks for."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.protocol.text import spelled_out
from noircode.tui.render.code import code_lines, diff_lines
from noircode.tui.render.lines import BLANK, Line, prose, quoting, wrap

if TYPE_CHECKING:
    from noircode.protocol.sessions import PermissionRequest


def request_lines(request: PermissionRequest, directory: Path, width: int) -> list[Line]:
    metadata = request.get("metadata", {})
    if command := metadata.get("command"):
        lines = code_lines(spelled_out(command), "bash", width)
        if (workdir := metadata.get("workdir", str(directory))) != str(directory):
            lines += prose(f"in {spelled_out(workdir)}", width, "warn")
    elif diff := metadata.get("diff"):
        lines = diff_lines(spelled_out(diff.replace("\r\n", "\n")), width)
        unnamed = [resource for resource in request["resources"] if resource not in diff]
        lines += [line for resource in unnamed for line in prose(spelled_out(resource), width, "warn")]
    elif "input" in metadata:
        lines = code_lines(spelled_out(json.dumps(metadata["input"], indent=2, ensure_ascii=False)), "json", width)
    else:
        sent = metadata.get("url") or metadata.get("query") or ""  # It leaves the machine, so the host is not enough.
        named = [resource for resource in request["resources"] if resource not in metadata.get("url", "")]
        lines = prose(spelled_out("\n".join(filter(None, [sent, *named]))), width, "bright")
    if why := request.get("message"):
        lines += [BLANK, *wrap(quoting(spelled_out(why), "muted"), width)]
    return lines


def saved_patterns(request: PermissionRequest) -> str:
    patterns = request.get("save", [])
    return spelled_out(f"every call of {request['action']}" if patterns == ["*"] else ", ".join(patterns))
