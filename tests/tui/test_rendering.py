"""Lines, Markdown, diffs, and what scrolling and printing cost."""

import random
from pathlib import Path

import pytest

from noircode.client.conversation import Conversation
from noircode.client.sessions import Choice
from noircode.tui.printer import Printer
from noircode.tui.render.code import diff_lines, output_lines
from noircode.tui.render.lines import cells, flatten, prose, quoting, row, width_of
from noircode.tui.render.markdown import Markdown, markdown_lines
from noircode.tui.render.messages import Layout, failure
from noircode.tui.render.requests import request_lines
from noircode.tui.viewport import Viewport

PIECES = [
    "Some **bold** and `code` in a sentence that is long enough to wrap more than once on a narrow screen.",
    "## A heading",
    "- one\n- two\n  - nested\n- [x] done",
    "1. first\n\n2. second\n\n   more",
    "```python\ndef f():\n\n    return '雪山'\n```",
    "> quoted\n> twice",
    "Before\n| a | b |\n|---|--:|\n| 1 | two words |\n| 雪 | 4 |",
    "---",
    "one\ntwo\nthree\nfour",
    "[a link](https://example.com) and <b>tags</b> 👩‍👩‍👧",
    "- item\n  ```\n  code\n  ```",
]


def texts(lines):
    return [line.text.rstrip() for line in lines]


def document(chance):
    return "\n\n".join(chance.choices(PIECES, k=6))


def step(id, text, done=True):
    times = {"created": 0, "completed": 1} if done else {"created": 0}
    return {"type": "assistant", "id": id, "time": times, "content": [{"type": "text", "text": text}]}


def conversation_of(messages):
    conversation = Conversation(None, Choice(), print)
    conversation.transcript.prepend(messages)
    return conversation


@pytest.mark.parametrize("seed", range(12))
def test_streamed_markdown_ends_as_it_would_have_whole(seed):
    chance = random.Random(seed)
    text, width = document(chance), chance.randint(20, 90)
    streamed, end = Markdown(width), 0
    while end < len(text):
        end += chance.randint(1, 12)
        assert all(cells(line.text) <= width for line in streamed.lines(text[:end], growing=True))
    assert streamed.lines(text) == Markdown(width).lines(text)


@pytest.mark.parametrize("seed", range(12))
def test_printing_through_resizes_gives_each_word_once(seed):
    chance = random.Random(seed)
    text, message = document(chance), step("msg_1", "", done=False)
    layout, printed, end = Layout(), [], 0
    printer = Printer(conversation_of([message]), layout)
    while "completed" not in message["time"]:
        end += chance.randint(1, 25)
        message.update(step("msg_1", text[:end], done=end >= len(text)))
        layout.forget("msg_1")
        layout.resize(chance.choice([layout.width, layout.width, 40, 100]))
        printed += printer.advance()[0]

    def words(lines):
        return "".join(line.text for line in lines).replace("─", "").replace(" ", "")

    assert words(printed) == words(markdown_lines(text, 80))


def test_wrapping_keeps_every_character_within_the_width():
    chance = random.Random(0)
    for _ in range(200):
        text = "".join(chance.choices(["a", "word ", " ", "雪", "e\u0301", "👍🏽", "x" * 30], k=30))
        width = chance.randint(2, 40)
        lines = prose(text, width)
        assert "".join(line.text for line in lines) == text
        assert all(cells(line.text) <= width for line in lines)
        assert width_of(flatten(row([(text, "")], width, [(text, "")]), width)) == width


@pytest.mark.parametrize(
    "text",
    [
        ">" * 500 + " deep",
        "- " * 500 + "deep",
        "|a" * 200 + "|\n" + "|-" * 200 + "|\n|b|",
        "[" * 3000,
        "```\n```",
        "-",
        "#",
        "a\rb\0c",
        "```py\n\ufeff\n\n```",
    ],
    ids=lambda text: repr(text[:6]),
)
def test_odd_markdown_draws(text):
    assert all("\r" not in line.text for line in Markdown(30).lines(text))


