"""Merge two edits of one text, line by line and byte for byte."""

from noircode.workspace.lines import differences, split_lines
from noircode.workspace.snapshots.state import MB

MAX_MERGE_BYTES = 16 * MB


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sets of changes to `base`, or None if they collide or this is not text."""
    if any(len(side) > MAX_MERGE_BYTES or b"\0" in side for side in (base, ours, theirs)):
        return None
    # Latin-1 maps each byte to one character, so any encoding passes through unharmed.
    lines, *sides = (split_lines(side.decode("latin-1")) for side in (base, ours, theirs))
    edits = {(gone.start, gone.stop, tuple(side[come])) for side in sides for gone, come in differences(lines, side)}
    merged: list[str] = []
    done, inserted_at = 0, -1
    for start, stop, new in sorted(edits):
        if start < done or start == stop == inserted_at:  # two insertions at one place have no order
            return None
        merged += (*lines[done:start], *new)
        done, inserted_at = stop, start if start == stop else -1
    merged += lines[done:]
    if not all(line.endswith("\n") for line in merged[:-1]):
        return None
    return "".join(merged).encode("latin-1")
