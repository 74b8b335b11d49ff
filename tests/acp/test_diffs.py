import random

from noircode.acp.diffs import comparisons
from noircode.protocol.text import clip, fenced
from noircode.workspace.diff import file_diff

LINES = ["a\n", "b\r\n", "\n", "-- a/x\n", "++ b/x\n", "@@ -1,1 +1,1 @@\n", "\\ odd\n", "é\x0c\u2028\n"]


def test_hunks_rebuild_the_new_text_of_every_file():
    chance = random.Random(9)
    for _ in range(300):
        files = {}
        for name in ("one", "two words"):
            old = chance.choices(LINES, k=chance.randrange(1, 40))
            new = [chance.choice(LINES) if chance.random() < 0.08 else line for line in old]
            files[name] = "".join(old) + chance.choice(["", "end"]), "".join(new) + chance.choice(["", "end"])
        found = comparisons("".join(file_diff(name, a.encode(), b.encode())["patch"] for name, (a, b) in files.items()))
        for name, (text, wanted) in files.items():
            for hunk in (hunk for hunk in found if hunk.file == name):
                start = sum(len(line) + 1 for line in text.split("\n")[: hunk.line - 1])
                assert text.startswith(hunk.old, start)
                text = text[:start] + hunk.new + text[start + len(hunk.old) :]
            assert text == wanted


def test_new_and_deleted_files():
    assert comparisons(file_diff("a", None, b"x\n")["patch"]) == [("a", 1, None, "x\n")]
    assert comparisons(file_diff("a", b"x\n", None)["patch"]) == [("a", 1, "x\n", "")]


def test_a_patch_is_shown_as_hunks_whole_or_not_at_all():
    text = file_diff("a", b"", b"line\n" * 100)["patch"]
    assert comparisons(text)
    assert not comparisons(clip(text, 200))
    assert not comparisons(text + file_diff("b", b"\0", b"\0\0")["patch"])
    assert not comparisons(text + file_diff("c", None, b"")["patch"])


def test_output_cannot_close_its_fence():
    assert fenced("```\n![x](y)") == "````\n```\n![x](y)\n````"
