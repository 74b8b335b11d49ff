"""The one write path of `edit`, `write` and `patch`: plan, permit, record, apply and report."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Protocol

from noircode.config.paths import data_folder
from noircode.protocol.diffs import parse_diff
from noircode.protocol.messages import Json
from noircode.protocol.text import clip
from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult
from noircode.tools.arguments import explained, reason
from noircode.tools.plan import Plan
from noircode.tools.scope import Context, Scope
from noircode.tools.seen import last_seen
from noircode.workspace.diff import FileDiff, file_diff
from noircode.workspace.files import MAX_FILE_BYTES, digest, locked, read_file, real_path
from noircode.workspace.journal import Change, RollbackFailed, apply_changes, recover
from noircode.workspace.lines import numbered

DIFF_BYTES = 256_000  # of one call's diffs, as interfaces get them
SHOWN_LINES = 60  # of changed files, as the model gets them back


class ChangeRequest(Protocol):
    """The input of a tool that changes files."""

    def names(self) -> list[str]:
        """Every path that it may change."""

    def plan(self, plan: Plan) -> None: ...


def recover_writes() -> None:
    """Take back what a crash left half done."""
    recover(_journal())


async def make_changes(request: ChangeRequest, context: Context) -> ToolResult:
    """The policy is applied here and not in a `check`, because it judges the plan that is made under the lock."""
    real = _real_paths(request, context.deps)
    async with locked(*real.values()):
        if context.note and await asyncio.to_thread(_was_applied, context.note):
            return ToolResult(**context.note["result"])
        plan, diffs = await _permitted_plan(request, context, real)
        if not (changes := plan.changes):
            return ToolResult("Nothing changed: the file has this text already.", {"files": []})
        result = _report(plan, diffs)
        await context.deps.recorder.before_write(*(change.path for change in changes))
        digests = {str(change.path): [digest(change.before), digest(change.after)] for change in changes}
        await context.checkpoint({"digests": digests, "result": result})
        await _apply(changes)
    return ToolResult(**result)


def _journal() -> Path:
    return data_folder() / "journal"


def _real_paths(request: ChangeRequest, scope: Scope) -> dict[str, Path]:
    return {name: real_path(scope.resolve(name)) for name in request.names()}


async def _permitted_plan(
    request: ChangeRequest, context: Context, real: Mapping[str, Path]
) -> tuple[Plan, list[FileDiff]]:
    """A miss quotes the file, and even whether a change fits tells what is in it, so both need a read."""
    scope, guard = context.deps, context.deps.guard
    paths = [scope.resolve(name) for name in real]
    existing = [path for path in paths if os.path.exists(path)]
    effects = {guard.read_effect(path) for path in existing}
    if "deny" in effects:
        guard.permit_paths(context, "read", existing)
    plan = Plan(scope, real, last_seen(context, {path for path in real.values() if os.path.exists(path)}))

    try:
        diffs = await asyncio.to_thread(_plan_and_diff, request, plan)
    except ToolError:
        if "ask" in effects and not guard.permit_paths(context, "edit", paths):
            guard.permit_paths(context, "read", existing)
        raise
    before = {str(c.path): digest(c.before) for c in plan.changes if c.path in plan.replaced}
    metadata = {"diff": "".join(diff["patch"] for diff in diffs), "before": before}
    approval = guard.permit_paths(context, "edit", paths, metadata)
    if not approval and (hidden := [path for path in existing if not guard.readable(path)]):
        approval = guard.permit_paths(context, "read", hidden, metadata)
    shown: Json = approval.request["metadata"] if approval else metadata
    for path, found in before.items():
        if shown.get("before", {}).get(path) != found:
            name = _display(scope, Path(path))
            raise ToolError(f"{name} changed while the approval waited, so nothing was written. Read it again.")
    return plan, diffs


def _plan_and_diff(request: ChangeRequest, plan: Plan) -> list[FileDiff]:
    request.plan(plan)
    diffs = [file_diff(_display(plan.scope, c.path), c.before, c.after) for c in plan.changes]
    if sum(len(diff["patch"]) for diff in diffs) > DIFF_BYTES:
        for diff in diffs:
            diff["patch"] = clip(plan.scope.guard.mask(diff["patch"]), DIFF_BYTES // len(diffs))
    return diffs


def _display(scope: Scope, path: Path) -> str:
    return os.fsencode(scope.display(path)).decode(errors="replace")


async def _apply(changes: list[Change]) -> None:
    work = asyncio.create_task(asyncio.to_thread(apply_changes, changes, _journal()))
    try:
        await asyncio.shield(work)
    except OSError as error:
        path = error.filename if error.filename in {str(c.path) for c in changes} else changes[0].path
        left = "Some files may be left changed" if isinstance(error, RollbackFailed) else "No file was changed"
        raise ToolError(f"{path} could not be changed: {reason(error)} {left}.") from None
    except asyncio.CancelledError:
        await asyncio.gather(work, return_exceptions=True)  # the locks must outlast the thread
        raise


def _was_applied(note: Json) -> bool:
    """Settle a call that a crash cut off."""
    recover_writes()
    now = {}
    for path in note["digests"]:
        with explained(path):
            now[path] = digest(read_file(Path(path), MAX_FILE_BYTES))
    for side in (0, 1):
        if all(now[path] == digests[side] for path, digests in note["digests"].items()):
            return bool(side)
    raise ToolError(
        "The server stopped during this call and the files have changed since, so it was not repeated. "
        "Read them to see whether it took effect.",
        "tool.unknown",
    )


def _report(plan: Plan, diffs: list[FileDiff]) -> Json:
    lines, seen, room = [], {}, SHOWN_LINES
    changes = {change.path: change for change in plan.changes}
    for (path, change), diff in zip(changes.items(), diffs, strict=True):
        origin = changes.get(plan.moved.get(path, path), change)
        known = plan.seen.get(origin.path)
        # Changing a file does not show the model what others did to it.
        current = path in plan.replaced or known == digest(origin.before)
        seen[str(path)] = digest(change.after) if current else known
        if origin is not change:
            lines.append(f"Moved {_display(plan.scope, origin.path)} to {diff['file']}.")
        elif change.after is not None or path not in plan.moved.values():
            verb = {"added": "Created", "deleted": "Deleted", "modified": "Changed"}[diff["status"]]
            lines.append(f"{verb} {diff['file']} (+{diff['additions']} -{diff['deletions']}).")
        if diff["status"] == "modified" and path not in plan.replaced and room:
            shown = list(islice(_new_lines(diff["patch"]), room + 1))
            lines += shown if len(shown) <= room else [*shown[:room], "…"]
            room = max(room - len(shown), 0)
        if known and not current and change.after is not None:
            lines.append("It also has other changes since you read it.")
        elif path in plan.replaced and not known and origin.before and change.after is not None:
            lines.append("It existed, and you had not read it. If that was a mistake, tell the user to /undo.")
    return {"text": "\n".join(lines), "metadata": {"files": diffs, "seen": seen}}


def _new_lines(patch: str) -> Iterator[str]:
    """The changed parts as they now stand, so that the model need not read them again."""
    for index, hunk in enumerate(parse_diff(patch).hunks):
        if index:
            yield "…"
        yield from (numbered(row.number, row.text.removesuffix("\r")) for row in hunk.rows if row.sign != "-")
