"""How to reach one server, with the client's variables filled in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from noircode.config.schema import McpSettings
from noircode.permissions.secrets import mask_known

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
# These differ between two terminals and mean nothing to a server, so they do not earn a process each.
_OF_A_TERMINAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|LINES|COLUMNS|WINDOWID|STY|TMUX_PANE|(GPG|SSH)_TTY|\w*TERM\w*_SESSION(_ID)?"
    r"|(KITTY|WEZTERM|ALACRITTY|GNOME_TERMINAL|KONSOLE|STARSHIP|ATUIN)_\w+"
)


@dataclass(frozen=True)
class Target:
    """Equal targets share a connection."""

    folder: Path
    timeout_ms: int
    command: tuple[str, ...] = ()
    environment: frozenset[tuple[str, str]] = field(default=frozenset(), repr=False)
    url: str = ""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    problem: str = ""  # why it cannot be reached at all
    filled_in: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)  # for proxies and trust

    def masked(self, message: str) -> str:
        """An error can repeat an address or a header, and with it a key."""
        return mask_known(message, dict(self.filled_in))


def target_of(settings: McpSettings, folder: Path, variables: Mapping[str, str], passed: Mapping[str, str]) -> Target:
    """`${NAME}` may name any of the client's `variables`; a command inherits only those `passed`."""
    used: dict[str, str] = {}
    missing: list[str] = []

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name in ("CLAUDE_PROJECT_DIR", "workspaceFolder"):
            return str(folder)
        if variables.get(name):
            return used.setdefault(name, variables[name])
        if default is None and name not in variables:
            missing.append(name)
        return default or ""

    def fill(text: str) -> str:
        return _VARIABLE.sub(value, text)

    command, url = tuple(map(fill, settings.command or ())), fill(settings.url or "")
    headers = tuple((name, fill(text).strip()) for name, text in settings.headers.items())
    inherited = {name: text for name, text in passed.items() if not _OF_A_TERMINAL.fullmatch(name)} if command else {}
    environment = inherited | {name: fill(text) for name, text in settings.env.items()}
    problem = ""
    if bool(command) == bool(url):
        problem = "It needs either a `command` or a `url`."
    if missing:
        problem = f"Its settings use ${{{missing[0]}}}, which is not set."
    return Target(
        folder,
        settings.timeout_ms,
        command,
        frozenset(environment.items()),
        url,
        headers,
        problem,
        tuple(used.items()),
        variables,
    )
