"""Exactly what a permission request asks for."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from noircode.client.calls import spelled_out
from noircode.tui.render.code import code_lines, diff_lines
from noircode.tui.render.lines import BLANK, Line, prose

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
    else:
        lines = prose(spelled_out("\n".join(request["resources"])), width, "bright")
    return [*lines, BLANK, *prose(spelled_out(why), width, "muted")] if (why := request.get("message")) else lines


def saved_patterns(request: PermissionRequest) -> str:
    return spelled_out(", ".join(request.get("save", [])))
