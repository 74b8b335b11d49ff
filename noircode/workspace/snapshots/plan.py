"""Work out what taking changes back would do to the files as they are now. Nothing is written."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from noircode.workspace.snapshots.history import History
from noircode.workspace.snapshots.merge import merge
from noircode.workspace.snapshots.state import (
    ABSENT,
    Change,
    Doubt,
    State,
    Uncaptured,
    digest_of,
    is_under,
    read_path,
    state_of,
)

# "none": it is as it was before. "stays": a folder that would go, but holds something.
Action = Literal["restore", "merge", "conflict", "kept", "skipped", "none", "stays"]

_DOUBTS = {
    Doubt.UNSURE: "it is not known whether this session or something else changed it",
    Doubt.MOVED_IN: "it was moved here from a place that undo does not cover, and may be the only copy",
}


@dataclass
class Move:
    """One path's way back. For a conflict, `target` is what overwriting would give."""

    path: str
    changes: list[Change]
    action: Action = "restore"
    reason: str = ""
    now: State = ABSENT
    target: State = ABSENT
    merged: bytes | None = None  # the target's content, when it is new

    @property
    def writes(self) -> bool:
        return self.action in ("restore", "merge")

    def require_captured(self) -> None:
        if problem := next((change.problem for change in self.changes if change.problem), ""):
            raise Uncaptured(problem)

    def content(self, history: History) -> bytes:
        return history.content(self.target) if self.merged is None else self.merged


def by_path(changes: Iterable[Change]) -> dict[str, list[Change]]:
    grouped: dict[str, list[Change]] = {}
    for change in changes:
        grouped.setdefault(change.path, []).append(change)
    return dict(sorted(grouped.items()))


def plan(history: History, changes: list[Change], keep: set[str], overwrite: set[str]) -> list[Move]:
    """`changes` go oldest first. A folder in `keep` or `overwrite` stands for all that it holds."""
    chains = by_path(_follow_moved_in(changes))
    moves = {path: Move(path, chain, target=chain[0].before) for path, chain in chains.items()}
    aliases = _case_aliases(moves)
    for move in moves.values():
        try:
            _decide(move, history, is_under(move.path, overwrite), move.path in aliases)
        except Uncaptured as reason:
            gone = move.target == ABSENT and not os.path.lexists(move.path)
            move.action, move.reason = "none" if gone else "skipped", str(reason)
        if move.action not in ("none", "skipped") and is_under(move.path, keep):
            move.action, move.reason = "kept", ""
    _fit_folders(moves)
    return [moves[path] for path in sorted(moves)]


def _follow_moved_in(changes: list[Change]) -> list[Change]:
    """A file that went out of view and came back is not the only copy. One that came in and was renamed still is."""
    traced: list[Change] = []
    had: set[str] = set()
    for change in changes:
        came_back = change.doubt == Doubt.MOVED_IN and change.after.digest in had
        traced.append(change._replace(doubt=Doubt.NONE) if came_back else change)
        had.add(change.before.digest)
    followed: set[str] = set()
    while paths := {change.path for change in traced if change.doubt == Doubt.MOVED_IN} - followed:
        followed |= paths
        left = {change.before.digest for change in traced if change.path in paths} - {"", digest_of(b"")}
        traced = [c._replace(doubt=Doubt.MOVED_IN) if c.after.digest in left else c for c in traced]
    return traced


def _decide(move: Move, history: History, overwrite: bool, alias: bool) -> None:
    move.require_captured()
    move.now, content = (ABSENT, b"") if alias else read_path(move.path)
    doubt = _DOUBTS.get(max(change.doubt for change in move.changes))
    if (doubt or not take_back(move, history, content)) and not overwrite:
        move.action, move.reason = "conflict", doubt or "it has changed since, in a way that cannot be merged"
    if move.target == move.now:
        move.action = "none"
    elif move.writes:
        move.content(history)  # so that a lost copy shows in the preview


