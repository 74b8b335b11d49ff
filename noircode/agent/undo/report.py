"""Say what changed, and what taking it back does, in the terms that clients show."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from typing import Any, cast

from noircode.protocol.undo import ChangedFile, RevertFile
from noircode.workspace.diff import file_diff
from noircode.workspace.snapshots.history import History, Step
from noircode.workspace.snapshots.plan import Move, by_path, take_back
from noircode.workspace.snapshots.state import ABSENT, MB, Change, Doubt, State, Uncaptured, read_path

MAX_DIFF_BYTES = 4 * MB  # of one side of one file
_SWITCH = re.compile(r"\w+ checkout: moving from (\S+) to (\S+)")


class Report:
    """Patches are given until `budget` characters of them are."""

    def __init__(self, history: History, root: str, budget: int) -> None:
        self.history, self.root, self.budget = history, root, budget

    def name(self, path: str) -> str:
        """Bytes that are not UTF-8 show as escapes."""
        name = "." if path == self.root else path.removeprefix(os.path.join(self.root, ""))
        return os.fsencode(name).decode(errors="backslashreplace")

    def paths(self, names: Iterable[str], changes: Iterable[Change]) -> set[str]:
        """The paths that a client means, by the names that it was given or by others."""
        wanted = {name.rstrip("/") or name for name in names}
        named = {change.path for change in changes if self.name(change.path) in wanted} if wanted else set()
        return named | {os.path.normpath(os.path.join(self.root, name)) for name in wanted if name}

    def moves(self, moves: list[Move]) -> list[RevertFile]:
        files = []
        for move in _worth_showing([move for move in moves if move.action not in ("none", "stays")]):
            before = move.now if move.action != "skipped" else move.changes[-1].after
            file = self._file(move, before, move.target, lambda m: (read_path(m.path)[1], m.content(self.history)))
            files.append(cast(RevertFile, {**file, "action": move.action}))
        return files

    def changes(self, changes: list[Change]) -> list[ChangedFile]:
        """Each file as the changes left it, against the same file without them."""
        moves = []
        for path, chain in by_path(changes).items():
            move = Move(path, chain, now=chain[-1].after, target=chain[0].before)
            try:
                move.require_captured()
                if len(chain) > 1:
                    take_back(move, self.history, self.history.content(move.now))
            except Uncaptured as reason:
                move.action, move.reason = "skipped", str(reason)
            if move.now != move.target or (move.reason and move.now != ABSENT):
                moves.append(move)
        return [
            self._file(m, m.target, m.now, lambda m: (m.content(self.history), self.history.content(m.now)))
            for m in _worth_showing(moves)
        ]

    def _file(self, move: Move, old: State, new: State, contents: Callable[[Move], tuple[bytes, bytes]]) -> ChangedFile:
        folder = all(state.is_folder or state == ABSENT for state in (old, new)) and old.mode + new.mode > 0
        name = self.name(move.path) + "/" * folder
        file: Any = file_diff(name, None, None)
        file["status"] = "added" if old == ABSENT else "deleted" if new == ABSENT else "modified"
        if move.action != "skipped" and self.budget <= 0:
            file["more"] = True
        elif move.action != "skipped":
            try:
                file |= _patch(name, old, new, *contents(move)) | {"status": file["status"]}
            except Uncaptured as reason:
                file["reason"] = str(reason)
            self.budget -= len(file["patch"])
            if self.budget < 0:
                file |= {"patch": "", "more": True}
        if move.reason:
            file["reason"] = move.reason
        if any(change.doubt == Doubt.SHARED for change in move.changes):
            file["shared"] = True
        return cast(ChangedFile, file)

    def notes(self, steps: list[Step], calls: set[str]) -> list[str]:
        """What taking these steps back leaves as it is. `calls` ran, so each should have a step."""
        notes = [step.gap for step in steps if step.gap]
        if any(step.ended is None for step in steps):
            notes.append("A tool call was cut short before its changes were recorded. They may remain.")
        if missing := len(calls - {step.call for step in steps}):
            notes.append(f"There is no record of {missing} of the tool calls, so their changes cannot be undone.")
        for step in steps:
            for folder, move in step.detail or ():
                where = "" if folder == self.root else f" in {self.name(folder)}"
                if switch := _SWITCH.fullmatch(move):
                    notes.append(
                        f"Git{where} stays on {switch[2]}, where what is undone shows as uncommitted changes. "
                        f"To go back instead, cancel or redo this, and then `git checkout {switch[1]}`."
                    )
                else:
                    notes.append(f"Git's history{where} stays as it is: {move}")
        return list(dict.fromkeys(notes))


def _patch(name: str, old: State, new: State, before: bytes, after: bytes) -> dict[str, Any]:
    modes = (
        f"old mode {old.mode:06o}\nnew mode {new.mode:06o}\n" if old.mode and new.mode and old.mode != new.mode else ""
    )
    if old.digest == new.digest:
        return {"patch": modes}
    if max(len(before), len(after)) > MAX_DIFF_BYTES:
        return {"patch": f"{modes}Too large to show: {len(before):,} bytes before, {len(after):,} after\n"}
    diff = file_diff(name, before if old.digest else None, after if new.digest else None)
    link = "symbolic link\n" if stat.S_IFLNK in (old.kind, new.kind) else ""
    return {**diff, "patch": link + modes + diff["patch"]}


def _worth_showing(moves: list[Move]) -> list[Move]:
    """A folder that comes or goes with its files goes without saying."""
    parents = {os.path.dirname(move.path) for move in moves}
    return [
        move
        for move in moves
        if move.path not in parents or move.reason or {move.now.kind, move.target.kind} != {0, stat.S_IFDIR}
    ]
