"""Random work by an agent and a user, then undo and redo, against a model.

The model: the agent works under `ours/` and on the odd lines of `both/`; the user works under `theirs/` and on the
even lines. So undo must give `ours/` and the odd lines as they were at that prompt, and all else as it is now.
"""

import os
import random
import shutil
import sys
import time

import pytest

from noircode.workspace.snapshots.watch import Marked, Watcher, watch
from tests.workspace.snapshots.trees import tree

NAMES = ["a", "b", "c.txt", "d e", "é", "-f", "new\nline"]
LINES = 8


class Dropping(Watcher):
    """Loses a third of the real watcher's events, and says so as an overflow does, or says nothing."""

    def __init__(self, real, chance, silently):
        self.real, self.chance, self.silently = real, chance, silently
        self.alive = True

    def add(self, folder):
        self.real.add(folder)

    def drain(self):
        paths = self.real.drain()
        if paths is None or not self.alive:
            return None
        kept = {path for path in sorted(paths) if self.chance.random() > 1 / 3}
        return kept if self.silently or kept == paths else None

    def close(self):
        self.real.close()
        super().close()


def make_watcher(mode, project, chance):
    markers = str(project.parent / "markers")
    if mode == "off":
        return Watcher()
    if mode == "watchfiles":
        return Marked(str(project), markers)
    real = watch(str(project), markers)
    return real if mode == "on" else Dropping(real, chance, silently=mode == "silent")


def content(chance):
    return chance.choice([b"", chance.randbytes(40), b"one\r\ntwo\n", b"%04d" % chance.randrange(10_000)])


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def operate(top, chance):
    """One random change under `top`."""
    entries = tree(top)
    folders = [top] + [top / name for name in sorted(entries) if entries[name][0] == "dir"]
    files = [top / name for name in sorted(entries) if entries[name][0] == "file"]
    place = chance.choice(folders) / chance.choice(NAMES)
    some = top / chance.choice(sorted(entries)) if entries else place
    match chance.choice(["write", "write", "rewrite", "forge", "mkdir", "link", "delete", "move", "move", "chmod"]):
        case "write":
            remove(place)
            place.write_bytes(content(chance))
        case "rewrite" if files:
            chance.choice(files).write_bytes(content(chance))
        case "forge" if files:  # the same size and modification time
            status = (file := chance.choice(files)).stat()
            file.write_bytes(chance.randbytes(status.st_size))
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        case "mkdir":
            remove(place)
            (place / "deep").mkdir(parents=True)
            (place / "deep" / "leaf").write_bytes(content(chance))
        case "link":
            remove(place)
            place.symlink_to(chance.choice([*NAMES, "..", "../../theirs"]))
        case "delete":
            remove(some)
        case "move" if entries and not place.is_relative_to(some) and not some.is_relative_to(place):
            remove(place)
            some.rename(place)
        case "chmod" if entries and not some.is_symlink():
            some.chmod(chance.choice([0o700, 0o755, 0o750] if some.is_dir() else [0o600, 0o644, 0o755]))


def edit_line(file, parity, chance):
    lines = file.read_bytes().splitlines(keepends=True)
    lines[chance.randrange(parity, LINES, 2)] = b"%s\r\n" % chance.randbytes(6).hex().encode()
    file.write_bytes(b"".join(lines))


def undone(then, now):
    expected = {name: entry for name, entry in now.items() if not name.startswith("ours")}
    expected |= {name: entry for name, entry in then.items() if name.startswith("ours")}
    for name in ("both/0", "both/1"):
        pairs = zip(now[name][2].splitlines(True), then[name][2].splitlines(True), strict=True)
        expected[name] = (*now[name][:2], b"".join(pair[number % 2] for number, pair in enumerate(pairs)))
    return expected


