import difflib
import random

import pytest

from noircode.workspace.edits import hunk_spans, replacement_spans
from noircode.workspace.matching import Mismatch
from noircode.workspace.patches import parse_patch
from noircode.workspace.text import decode


def edited(data, old, new, everywhere=False):
    text = decode(data)
    return text.splice(replacement_spans(text.text, old, new, everywhere)).encode()


def patched(data, patch):
    if not patch.startswith("---"):
        patch = f"*** Begin Patch\n*** Update File: f\n{patch}\n*** End Patch"
    text = decode(data)
    return text.splice(hunk_spans(text.text, parse_patch(patch)[0].hunks)).encode()


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"all:\n\techo one\n", "    echo one", "    echo two", b"all:\n\techo two\n"),
        (
            b"\tif a:\n\t\tb\n",
            "    if a:\n        b",
            "    if a:\n        c\n            d",
            b"\tif a:\n\t\tc\n\t\t\td\n",
        ),
        (b"    if a:\n        b\n", "if a:\n    b\n", "if a:\n    c\nd\n", b"    if a:\n        c\n    d\n"),
        (b"a  \nb\n", "a\nb", "a\nc", b"a  \nc\n"),
        (b"x = f(a, \n  b) + 1\n", "f(a,\n  b)", "f(a,\n  c)", b"x = f(a, \n  c) + 1\n"),
        (b"a\nb", "b\n", "c\n", b"a\nc"),
        (b"a\nb\nc\n", "b \n", "", b"a\nc\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nc", b"a\r\nc\r\n"),
    ],
)
def test_whitespace_may_be_misquoted_and_the_files_own_is_kept(before, old, new, after):
    assert edited(before, old, new) == after


@pytest.mark.parametrize(
    ("before", "old", "said"),
    [
        (b"\techo one\n\techo one \n", "  echo one", "but for whitespace"),
        (b"x\ny\nx\n", "x", "2 times, at lines 1, 3"),
        (b"aaa\n", "aa", "2 times"),
        (b"if a:\n\tb\nc\n", "if a:\n    b\n    c", "Line 2 is `<tab>b`"),
        (b"one\ntotal = price * count\n", "total = prize * count", "2|total = price \\* count"),
        (b"one\n", "zzzzzz", "Nothing in the file"),
    ],
)
def test_a_doubtful_match_fails_and_says_why(before, old, said):
    with pytest.raises(Mismatch, match=said.replace("|", r"\|")):
        edited(before, old, "new")


TWINS = b"class A:\n  def f():\n    pass\nclass B:\n  def f():\n    pass\n  def g():\n    pass\n"


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        (TWINS, "@@ class B:\n@@   def f():\n-    pass\n+    b", TWINS.replace(b"pass\n  def g", b"b\n  def g")),
        (TWINS, "@@ def g\n-    pass\n+    g", TWINS[:-5] + b"g\n"),
        (TWINS, "@@\n-    pass\n+    g\n*** End of File", TWINS[:-5] + b"g\n"),
        (b"x\ny\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", b"1\ny\n2\n"),
        (b"a\nb\nc\n", "@@\n-c\n+3\n@@\n-a\n+1", b"1\nb\n3\n"),
        (b"a\n\nb\n", " a\n\n-b\n+c\n", b"a\n\nc\n"),
        (b"a", "@@\n+b", b"a\nb"),
        (b"a\nc\n", "@@ a\n+b", b"a\nb\nc\n"),
        (b"a\nb\n", "--- f\n+++ f\n@@ -70,9 +70,1 @@\n a\n-b\n+c\n", b"a\nc\n"),
        (b"x\nx\nx\n", "--- f\n+++ f\n@@ -2 +2 @@\n-x\n+y\n", b"x\ny\nx\n"),
        (b"a", "--- f\n+++ f\n@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", b"a\n"),
        (b"a\n", "--- f\n+++ f\n@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n", b"a"),
        (b"-- a\nb\n", "--- f\n+++ f\n@@ -1,2 +1,2 @@\n--- a\n+++ a\n b\n", b"++ a\nb\n"),
    ],
)
def test_hunks_find_their_place(before, patch, after):
    assert patched(before, patch) == after


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        ("@@\n-    pass\n+    x", "matches at lines 3, 6, 8"),
        ("@@ class C:\n-    pass\n+    x", "matches at lines"),
        ("@@ class B:\n class A:\n+x", "does not match"),
        ("@@\n-class A:\n+x\n@@\n-class A:\n+y", "same lines"),
    ],
)
def test_a_hunk_never_guesses(patch, said):
    with pytest.raises(Mismatch, match=said):
        patched(TWINS, patch)


@pytest.mark.parametrize("seed", range(4))
def test_edit_and_both_patch_formats_change_only_the_lines_meant(seed):
    rng = random.Random(seed)
    for _ in range(150):
        encoding, bom = rng.choice([("utf-8", ""), ("utf-8", "\ufeff"), ("cp1252", ""), ("utf-16-le", "\ufeff")])
        kinds = rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        lines = [rng.choice(["", "\t", "  "]) + f"<{n}> é" + rng.choice(["", " "]) for n in range(rng.randint(1, 20))]
        endings = [rng.choice(kinds) for _ in lines]
        start = rng.randrange(len(lines))
        stop = rng.randint(start + 1, len(lines))
        added = [f"new {n} à" for n in range(rng.randrange(4))]
        raw = [line + ending for line, ending in zip(lines, endings, strict=True)]
        data = (bom + "".join(raw)).encode(encoding)
        old, new = ([f"{line}\n" for line in part] for part in (lines, lines[:start] + added + lines[stop:]))
        unified = "".join(difflib.unified_diff(old, new, "f", "f", n=rng.randrange(4)))
        above = max(start - rng.randrange(3), 0)
        results = {
            edited(data, "".join(old[above:stop]), "".join(new[above : start + len(added)])),
            patched(data, unified),
            patched(data, "@@\n" + unified.split("@@\n", 1)[1]),
        }
        for result in results:
            assert decode(result).text == "".join(new)
            assert result.startswith((bom + "".join(raw[:start])).encode(encoding))
            assert result.endswith("".join(raw[stop:]).encode(encoding))
        assert len(kinds) > 1 or results == {(bom + "".join(new).replace("\n", kinds[0])).encode(encoding)}
