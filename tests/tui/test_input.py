"""From a terminal's bytes to a draft."""

import random

import pytest
from textual import events

from noircode.client.mentions import mentioned_files
from noircode.tui.keyboard import Decoder
from noircode.tui.render.lines import cells
from noircode.tui.settings import load_settings
from noircode.tui.widgets.composer import Composer
from noircode.tui.widgets.editor import Editor


def decoded(*reads):
    decoder = Decoder()
    messages = [message for data in reads for message in decoder.feed(data)] + list(decoder.pause())
    return [("paste", m.text) if isinstance(m, events.Paste) else m.key for m in messages]


def test_a_marked_paste_is_one_paste_wherever_the_reads_divide_it():
    data = "\x1b[200~uno\r雪\x1b[A\rtres\r\x1b[201~x".encode()
    for cut in range(1, len(data)):
        assert decoded(data[:cut], data[cut:]) == [("paste", "uno\r雪\x1b[A\rtres\r"), "x"]


def test_an_unmarked_paste_holds_together_but_typing_still_sends():
    assert decoded(b"uno\rdos", b"\r", b"tres\r") == [("paste", "uno\rdos\rtres\r")]
    assert decoded(b"go\r") == ["g", "o", "enter"]


@pytest.mark.parametrize(
    "reads",
    [
        ["雪".encode(), "雪山".encode()],
        [bytes([b]) for b in "雪雪山".encode()],
        [b"\x1b[0;;38634u", b"\x1b[0;;38634:23665u"],
    ],
)
def test_an_input_method_commits_each_character_once(reads):
    assert decoded(*reads) == ["雪", "雪", "山"]


def test_escape_and_sequences_are_told_apart():
    assert decoded(b"\x1b") == ["escape"]
    assert decoded(b"\x1b", b"[A", b"\x1b[", b"B", b"\x1b\r", b"\x1b[13;2u") == [
        "up",
        "down",
        "alt+enter",
        "shift+enter",
    ]


def test_editing_keys():
    editor = Editor("one two\nthree e\u0301")
    for key in ("backspace", "ctrl+w", "backspace", "ctrl+a", "ctrl+y", "alt+f", "ctrl+k"):
        editor.press(key)
    assert editor.text == "three one"
    editor.press("ctrl+underscore")
    assert editor.text == "three one two"


def test_any_keys_leave_one_visible_cursor():
    chance, composer = random.Random(0), Composer()
    keys = [
        "left",
        "right",
        "up",
        "down",
        "home",
        "end",
        "backspace",
        "delete",
        "ctrl+w",
        "ctrl+y",
        "alt+b",
        "ctrl+underscore",
    ]
    for _ in range(1500):
        if chance.random() < 0.4:
            composer.paste(chance.choice(["word ", "雪", "\n", "\t", "@a.py ", "x" * 25, "line\n" * 20]))
        else:
            composer.press(chance.choice(keys))
        lines = composer.lines(20, 4)
        assert len(lines) <= 4 and all(cells(line.text) <= 20 for line in lines)
        assert sum("cursor" in role for line in lines for _, role in line.spans) == 1


def test_a_folded_paste_survives_history_in_another_terminal():
    first, second = Composer(), Composer()
    first.paste("old\n" * 20)
    first.take()
    second.paste("new\n" * 20)
    second.press("up")
    assert second.draft.unfolded() == "old\n" * 20
    second.press("down")
    assert second.draft.unfolded() == "new\n" * 20
    second.press("backspace")
    assert second.text == ""


def test_a_dropped_image_becomes_a_mention(tmp_path):
    (tmp_path / "a b.png").touch()
    composer = Composer()
    composer.paste(f"{tmp_path}/a\\ b.png ")
    assert composer.text == f'@"{tmp_path}/a b.png" '


def test_only_mentions_of_real_files_attach(tmp_path):
    (tmp_path / "a.py").touch()
    files = mentioned_files("see @a.py, (@a.py#2-4) me@a.py @property @" + "x" * 5000, tmp_path)
    assert [file["uri"] for file in files] == [f"{tmp_path.as_uri()}/a.py{query}" for query in ("", "?start=2&end=4")]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("Control-K", b"\x0b"),
        ("shift+ctrl+up", b"\x1b[1;6A"),
        ("PgUp", b"\x1b[5~"),
        ("F2", b"\x1bOQ"),
        ("ctrl+/", b"\x1b[47;5u"),
        ("ctrl+-", b"\x1b[45;5u"),
        ("ctrl+space", b"\x1b[32;5u"),
        ("return", b"\r"),
    ],
)
def test_a_key_is_bound_under_the_name_that_the_terminal_gives_it(tui_config, written, sent):
    tui_config(f'[tui.keys]\nmodel = "{written}"')
    assert load_settings().keys["model"] == tuple(event.key for event in Decoder().feed(sent))


@pytest.mark.parametrize("value", ['"banana"', '"ctl+k"', '"ctrl+"', '"k"', '"shift+k"', '"space"', '""', "3", "[[]]"])
def test_a_key_that_could_never_be_pressed_is_named_and_the_default_stays(tui_config, value):
    tui_config(f"[tui.keys]\nmodel = {value}")
    settings = load_settings()
    assert not settings.keys and "tui.keys.model must be a key" in settings.warnings[0]
