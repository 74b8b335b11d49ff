"""Each interface in a real terminal."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from noircode.testing import Call, Say
from tests.harness import alive, wait_for

ASK = 'permissions = [{ action = "shell", resource = "*", effect = "ask" }]'


def assert_restored(terminal):
    terminal.sees("exit 0", "modes icanon echo")
    assert [terminal.flag(name) for name in ("alternate_on", "cursor_flag", "mouse_any_flag", "wrap_flag")] == list(
        "0101"
    )


@pytest.mark.parametrize("arguments", [(), ("mini",)], ids=["full", "mini"])
def test_pastes_input_methods_an_editor_and_a_turn(noir, terminal, arguments):
    noir.configure(ASK)
    noir.model.play(Call("shell", command="touch made"), Say(["Made it", threading.Event()]))
    screen = terminal(noir, *arguments, env={"EDITOR": "printf ' edited' >>"})
    screen.sees("scripted")
    for paste in ("uno\rdos\rtres", "\x1b[200~uno\rdos\rtres\x1b[201~"):
        screen.write(paste)
        screen.sees("› uno", "│   dos", "│   tres")
        screen.press("C-c")
        screen.sees("Ask, or say")
    assert noir.api.get("/api/session") == []

    screen.write("雪")
    screen.write("雪山")
    screen.press("C-g")
    screen.sees("› 雪雪山 edited")
    screen.press("Enter")
    screen.sees("touch made", "to answer")
    screen.press("Tab", "Enter")
    screen.sees("Made it")
    assert (noir.project / "made").exists()
    screen.press("Escape")
    screen.sees("Interrupted")
    screen.press("C-d")
    assert_restored(screen)
    screen.sees("noircode -s ses_")


def test_a_dead_server_comes_back_and_nothing_is_lost(own_noir, terminal):
    own_noir.model.play(Say(["Cut off", threading.Event()]), "Resumed.", "Second answer.")
    screen = terminal(own_noir)
    screen.sees("scripted")
    screen.send("start")
    screen.sees("Cut off")
    screen.write("my draft")
    own_noir.home.kill()
    assert "Cut off" not in screen.sees("Resumed.", "› my draft")
    screen.press("Enter")
    screen.sees("Second answer.")
    os.kill(screen.pid, signal.SIGTERM)
    assert_restored(screen)


@pytest.mark.parametrize("arguments", [(), ("mini",)], ids=["full", "mini"])
def test_closing_the_window_ends_the_client_but_not_the_turn(noir, terminal, arguments):
    noir.model.play(Say(["word "] * 10_000, pause=0.005))
    screen = terminal(noir, *arguments)
    screen.sees("scripted")
    screen.send("start")
    screen.sees("word word")
    screen.write(draft := f"unsent in {arguments}")
    screen.sees(draft)
    assert screen.flag("pane_title").startswith("NoirCode: ")
    pid = screen.pid
    screen.close()
    wait_for(lambda: not alive(pid), 20)
    assert [session["status"] for session in noir.api.get("/api/session")] == ["running"]
    assert draft in (noir.home.state / "drafts.jsonl").read_text()


def test_the_mouse_scrolls_and_clicks_and_no_stale_row_survives_a_resize(noir, terminal):
    numbered = "\n".join(f"- row {number}" for number in range(60))
    chat = noir.chat()
    chat.turn(Say(numbered, reasoning="Gist.\n" + "so " * 90 + "Hidden."))
    screen = terminal(noir, "-s", chat.id, size=(80, 24))
    before = screen.sees("row 59", "scripted")
    screen.write("\x1b[<64;10;10M" * 20)
    y = next(y for y, row in enumerate(screen.sees("Thought", "▎ go").split("\n"), 1) if "Thought" in row)
    screen.write(f"\x1b[<0;6;{y}M\x1b[<0;6;{y}m")
    screen.sees("Hidden.")
    screen.press("End")
    for columns, rows in ((120, 40), (50, 12), (80, 24)):
        screen.resize(columns, rows)
        screen.sees("╭" + "─" * (columns - (6 if columns >= 60 else 2)) + "╮")
    wait_for(lambda: screen.screen() == before)


@pytest.mark.parametrize("arguments", [(), ("mini",)], ids=["full", "mini"])
def test_focus_going_out_and_in_redraws_no_message_and_decides_the_bell(noir, terminal, tmp_path, arguments):
    out, back = "\x1b[O", "\x1b[I"
    noir.model.play("An old answer.", "Watched.", "Missed.")
    screen = terminal(noir, *arguments, "-s", noir.chat().id)
    screen.sees("scripted")
    screen.send("start")  # A whole turn, so that the start's own redraws are over.
    screen.sees("An old answer.", "Ask, or say")
    (log := tmp_path / "output").touch()
    screen.tmux("pipe-pane", f"cat > {log}")

    def output_through(typed):
        screen.write(typed)
        wait_for(lambda: typed.encode() in log.read_bytes())
        return log.read_bytes()

    screen.write(out + back)
    assert b"An old answer." not in output_through("first")
    screen.press("Enter")
    screen.sees("▎ first", "Watched.", "Ask, or say")
    assert b"\a" not in output_through("second")

    screen.write(out)
    screen.press("Enter")
    screen.sees("▎ second", "Missed.")
    wait_for(lambda: b"\a" in log.read_bytes())


def test_two_terminals_on_one_session_agree(noir, terminal):
    noir.configure(ASK)
    noir.model.play(Call("shell", command="touch made"), "Both see this.")
    one, other = (terminal(noir, "-s", session) for session in [noir.chat().id] * 2)
    one.sees("scripted")
    one.send("from the first")
    other.sees("from the first", "to answer")
    other.press("Tab", "Enter")
    one.sees("Both see this.", "Ask, or say")
    wait_for(lambda: one.screen() == other.screen())


def test_mini_prints_each_line_once_through_resizes(noir, terminal):
    gates = [threading.Event() for _ in range(10)]
    shapes = (
        "- item L{:03} with words enough to wrap in a narrow window, and then some\n",
        "code_L{:03} = 1\n",
        "Prose L{:03}.\n",
    )
    pieces = []
    for part, gate in enumerate(gates):
        lines = [shapes[part % 3].format(part * 30 + n) for n in range(30)]
        fence = "```\n" if part % 3 == 1 else ""
        pieces += [fence, *lines[:20], gate, *lines[20:], fence, "\n"]
    noir.model.play(Say([*pieces, "The end."], pause=0.002))
    screen = terminal(noir, "mini", size=(80, 20))
    screen.sees("scripted")
    screen.send("go")
    for part, gate in enumerate(gates):
        screen.sees(f"L{part * 30 + 19:03}")
        screen.resize(width := (50, 100, 64, 90)[part % 4], 20)
        screen.sees("╭" + "─" * (width - 3) + "╮")
        gate.set()
    screen.sees("The end.", "Ask, or say")
    os.kill(screen.pid, signal.SIGTERM)
    assert_restored(screen)
    everything = screen.screen(history=True)
    assert Counter(re.findall(r"L\d{3}", everything)) == {f"L{n:03}": 1 for n in range(300)}
    assert "╭" not in everything


def test_plain_is_only_ever_lines_of_words(noir):
    noir.configure(ASK)
    noir.model.play(Call("shell", command="touch made"), "All **done**.\n\n| a | b |\n|-|-|\n| 1 | 2 |")
    process, heard = noir.spawn("mini", "--plain", stdin=subprocess.PIPE), []

    def say(text, until):
        process.stdin.write(text + "\n")
        process.stdin.flush()
        while until not in (line := process.stdout.readline()):
            assert line, heard
            heard.append(line)

    say("/agent", "Type a number")
    say("plan", "Type a number")
    say("1", "plan, ")
    say("/agent build", "build, ")
    say("first line\nsecond line", "Type /allow")
    assert not (noir.project / "made").exists()
    say("/allow", "Finished.")
    assert process.communicate()[1] == "" and process.returncode == 0
    text = "".join(heard)
    assert "You: first line\nYou: second line" in text and "Run this command?" in text
    assert re.search(r"Done: Run +touch made", text) and "All done." in text
    assert text.isascii() and "\x1b" not in text


def test_the_demo_fixes_a_bug_and_leaves_nothing_behind(own_noir, terminal, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    screen = terminal(own_noir, "demo", env={"TMPDIR": str(scratch)})
    screen.sees("scripted-demo", "night fare")
    screen.press("Enter")
    screen.sees("Make this change?")
    screen.press("Tab", "Enter")
    screen.sees("both tests pass", "a real model")
    screen.press("C-d")
    assert_restored(screen)
    wait_for(lambda: not list(scratch.iterdir()))
    assert not own_noir.home.data.exists() and not own_noir.home.state.exists()


def test_bad_arguments_are_named(noir, terminal):
    assert "Did you mean `noircode session`?" in noir.cli("sesion").stderr
    assert "needs a terminal" in noir.cli().stderr
    terminal(noir, "--agent", "nosuch").sees("There is no agent 'nosuch'", "exit 2", "modes icanon echo")


def test_starting_imports_no_server_and_nothing_that_can_wait():
    script = """
