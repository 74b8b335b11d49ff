"""Make outside text safe to show and to send."""

import re

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """Without anything that a terminal would obey. Tabs and newlines stay."""
    return text if text.replace("\n", "").isprintable() else re.sub(f"{_ESCAPE_SEQUENCE}|{_CONTROL}", "", text)


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of well-formed text: the head and the tail, and what is missing."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return data.decode()
    gap = f"\n[… cut to {limit} of {len(data)} bytes …]\n"
    half = (limit - len(gap.encode())) // 2
    if half <= 0:
        return data[:limit].decode(errors="ignore")
    return data[:half].decode(errors="ignore") + gap + data[-half:].decode(errors="ignore")


def spelled_out(text: str) -> str:
    """With hidden characters written as escapes. Dropping them could hide part of what is being approved."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that stays text whatever it holds."""
    fence = "`" * max([2, *map(len, re.findall(r"`+", text))]) + "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
