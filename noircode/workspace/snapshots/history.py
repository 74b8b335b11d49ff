"""The record of what each tool call changed: one SQLite file, shared by every process."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from noircode.workspace.snapshots.state import MB, Change, Doubt, State, Uncaptured, digest_of, state_of

VERSION = 1
MAX_BYTES = 2048 * MB
DROPPED = "Its record was dropped to keep undo's storage under its cap."

_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL, prompt TEXT NOT NULL, call TEXT NOT NULL, kind TEXT NOT NULL,
    started INTEGER NOT NULL, ended INTEGER,
    gap TEXT NOT NULL DEFAULT '', detail TEXT NOT NULL DEFAULT 'null'
);
CREATE INDEX IF NOT EXISTS steps_of_session ON steps (session);
CREATE INDEX IF NOT EXISTS restores ON steps (id) WHERE kind = 'restore';
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY,
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE, path BLOB NOT NULL,
    before_mode INTEGER NOT NULL, before_digest TEXT NOT NULL,
    after_mode INTEGER NOT NULL, after_digest TEXT NOT NULL,
    doubt INTEGER NOT NULL, problem TEXT NOT NULL, undone_by INTEGER
);
CREATE INDEX IF NOT EXISTS changes_of_step ON changes (step);
CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, content BLOB NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_CHANGE_COLUMNS = "path, before_mode, before_digest, after_mode, after_digest, doubt, problem"

Kind = Literal["command", "edit", "restore"]


class Step(NamedTuple):
    """One tool call, or one restore of a staged undo. It has not `ended` if it runs or was cut short."""

    id: int
    session: str
    prompt: str
    call: str
    kind: Kind
    started: int  # nanoseconds since the epoch
    ended: int | None
    gap: str  # what its changes may leave out
    detail: Any  # a command's moves of git's HEAD; the event that a restore has yet to announce


class History:
    """Opens on first use. Use it from one thread."""

    def __init__(self, folder: str, max_bytes: int = MAX_BYTES) -> None:
        self.path = os.path.join(folder, "history.db")
        self.max_bytes = max_bytes
        self._connection: sqlite3.Connection | None = None

    @property
    def db(self) -> sqlite3.Connection:
        if self._connection is None:
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            try:
                self._connection = _connect(self.path)
            except sqlite3.DatabaseError as error:
                if type(error) is not sqlite3.DatabaseError:  # its subclasses are not about damage
                    raise
                os.replace(self.path, f"{self.path}.damaged")
                self._connection = _connect(self.path)
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Every commit outlives a killed process; a `durable` one outlives a power cut too."""
        self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def begin(self, session: str, prompt: str, call: str, kind: Kind, detail: Any = None) -> int:
        row = (session, prompt, call, kind, time.time_ns(), json.dumps(detail))
        sql = "INSERT INTO steps (session, prompt, call, kind, started, detail) VALUES (?, ?, ?, ?, ?, ?)"
        return self.db.execute(sql, row).lastrowid or 0

    def end(self, step: int, gap: str = "", detail: Any = None) -> None:
        row = (time.time_ns(), gap, json.dumps(detail), step)
        self.db.execute("UPDATE steps SET ended = ?, gap = ?, detail = ? WHERE id = ?", row)

    def keep(self, mode: int, content: bytes) -> State:
        """Call it in the transaction that adds the change, or the content may be collected."""
        state = state_of(mode, content)
        if state.digest:
            self.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (state.digest, content))
        return state

    def add(self, step: int, change: Change) -> None:
        """A step that was forgotten meanwhile takes nothing."""
        row = (os.fsencode(change.path), *change.before, *change.after, change.doubt, change.problem, step)
        self.db.execute(
            f"INSERT INTO changes (step, {_CHANGE_COLUMNS}) SELECT id, ?, ?, ?, ?, ?, ?, ? FROM steps WHERE id = ?",
            row,
        )

    def content(self, state: State) -> bytes:
        if not state.digest:
            return b""
        row = self.db.execute("SELECT content FROM blobs WHERE digest = ?", (state.digest,)).fetchone()
        if row is None or digest_of(row[0]) != state.digest:
            raise Uncaptured("its saved copy is missing or damaged")
        return bytes(row[0])

    def steps(self, session: str) -> list[Step]:
        return self._steps("session = ?", session)

    def cut_short(self, session: str, prompt: str, call: str) -> list[Step]:
        return self._steps("session = ? AND prompt = ? AND call = ? AND ended IS NULL", session, prompt, call)

    def unannounced(self) -> list[Step]:
        return self._steps("kind = 'restore' AND detail != 'null'")

    def _steps(self, condition: str, *values: str) -> list[Step]:
        rows = self.db.execute(f"SELECT * FROM steps WHERE {condition} ORDER BY id", values)
        return [Step._make((*row[:-1], json.loads(row[-1]))) for row in rows]

    def changes(self, step: int, reviving: Iterable[int] = ()) -> list[Change]:
        """A step's changes that still stand, and those that the restores in `reviving` took back."""
        rows = self.db.execute(
            f"SELECT {_CHANGE_COLUMNS}, id FROM changes WHERE step = ?"
            " AND (undone_by IS NULL OR undone_by IN (SELECT value FROM json_each(?))) ORDER BY id",
            (step, json.dumps(list(reviving))),
        )
        return [
            Change(os.fsdecode(row[0]), State(*row[1:3]), State(*row[3:5]), Doubt(row[5]), *row[6:]) for row in rows
        ]

    def mark_undone(self, changes: Iterable[Change], restore: int) -> None:
        rows = ((restore, change.id) for change in changes)
        self.db.executemany("UPDATE changes SET undone_by = ? WHERE id = ?", rows)

    def revive(self, session: str, restore: int, path: str | None = None) -> None:
        """The changes that a restore took back, to one path or to all, stand again."""
        self.db.execute(
            "UPDATE changes SET undone_by = NULL WHERE step IN (SELECT id FROM steps WHERE session = ?)"
            " AND undone_by = ? AND path = coalesce(?, path)",
            (session, restore, path and os.fsencode(path)),
        )

    def drop_changes(self, changes: Iterable[Change]) -> None:
        self.db.executemany("DELETE FROM changes WHERE id = ?", ((change.id,) for change in changes))

    def drop_steps(self, steps: Iterable[Step]) -> None:
        self.db.executemany("DELETE FROM steps WHERE id = ?", ((step.id,) for step in steps))

    def move_steps(self, steps: Iterable[Step], prompt: str) -> None:
        self.db.executemany("UPDATE steps SET prompt = ? WHERE id = ?", ((prompt, step.id) for step in steps))

    def fork(self, source: str, session: str, prompts: set[str]) -> None:
        with self.transaction():
            steps = self.steps(source)
            staged = [step.id for step in steps if step.kind == "restore"]
            for step in steps:
                if step.prompt in prompts and step.kind != "restore":
                    row = (session, *step[2:-1], json.dumps(step.detail))
                    copy = self.db.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)
                    for change in self.changes(step.id, staged):
                        self.add(copy.lastrowid or 0, change)

    def forget(self, session: str) -> None:
        with self.transaction():
            self.db.execute("DELETE FROM steps WHERE session = ?", (session,))
        self.collect()

    def collect(self) -> None:
        """Give back the space of contents that no change names."""
        with self.transaction():
            self.db.execute(
                "DELETE FROM blobs WHERE digest NOT IN"
                " (SELECT before_digest FROM changes UNION SELECT after_digest FROM changes)"
            )
        self.db.executescript("PRAGMA incremental_vacuum")

    def trim(self) -> None:
        """Past the cap, drop the oldest steps' changes until a quarter is free. What redo needs stays."""
        if self._size() <= self.max_bytes:
            return
        self.collect()
        droppable = "SELECT DISTINCT step FROM changes JOIN steps ON steps.id = step WHERE kind != 'restore'"
        steps = self.db.execute(f"{droppable} ORDER BY step").fetchall()
        while steps and self._size() > self.max_bytes * 3 // 4:
            count = len(steps) // 8 + 1
            oldest, steps = steps[:count], steps[count:]
            with self.transaction():
                self.db.executemany("DELETE FROM changes WHERE step = ?", oldest)
                self.db.executemany("UPDATE steps SET gap = ? WHERE id = ?", ((DROPPED, *s) for s in oldest))
            self.collect()

    def _size(self) -> int:
        (size,) = self.db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return int(size[0])


def _connect(path: str) -> sqlite3.Connection:
    if not os.path.exists(path):  # closing a descriptor of a database in use would drop its locks
        os.close(os.open(path, os.O_CREAT, 0o600))
    db = sqlite3.connect(path, timeout=10, isolation_level=None)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise sqlite3.NotSupportedError(f"{path} was written by a newer NoirCode; upgrade to use it")
        if version < VERSION:
            db.executescript(_SCHEMA)
        db.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = {8 * MB};"
            " PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -512"
        )
    except sqlite3.Error:
        db.close()
        raise
    return db
