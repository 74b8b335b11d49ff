"""`read`, `grep` and `glob`, through a real server."""

import os
import re

from noircode.testing import Call
from tests.pictures import PNG


def results(noir, *calls, **options):
    chat = noir.chat()
    chat.turn(list(calls), "Done.", **options)
    return chat.results()


def test_read_pages_files_and_lists_folders(noir):
    (noir.project / "notes.txt").write_text("".join(f"row {number}\n" for number in range(1, 11)))
    (noir.project / "sub").mkdir()
    (noir.project / "empty").touch()
    assert results(
        noir,
        Call("read", path="notes.txt", offset=3, limit=2),
        Call("read", path="notes.txt", offset=11),
        Call("read", path="Note.txt"),
        Call("read", path="empty"),
        Call("read", path="."),
    ) == [
        "3|row 3\n4|row 4\n[Lines 3-4 of 10. Go on with offset=5.]",
        "notes.txt: It ends before line 11, at line 10.",
        "Note.txt: There is no such file. Did you mean notes.txt?",
        "[The file is empty.]",
        "sub/\nempty\nnotes.txt",
    ]


def test_an_image_is_known_by_its_content(noir):
    for name, data in {"pic.png": b"just text\n", "real.txt": PNG, "cut.png": PNG[:30]}.items():
        (noir.project / name).write_bytes(data)
    chat = noir.chat()
    chat.turn([Call("read", path=name) for name in ("pic.png", "real.txt", "cut.png")], "Done.")
    text, image, cut = chat.calls()
    assert text["content"] == [{"type": "text", "text": "1|just text"}]
    assert image["content"][1]["uri"].startswith("data:image/png;base64,iVBOR")
    assert "damaged image" in cut["error"]["message"]


def test_a_pipe_hangs_no_tool(noir):
    os.mkfifo(noir.project / "pipe")
    *refused, searched = results(
        noir,
        Call("read", path="pipe"),
        Call("grep", pattern="x", path="pipe"),
        Call("write", path="pipe", content="x"),
        Call("grep", pattern="x"),
    )
    assert all("pipe, socket or device" in result for result in refused) and "No matches" in searched


def test_a_secret_file_is_reached_by_no_tool_or_link(noir):
    (noir.project / ".env").write_text("API_SECRET=canary-42-42\n")
    (noir.project / "app.py").write_text("API_URL = 1\n")
    (noir.project / "innocent.txt").symlink_to(".env")
    found, right, wrong, *refused = results(
        noir,
        Call("grep", pattern="API_"),
        Call("grep", pattern="SECRET=c"),
        Call("grep", pattern="SECRET=x"),
        Call("read", path="innocent.txt"),
        Call("grep", pattern="API_", path="innocent.txt"),
        Call("edit", path="innocent.txt", old="API_SECRET=x", new=""),
        Call("patch", patch="*** Update File: .env\n*** Move to: plain.txt"),
        Call("glob", pattern="../*"),
        unattended=True,
    )
    assert found == "app.py:1:API_URL = 1" and right == wrong
    assert all("needs approval" in result for result in refused)
    assert "canary" not in str(noir.model.requests)


def test_searches_give_paths_that_the_model_can_use(noir):
    (noir.project / "src/deep").mkdir(parents=True)
    for name in ("top.py", "src/a.py", "src/b.js", "src/deep/c.py"):
        (noir.project / name).write_bytes(b"cr\xe8me hit\r\n")
    assert results(
        noir,
        Call("glob", pattern="*.py"),
        Call("glob", pattern="src/*.py"),
        Call("glob", pattern=f"{noir.project}/src/**/c.*"),
        Call("grep", pattern="hit$", path="src", include="*.js, c.*"),
    ) == [
        "src/a.py\nsrc/deep/c.py\ntop.py",
        "src/a.py",
        "src/deep/c.py",
        "src/b.js:1:crème hit\nsrc/deep/c.py:1:crème hit",
    ]


def test_a_long_result_keeps_its_ends_and_the_rest_can_be_read(noir):
    (noir.project / "f").write_text("".join(f"hit {number}\n" for number in range(1, 5001)))

    def read_on(request):
        return Call("read", path=re.search(r"is in (\S+)", request["messages"][-1]["content"])[1], offset=2500, limit=1)

    chat = noir.chat()
    chat.turn(Call("grep", pattern="hit"), read_on, "Done.")
    found, middle = chat.results()
    assert found.startswith("f:1:hit 1\n") and found.endswith("f:5000:hit 5000") and len(found) < 25_000
    assert middle.startswith("2500|f:2500:hit 2500") and chat.calls()[0]["metadata"] == {"count": 5000}


def test_grep_shows_the_matching_part_of_a_long_line(noir):
    (noir.project / "f").write_text("é word " * 500 + "needle" + " tail" * 500 + "\n" + "x" * 50_000 + "needle\n")
    near, far = results(noir, Call("grep", pattern="needle"))[0].split("\n")
    assert "word needle tail" in near and len(near) < 320 and "column 50001" in far
