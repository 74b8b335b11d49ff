import random

import pytest

from noircode.workspace.snapshots.merge import merge


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        (b"a\r\n\xe8\nc", b"A\r\n\xe8\nc", b"a\r\n\xe8\nC", b"A\r\n\xe8\nC"),
        (b"a\nb\n", b"A\nb\n", b"a\nB\n", b"A\nB\n"),
        (b"a\nb\nc\n", b"A\nb\nc\n", b"A\nb\nC\n", b"A\nb\nC\n"),
        (b"a\nagent\n", b"a\nagent\nuser\n", b"a\n", b"a\nuser\n"),
        (b"a\n", b"ours\n", b"theirs\n", None),
        (b"a\n", b"a\nours\n", b"a\ntheirs\n", None),
        (b"a\nb\n", b"a\ninside\nb\n", b"", None),
        (b"a\n", b"a\nmore\n", b"no newline", None),
        (b"\0\n1\n2\n", b"\0\n1\nx\n", b"\0\ny\n2\n", None),
    ],
)
def test_both_edits_survive_or_neither_is_chosen(base, ours, theirs, merged):
    assert merge(base, ours, theirs) == merge(base, theirs, ours) == merged


@pytest.mark.parametrize("seed", range(5))
def test_edits_to_separate_halves_always_merge(seed):
    chance = random.Random(seed)

    def half(tag):
        lines = [b"%s%d\n" % (tag, number) for number in range(20)]
        edited = [chance.choice([line, line, b"", line + b"added\n", b"changed\n"]) for line in lines]
        return b"".join(lines), b"".join(edited)

    for _ in range(50):
        (top, new_top), (bottom, new_bottom) = half(b"t"), half(b"b")
        sides = (b"middle\n".join(pair) for pair in [(top, bottom), (new_top, bottom), (top, new_bottom)])
        assert merge(*sides) == new_top + b"middle\n" + new_bottom
