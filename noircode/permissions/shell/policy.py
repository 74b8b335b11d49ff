"""Decide on a whole command line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from noircode.permissions.paths import PathPolicy
from noircode.permissions.rules import Verdict, matches

Access = Literal["network", "full"] | None


@dataclass(frozen=True)
class ShellPolicy:
    paths: PathPolicy
    sandboxed: bool

    def judge(self, line: str, workdir: Path, access: Access = None) -> list[Verdict]:
        book = self.paths.rulebook
        default = Verdict("allow" if self.sandboxed else "ask", "shell", line, "no rule allows it", save=line)
        verdicts = [book.decide(default, lambda rule: matches(rule.resource, line), mutates=True)]
        if access and self.sandboxed:
            wider = Verdict("ask", f"shell.{access}", line, "it leaves the sandbox", save=line, firm=True)
            verdicts.append(book.decide(wider, lambda rule: matches(rule.resource, line)))
        return verdicts