class Game:
    def __init__(self, open_bench, project, mode, seed):
        self.project, self.chance = project, random.Random(seed)
        self.shared = [project / "both/0", project / "both/1"]
        for name in ("ours", "theirs", "both"):
            (project / name).mkdir()
        for file in self.shared:
            file.write_bytes(b"".join(b"line %d\n" % number for number in range(LINES)))
        for _ in range(12):
            operate(project / "ours", self.chance)
        self.open = lambda: open_bench(make_watcher(mode, project, random.Random(seed)))
        self.bench, self.starts = self.open(), []

    def user(self, shared=True):
        for _ in range(self.chance.randrange(3)):
            operate(self.project / "theirs", self.chance)
        if shared and self.chance.random() < 0.4:
            edit_line(self.chance.choice(self.shared), 0, self.chance)

    def turn(self, burst=0, user_midway=True):
        self.user()
        self.starts.append(tree(self.project))
        self.bench.turn()
        for _ in range(self.chance.randint(1, 4)):
            file = self.chance.choice(self.shared)
            if self.chance.random() < 0.25:
                with self.bench.edit(file):
                    edit_line(file, 1, self.chance)
            else:
                with self.bench.command():
                    for _ in range(self.chance.randint(1, 5)):
                        operate(self.project / "ours", self.chance)
                    if self.chance.random() < 0.3:
                        edit_line(file, 1, self.chance)
            if user_midway:
                self.user()
        if burst:
            self.burst(burst)
        self.bench.tracker.flush()

    def burst(self, count):
        top = self.project / "ours" / f"burst{len(self.starts)}"
        with self.bench.command():
            top.mkdir()
        with self.bench.command():
            for number in range(count):
                (top / str(number % 7)).mkdir(exist_ok=True)
                (top / str(number % 7) / str(number)).write_bytes(b"%d" % (number % 50))
        with self.bench.command():
            top.rename(top.with_name(f"moved{len(self.starts)}"))

    def restart(self):
        prompts = self.bench.prompts
        self.bench.close()
        self.user()
        self.bench = self.open()
        self.bench.prompts = prompts

    def check(self, start):
        now = tree(self.project)
        actions = self.bench.undo(start)
        assert set(actions.values()) <= {"restore", "merge"}, str(self.bench.reasons)
        assert tree(self.project) == undone(self.starts[start], now)

    def check_redo(self, end):
        self.user()
        now = tree(self.project)
        assert set(self.bench.redo().values()) <= {"restore", "merge"}, str(self.bench.reasons)
        assert tree(self.project) == undone(end, now)


@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", 12))))
@pytest.mark.parametrize("mode", ["on", "off", "overflowing"])
def test_undo_and_redo_match_the_model(open_bench, project, mode, seed):
    game = Game(open_bench, project, mode, seed)
    for _ in range(4):
        game.turn()
        if game.chance.random() < 0.25:
            game.restart()
    end = tree(project)
    for _ in range(3):  # further back, and forward again
        game.check(game.chance.randrange(4))
        game.user()
    game.check_redo(end)
    game.check(0)


@pytest.mark.parametrize("mode", ["on", "off", "overflowing"])
def test_bursts_of_thousands_of_files_match_the_model(open_bench, project, mode):
    game = Game(open_bench, project, mode, mode)
    game.turn()
    game.turn(burst=2000)
    end = tree(project)
    game.check(1)
    game.check_redo(end)


@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", 12))))
@pytest.mark.parametrize("mode", ["silent", "watchfiles"])
def test_events_lost_without_a_word_never_make_a_wrong_undo(open_bench, project, mode, seed):
    """A change that only the audit found may be left and named. Once the user claims those, all is exact."""
    game = Game(open_bench, project, mode, seed)
    for _ in range(3):
        game.turn(user_midway=False)
    game.user()
    now, start = tree(project), game.chance.randrange(3)
    expected = undone(game.starts[start], now)
    named = {name.rstrip("/") for name, action in game.bench.undo(start).items() if action != "restore"}
    after = tree(project)
    for name in expected.keys() | after.keys():
        if after.get(name) != expected.get(name):
            assert after.get(name) == now.get(name), name
            assert any(other == name or other.startswith(f"{name}/") for other in named), name
    game.bench.undo(start, overwrite=["ours"])
    exact = lambda entries: {name: entries[name] for name in entries if not name.startswith("both")}  # noqa: E731
    assert exact(tree(project)) == exact(expected)


def test_a_save_whose_event_is_lost_survives_the_next_command(open_bench, project):
    file = project / "f"
    file.write_text("old")
    bench = open_bench(watcher := make_watcher("silent", project, random.Random(0)))
    bench.turn()
    with bench.command():
        pass
    bench.tracker.flush()
    file.write_text("the user's")
    watcher.real.drain()
    time.sleep(0.15)  # the model thinks
    with bench.command():
        file.write_text("the agent's")
    assert bench.undo() == {"f": "restore"}
    assert file.read_text() == "the user's"
    assert not watcher.alive


@pytest.mark.skipif(sys.platform != "linux", reason="inotify")
def test_a_real_overflow_of_the_kernel_queue_loses_nothing(bench, project):
    for name in "abc":
        (project / name).write_text(name)
    before = tree(project)
    with open("/proc/sys/fs/inotify/max_queued_events") as limit, bench.command():
        for _ in range(min(int(limit.read()), 100_000)):
            os.utime(project / "a")
            os.utime(project / "b")
        (project / "c").write_text("after the queue filled")
    assert bench.undo() == {"c": "restore"}
    assert tree(project) == before
