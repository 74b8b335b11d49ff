import random
import re
import tracemalloc

import pytest

from noircode.workspace import pages
from noircode.workspace.pages import Window, read_page


@pytest.mark.parametrize("streamed", [False, True])
def test_following_the_notes_gives_back_the_whole_file(tmp_path, monkeypatch, streamed):
    rng, path = random.Random(3), tmp_path / "f"
    monkeypatch.setattr(pages, "_CHUNK", 37)
    if streamed:
        monkeypatch.setattr(pages, "MAX_FILE_BYTES", 0)
    for _ in range(30):
        lines = ["".join(rng.choices("ab 雪", k=rng.choice([0, 5, 49, 50, 51, 52, 400]))) for _ in range(12)]
        newline = rng.choice(["\n", "\r\n"])
        path.write_bytes(newline.join([*lines, "end"]).encode(rng.choice(["utf-8", "utf-16"])))
        got, todo = {}, [Window(budget=200)]
        while todo:
            for row in read_page(path, todo.pop()).text.split("\n"):
                if note := re.search(r"Go on with offset=(\d+)", row):
                    todo.append(Window(int(note[1]), budget=200))
                elif line := re.fullmatch(r"(\d+)\|(.*?)(… \[line goes on: offset=\d+ column=(\d+)\])?", row):
                    got[int(line[1])] = got.get(int(line[1]), "") + line[2]
                    todo += [Window(int(line[1]), column=int(line[4]), budget=200)] if line[3] else []
        assert list(got.values()) == [*lines, "end"]


def test_a_huge_line_is_never_held_whole(tmp_path):
    with (tmp_path / "f").open("wb") as file:
        file.writelines([b"first\n", *[b"x" * 1_000_000] * 60, b"END\nlast\n"])
    tracemalloc.start()
    try:
        start = read_page(tmp_path / "f", Window()).text
        end = read_page(tmp_path / "f", Window(2, column=60_000_000)).text
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()
    assert start.endswith("column=2001]\n3|last") and end == "2|xEND"
