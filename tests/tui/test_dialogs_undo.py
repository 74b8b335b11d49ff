"""Undo, redo, the timeline and the diff, as a user drives them."""

import subprocess
import threading

import pytest

from noircode.testing import Call, Say
from tests.extending import write
from tests.tui.driving import piloted

pytestmark = pytest.mark.anyio
ALLOW = 'permissions = [{ action = "shell", resource = "*", effect = "allow" }]'


def creates(name, text="new\n"):
    return Call("write", path=name, content=text), f"Made {name}."


def files(noir):
    return {path.name: path.read_text() for path in noir.project.iterdir() if path.is_file()}


async def test_undo_goes_back_prompt_by_prompt_and_redo_returns(noir):
    noir.model.play(*creates("a"), *creates("b"))
    async with piloted(noir) as tui:
        await tui.turn("first")
        await tui.turn("second")
        await tui.send("/undo")
        await tui.sees("Undone · 1 file restored", "› second")
        assert list(files(noir)) == ["a"] and "Made b." not in tui.text
        await tui.press("alt+u")
        await tui.until(lambda: tui.ui.draft == "first")
        assert not files(noir)
        await tui.press("alt+r")
        await tui.sees("Redone: 2 files restored", "Made b.")
        assert sorted(files(noir)) == ["a", "b"] and not tui.ui.draft
        await tui.press(*"mine", "alt+u")
        await tui.until(lambda: tui.ui.draft == "second\nmine")


async def test_files_in_doubt_come_first_and_the_user_decides_each(noir):
    noir.configure(ALLOW)
    slow = Call("shell", command="echo 1 > x; echo 1 > y; sleep 1.1")
    noir.model.play(creates("a")[0], creates("b")[0], creates("c")[0], slow, "Done.")
    async with piloted(noir, size=(100, 40)) as tui:
        await tui.turn()
        for name in "bc":
            write(noir.project / name, "mine\n")
        before = files(noir)
        await tui.send("/undo")
        await tui.sees("Undo these changes?")
        rows = [row.split("│")[1].strip("› ").split()[:2] for row in tui.rows[tui.locate("› x")[1] :][:5]]
        assert rows == [["x", "perhaps"], ["y", "perhaps"], ["b", "conflict"], ["c", "conflict"], ["a", "remove"]]
        await tui.press(*"now", "space", *"this", "enter", "escape")  # typed ahead, for the draft
        await tui.loses("Undo these")
        assert files(noir) == before
        await tui.send("/undo")
        await tui.sees("Undo these changes?")
        await tui.press("space", "down", "down", "space", "enter")
        await tui.sees("3 files restored, 2 left", "c  conflict, left as it is", "x  kept as it is")
        assert files(noir) == {"x": "1\n", "c": "mine\n"}


async def test_what_could_not_be_restored_is_named_among_many_files(noir):
    noir.configure(ALLOW)
    with (noir.project / "huge").open("wb") as huge:
        huge.truncate(200 << 20)
    noir.model.play(Call("shell", command="rm huge; touch f{1..200}"), "Done.")
    async with piloted(noir) as tui:
        await tui.turn()
        await tui.send("/undo")
        await tui.until(lambda: tui.ui.dialog)
        if "Undo these" in tui.ui.dialog.title:  # On a busy machine the command counts as a long one.
            await tui.press("enter")
        await tui.sees("200 files restored, 1 left", "huge  not restored: ")


async def test_undo_stops_a_running_turn_and_returns_a_command_as_it_was_typed(noir):
    write(noir.project / ".noircode/commands/make.md", "Please make $ARGUMENTS.")
    hold = threading.Event()
    noir.model.play(creates("a")[0], Say(["Going on", hold]))
    async with piloted(noir) as tui:
        await tui.send("/make a file")
        await tui.sees("▎ /make a file", "Going on")
        await tui.send("/undo")
        await tui.until(lambda: tui.ui.draft == "/make a file")
        assert not files(noir) and not tui.ui.conversation.running
    hold.set()


