"""Find the lines that a model quoted. Only whitespace at the ends of lines may differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, islice
from typing import NamedTuple

lazy from rapidfuzz import fuzz, process

from noircode.workspace.lines import numbered, shorten, split_lines

_SHOWN_LINES = 24
_WEIGHED_PLACES = 10_000


class Mismatch(ValueError):
    """A change does not fit the file. The message tells the model how to mend it."""


class Match(NamedTuple):
    start: int  # the index of the first line
    indent: Callable[[str], str] = str  # from the quotation's indentation to the file's

    def fit(self, line: str) -> str:
        """A new line, indented as the file is."""
        return self.indent(_indentation(line)) + line.lstrip(" \t") if line.strip() else line


class Lines:
    """The lines of a text, without their endings."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = [line.removesuffix("\n") for line in split_lines(text)]

    def offset(self, index: int) -> int:
        """Where in the text a line starts, or the text ends."""
        return min(self._offsets[index], len(self.text))

    def find(self, quoted: Sequence[str], start: int = 0, limit: int = 5) -> list[Match]:
        """The first matches from `start` on: exact ones, or else those that differ in whitespace."""
        places = list(islice(self._places(quoted, start), _WEIGHED_PLACES))
        exact = list(islice((Match(at) for at in places if self.has(quoted, at)), limit))
        if len(places) == _WEIGHED_PLACES and len(exact) < 2:
            raise Mismatch("The quoted lines are in too many places. Quote more around the one you mean.")
        loose = (match for at in places if (match := self._loosely(quoted, at)))
        return exact or list(islice(loose, limit))

    def has(self, quoted: Sequence[str], at: int) -> bool:
        return 0 <= at <= len(self.lines) - len(quoted) and all(
            self.lines[at + i] == line for i, line in enumerate(quoted)
        )

    def nearest(self, quoted: Sequence[str]) -> str:
        """What to tell a model whose quotation is not there."""
        start = self._likeliest(quoted)
        if start is None:
            return "Nothing in the file is like it."
        pairs = list(zip(self.lines[start : start + len(quoted)], quoted, strict=False))
        odd = next((i for i, (line, sent) in enumerate(pairs) if line != sent), len(pairs))
        first = max(start + odd - _SHOWN_LINES // 2, start - 1, 0)
        shown = self.lines[first : min(first + _SHOWN_LINES, start + len(quoted) + 1)]
        report = ["The nearest match:", *(numbered(first + i + 1, line) for i, line in enumerate(shown))]
        if odd < len(pairs):
            line, sent = (shorten(text, 300).replace("\t", "<tab>") for text in pairs[odd])
            report += [f"Line {start + odd + 1} is `{line}`", f"but you sent `{sent}`"]
        return "\n".join(report)

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for at, line in enumerate(self.lines):
            index[line.strip()].append(at)
        return dict(index)

    @cached_property
    def _stripped(self) -> str:
        return _bare(self.lines)

    def _places(self, quoted: Sequence[str], start: int) -> Iterator[int]:
        """Where the lines are the same but for the whitespace around them."""
        wanted, at, done = _bare(quoted), 0, 0
        found = self._stripped.find(wanted)
        while found >= 0:
            at += self._stripped.count("\n", done, found)
            if at >= start:
                yield at
            done, found = found, self._stripped.find(wanted, found + 1)

    def _loosely(self, quoted: Sequence[str], at: int) -> Match | None:
        pairs = [(_indentation(q), _indentation(self.lines[at + i])) for i, q in enumerate(quoted) if q.strip()]
        for indent in _conversions(*pairs[0]) if pairs else ():
            if all(indent(sent) == real for sent, real in pairs):
                return Match(at, indent)
        return None

    def _likeliest(self, quoted: Sequence[str]) -> int | None:
        votes: dict[int, float] = defaultdict(float)
        for shift, line in enumerate(quoted[:200]):
            places = self._index.get(line.strip(), []) if line.strip() else []
            for at in places[:200]:
                votes[max(at - shift, 0)] += len(line.strip()) / len(places)
        if votes and max(votes.values()) > 3:  # more than stray brackets
            return max(votes, key=votes.__getitem__)
        shift = max(range(len(quoted)), key=lambda i: len(quoted[i].strip()))
        wanted = quoted[shift].strip()[:64]
        choices = [line for line in self._index if len(wanted) <= 2 * len(line) <= 2000][:100_000]
        best = process.extractOne(wanted, choices, scorer=fuzz.partial_ratio, score_cutoff=55)
        return max(self._index[best[0]][0] - shift, 0) if best else None


def _bare(lines: Sequence[str]) -> str:
    return "\n".join(["", *(line.strip() for line in lines), ""])


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _conversions(sent: str, real: str) -> Iterator[Callable[[str], str]]:
    """The ways in which a whole block's indentation gets misquoted."""
    yield str
    for width in (4, 2, 8):
        yield partial(_swap, " " * width, "\t")
        yield partial(_swap, "\t", " " * width)
    if real.endswith(sent):
        yield lambda indent: real.removesuffix(sent) + indent
    if sent.endswith(real):
        yield lambda indent: indent.removeprefix(sent.removesuffix(real))


def _swap(old: str, new: str, indent: str) -> str:
    return indent.replace(old, new)
