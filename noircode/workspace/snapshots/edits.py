"""Record a file tool's call. It names its paths, so they are covered wherever they lie."""

import os
from contextlib import suppress

from noircode.workspace.snapshots.history import History
from noircode.workspace.snapshots.state import ABSENT, Change, Doubt, State, Uncaptured, read_path


class Edit:
    def __init__(self, history: History, session: str, prompt: str, call: str) -> None:
        self.history, self.names = history, (session, prompt, call)
        self.step = 0
        self.complete = True

    def touch(self, paths: list[str]) -> None:
        """Keep what is there now. Until `finish`, nobody can say what the tool made of it."""
        was_complete, self.complete = self.complete, False
        with self.history.transaction(durable=True):
            step = self.step or self._begin()
            for path in set(paths) - {change.path for change in self.history.changes(step)}:
                before, problem = self._capture(path)
                self.history.add(step, Change(path, before, before, Doubt.UNSURE, problem))
        self.step, self.complete = step, was_complete

    def finish(self, *, succeeded: bool = True) -> None:
        with self.history.transaction():
            # Run again after a crash, a call that succeeds without writing has found its work done.
            done = self.history.cut_short(*self.names) if succeeded and self.complete and not self.step else []
            step = done[-1].id if done else self.step or self._begin()
            pending = self.history.changes(step)
            self.history.drop_changes(pending)
            for path, before, _, _, earlier_problem, _ in pending:
                after, problem = self._capture(path)
                if after != before or problem or earlier_problem:
                    self.history.add(step, Change(path, before, after, problem=earlier_problem or problem))
            if self.complete:
                self.history.end(step)
        self.history.trim()

    def _begin(self) -> int:
        """An earlier try at this call is forgotten if a crash came before it changed anything."""
        for earlier in self.history.cut_short(*self.names):
            if all(self._capture(change.path)[0] == change.before for change in self.history.changes(earlier.id)):
                self.history.drop_steps([earlier])
        return self.history.begin(*self.names, "edit")

    def _capture(self, path: str) -> tuple[State, str]:
        try:
            state, content = read_path(path)
        except Uncaptured as reason:
            with suppress(OSError):
                return State(os.lstat(path).st_mode), str(reason)
            return ABSENT, str(reason)
        return self.history.keep(state.mode, content), ""
