import time
from contextlib import closing

import pytest

from noircode.workspace.snapshots.birth import birth_time
from tests.agent.undo.conftest import Bench


@pytest.fixture
def bench(tmp_path, project):
    """In a turn that began after `report`, beside the project, and `own`, in it, were made."""
    (tmp_path / "report").write_text("the only copy\n")
    (project / "own").write_text("the project's\n")
    if not birth_time(str(tmp_path / "report")):
        pytest.skip("this file system does not say when a file was made")
    time.sleep(0.05)  # past the tick of the file system's clock
    with closing(Bench(tmp_path / "snapshots", project)) as bench:
        bench.turn()
        yield bench


def move(bench, source, target):
    with bench.command():
        (bench.root / source).rename(bench.root / target)


def test_a_file_that_was_moved_in_and_then_edited_is_not_deleted_unasked(bench, project):
    move(bench, "../report", "report")
    with bench.edit(project / "report"):
        (project / "report").write_text("the only copy\nand more\n")
    assert bench.undo() == {"report": "conflict"}
    assert (project / "report").read_text() == "the only copy\nand more\n"


def test_a_file_that_was_moved_in_and_then_renamed_is_not_deleted_unasked(bench, project):
    move(bench, "../report", "c")
    move(bench, "c", "b")
    with bench.edit(project / "b"):
        (project / "b").write_text("the only copy\nand more\n")
    move(bench, "b", "a")
    assert bench.undo() == {"a": "conflict"}
    assert bench.undo(overwrite=["a"]) == {"a": "restore"}


def test_a_copy_of_a_file_that_was_moved_in_is_undone(bench, project):
    move(bench, "../report", "report")
    with bench.command():
        (project / "copy").write_text("the only copy\n")
    assert bench.undo() == {"copy": "restore", "report": "conflict"}


def test_a_file_that_went_out_and_came_back_is_not_the_only_copy(bench, project):
    move(bench, "own", "../away")
    move(bench, "../away", "back")
    assert bench.undo() == {"back": "restore", "own": "restore"}
    assert [path.name for path in project.iterdir()] == ["own"]