async def test_the_timeline_previews_and_rewinds_files_or_conversation_alone(noir):
    noir.model.play(*creates("a", "alpha\n"), *creates("b", "beta\n"))
    async with piloted(noir) as tui:
        await tui.turn("first")
        await tui.turn("second")
        await tui.send("/timeline")
        await tui.sees("- beta")
        assert "- alpha" not in tui.text
        await tui.press("down")
        await tui.sees("- alpha", "- beta")
        await tui.press("enter")
        await tui.sees("Files only")
        await tui.press("down", "enter")
        await tui.sees("Undone · 2 files restored", "Made b.")
        assert not files(noir) and not tui.ui.draft
        await tui.send("/redo")
        await tui.sees("Redone")
        await tui.send("/timeline")
        await tui.sees("- beta")
        await tui.press("enter")
        await tui.sees("Conversation only")
        await tui.press("up", "enter")
        await tui.sees("no file changed", "› second")
        assert sorted(files(noir)) == ["a", "b"]


async def test_the_diff_shows_one_turn_and_reverts_one_file_despite_a_conflict(noir):
    noir.model.play(*creates("a", "alpha\n"), *creates("b", "beta\n"))
    async with piloted(noir) as tui:
        await tui.turn("first")
        await tui.turn("second")
        write(noir.project / "a", "mine\n")
        await tui.send("/diff")
        await tui.sees("2 files changed in this session")
        await tui.press("ctrl+t")
        await tui.sees("The whole session")
        await tui.press("up", "enter")
        await tui.sees("1 file changed in “first”", "+ alpha")
        await tui.press("ctrl+r")
        await tui.sees("Revert a?")
        await tui.press("down", "enter")
        await tui.sees("Overwrite")
        assert files(noir)["a"] == "mine\n"
        await tui.press("down", "enter")
        await tui.sees("Undone · 1 file restored")
        assert files(noir) == {"b": "beta\n"}
        await tui.send("/redo")
        await tui.until(lambda: files(noir).get("a") == "mine\n")


def test_the_plain_interface_settles_a_conflict(noir, terminal):
    noir.model.play(*creates("a"))
    plain = terminal(noir, "mini", "--plain", size=(140, 60))
    plain.sees("Type a message")
    plain.send("make it")
    plain.sees("Finished.")
    write(noir.project / "a", "mine\n")
    for line, reply in (
        ("/undo", "2. a, conflict, keep as it is"),
        ("2 show", "- mine"),
        ("2", "2. a, conflict, overwrite"),
        ("1", "Undone: 1 file restored"),
    ):
        plain.send(line)
        plain.sees(reply)
    assert "Draft: make it" in plain.screen() and not files(noir)


async def test_a_command_runs_on_the_undone_files_and_redo_stays_open(noir):
    noir.model.play(*creates("a"))
    async with piloted(noir) as tui:
        await tui.turn()
        await tui.send("/undo")
        await tui.sees("Undone · 1 file restored", "› go")
        await tui.press("ctrl+c")
        await tui.send("!echo files: $(ls | wc -l)")
        await tui.sees("Run on the undone files", "files: 0")
        await tui.until(lambda: not tui.ui.conversation.running)
        await tui.send("/redo")
        await tui.sees("Made a.", "files: 0")
        assert list(files(noir)) == ["a"]


async def test_an_undone_paste_returns_folded(noir):
    async with piloted(noir) as tui:
        await tui.paste("at @notes.txt\n" * 12)
        await tui.turn("")
        await tui.send("/undo")
        await tui.sees("Undone", "12 lines]")


async def test_a_change_of_branch_is_told_before_files_are_undone(noir):
    noir.configure(ALLOW)
    subprocess.run(
        "git init -qb main; git -c user.name=a -c user.email=a@b commit -qm one --allow-empty",
        shell=True,
        cwd=noir.project,
        check=True,
    )
    noir.model.play(Call("shell", command="git checkout -qb topic; touch a"), "Done.")
    async with piloted(noir, size=(160, 30), auto=True) as tui:
        await tui.turn()
        await tui.send("/undo")
        await tui.sees("Undo these changes?", "stays on topic")
        assert list(files(noir)) == ["a"]
