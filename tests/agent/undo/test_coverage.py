"""The edges of what a command's record covers."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

from noircode.workspace.snapshots.birth import birth_time
from noircode.workspace.snapshots.edits import Edit
from noircode.workspace.snapshots.history import DROPPED, History
from noircode.workspace.snapshots.mirror import Limits
from noircode.workspace.snapshots.pack import sweep_packs
from noircode.workspace.snapshots.watch import Watcher
from tests.agent.undo.test_api import GIT, sh
from tests.workspace.snapshots.trees import tree


@pytest.fixture(params=["watching", "scanning"])
def bench(request, open_bench):
    bench = open_bench(Watcher() if request.param == "scanning" else None)
    bench.turn()
    return bench


def run(bench, *commands):
    for command in commands:
        with bench.command():
            sh(bench.root, command)


def age():
    time.sleep(0.05)  # file times tell "before" from "during" only beyond a tick of their clock


def test_a_file_of_fifty_megabytes(open_bench, project):
    content = os.urandom(1 << 20) * 50
    (project / "big").write_bytes(content)
    bench = open_bench()
    bench.turn()
    run(bench, "echo small > big")
    bench.undo()
    assert (project / "big").read_bytes() == content


def test_hard_links_stay_linked(bench, project):
    sh(project, "mkdir d; echo old > a; ln a d/b")
    run(bench, "echo new >> a")
    assert bench.undo() == {"a": "restore", "d/b": "restore"}
    assert (project / "d/b").read_text() == "old\n"
    assert (project / "a").samefile(project / "d/b")


def test_read_only_and_empty_folders(bench, project):
    sh(project, "mkdir locked empty; touch locked/f; chmod 444 locked/f; chmod 555 locked")
    before = tree(project)
    run(bench, "chmod -R u+w locked; rm -r locked empty; mkdir -p new/in; chmod 500 new")
    assert bench.undo() == {"empty/": "restore", "locked/f": "restore", "new/in/": "restore"}
    assert tree(project) == before


def test_the_project_itself_is_removed(bench, project):
    sh(project, "mkdir d; echo x > d/f")
    before = tree(project)
    run(bench, f"rm -r {project}")
    bench.undo()
    assert tree(project) == before
    bench.rewind().commit([], "")
    bench.turn()
    run(bench, "rm d/f")
    assert bench.undo() == {"d/f": "restore"}


def test_nothing_is_written_through_a_link_that_replaced_a_folder(bench, project, tmp_path):
    sh(project, "mkdir d ../outside; echo x > d/f")
    run(bench, "rm d/f")
    sh(project, "rmdir d; ln -s ../outside d")
    assert bench.undo(overwrite=["d/f"]) == {"d/f": "skipped"}
    assert tree(tmp_path / "outside") == {}


def test_a_folder_that_holds_the_users_file_stays(bench, project):
    run(bench, "mkdir d; touch d/agent")
    (project / "d/user").touch()
    assert bench.undo() == {"d/agent": "restore"}
    assert sorted(tree(project)) == ["d", "d/user"]


def test_a_mode_and_an_edit_merge(bench, project):
    sh(project, "echo a > f; chmod 644 f")
    run(bench, "chmod 755 f")
    sh(project, "echo b > f")
    assert bench.undo() == {"f": "merge"}
    assert tree(project) == {"f": ("file", 0o644, b"b\n")}


def test_pipes_and_ignored_folders_are_named(bench, project):
    sh(project, "mkdir -p node_modules/x build; echo build > .gitignore; touch build/o")
    run(bench, "mkfifo pipe; rm -r node_modules; rm build/o; mkdir __pycache__")
    assert bench.undo() == {"node_modules/": "skipped", "pipe": "skipped"}


def test_ignored_files_repositories_and_tracked_folders_are_covered(bench, project):
    sh(
        project,
        r"git init -q; printf '\357\273\277vendor/\r\ninner/\r\nout/\r\n.env\r\n!\r\n' > .gitignore; mkdir vendor out",
    )
    sh(project, f"touch .env vendor/v out/o; git add -f vendor; {GIT} commit -qm one; git worktree add -q inner")
    run(bench, "rm .env vendor/v inner/vendor/v out/o", f"cd inner; {GIT} commit -qam two")
    assert bench.undo() == {".env": "restore", "inner/vendor/v": "restore", "vendor/v": "restore"}
    assert "in inner stays" in bench.notes[0]


@pytest.mark.parametrize("pattern", ["*", "/code/"])
def test_the_folder_a_session_was_opened_in_is_covered_though_ignored(bench, project, pattern):
    sh(project, f"git init -q; echo '{pattern}' > .gitignore; mkdir -p code/app/src code/other")
    bench.turn("code/app")
    run(bench, "touch code/app/src/f code/other/f")
    assert bench.undo() == {"code/app/src/f": "restore"}


def test_a_command_that_ignores_a_folder_is_still_recorded_in_it(bench, project):
    sh(project, "mkdir src; touch src/f")
    run(bench, "echo src > .gitignore; rm src/f")
    assert bench.undo() == {".gitignore": "restore", "src/f": "restore"}


def test_a_renamed_ignored_folder_is_not_deleted(bench, project):
    sh(project, "mkdir data; echo x > data/only; echo /data > .gitignore")
    age()
    run(bench, "mv data kept")
    assert bench.undo() == {"data/": "skipped", "kept/": "skipped"}
    assert (project / "kept/only").exists()


def test_a_file_moved_in_from_outside_is_not_deleted_unasked(bench, project):
    sh(project, "echo only > ../report; echo x > ../source; echo y > here")
    if not birth_time(str(project / "here")):
        pytest.skip("this file system keeps no birth times")
    age()
    bench.turn()
    run(bench, "mv ../report .; cp -p ../source copy; mv here ..", "mv ../here back")
    assert bench.undo() == {"back": "restore", "copy": "restore", "here": "restore", "report": "conflict"}


def test_overlapping_commands_of_two_sessions(bench, project):
    with bench.command("long", seconds_ago=600):
        (project / "first").touch()
        with bench.command("short"):
            (project / "second").touch()
    assert bench.undo(session="long") == {"first": "restore", "second": "conflict"}
    assert bench.undo(session="short") == {"second": "restore"}


def test_neither_of_two_commands_that_ran_side_by_side_takes_the_others_files(bench, project):
    with bench.command("one", seconds_ago=3), bench.command("other", seconds_ago=2):
        (project / "whose").touch()
    assert bench.undo(session="one") == bench.undo(session="other") == {"whose": "conflict"}


@pytest.mark.parametrize(
    ("limits", "reason"),
    [(Limits(entries=4), "too large"), (Limits(bytes=4), "too large"), (Limits(seconds=0), "long")],
)
def test_what_the_limits_leave_out_is_named_and_never_deleted(open_bench, project, limits, reason):
    sh(project, "for d in a b c d; do mkdir $d; echo content > $d/f; done")
    bench = open_bench(limits=limits)
    bench.turn()
    run(bench, "echo changed > d/f")
    assert "restore" not in bench.undo().values()
    assert reason in str([bench.notes, bench.reasons])
    assert (project / "d/f").read_text() == "changed\n"


def test_storage_is_capped_and_the_oldest_turns_say_so(open_bench, project):
    bench = open_bench(limits=Limits(bytes=1 << 20))
    bench.history.max_bytes = 1 << 20
    versions = [os.urandom(100_000) for _ in range(40)]
    for version in versions:
        bench.turn()
        with bench.command():
            (project / "f").write_bytes(version)
    assert bench.tracker.mirror.pack.size < 1 << 20
    bench.undo()
    assert ((project / "f").read_bytes(), bench.notes) == (versions[-2], [])
    bench.undo(0)
    assert bench.notes == [DROPPED]
    assert (project / "f").read_bytes() in versions
    bench.close()
    assert (bench.folder / "history.db").stat().st_size < 3 << 19
    sweep_packs(str(bench.folder / "mirrors"), kept_bytes=1000)
    assert not list(bench.folder.glob("mirrors/*"))


def test_a_damaged_copy_is_never_restored(open_bench, project):
    sh(project, "echo precious > f")
    age()
    bench = open_bench()
    bench.turn()
    run(bench, "true")
    bench.close()
    next(bench.folder.glob("mirrors/*/pack")).write_bytes(b"\0" * 9)
    bench = open_bench()
    bench.turn()
    run(bench, "echo new > f")
    assert (bench.undo(), bench.reasons) == ({"f": "skipped"}, {"f": "its saved copy is damaged"})


def test_two_processes_track_one_project(open_bench, project):
    (project / "f").write_text("0")
    one, other = open_bench(), open_bench()
    for bench, session in ((one, "one"), (other, "other")):
        bench.turn()
        with bench.command(session):
            (project / "f").write_text(session)
    other.undo(session="other")
    assert (project / "f").read_text() == "one"
    one.undo(session="one")
    assert (project / "f").read_text() == "0"


@pytest.mark.parametrize(
    ("left", "replay", "action"),
    [("old", "writes", "restore"), ("new", "finds it done", "restore"), ("the user's", "fails", "conflict")],
)
def test_an_edit_replayed_after_a_crash(open_bench, project, left, replay, action):
    bench, file = open_bench(), project / "f"
    bench.turn()
    file.write_text("old")
    Edit(bench.history, "ses", bench.prompts[0], "call").touch([str(file)])
    file.write_text(left)
    again = Edit(bench.history, "ses", bench.prompts[0], "call")
    if replay == "writes":
        again.touch([str(file)])
        file.write_text("new")
    again.finish(succeeded=replay != "fails")
    assert bench.undo() == {"f": action}
    assert (file.read_text(), len(bench.notes)) == ((left, 1) if replay == "fails" else ("old", 0))


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "history.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(sqlite3.Error, match="newer NoirCode"):
        History(str(tmp_path)).steps("ses")
