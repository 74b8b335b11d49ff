"""The full screen, as a user drives it."""

import base64
import os
import threading

import pytest

from noircode.testing import Call, Refuse, Say
from tests.pictures import PNG
from tests.tui.driving import piloted

pytestmark = pytest.mark.anyio
ASK = 'permissions = [{ action = "shell", resource = "*", effect = "ask" }]'
MARKUP = "[/nope] [k=1, [i"


def last_prompt(noir):
    return str([message for message in noir.model.requests[-1]["messages"] if message["role"] == "user"][-1])


def program(monkeypatch, folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


async def test_the_first_prompt_makes_the_session_and_streams_the_answer(noir):
    hold = threading.Event()
    noir.model.play(Say(["Half a ", hold, "**sentence**."]))
    async with piloted(noir) as tui:
        await tui.sees("mention a file", "build · scripted")
        assert noir.api.get("/api/session") == []
        await tui.pilot.press("h", "i", "enter")
        await tui.sees("▎ hi", "Half a", "Writing", "esc to stop")
        hold.set()
        await tui.sees("Half a sentence.", "tokens", "cost unknown")
        await tui.loses("esc to stop")
        assert tui.ui._tick.cancelled()


async def test_quitting_leaves_the_turn_running_and_the_draft_in_history(noir):
    hold = threading.Event()
    noir.model.play(Say(["Caught mid", hold, "-sentence."]))
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("Caught mid")
        await tui.type("an unsent draft")
    async with piloted(noir, resume=True) as tui:
        await tui.sees("Caught mid", "esc to stop")
        await tui.press("up")
        await tui.sees("› an unsent draft")
        hold.set()
        await tui.until(lambda: tui.turns)
        live = tui.ui.conversation.transcript.messages
    async with piloted(noir, resume=True) as tui:
        await tui.sees("Caught mid-sentence.")
        assert tui.ui.conversation.transcript.messages == live


async def test_steering_queueing_taking_back_and_interrupting(noir):
    noir.model.play(Say(["Busy", threading.Event()]), "Steered.")
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("Busy")
        await tui.send("turn left")
        await tui.press(*"later", "ctrl+q")
        await tui.sees("next step  turn left", "queued  later")
        await tui.press("up")
        await tui.sees("› later")
        await tui.loses("queued")
        await tui.press("escape")
        await tui.sees("Interrupted", "Steered.", "› later")
        assert "turn left" in last_prompt(noir)


async def test_keys_meant_for_the_draft_never_answer_a_request(noir):
    noir.configure(ASK)
    hold = threading.Event()
    noir.model.play(Say([hold], calls=[Call("shell", command="touch one"), Call("shell", command="touch two")]))
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.type("a")
        hold.set()
        await tui.sees("Run this command?", "touch one")
        await tui.type("ny day")
        assert tui.ui.draft == "any day"
        await tui.press("enter", "enter", "tab", *"yes", "enter", "/", "a", "l", "enter", "ctrl+u")
        await tui.sees("any day", "after you answer  yes")
        assert tui.ui.request and not (noir.project / "one").exists()

        await tui.press("tab", "enter", "enter", "enter")
        await tui.sees("│  touch two", "to answer")
        assert (noir.project / "one").exists()
        await tui.press("tab", "left", "enter")
        await tui.sees("What should it do instead?")
        await tui.send("use three")
        await tui.sees("rejected")
        await tui.until(lambda: "use three" in str(noir.model.requests[-1]))
        assert not (noir.project / "two").exists()


async def test_always_names_what_it_saves_and_then_stops_asking(noir):
    noir.configure(ASK)
    noir.model.play(Call("shell", command="touch one"), Call("shell", command="touch one"), "Twice.")
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("to answer")
        await tui.pilot.click(offset=tui.locate("Always"))
        await tui.sees("From now on in this project: touch")
        assert not (noir.project / "one").exists()
        await tui.pilot.click(offset=tui.locate("Always"))
        await tui.sees("Twice.")


async def test_a_request_hides_no_part_of_its_command(noir):
    noir.configure(ASK)
    command = "echo \x1b]0;x; touch hidden\x07\n" + "\n".join(f"echo {n}" for n in range(40))
    noir.model.play(Call("shell", command=command))
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees(r"\x1b]0;x; touch hidden\x07", "of 43 lines")
        await tui.press("tab", "end")
        await tui.sees("echo 39")


async def test_outside_text_is_never_markup_or_a_control_code(noir):
    nasty, name = f"{MARKUP}\x1b[31m\x07", "[k=1, [i"
    chat = noir.chat(title=MARKUP)
    noir.model.play(
        [Call("shell", command=f"printf '%s' '{nasty}'; false"), Call("write", path=name, content=nasty)],
        Refuse(400, {"error": {"message": f"bad {nasty}"}}),
    )
    async with piloted(noir, (100, 40), session=chat.id, auto=True) as tui:
        await tui.turn()
        await tui.sees(f"◆ {MARKUP}", f"printf '%s' '{MARKUP}", f"│ {MARKUP}", f"Write  {name}", f"bad {MARKUP}")
        assert "\x1b" not in tui.text and "\x07" not in tui.text
        await tui.press("ctrl+s")
        await tui.sees(f"› {MARKUP}")


async def test_calls_and_thoughts_open_to_their_detail(noir):
    (noir.project / "a.txt").write_text("needle\n")
    noir.model.play(Say([], reasoning="First line.\n\n" + "Deep. " * 30 + "Bottom", calls=[Call("read", path="a.txt")]))
    async with piloted(noir) as tui:
        await tui.turn()
        assert "needle" not in tui.text and "Bottom" not in tui.text
        await tui.pilot.click(offset=tui.locate("Read"))
        await tui.sees("needle")
        assert "Bottom" not in tui.text
        await tui.press("ctrl+o")
        await tui.sees("needle", "Bottom")


async def test_shell_output_is_live_and_a_retry_counts_down(noir):
    noir.model.play(Refuse(429, headers={"Retry-After": "30"}))
    async with piloted(noir) as tui:
        await tui.send("!echo ear$((1))y; until [ -e go ]; do sleep 0.05; done; exit 3")
        await tui.sees("ear1y")
        (noir.project / "go").touch()
        await tui.sees("  exit 3")
        await tui.send("go")
        await tui.sees("Retry ", " in 2", "Scripted refusal")


async def test_mentions_and_pastes_reach_the_model_whole(noir):
    (noir.project / "my notes.md").write_text("remember the milk\n")
    (noir.project / "private.txt").write_text("not asked for\n")
    pasted = "@private.txt\r\n" + "".join(f"line {n}\r\n" for n in range(50))
    async with piloted(noir) as tui:
        await tui.type("see @mynot")
        await tui.sees("› my notes.md")
        await tui.press("tab")
        await tui.paste(pasted)
        await tui.sees('see @"my notes.md" [Paste #1: 51 lines]')
        await tui.turn("")
        sent = last_prompt(noir)
        assert "remember the milk" in sent and "line 48\\nline 49" in sent and "not asked for" not in sent
        await tui.press("up", "ctrl+x")
        assert tui.ui.composer.text.endswith("line 49\n")


@pytest.mark.parametrize(("command", "first_line"), [("/queue", "!touch ran"), ("/queue", "Hi"), ("/build", "Hi")])
async def test_a_folded_paste_gives_no_orders_through_a_command(noir, command, first_line):
    (noir.project / "private.txt").write_text("not asked for\n")
    (noir.project / "notes.txt").write_text("remember the milk\n")
    async with piloted(noir, agent="plan") as tui:
        await tui.turn()
        await tui.type(f"{command} ")
        await tui.paste(f"{first_line}\n@private.txt\n" + "# more\n" * 20)
        await tui.send(" @notes.txt too")
        await tui.until(lambda: tui.turns == 2 or (noir.project / "ran").exists())
        sent = str(noir.model.requests[-1])
        assert first_line in sent and "remember the milk" in sent and "not asked for" not in sent


async def test_an_image_on_the_clipboard_is_attached(noir, monkeypatch, tmp_path):
    (tmp_path / "shot").write_bytes(PNG)
    program(monkeypatch, tmp_path, "pngpaste", f"cat {tmp_path}/shot")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    async with piloted(noir) as tui:
        await tui.press("ctrl+v")
        await tui.turn("what is this?")
        assert [file["mime"] for file in tui.ui.conversation.visible()[0]["files"]] == ["image/png"]


async def test_a_draft_that_cannot_be_sent_comes_back(noir):
    (noir.project / "blob.bin").write_bytes(bytes(range(256)))
    async with piloted(noir) as tui:
        await tui.send("/zzz now")
        await tui.sees("There is no command /zzz", "› /zzz now")
        await tui.press("ctrl+u")
        await tui.send("read @blob.bin please")
        await tui.sees("blob.bin was not attached", "› read @blob.bin please")


async def test_it_follows_until_scrolled_and_pages_in_history(noir):
    chat, hold = noir.chat(), threading.Event()
    steps = [Say(f"Step {n}.", calls=[Call("glob", pattern=f"*.{n}")]) for n in range(70)]
    chat.turn(*steps, "The end.", text="the very first prompt")
    noir.model.play(Say(["Begun\n\n", hold, *(f"More {n}\n\n" for n in range(30))]))
    async with piloted(noir, session=chat.id) as tui:
        assert tui.ui.conversation.earlier
        await tui.send("again")
        await tui.sees("Begun")
        await tui.press("pageup")
        await tui.sees("for the latest")
        held = tui.rows[2:12]
        hold.set()
        await tui.until(lambda: tui.turns == 2)
        assert tui.rows[2:12] == held
        await tui.press("end")
        await tui.sees("More 29")
        while "the very first prompt" not in tui.text:
            await tui.press("pageup")
        await tui.press("ctrl+f", *"step 41", "enter")
        await tui.sees("Step 41.", "*.41")
        assert not tui.ui.draft


async def test_a_drag_copies_text_without_its_decoration(noir, monkeypatch, tmp_path):
    program(monkeypatch, tmp_path, "pbcopy", f"cat > {tmp_path}/clipboard")
    sentence = "Begin " + "word " * 30 + "end."
    noir.model.play(f"{sentence}\n\n```python\nif x:\n    y()\n```")
    async with piloted(noir) as tui:
        await tui.turn()
        await tui.pilot.mouse_down(offset=tui.locate("Begin"))
        await tui.pilot.mouse_up(offset=(70, tui.locate("y()")[1]))
        await tui.sees("Copied")
    assert (tmp_path / "clipboard").read_text() == f"{sentence}\n\nif x:\n    y()"


async def test_a_copy_is_not_claimed_unless_it_is_known(noir, monkeypatch, tmp_path):
    noir.model.play("The answer.")
    async with piloted(noir, (120, 24)) as tui:
        await tui.turn()
        monkeypatch.setenv("PATH", str(tmp_path))
        program(monkeypatch, tmp_path, "xclip", "exit 1")
        monkeypatch.setattr(tui.app, "write", (written := []).append)
        await tui.send("/copy")
        await tui.sees("Asked the terminal", "/save FILE", "/mouse")
        assert "Copied" not in tui.text
        assert f"\x1b]52;c;{base64.b64encode(b'The answer.').decode()}\x07" in written
        await tui.send("/save a.md")
        await tui.sees("Saved a.md")
        await tui.send("/save a.md")
        await tui.sees("a.md was not saved: File exists")
    assert (noir.project / "a.md").read_text() == "The answer.\n"


async def test_the_session_picker_searches_renames_forks_and_deletes(noir):
    noir.configure(ASK)
    noir.chat(title="Old idea").turn("An old answer.")
    noir.model.play(Call("shell", command="touch x"))
    (blocked := noir.chat(title="Blocked")).prompt()
    blocked.asked()

    async def listed(tui, label):
        await tui.until(lambda: f"› {label}" in tui.text and not tui.ui.dialog.is_loading("enter"))

    async with piloted(noir) as tui:
        await tui.press("ctrl+s")
        await tui.sees("needs you", "Old idea")
        await tui.type("old")
        await listed(tui, "Old idea")
        await tui.press("ctrl+r")
        await tui.sees("Rename")
        await tui.press("ctrl+u", *"Better idea", "enter")
        await tui.sees("Sessions", "Blocked", "Better idea")
        await tui.type("better")
        await listed(tui, "Better idea")
        await tui.press("ctrl+f")
        await tui.sees("An old answer.", "This is the copy")
        await tui.press("ctrl+s")
        await listed(tui, "Better idea")
        await tui.press("ctrl+d")
        await tui.sees("for good?")
        await tui.press("down", "enter")
        await tui.sees("The session was deleted.")
    assert sorted(session["title"] for session in noir.api.get("/api/session")) == ["Better idea", "Blocked"]


async def test_the_agent_and_model_can_be_chosen_before_and_during_a_session(noir):
    noir.configure(model="[providers.local.models.other]\ncontext = 50000")
    async with piloted(noir) as tui:
        await tui.press("shift+tab")
        await tui.sees("plan · scripted")
        await tui.press("ctrl+l")
        await tui.sees("other", "50k")
        await tui.send("oth")
        await tui.sees("plan · other")
        await tui.turn()
        assert noir.model.requests[-1]["model"] == "other"
        await tui.press("ctrl+p")
        await tui.sees("Commands")
        await tui.send("agent")
        await tui.sees("Reads, edits")
        await tui.press("up", "enter")
        await tui.sees("build · other")
        await tui.send("/new")
        await tui.sees("mention a file", "build · other")


async def test_keys_can_be_rebound_and_mistakes_are_named(noir, tui_config):
    tui_config('[tui]\ntheme = "pink"\nmuose = false\n[tui.keys]\nhelp = "Ctrl+L"\nsesions = "f3"')
    async with piloted(noir) as tui:
        told = " ".join(notice.text for notice in tui.ui.notices)
        assert "tui.theme must be one of" in told and "mouse?" in told
        await tui.sees("sessions?")
        await tui.press("ctrl+l")
        await tui.sees("In the draft")


async def test_it_rings_only_when_the_user_is_away(noir, monkeypatch):
    async with piloted(noir) as tui:
        monkeypatch.setattr(tui.app, "write", (written := []).append)
        tui.ui.watched = True
        await tui.turn()
        assert "\a" not in written
        tui.ui.watched = False
        await tui.turn()
        assert "\a" in written


async def test_every_window_size_draws(noir):
    noir.configure(ASK)
    text = "# 雪山\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n- one\n  - two\n\n```py\nx = 1\n```"
    noir.model.play(Say(text, calls=[Call("shell", command="touch 雪")]))
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.sees("to answer")
        for keys in ("/", ["f1"], ["escape", "backspace", "ctrl+p"]):
            await tui.press(*keys)
            for columns, rows in ((1, 1), (24, 8), (25, 9), (40, 12), (61, 20), (300, 90)):
                assert len(tui.ui.frame(columns, rows)) == rows
        await tui.pilot.resize_terminal(50, 20)
        await tui.until(lambda: len(tui.rows) == 20 and "Commands" in tui.text)


async def test_enter_keeps_the_name_of_a_file_that_the_list_leaves_out(noir):
    for name, text in ((".gitignore", "notes\n"), ("notes", "the one I named"), ("not_these", "a lookalike")):
        (noir.project / name).write_text(text)
    (noir.project / ".git").mkdir()
    async with piloted(noir) as tui:
        await tui.type("see @notes")
        await tui.sees("not_these")
        await tui.turn("")
        assert "the one I named" in last_prompt(noir)
