"""Crashes and broken storage: undo finishes what it began, or says what it cannot do."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from noircode.testing import Call
from tests.agent.undo.test_api import actions, edit, refusal, sh, shell, undo, work
from tests.harness import Chat, alive, wait_for
from tests.workspace.snapshots.trees import tree


@pytest.fixture
def noir(own_noir):
    own_noir.home.start()
    return own_noir


def trackers(noir):
    listed = subprocess.run(["ps", "-Awwo", "pid=,args="], capture_output=True, text=True).stdout.splitlines()
    return [int(line.split()[0]) for line in listed if f"snapshots.worker {noir.project} {noir.home.data}" in line]


def restarted(noir, chat):
    noir.home.start()
    return Chat(noir, chat.id)


def test_a_command_cut_off_with_the_server_is_still_undone_and_redo_outlives_a_restart(noir):
    (noir.project / "precious").write_text("mine")
    before, chat = tree(noir.project), noir.chat()
    noir.model.play(shell("rm precious; touch made; sleep 60"), "Done.")
    chat.prompt(options={"auto": True})
    wait_for((noir.project / "made").exists)
    (tracker,) = trackers(noir)
    noir.home.kill()
    wait_for(lambda: not alive(tracker))
    chat = restarted(noir, chat)
    assert undo(chat)["notes"] == []
    assert tree(noir.project) == before
    noir.home.stop()
    restarted(noir, chat).post("redo")
    assert list(tree(noir.project)) == ["made"]


def test_a_killed_tracker_is_admitted_and_never_read_as_an_empty_project(noir):
    file, chat = noir.project / "by-hand", noir.chat()
    file.write_text("1")
    work(chat, shell("true"))
    file.write_text("2")
    noir.model.play(shell("touch started; until [ -e go ]; do sleep 0.02; done"), shell("touch later"), "Done.")
    prompt = chat.prompt(options={"auto": True})
    wait_for((noir.project / "started").exists)
    os.kill(*trackers(noir), signal.SIGKILL)
    sh(noir.project, "git init -q empty; touch go")
    assert chat.wait(prompt)["type"] == "session.execution.succeeded"
    revert = undo(chat)
    assert actions(revert) == {"later": "restore"}
    assert "cut short" in revert["notes"][0]
    assert (file.read_text(), (noir.project / "empty/.git").is_dir()) == ("2", True)


def test_broken_storage_stops_no_turn_and_is_admitted(noir):
    storage, chat = noir.home.data / "snapshots", noir.chat()
    (noir.project / "f").write_text("old\n")
    storage.write_text("a file in the folder's place")
    work(chat, shell("touch a"), *edit("f", "old", "new"))
    status, message = refusal(lambda: undo(chat))
    assert (status, str(storage) in message) == (409, True)
    storage.unlink()
    storage.mkdir()
    (storage / "history.db").write_bytes(b"damaged" * 1000)
    revert = undo(chat)
    assert (revert["files"], "no record of 2 of the tool calls" in revert["notes"][0]) == ([], True)
    work(chat, Call("write", path="b", content=""))
    assert actions(undo(chat)) == {"b": "restore"}
    assert "Traceback" not in noir.home.log()


def test_an_undo_cut_off_midway_is_finished_at_the_next_start(noir):
    many = noir.project / "many"
    many.mkdir()
    for number in range(1500):
        (many / f"{number:04}").write_text(str(number))
    before, chat = tree(noir.project), noir.chat()
    prompt = work(chat, shell("rm -r many"))
    noir.spawn("api", "POST", f"/api/session/{chat.id}/revert/stage")
    wait_for((many / "0001").exists)
    noir.home.kill()
    assert not (many / "1499").exists()
    chat = restarted(noir, chat)
    assert tree(noir.project) == before
    assert chat.get()["revert"]["messageID"] == prompt
    chat.post("redo")
    assert tree(noir.project) == {}


@pytest.mark.parametrize("lost", ["session.metadata.updated", "session.synthetic"])
def test_an_undo_becomes_final_with_its_todos_and_its_note_or_not_at_all(noir, lost):
    chat = noir.chat()
    work(chat, Call("todo", items=[{"content": "one"}]), Call("write", path="f", content=""))
    work(chat, Call("todo", items=[{"content": "two"}]))
    undo(chat)
    chat.post("revert", "file", file="f")
    with closing(sqlite3.connect(noir.home.data / "noircode.db", isolation_level=None)) as db:
        fail = "BEGIN SELECT RAISE(FAIL, 'cut off'); END"
        db.execute(f"CREATE TRIGGER fail BEFORE INSERT ON events WHEN new.type = '{lost}' {fail}")
        refusal(lambda: chat.post("revert", "commit"))
        db.execute("DROP TRIGGER fail")
    chat.post("revert", "commit")
    assert [todo["content"] for todo in chat.get()["metadata"]["todos"]] == ["one"]
    assert [note["text"] for note in chat.messages("synthetic")] == ["The user took back your earlier changes to: f"]


def test_a_big_tree_with_a_huge_file_and_a_kill_during_its_first_copy(noir):
    sh(noir.project, "git init -q")
    for folder in range(100):
        (noir.project / str(folder)).mkdir()
        for number in range(500):
            os.close(os.open(f"{noir.project}/{folder}/{number}", os.O_CREAT))
    (noir.project / "0/0").write_bytes(os.urandom(1 << 20))
    repository, chat, storage = tree(noir.project / ".git"), noir.chat(), noir.home.data / "snapshots"
    noir.model.play(shell("true"), "Done.")
    chat.prompt(options={"auto": True})
    (pack,) = wait_for(lambda: list(storage.glob("mirrors/*/pack")))
    os.kill(noir.home.record().pid, signal.SIGSTOP)  # or it would start another
    os.kill(*trackers(noir), signal.SIGKILL)
    noir.home.kill()
    (pack.parent / "index.new").write_text("half written")
    chat = restarted(noir, chat)
    wait_for(lambda: chat.get()["status"] == "idle")
    assert not (pack.parent / "index.new").exists()

    for size in (200, 201):
        chat.turn(shell(f"dd if=/dev/null of=huge bs=1048576 seek={size}; echo {size} > 99/499"), "Done.", auto=True)
    revert = undo(chat)
    assert actions(revert) == {"99/499": "restore", "huge": "skipped"}
    assert "larger than 100 MB" in revert["files"][1]["reason"]
    assert (noir.project / "99/499").read_text() == "200\n"
    assert sum(file.stat().st_size for file in storage.rglob("*")) < 10 << 20
    assert tree(noir.project / ".git") == repository
    shutil.rmtree(noir.project)


def test_deleting_a_session_deletes_its_copies(noir):
    chat = noir.chat()
    work(chat, Call("write", path="secret", content="text"))
    with closing(sqlite3.connect(noir.home.data / "snapshots/history.db")) as db:
        assert db.execute("SELECT content FROM blobs").fetchall() == [(b"text",)]
        chat.call("DELETE")
        assert db.execute("SELECT content FROM blobs").fetchall() == []


def test_the_tracker_leaves_after_a_turn_and_the_next_takes_up_its_mirror(noir):
    chat = noir.chat()
    work(chat, shell("echo 1 > f"))
    wait_for(lambda: not trackers(noir))
    (noir.project / "f").write_text("mine")
    work(chat, shell("echo 2 > f"))
    assert actions(undo(chat)) == {"f": "restore"}
    assert (noir.project / "f").read_text() == "mine"
    assert len(list((noir.home.data / "snapshots/mirrors").iterdir())) == 1


def test_in_a_home_folder_the_servers_own_files_are_no_commands_work(noir):
    home, chat = noir.home.path, noir.chat(noir.home.path)
    noir.model.play(shell("touch started; until [ -e go ]; do sleep 0.02; done"), "Done.")
    prompt = chat.prompt(options={"auto": True})
    wait_for((home / "started").exists)
    other = noir.chat()  # which writes to the database
    (home / "go").touch()
    chat.wait(prompt)
    assert sorted(actions(undo(chat))) == ["go", "started"]
    assert other.get()["id"] == other.id
