"""Decide whose each change in a project is: a running command's, or nobody's that undo cares about."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple

from noircode.workspace.snapshots.birth import birth_time
from noircode.workspace.snapshots.entry import Difference, Entry
from noircode.workspace.snapshots.git import head_moves, reflog_size
from noircode.workspace.snapshots.history import History
from noircode.workspace.snapshots.ignore import CACHES
from noircode.workspace.snapshots.mirror import CLOCK_TICK_NS, Mirror
from noircode.workspace.snapshots.state import ABSENT, Change, Doubt, State, Uncaptured, is_under

MAX_REPOSITORIES = 50  # whose commits are noticed
# Where a scan is cheap, a command waits for one after any pause in which the user could have saved a file.
SMALL_PROJECT, PAUSE_NS = 5000, 100_000_000
JUST_BEGUN_NS = 250_000_000


class Command(NamedTuple):
    step: int
    session: str
    started: int
    reflogs: dict[str, int]
    uncovered: dict[str, str]
    ended: int = 0


class Tracker:
    """The watcher says where to look. Audits, which are full scans made while nothing waits, check it."""

    def __init__(self, mirror: Mirror, history: History) -> None:
        self.mirror, self.history, self.watcher = mirror, history, mirror.watcher
        self.running: dict[str, Command] = {}
        self.busy: set[str] = set()  # paths that a file tool or undo is writing, and keeps a record of
        self.unaudited: list[Command] = []
        self.audit: Iterator[list[Difference]] | None = None
        self.owed = False  # the next command must wait for the audit
        self.primed = False  # every folder is watched
        self.turn_began = time.time_ns()
        self.last_end = 0
        self.room = 0  # bytes that this look may still add to the history, so that it cannot push out all the rest
        self.found: list[Difference] = []  # by the audit, and not yet squared with the watcher

    def warm(self, location: str) -> None:
        """A turn begins, and anything may have happened since the last."""
        self.turn_began = time.time_ns()
        if location not in self.mirror.locations:
            self.mirror.locations.add(location)
            self.audit = None  # it may have passed over that folder
        self._owe_audit()

    def _owe_audit(self) -> None:
        if self.audit is None or not self.owed:
            self.audit, self.owed = self.mirror.scan(), True

    def advance_audit(self) -> None:
        """Audit one more folder."""
        if self.audit is None:
            return
        if (found := next(self.audit, None)) is not None:
            self.found += found
            return
        self.audit, self.owed = None, False
        self.look()
        self.unaudited.clear()
        self.primed = True

    def flush(self) -> None:
        """Have the record of every finished command checked."""
        with self._in_time():
            while self.audit and self.unaudited:
                self.advance_audit()

    def begin(self, key: str, session: str, prompt: str, call: str) -> None:
        if self.mirror.bloated and not self.running:
            self.flush()
            self.mirror.clear()
            self.audit, self.primed = None, False
        paused = time.time_ns() - self.last_end > PAUSE_NS
        if not self.primed or (paused and self.watcher.alive and self.mirror.entries <= SMALL_PROJECT):
            self._owe_audit()
        with self._in_time():
            while self.owed:
                self.advance_audit()
        self.look()
        reflogs = {folder: reflog_size(folder) for folder in self._repositories()}
        step = self.history.begin(session, prompt, call, "command")
        self.running[key] = Command(step, session, time.time_ns(), reflogs, dict(self.mirror.uncovered))

    def end(self, key: str) -> None:
        command = self.running[key]._replace(ended=time.time_ns())
        with self.history.transaction():
            self._catch_up()
            moves = [
                (folder, move)
                for folder in self._repositories()
                for move in head_moves(folder, command.reflogs.get(folder, 0))
            ]
            self.history.end(command.step, self._gap(command.uncovered | self.mirror.uncovered), moves)
        del self.running[key]
        self.last_end = time.time_ns()
        self.history.trim()
        if self.watcher.alive:
            self.unaudited.append(command)
            self.audit = self.mirror.scan()

    def notice(self, paths: list[str]) -> None:
        """A file tool or undo is about to write these paths, or has just written the busy ones."""
        if self.running or (self.primed and self.watcher.alive):
            self.found += self.mirror.look(set(paths))  # its write would hide a change that the watcher lost
            self.look()

    def look(self) -> None:
        """Give the running commands, if any, what changed since the last look."""
        if self.running or self.unaudited or not self.owed:
            with self.history.transaction() if self.running or self.found else nullcontext():
                self._catch_up()

    def _catch_up(self) -> None:
        found, self.found = self.found, []
        now, missed = time.time_ns(), []
        self.room = self.history.max_bytes // 2
        if found and self.primed and self.watcher.alive:
            time.sleep(0.005)  # the audit may have seen a write whose event is yet to come
        paths = self.watcher.drain()
        with self._in_time():
            if paths is not None:
                paths |= self.busy
                if self.primed:
                    missed = [difference for difference in found if not is_under(difference.path, paths)]
                    found = [difference for difference in found if is_under(difference.path, paths)]
                found += self.mirror.look(paths)
            if missed:
                self._record_missed(missed + self._scan())
            elif paths is None or self.mirror.needs_scan:
                found += self._scan()
        self.mirror.last_look = now
        self._record([d for d in found if d.path not in self.busy and not _is_draft(d.path)])

    def _scan(self) -> list[Difference]:
        return [difference for folder in self.mirror.scan(shed=False) for difference in folder]

    def _record(self, found: list[Difference]) -> None:
        steps = {command.session: command for command in self.running.values()}.values()
        likeliest = _likeliest(sorted(steps))
        known = {before.inode for _, before, _ in found if before}
        for command in steps:
            doubt = Doubt.UNSURE if command is not likeliest else Doubt.SHARED if len(steps) > 1 else Doubt.NONE
            for difference in found:
                path, _, after = difference
                moved_in = after and after.inode not in known and _predates(path, self.turn_began)
                self._add(command, difference, Doubt.MOVED_IN if moved_in else doubt)

    def _record_missed(self, missed: list[Difference]) -> None:
        """The watcher lost these without a word, so from now on every look is a scan."""
        self.watcher.close()
        suspects = [*self.unaudited, *self.running.values()]
        for difference in missed:
            changed = 0
            with suppress(OSError):
                if difference.after and not difference.after.is_folder:
                    changed = os.lstat(difference.path).st_ctime_ns
            during = [c for c in suspects if c.started <= changed <= c.ended - CLOCK_TICK_NS]
            sure = len(during) == 1
            for command in {c.session: c for c in during or suspects}.values():
                self._add(command, difference, Doubt.NONE if sure else Doubt.UNSURE)

    def _add(self, command: Command, difference: Difference, doubt: Doubt) -> None:
        path, before, after = difference
        try:
            change = Change(path, self._keep(before), self._keep(after), doubt)
        except Uncaptured as reason:
            if os.path.basename(path) in CACHES:
                return
            kinds = (State(entry.mode) if entry else ABSENT for entry in (before, after))
            change = Change(path, next(kinds), next(kinds), doubt, str(reason))
        self.history.add(command.step, change)

    def _keep(self, entry: Entry | None) -> State:
        if entry is None:
            return ABSENT
        if entry.size > self.room:
            raise Uncaptured("the command changed more than undo can store")
        self.room -= entry.size
        return self.history.keep(entry.mode, self.mirror.content(entry))

    def _repositories(self) -> list[str]:
        return sorted(self.mirror.repositories, key=len)[:MAX_REPOSITORIES]

    def _gap(self, uncovered: dict[str, str]) -> str:
        if not uncovered:
            return ""
        first = sorted(uncovered, key=len)[:5]
        names = ", ".join(ascii(os.path.relpath(folder, self.mirror.root)) for folder in first)
        more = f" and {len(uncovered) - len(first)} more folders" if len(uncovered) > len(first) else ""
        return f"Changes by commands in {names}{more} were not recorded: {uncovered[first[0]]}."

    @contextmanager
    def _in_time(self) -> Iterator[None]:
        """Someone waits, so copying gets a deadline. What it leaves is named, and copied by an audit."""
        outer = self.mirror.deadline
        self.mirror.deadline = min(outer, time.monotonic() + self.mirror.limits.seconds)
        try:
            yield
        finally:
            self.mirror.deadline = outer


def _likeliest(commands: list[Command]) -> Command | None:
    """Of overlapping commands, oldest first: the last, if it has just begun or the others have long been going."""
    if len(commands) > 1:
        earlier, latest = (time.time_ns() - command.started for command in commands[-2:])
        if latest > max(JUST_BEGUN_NS, earlier // 4):
            return None
    return commands[-1] if commands else None


def _is_draft(path: str) -> bool:
    return path.endswith(".tmp") and os.path.basename(path).startswith(".noircode-")


def _predates(path: str, moment: int) -> bool:
    """Whether this is the only name of a file made before then: moved here, not copied or unpacked."""
    with suppress(OSError):
        status = os.lstat(path)
        return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and 0 < birth_time(path) < moment - CLOCK_TICK_NS
    return False
