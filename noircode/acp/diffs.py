"""Turn the server's unified diffs into the old and new texts that editors compare."""

from typing import NamedTuple

from noircode.protocol.diffs import Hunk, parse_diff


class Comparison(NamedTuple):
    file: str  # as the patch names it, without `a/` or `b/`
    line: int  # where it begins in the new text
    old: str | None  # None in a new file
    new: str


def comparisons(patch: str) -> list[Comparison]:
    """One for each hunk, or none at all if they would leave out part of the patch."""
    hunks, whole = parse_diff(patch)
    if not whole:
        return []
    return [
        Comparison(hunk.file, max(hunk.start, 1), None if hunk.in_new_file else _side(hunk, "-"), _side(hunk, "+"))
        for hunk in hunks
    ]


def _side(hunk: Hunk, sign: str) -> str:
    return "".join(
        row.text if index in hunk.without_newline else f"{row.text}\n"
        for index, row in enumerate(hunk.rows)
        if row.sign in (sign, " ")
    )
