"""What a list offers, and how typing narrows it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option[T]:
    value: T
    label: str
    detail: str = ""  # dimmed, after the label; searched too
    note: str = ""  # against the right edge
    note_role: str = "faint"
    current: bool = False


def narrow[T](options: Iterable[Option[T]], query: str) -> list[Option[T]]:
    """Those that hold every word, or whose label holds the letters in order; the closest first."""
    query = query.casefold().strip()
    words = query.split()
    scattered = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, "".join(words))))
    ranked = []
    for option in options:
        label = option.label.casefold().removeprefix("/")
        whole = f"{option.label} {option.detail}".casefold()
        fits = (label == query, label.startswith(query), query in label, all(word in whole for word in words))
        if any(fits) or scattered.match(label):
            ranked.append(((*fits, True).index(True), option))
    return [option for _, option in sorted(ranked, key=lambda pair: pair[0])]
