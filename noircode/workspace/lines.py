"""Split, compare and show lines. Comparing takes time close to linear."""

from collections import Counter
from collections.abc import Iterator, Sequence

lazy from rapidfuzz.distance import Indel

# An exact comparison takes a bit of memory for each pair of lines.
_EXACT_PAIRS = 4_000_000


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, only LF ends one."""
    *whole, rest = text.split("\n")
    return [line + "\n" for line in whole] + ([rest] if rest else [])


def differences(old: Sequence[str], new: Sequence[str]) -> list[tuple[slice, slice]]:
    """In order, each run of `old` that is replaced, and the run of `new` that replaces it."""
    runs: list[tuple[slice, slice]] = []
    for gone, come in _compare(old, new, range(len(old)), range(len(new))):
        if runs and runs[-1][0].stop == gone.start:
            runs[-1] = slice(runs[-1][0].start, gone.stop), slice(runs[-1][1].start, come.stop)
        else:
            runs.append((slice(gone.start, gone.stop), slice(come.start, come.stop)))
    return runs


def _compare(old: Sequence[str], new: Sequence[str], left: range, right: range) -> Iterator[tuple[range, range]]:
    a, b = old[left.start : left.stop], new[right.start : right.stop]
    head = shared_length(a, b)
    tail = shared_length(a[head:][::-1], b[head:][::-1])
    keep_a, keep_b = slice(head, len(a) - tail), slice(head, len(b) - tail)
    a, b, left, right = a[keep_a], b[keep_b], left[keep_a], right[keep_b]
    if set(a).isdisjoint(b):
        if a or b:
            yield left, right
    elif len(a) * len(b) <= _EXACT_PAIRS:
        ids = {line: number for number, line in enumerate([*a, *b])}
        for step in Indel.opcodes([ids[line] for line in a], [ids[line] for line in b]):
            if step.tag != "equal":
                yield left[step.src_start : step.src_end], right[step.dest_start : step.dest_end]
    else:
        i, j = _middle(a, b)
        yield from _compare(old, new, left[:i], right[:j])
        yield from _compare(old, new, left[i:], right[j:])


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    """How many items the two have in common at their start."""
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _middle(a: Sequence[str], b: Sequence[str]) -> tuple[int, int]:
    """Where to halve both lists: at a line that each has once, if there is one near the middle."""
    in_a, in_b = Counter(a), Counter(b)
    anchors = [i for i in range(len(a) // 4 + 1, len(a) * 3 // 4) if in_a[a[i]] == in_b[a[i]] == 1]
    if not anchors:
        return len(a) // 2, len(b) // 2
    i = anchors[len(anchors) // 2]
    return i, b.index(a[i])


def shorten(line: str, width: int) -> str:
    """The start of a line, cut between words if it can be: half a secret would escape masking."""
    if len(line) <= width:
        return line
    ends = [line.rfind(mark, max(width - 200, width // 2), width) for mark in " \t\"',;<>"]
    return line[: max(ends) + 1 or width]


def numbered(number: int, line: str, width: int = 300) -> str:
    """A line as tools show it."""
    start = shorten(line, width)
    return f"{number}|{start}{'' if start == line else '…'}"
