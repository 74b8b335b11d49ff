"""A unified diff as interfaces draw it."""

from noircode.protocol.diffs import Row, parse_diff


def hunks_of(patch: str) -> list[tuple[str, list[Row]]]:
    """Each hunk's file and rows. Of a shortened diff, as many as there are."""
    return [(hunk.file, hunk.rows) for hunk in parse_diff(patch).hunks]
