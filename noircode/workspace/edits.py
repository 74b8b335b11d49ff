"""Work out which spans of a text a replacement or a patch's hunks change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from noircode.workspace.lines import differences
from noircode.workspace.matching import Lines, Match, Mismatch
from noircode.workspace.text import Span


@dataclass
class Hunk:
    lines: list[tuple[str, str]] = field(default_factory=list)  # " ", "-" or "+", and the line
    anchors: list[str] = field(default_factory=list)  # lines that come before it, outermost first
    hint: int | None = None  # the index of the line where it is said to start
    at_end: bool = False
    final_newline: bool | None = None  # by default, as the file has it

    @property
    def old(self) -> list[str]:
        return [line for sign, line in self.lines if sign != "+"]


def replacement_spans(text: str, old: str, new: str, everywhere: bool = False) -> list[Span]:
    starts = [found.start() for found in re.finditer(re.escape(old), text)] if old in text else []
    if starts and not everywhere and (second := text.find(old, starts[0] + 1)) >= 0:
        places = starts if len(starts) > 1 else [*starts, second]
        raise Mismatch(_ambiguous([text.count("\n", 0, at) for at in places[:5]], len(places)))
    if starts:
        return [Span(start, start + len(old), new) for start in starts]

    file = Lines(text)
    quoted, wanted = _whole_lines(old, new)
    if not (matches := file.find(quoted)) and (around := _surroundings(file, old)):
        quoted, wanted = _whole_lines(old.join(around), new.join(around))
        matches = file.find(quoted)
    if not matches:
        raise Mismatch(f"`old` is not in the file. {file.nearest(quoted)}")
    if len(matches) > 1:
        lines = ", ".join(str(match.start + 1) for match in matches)
        raise Mismatch(
            f"`old` is not in the file, though lines {lines} match but for whitespace. {file.nearest(quoted)}"
        )
    return list(_spans(file, _hunk_between(quoted, wanted), matches[0]))


def hunk_spans(text: str, hunks: Sequence[Hunk]) -> list[Span]:
    file = Lines(text)
    found: list[list[Match]] = []
    cursor = drift = 0
    for number, hunk in enumerate(hunks, 1):
        matches = _locate(file, hunk, cursor, drift)
        if not matches:
            raise Mismatch(f"Hunk {number} does not match. {file.nearest(hunk.old)}")
        found.append(matches)
        trailing = next((i for i, (sign, _) in enumerate(reversed(hunk.lines)) if sign != " "), 0)
        cursor = matches[0].start + len(hunk.old) - trailing
        drift = 0 if hunk.hint is None else matches[0].start - hunk.hint
    spans: list[Span] = []
    for number, (hunk, matches) in enumerate(zip(hunks, found, strict=True), 1):
        # Hunks come in order, so a rival that lies past the next hunk is none.
        following = found[number][0].start if number < len(found) else -1
        if len(matches) > 1 and not matches[0].start < following <= matches[1].start:
            lines = ", ".join(str(match.start + 1) for match in matches)
            raise Mismatch(f"Hunk {number} matches at lines {lines}. Give it more context.")
        spans += _spans(file, hunk, matches[0])
    spans.sort(key=lambda span: span[:2])
    if any(first.end > second.start for first, second in pairwise(spans)):
        raise Mismatch("Two hunks change the same lines. Merge them.")
    return spans


def _whole_lines(old: str, new: str) -> tuple[list[str], list[str]]:
    end = "" if old.endswith("\n") else "\n"
    return Lines(old + end).lines, Lines(new + end).lines


def _surroundings(file: Lines, old: str) -> tuple[str, str] | None:
    """What precedes and follows `old` on its lines, if it matches in one place when trailing whitespace is ignored."""
    text, wanted = ("\n".join(line.rstrip() for line in lines) for lines in (file.lines, old.split("\n")))
    start = f"{text}\n".find(wanted)
    if "\n" not in old or start < 0 or f"{text}\n".rfind(wanted) != start:
        return None
    after = "" if old.endswith("\n") else text[start + len(wanted) :].partition("\n")[0]
    return text[:start].rpartition("\n")[2], after


def _ambiguous(lines: list[int], count: int) -> str:
    listed = ", ".join(str(line + 1) for line in lines) + (", …" if count > len(lines) else "")
    return f"`old` occurs {count} times, at lines {listed}. Quote more around the one you mean, or set `all`."


def _hunk_between(old: list[str], new: list[str]) -> Hunk:
    hunk, done = Hunk(), 0
    for gone, come in differences(old, new):
        for sign, lines in ((" ", old[done : gone.start]), ("-", old[gone]), ("+", new[come])):
            hunk.lines += [(sign, line) for line in lines]
        done = gone.stop
    return hunk


def _locate(file: Lines, hunk: Hunk, cursor: int, drift: int) -> list[Match]:
    """Where the hunk may go, best first."""
    old, size = hunk.old, len(file.lines)
    if hunk.hint is not None:
        for at in (hunk.hint + drift, hunk.hint):
            if file.has(old, at):
                return [Match(at)]
    anchor = _anchor(file, hunk.anchors, cursor)
    if not old:
        if anchor is None and hunk.anchors:
            raise Mismatch(f"There is no line `{hunk.anchors[-1]}` to add after.")
        return [Match(size if anchor is None or hunk.at_end else anchor + 1)]
    if hunk.at_end and (last := file.find(old, max(size - len(old), 0))):
        return last
    if anchor is not None:
        return (file.find(old, max(anchor, cursor)) or file.find(old, anchor))[:1]
    return file.find(old, cursor) or file.find(old)


def _anchor(file: Lines, anchors: list[str], cursor: int) -> int | None:
    """The line that the `@@` headers lead to. One before the cursor may head several hunks."""
    found = None
    for anchor in anchors:
        start = 0 if found is None else found + 1
        places = [at for at in range(start, len(file.lines)) if anchor in file.lines[at]]
        whole = re.compile(rf"(?<!\w){re.escape(anchor)}(?!\w)")
        exact = [at for at in places if file.lines[at].strip() == anchor]
        if not (places := exact or [at for at in places if whole.search(file.lines[at])]):
            return None
        found = next((at for at in places if at >= cursor), places[-1])
    return found


def _spans(file: Lines, hunk: Hunk, match: Match) -> Iterator[Span]:
    """Context lines are left out, so they keep their bytes however they were quoted."""
    at, unended = match.start, bool(file.text) and not file.text.endswith("\n")
    for kept, group in groupby(hunk.lines, lambda line: line[0] == " "):
        run = list(group)
        stop = at + sum(sign != "+" for sign, _ in run)
        if not kept:
            new = "".join(match.fit(line) + "\n" for sign, line in run if sign == "+")
            if stop == len(file.lines):
                new = "\n" + new if unended and at == stop else new
                ended = not unended if hunk.final_newline is None else hunk.final_newline
                new = new if ended else new.removesuffix("\n")
            yield Span(file.offset(at), file.offset(stop), new)
        at = stop
