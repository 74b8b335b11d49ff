"""Rules, and what is decided from them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from noircode.protocol.sessions import Effect

_STRICTNESS: dict[Effect, int] = {"allow": 0, "ask": 1, "deny": 2}


class Rule(NamedTuple):
    action: str
    resource: str
    effect: Effect
    source: str  # "user", "project", "agent", "session", "policy", "saved" or "--allow"

    def __str__(self) -> str:
        kind = "the policy" if self.source == "policy" else f"the {self.source} rule"
        return f"{kind} `{self.action}: {self.resource}`"


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    action: str
    resource: str
    reason: str
    rule: Rule | None = None  # None where a default decided
    save: str | None = None  # the pattern that `always` would save
    firm: bool = False  # `--auto` does not answer this question
    caution: bool = False  # asks for a particular danger, so a broad saved rule does not answer it

    @property
    def rule_is_narrow(self) -> bool:
        """A rule decided, and not one for everything."""
        return self.rule is not None and self.rule.resource != "*"

    @property
    def rule_names_it(self) -> bool:
        """A rule decided, and not one for a whole folder."""
        return self.rule is not None and self.rule.resource.rpartition("/")[2].strip("*") != ""


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: _STRICTNESS[verdict.effect])


def matches(pattern: str, text: str) -> bool:
    """`*` is any text, `?` any character, and a trailing ` *` may also be nothing."""
    if pattern == "*" or _compiled(pattern).fullmatch(text):
        return True
    return pattern.endswith(" *") and _compiled(pattern[:-2]).fullmatch(text) is not None


def is_literal(text: str) -> bool:
    """Whether the text, used as a pattern, matches only itself."""
    return "*" not in text and "?" not in text


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # Atomic groups take each middle part at its first place, so that no pattern backtracks.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)
