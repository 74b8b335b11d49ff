import random
from collections import Counter

import pytest

from noircode.workspace.edits import hunk_spans
from noircode.workspace.matching import Mismatch
from noircode.workspace.patches import PatchError, parse_patch
from noircode.workspace.text import Text

ENVELOPE = """*** Begin Patch
*** Add File: new.txt
+one

+two
*** Update File: old.txt
*** Move to: moved.txt
@@ a
-b
+c
*** End of File
*** Delete File: gone.txt
*** End Patch
"""
GIT = """diff --git a/new.txt b/new.txt
new file mode 100644
--- /dev/null
+++ b/new.txt
@@ -0,0 +1,3 @@
+one
+
+two
diff --git a/old.txt b/moved.txt
rename from old.txt
rename to moved.txt
--- a/old.txt
+++ b/moved.txt
@@ -1,2 +1,2 @@
 a
-b
+c
\\ No newline at end of file
diff --git a/gone.txt b/gone.txt
deleted file mode 100644
"""


@pytest.mark.parametrize("patch", [ENVELOPE, GIT])
@pytest.mark.parametrize("wrapping", ["{}", "\ufeff{}\n\n", "```diff\n{}```", "apply_patch <<'EOF'\n{}EOF\n"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_both_formats_give_the_same_operations_however_wrapped(patch, wrapping, newline):
    operations = parse_patch(wrapping.format(patch).replace("\n", newline))
    assert [(o.kind, o.path, o.move_to) for o in operations] == [
        ("add", "new.txt", None),
        ("update", "old.txt", "moved.txt"),
        ("delete", "gone.txt", None),
    ]
    assert operations[0].hunks[0].lines == [("+", "one"), ("+", ""), ("+", "two")]


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        ("hello", "names no file"),
        (ENVELOPE.removesuffix("*** End Patch\n"), "cut short"),
        (ENVELOPE.replace("+two", "two"), "Line 5 must start"),
        (ENVELOPE.replace("+two", " two"), "must start with `\\+`"),
        (ENVELOPE.replace("new.txt", ""), "lacks a usable path"),
        ("*** Update File: a\n@@\n a\n", "changes nothing"),
        ("diff --git a/a b/a\nBinary files a/a and b/a differ\n", "not supported"),
        (GIT.replace("new file mode 100644", "new file mode 120000"), "not supported"),
    ],
)
def test_a_malformed_patch_is_explained(patch, said):
    with pytest.raises(PatchError, match=said):
        parse_patch(patch)


def test_mangled_patches_apply_or_are_refused_but_never_crash():
    rng, outcomes = random.Random(7), Counter()
    pieces = [
        *(ENVELOPE + GIT).split("\n"),
        "@@",
        "@@ -0,0 +0,0 @@",
        "@@ -999,0 +1 @@",
        '--- "\\',
        "\0",
        "\\ ",
        "diff ",
    ]
    for _ in range(6000):
        lines = rng.choice([ENVELOPE, GIT]).split("\n")
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(lines) + 1)
            piece = rng.choice(pieces)
            lines[at : at + rng.choice([0, 1, 5])] = rng.choice([[], [piece], [piece[: rng.randrange(20)]]])
        try:
            for operation in parse_patch("\n".join(lines)):
                text = Text(rng.choice(["", "a\nb\n", "a\r\nb"]))
                text.splice(hunk_spans(text.text, operation.hunks))
            outcomes["applied"] += 1
        except (PatchError, Mismatch) as error:
            outcomes[type(error)] += 1
    assert len(outcomes) == 3 and min(outcomes.values()) > 100
