"""Describe a change to a file as a unified diff."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from noircode.workspace.lines import differences, split_lines
from noircode.workspace.text import BinaryError, decode, legible

CONTEXT = 3


class FileDiff(TypedDict):
    file: str
    patch: str
    additions: int
    deletions: int
    status: Literal["added", "deleted", "modified"]


def file_diff(name: str, before: bytes | None, after: bytes | None) -> FileDiff:
    """None stands for no file. Line endings count as content."""
    old_name = "/dev/null" if before is None else f"a/{name.lstrip('/')}"
    new_name = "/dev/null" if after is None else f"b/{name.lstrip('/')}"
    diff: FileDiff = {
        "file": name,
        "patch": "",
        "additions": 0,
        "deletions": 0,
        "status": "added" if before is None else "deleted" if after is None else "modified",
    }
    if before == after:
        return diff
    try:
        old, new = (split_lines(legible(decode(data or b"").raw)) for data in (before, after))
    except BinaryError:
        diff["patch"] = f"Binary files {old_name} and {new_name} differ\n"
        return diff
    runs = differences(old, new)
    diff["patch"] = f"--- {old_name}\n+++ {new_name}\n" + "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for hunk in _hunks(runs)
        for line in _render(hunk, old, new)
    )
    diff["deletions"] = sum(gone.stop - gone.start for gone, _ in runs)
    diff["additions"] = sum(come.stop - come.start for _, come in runs)
    return diff


def _hunks(runs: list[tuple[slice, slice]]) -> list[list[tuple[slice, slice]]]:
    hunks: list[list[tuple[slice, slice]]] = []
    for run in runs:
        if not hunks or run[0].start - hunks[-1][-1][0].stop > 2 * CONTEXT:
            hunks.append([])
        hunks[-1].append(run)
    return hunks


def _render(hunk: list[tuple[slice, slice]], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = hunk[0], hunk[-1]
    above, below = min(CONTEXT, first[0].start), min(CONTEXT, len(old) - last[0].stop)
    gone_range, come_range = (_range(first[side].start - above, last[side].stop + below) for side in (0, 1))
    yield f"@@ -{gone_range} +{come_range} @@\n"
    done = first[0].start - above
    for gone, come in hunk:
        yield from (" " + line for line in old[done : gone.start])
        yield from ("-" + line for line in old[gone])
        yield from ("+" + line for line in new[come])
        done = gone.stop
    yield from (" " + line for line in old[done : done + below])


def _range(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"