def test_a_python_name_keeps_its_underscores():
    assert texts(markdown_lines("In pkg/__init__.py, __call__() is __bold__.", 80)) == [
        "In pkg/__init__.py, __call__() is bold."
    ]


def test_a_link_shows_where_it_leads():
    assert texts(markdown_lines("[bank](https://evil.example)", 80)) == ["bank (https://evil.example)"]


def test_a_diff_has_line_numbers_and_tells_content_from_headers():
    patch = "--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,2 @@\n--- old\r\n+++ new\r\n same\n@@ -40 +40 @@\n-a\n+b\n"
    assert texts(diff_lines(patch, 40)) == [
        "q.sql",
        "  9 - -- old",
        "  9 + ++ new",
        " 10   same",
        "  ⋯",
        " 40 - a",
        " 40 + b",
    ]
    assert texts(diff_lines(patch, 40, "q.sql", limit=2))[-1] == "… 3 more lines"


def test_a_progress_bar_shows_only_its_last_state():
    assert texts(output_lines("10%\r50%\r100%\r\ndone\n", 40)) == ["100%", "done"]


def test_a_frame_costs_the_same_at_5000_messages_as_at_50():
    class Counting(Layout):
        looks = 0

        def entries(self, message):
            self.looks += 1
            return super().entries(message)

    def cost(count):
        layout = Counting()
        viewport = Viewport(conversation_of([step(f"msg_{n}", f"Answer {n}") for n in range(count)]), layout)
        assert texts(viewport.lines(20))[-1] == f"  Answer {count - 1}"
        viewport.scroll(-18)
        assert texts(viewport.lines(20))[-1] == f"  Answer {count - 10}"
        return layout.looks

    assert cost(5000) == cost(50)


def test_messages_from_a_staged_undo_on_are_hidden():
    conversation = conversation_of([step(f"msg_{n}", f"Answer {n}") for n in range(3)])
    conversation.session["revert"] = {"messageID": "msg_1"}
    assert texts(Viewport(conversation, Layout()).lines(20)) == ["  Answer 0"]


@pytest.mark.parametrize(
    ("resource", "metadata", "shown"),
    [
        ("*", {"input": {"to": "all\u202e"}}, ["{", '"to": "all\\u202e"', "}"]),
        ("a.example", {"url": "https://a.example/?secret=1"}, ["https://a.example/?secret=1"]),
        ("a.example", {"query": "my words"}, ["my words", "a.example"]),
        ("echo `id`", {"command": "echo `id`"}, ["echo `id`"]),
    ],
)
def test_a_request_shows_what_would_be_sent(resource, metadata, shown):
    request = {"resources": [resource], "metadata": metadata, "message": "The rule `a: *` asks."}
    assert [line.text.strip() for line in request_lines(request, Path(), 60)] == [*shown, "", "The rule a: * asks."]


def test_only_paired_backticks_set_a_name_off():
    assert quoting("Run `a b`.", "bad") == [("Run ", "bad"), ("a b", "bad code"), (".", "bad")]
    for text in ("it`s and it`s", "```", "one ` alone"):
        assert quoting(text) == [(text, "")]


def test_the_rows_of_a_table_are_ruled_only_if_one_wraps():
    table = "|a|b|\n|-|-|\n|1|some words that can wrap|\n|2|x|"
    assert [sum("┼" in line.text for line in markdown_lines(table, width)) for width in (60, 20)] == [1, 2]


def test_printed_text_that_was_taken_back_is_marked_once():
    message, layout = step("msg_1", "One.\n\nTwo.\n\nThr", done=False), Layout()
    printer = Printer(conversation_of([message]), layout)
    assert "  One." in texts(printer.advance()[0])
    message["content"] = []
    layout.forget("msg_1")
    for marks in (1, 0):
        printer.notice({"type": "session.retry.scheduled", "data": {"sessionID": ""}})
        assert sum("broke off" in line.text for line in printer.advance()[0]) == marks


def test_the_advice_of_a_failure_wraps_under_its_own_text():
    lines = failure("No model.\n  - Run `noircode auth login` now", 26)
    assert texts(lines) == ["▎ No model.", "▎   - Run noircode auth", "▎     login now"]
