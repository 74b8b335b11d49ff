"""Parse the `*** Begin Patch` format and unified diffs into the same operations."""

import re
from dataclasses import dataclass, field
from typing import Literal

from noircode.workspace.edits import Hunk

_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_RANGE = re.compile(r"@@+ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,\d+)? @@")
_WRAPPING = re.compile(r"\s*(```\w*|EOF|\*\*\* (Begin|End) Patch)?\s*")
_NOWHERE = "/dev/null"


class PatchError(ValueError):
    """The patch is malformed."""


@dataclass
class Operation:
    kind: Literal["add", "update", "delete"]
    path: str
    hunks: list[Hunk] = field(default_factory=list)
    move_to: str | None = None
    executable: bool | None = None


def parse_patch(patch: str) -> list[Operation]:
    lines = patch.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    start = next((i for i in range(len(lines)) if _FILE.match(lines[i]) or _starts_diff(lines, i)), None)
    if start is None:
        raise PatchError("It names no file. Start with `*** Update File: PATH`, or give a unified diff.")
    ended = any(line.strip() == "*** End Patch" for line in lines[start:])
    if not ended and any(line.strip() == "*** Begin Patch" for line in lines[:start]):
        raise PatchError("It lacks `*** End Patch`, so it may be cut short.")
    while lines[-1][:1] not in (" ", "+") and _WRAPPING.fullmatch(lines[-1]):
        lines.pop()
    enveloped = _FILE.match(lines[start]) is not None
    heads = [i for i in range(start, len(lines)) if _FILE.match(lines[i])] if enveloped else _diff_starts(lines)
    parse = _envelope_operation if enveloped else _unified_operation
    operations = [parse(lines[a:b], a + 1) for a, b in zip(heads, [*heads[1:], len(lines)], strict=True)]
    for operation in operations:
        _validate(operation)
    return operations


def _validate(operation: Operation) -> None:
    signs = {sign for hunk in operation.hunks for sign, _ in hunk.lines}
    if any(name == "" or "\0" in name for name in (operation.path, operation.move_to or operation.path)):
        raise PatchError("A file header lacks a usable path.")
    if operation.kind == "add" and signs - {"+"}:
        raise PatchError(f"Every line of the new file {operation.path} must start with `+`.")
    changes = signs - {" "} or operation.move_to or operation.executable is not None
    if operation.kind == "update" and not changes:
        raise PatchError(f"It changes nothing in {operation.path}. Mark lines with `-` and `+`.")


def _envelope_operation(lines: list[str], number: int) -> Operation:
    head, *body = lines
    verb, _, path = head.removeprefix("*** ").partition(" File:")
    operation = Operation("add" if verb == "Add" else "update" if verb == "Update" else "delete", path.strip())
    if body and body[0].startswith("*** Move to:") and operation.kind == "update":
        operation.move_to = body.pop(0).removeprefix("*** Move to:").strip()
        number += 1
    operation.hunks = _hunks(body, number + 1, blank="+" if operation.kind == "add" else " ")
    return operation


def _starts_diff(lines: list[str], at: int) -> bool:
    return lines[at].startswith("diff --git ") or _names_files(lines, at)


def _names_files(lines: list[str], at: int) -> bool:
    starts = [line[:4] for line in lines[at : at + 3]]
    return len(starts) == 3 and starts[:2] == ["--- ", "+++ "] and starts[2].startswith("@@")


def _diff_starts(lines: list[str]) -> list[int]:
    heads, in_header = [], False
    for at, line in enumerate(lines):
        if line.startswith("diff ") or (not in_header and _names_files(lines, at)):
            heads.append(at)
            in_header = True
        elif line.startswith("@@"):
            in_header = False
    return heads


def _unified_operation(lines: list[str], number: int) -> Operation:
    size = next((i for i, line in enumerate(lines) if line.startswith("@@")), len(lines))

    def header(*prefixes: str) -> str | None:
        values = (line.removeprefix(p) for line in lines[:size] for p in prefixes if line.startswith(p))
        return next(values, None)

    if header("Binary files ", "GIT binary patch", "copy from ") is not None:
        raise PatchError(f"Line {number}: binary changes and copies are not supported.")
    mode = header("new mode ", "new file mode ")
    if mode not in (None, "100644", "100755"):
        raise PatchError(f"Line {number}: links and submodules are not supported.")
    both = header("diff --git ") or ""
    old = _path(header("--- ") or both[: len(both) // 2])
    new = _path(header("+++ ") or both[len(both) // 2 + 1 :])
    prefixed = old.startswith(("a/", _NOWHERE)) and new.startswith(("b/", _NOWHERE))
    if prefixed:
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    if (source := header("rename from ")) and (target := header("rename to ")):
        old, new, prefixed = _path(source), _path(target), True
    operation = Operation("update", new, _hunks(lines[size:], number + size, " ", headed=False))
    operation.executable = None if mode is None else mode == "100755"
    if old == _NOWHERE or header("new file mode ") is not None:
        operation.kind = "add"
    elif new == _NOWHERE or header("deleted file mode ") is not None:
        operation.kind, operation.path = "delete", old
    elif prefixed and old != new:
        operation.path, operation.move_to = old, new
    return operation


def _path(name: str) -> str:
    """Without a timestamp, and without git's quoting."""
    name = name.partition("\t")[0].strip()
    if not (name.startswith('"') and name.endswith('"')):
        return name

    def unescape(found: re.Match[bytes]) -> bytes:
        code = found[1]
        return bytes([int(code, 8)]) if len(code) == 3 else {b"t": b"\t", b"n": b"\n"}.get(code, code)

    return re.sub(rb"\\([0-3][0-7]{2}|.)", unescape, name[1:-1].encode(errors="replace")).decode(errors="replace")


def _hunks(lines: list[str], first: int, blank: str, headed: bool = True) -> list[Hunk]:
    """Line counts in headers are ignored, as models get them wrong."""
    hunks, blanks = [Hunk()], 0
    for number, line in enumerate(lines, first):
        hunk = hunks[-1]
        if line[:1] in (" ", "-", "+"):
            # An empty line has lost its sign if more follow, and otherwise only sets things apart.
            hunk.lines += [(blank, "")] * blanks + [(line[0], line[1:])]
        elif line.startswith("@@"):
            if hunk.lines:
                hunks.append(hunk := Hunk())
            if place := _RANGE.match(line):
                hunk.hint = int(place[1]) if place[2] == "0" else max(int(place[1]) - 1, 0)
            elif headed and (anchor := line[2:].removesuffix("@@").strip()):
                hunk.anchors.append(anchor)
        elif line.startswith("\\ ") and hunk.lines:
            hunk.final_newline = hunk.lines[-1][0] == "-" and hunk.final_newline is not False
        elif line.strip() == "*** End of File":
            hunk.at_end = True
        elif line and not line.startswith(("*** End Patch", "*** Begin Patch", "Index: ", "=======" * 5)):
            raise PatchError(f"Line {number} must start with a space, `-`, `+` or `@@`: {line[:80]}")
        blanks = 0 if line else blanks + 1
    return [hunk for hunk in hunks if hunk.lines]