def take_back(move: Move, history: History, content: bytes) -> bool:
    """Aim at `now`, whose content is given, less the changes. False if something else's edit is in the way."""
    state, merged = move.now, None
    for before, after in reversed(_runs(move.changes)):
        if state == after:
            state, merged = before, None
        elif state != before and before != after:
            if not state.kind == before.kind == after.kind:
                return False
            mode = state.mode ^ ((before.mode ^ after.mode) & ~(state.mode ^ after.mode))
            if state.digest in (after.digest, before.digest):
                state, merged = State(mode, before.digest), None
                continue
            mine = merged if merged is not None else content if state == move.now else history.content(state)
            if before.digest == after.digest:
                merged = mine
            elif not stat.S_ISREG(mode) or (
                (merged := merge(history.content(after), mine, history.content(before))) is None
            ):
                return False
            state = state_of(mode, merged)
    move.action = "restore" if state == move.target else "merge"
    move.target, move.merged = state, content if state.digest == move.now.digest else merged
    return True


def _runs(changes: list[Change]) -> list[tuple[State, State]]:
    """Changes with nothing else between them count as one."""
    runs: list[tuple[State, State]] = []
    for change in changes:
        joined = runs and runs[-1][1] == change.before
        runs.append((runs.pop()[0] if joined else change.before, change.after))
    return runs


def _case_aliases(moves: dict[str, Move]) -> set[str]:
    """After `mv a A` on a disk that ignores letter case, `a` only seems to be there."""
    spellings: dict[str, list[str]] = {}
    for path in moves:
        spellings.setdefault(path.casefold(), []).append(path)
    seeming = (path for paths in spellings.values() if len(paths) > 1 for path in paths)
    return {path for path in seeming if moves[path].changes[-1].after == ABSENT and _misspelt(path)}


def _misspelt(path: str) -> bool:
    folder, name = os.path.split(path)
    try:
        return bool(name) and os.path.lexists(path) and (name not in os.listdir(folder) or _misspelt(folder))
    except OSError:
        return False


def _fit_folders(moves: dict[str, Move]) -> None:
    """A folder goes only if it ends up empty, and a file comes only into a real folder."""
    needed = {os.path.dirname(move.path) for move in moves.values() if move.writes and move.target != ABSENT}
    for path in sorted(moves, reverse=True):
        move = moves[path]
        goes = move.writes and move.now.is_folder and not move.target.is_folder
        if goes and (path in needed or not _empties(path, moves)):
            move.action = "stays" if move.target == ABSENT else "skipped"
            move.reason = "a folder that holds other files is in its place"
    for path in sorted(moves):
        move = moves[path]
        if move.writes and move.target != ABSENT and not _make_room(os.path.dirname(path), moves):
            move.action, move.reason = "skipped", "a file or link is in the place of its folder"


def _empties(folder: str, moves: dict[str, Move]) -> bool:
    try:
        inside = (moves.get(os.path.join(folder, name)) for name in os.listdir(folder))
        return all(move and move.writes and move.target == ABSENT for move in inside)
    except OSError:
        return False


def _make_room(folder: str, moves: dict[str, Move]) -> bool:
    """Have a folder be there afterwards, unless something else will be."""
    move = moves.get(folder)
    if move and move.writes and move.target != ABSENT:
        return move.target.is_folder
    try:
        now = read_path(folder)[0]
    except Uncaptured:
        return False
    if now.is_folder:
        if move and move.writes:
            move.action = "stays"
        return True
    if (now != ABSENT and not (move and move.writes)) or not _make_room(os.path.dirname(folder), moves):
        return False
    changes = move.changes if move else []
    known = (state for change in changes for state in (change.before, change.after) if state.is_folder)
    moves[folder] = Move(folder, changes, now=now, target=next(known, State(stat.S_IFDIR | 0o755)))
    return True
