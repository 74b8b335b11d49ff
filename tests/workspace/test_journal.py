import errno
import os
import subprocess
import sys

import pytest

from noircode.workspace import journal
from noircode.workspace.journal import Change, apply_changes, recover

BEFORE = {"plain": b"old plain", "linked": b"old and long", "twin": b"old and long", "gone": b"old gone"}
AFTER = {"plain": b"new plain", "linked": b"NEW!!", "twin": b"NEW!!", "deep": None, "deep/made": b"made"}
# Dies at the nth call into the operating system that the write path makes.
DYING = """
import os, sys
from pathlib import Path
from noircode.workspace.journal import Change, apply_changes

def count(frame, event, function):
    global left
    if event == "c_return" and function.__name__ in "open write flush truncate fsync replace unlink mkdir".split():
        if (left := left - 1) < 0:
            os._exit(9)

for left, root in enumerate(map(Path, sys.argv[1:])):
    if os.fork() == 0:
        sys.setprofile(count)
        apply_changes([
            Change(root / "plain", b"old plain", b"new plain"),
            Change(root / "deep/made", None, b"made"),
            Change(root / "linked", b"old and long", b"NEW!!"),
            Change(root / "gone", b"old gone", None),
        ], root.parent / "journal")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def tree(root):
    return {str(p.relative_to(root)): p.read_bytes() if p.is_file() else None for p in root.rglob("*")}


def populate(root):
    root.mkdir(parents=True)
    for name in ("plain", "linked", "gone"):
        (root / name).write_bytes(BEFORE[name])
    (root / "gone").chmod(0o750)
    (root / "twin").hardlink_to(root / "linked")
    return root


def test_a_crash_at_any_point_leaves_all_or_nothing(tmp_path):
    roots = [populate(tmp_path / str(number) / "work") for number in range(60)]
    codes = subprocess.run([sys.executable, "-c", DYING, *roots], capture_output=True, text=True).stdout.split()
    assert (codes[0], codes[-1]) == ("9", "0")
    assert any(tree(root).get("linked") == b"NEW!!nd long" for root in roots), "no write was torn"
    for root in roots:
        recover(root.parent / "journal")
        assert tree(root) in (BEFORE, AFTER)
        assert tree(root) == AFTER or (root / "gone").stat().st_mode & 0o777 == 0o750
        assert not any(record.stat().st_size for record in root.parent.glob("journal/*"))


def test_recovery_spares_what_was_written_since(tmp_path, monkeypatch):
    root = populate(tmp_path / "work")
    changes = [Change(root / name, BEFORE[name], AFTER[name]) for name in ("plain", "linked")]
    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(journal, "write_in_place", lambda *_: sys.exit())
        apply_changes(changes, tmp_path / "journal")
    (root / "plain").write_bytes(b"the user's")
    recover(tmp_path / "journal")
    assert tree(root) == BEFORE | {"plain": b"the user's"}


def test_recovery_leaves_a_live_writer_alone(tmp_path, monkeypatch):
    root, write = populate(tmp_path / "work"), journal.write_in_place
    monkeypatch.setattr(journal, "write_in_place", lambda *given: (recover(tmp_path / "journal"), write(*given)))
    apply_changes([Change(root / n, BEFORE[n], AFTER[n]) for n in ("plain", "linked")], tmp_path / "journal")
    assert (tree(root)["plain"], tree(root)["twin"]) == (b"new plain", b"NEW!!")


def test_a_file_changed_at_the_last_moment_takes_the_rest_back(tmp_path):
    root = populate(tmp_path / "work")
    changes = [
        Change(root / "gone", BEFORE["gone"], None),
        Change(root / "deep/made", None, b"made"),
        Change(root / "plain", b"what it held a moment ago", b"new"),
    ]
    with pytest.raises(OSError, match="changed it just now"):
        apply_changes(changes, tmp_path / "journal")
    assert tree(root) == BEFORE and not tree(tmp_path / "journal")


def test_a_full_disk_changes_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    root = populate(tmp_path / "work")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        apply_changes([Change(root / "plain", BEFORE["plain"], b"new")], tmp_path / "journal")
    assert tree(root) == BEFORE


def test_a_rename_keeps_owner_and_mode_and_renews_the_time(tmp_path):
    path = populate(tmp_path / "work") / "gone"
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    os.utime(path, (1, 1))
    old = path.stat()
    apply_changes([Change(path, BEFORE["gone"], b"new")], tmp_path / "journal")
    new = path.stat()
    assert (new.st_uid, new.st_gid, new.st_mode) == (old.st_uid, old.st_gid, old.st_mode)
    assert new.st_ino != old.st_ino and new.st_mtime > 1


def test_a_change_of_mode_alone_is_taken_back_too(tmp_path):
    root = populate(tmp_path / "work")
    changes = [Change(root / "gone", b"old gone", b"old gone", 0o644), Change(root / "plain", b"stale", b"new")]
    with pytest.raises(OSError, match="Something else changed it"):
        apply_changes(changes, tmp_path / "journal")
    assert (tree(root), (root / "gone").stat().st_mode & 0o777) == (BEFORE, 0o750)
