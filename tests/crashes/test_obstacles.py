"""A project that cannot be written to, and locks that a crash left behind."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from noircode.testing import Call
from tests.harness import Chat
from tests.workspace.snapshots.trees import tree


def undo(chat, **body):
    revert = chat.post("revert", "stage", **body)
    return {file["file"]: (file["action"], file.get("reason")) for file in revert["files"]}, revert["notes"]


@contextmanager
def read_only_server(noir):
    """File modes do not stop root, so the server sees the project through a read-only mount."""
    mounted = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--ro-bind", noir.project, noir.project]
    if not shutil.which("bwrap") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("bubblewrap cannot mount here")
    noir.home.state.mkdir(parents=True, exist_ok=True, mode=0o700)
    command = [*mounted, sys.executable, "-m", "noircode.server"]
    with (
        (noir.home.state / "service.log").open("ab") as log,
        subprocess.Popen(
            command, env=noir.home.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
        ) as it,
    ):
        try:
            assert b'"url"' in it.stdout.readline(), noir.home.log()
            yield
            noir.home.stop()
        finally:
            it.kill()
    assert "Traceback" not in noir.home.log()


def test_a_read_only_project_is_read_refuses_changes_plainly_and_leaves_nothing_to_undo(own_noir):
    (own_noir.project / "a.txt").write_text("old\n")
    before = tree(own_noir.project)
    with read_only_server(own_noir):
        chat = own_noir.chat()
        chat.turn(
            Call("read", path="a.txt"),
            Call("edit", path="a.txt", old="old", new="new"),
            Call("write", path="new/b.txt", content="b"),
            Call("shell", command="cat a.txt; touch c"),
            "Done.",
            auto=True,
        )
        read, edited, written, ran = chat.results()
        assert (read, edited) == ("1|old", "a.txt: It is read-only.")
        assert written.endswith("could not be changed: Read-only file system. No file was changed.")
        assert ran.startswith("old\n") and ran.endswith("Read-only file system\n[Exit code 1]")
        assert undo(chat) == ({}, [])
        chat.turn("Still here.")
    assert tree(own_noir.project) == before


def test_undo_names_what_a_read_only_project_keeps_and_restores_it_later(own_noir):
    for name in ("changed", "deleted"):
        (own_noir.project / name).write_text("old\n")
    before = tree(own_noir.project)
    own_noir.home.start()
    chat = own_noir.chat()
    prompt = chat.turn(Call("shell", command="echo new > changed; rm deleted; touch made"), "Done.", auto=True)
    own_noir.home.stop()
    after = tree(own_noir.project)
    with read_only_server(own_noir):
        skipped = dict.fromkeys(("changed", "deleted", "made"), ("skipped", "Read-only file system"))
        assert undo(Chat(own_noir, chat.id)) == (skipped, [])
    assert tree(own_noir.project) == after
    own_noir.home.start()
    undo(Chat(own_noir, chat.id), messageID=prompt["inboxID"])
    assert tree(own_noir.project) == before


def test_stale_locks_and_an_empty_repository_do_not_make_undo_go_back_too_far(own_noir):
    project, storage = own_noir.project, own_noir.home.data / "snapshots"
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "by-hand").write_text("first\n")
    own_noir.home.start()
    chat = own_noir.chat()
    chat.turn(Call("shell", command="touch earlier"), "Done.", auto=True)
    (project / "by-hand").write_text("second\n")
    (mirror,) = storage.glob("mirrors/*")
    for lock in (storage / "history.db.lock", storage / "index.lock", mirror / "index.lock", mirror / "pack.lock"):
        lock.write_text("1\n")
    (storage / "mirrors/index.lock").touch()
    (project / ".git/index.lock").touch()
    subprocess.run(["git", "init", "-q", project / "empty"], check=True)
    before = tree(project)
    chat.turn(Call("shell", command="echo third > by-hand; touch empty/made"), "Done.", auto=True)
    assert undo(chat) == (dict.fromkeys(("by-hand", "empty/made"), ("restore", None)), [])
    assert tree(project) == before
    own_noir.home.stop()
    assert "Undo could not track" not in own_noir.home.log()