import sys, noircode.cli.tui, noircode.tui.launch
assert not {"textual", "asyncio", "rich"} & sys.modules.keys()
import noircode.tui.app, noircode.tui.discovery
noircode.tui.discovery.discover("noircode.tui.commands")
print(*{"pydantic", "httpx", "starlette", "markdown_it", "pygments"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_a_continue_signal_without_a_stop_does_not_start_the_screen_again(noir, terminal):
    def threads():
        return len(
            subprocess.check_output(["ps", "-L" if sys.platform == "linux" else "-M", "-p", str(pid)]).splitlines()
        )

    screen = terminal(noir)
    screen.sees("scripted")
    pid = screen.pid
    started_with = threads()
    for letter in "qrstuvwxyz":
        os.kill(pid, signal.SIGCONT)
        screen.write(letter * 3)
        screen.sees(letter * 3)
    assert threads() < started_with + 5
    screen.close()
    wait_for(lambda: not alive(pid), 20)


def test_in_plain_ctrl_c_stops_the_turn_before_it_quits(noir):
    noir.model.play(Say([gate := threading.Event()]))
    events, process = noir.follow(), noir.spawn("mini", "--plain", stdin=subprocess.PIPE)
    print("go", file=process.stdin, flush=True)
    next(line for line in process.stdout if "You: go" in line)
    events.wait("session.step.started")
    process.send_signal(signal.SIGINT)
    next(line for line in process.stdout if "Interrupted" in line)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    gate.set()
