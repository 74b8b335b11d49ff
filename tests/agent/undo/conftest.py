import os
from contextlib import contextmanager

import pytest

from noircode.agent.undo.rewind import Choices, Rewind
from noircode.workspace.snapshots.edits import Edit
from noircode.workspace.snapshots.worker import close_tracker, open_tracker


class Bench:
    """Undo's real parts in this process, with the test in place of the server and the shell."""

    def __init__(self, folder, root, watcher=None, limits=None):
        self.folder, self.root = folder, root
        self.tracker = open_tracker(str(root), str(folder), watcher=watcher, limits=limits)
        self.history = self.tracker.history
        self.prompts = []

    def rewind(self, session="ses"):
        self.tracker.flush()
        return Rewind(self.history, self.folder / "journal", session, str(self.root))

    def turn(self, location=""):
        self.prompts.append(f"msg_{len(self.prompts)}")
        self.tracker.warm(str(self.root / location))

    @contextmanager
    def command(self, session="ses", seconds_ago=0):
        key = os.urandom(4).hex()
        self.tracker.begin(key, session, self.prompts[-1], key)
        begun = self.tracker.running[key]
        self.tracker.running[key] = begun._replace(started=begun.started - seconds_ago * 10**9)
        yield
        self.tracker.end(key)

    @contextmanager
    def edit(self, path):
        edit = Edit(self.history, "ses", self.prompts[-1], "call")
        self.tracker.notice([str(path)])
        edit.touch([str(path)])
        yield
        edit.finish()
        self.tracker.busy = {str(path)}
        self.tracker.notice([])
        self.tracker.busy = set()

    def undo(self, start=-1, session="ses", **choices):
        rewind = self.rewind(session)
        return self._apply(rewind, rewind.plan_undo(self.prompts[start:], set(), Choices(**choices)))

    def redo(self, **choices):
        rewind = self.rewind()
        report = self._apply(rewind, rewind.plan_redo(Choices(**choices)))
        rewind.give_up_redo()
        return report

    def _apply(self, rewind, plan):
        step = rewind.write_down(plan, {"data": rewind.preview(plan, 0)})
        report = rewind.carry_out(step)["data"]
        rewind.announced(step)
        self.notes, self.reasons = report["notes"], {f["file"]: f["reason"] for f in report["files"] if "reason" in f}
        return {file["file"]: file["action"] for file in report["files"]}

    def close(self):
        if self.tracker:
            close_tracker(self.tracker)
        self.tracker = None


@pytest.fixture
def open_bench(tmp_path, project):
    opened = []

    def open_one(watcher=None, limits=None):
        opened.append(Bench(tmp_path / "snapshots", project, watcher, limits))
        return opened[-1]

    yield open_one
    for bench in opened:
        bench.close()


@pytest.fixture
def bench(open_bench):
    bench = open_bench()
    bench.turn()
    return bench
