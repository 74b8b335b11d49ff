"""The one policy for paths. It judges where a path really leads."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from noircode.config.paths import CONFIG_NAME, config_folder, data_folder, state_folder
from noircode.permissions.rulebook import Rulebook
from noircode.permissions.rules import Rule, Verdict, is_literal, matches
from noircode.permissions.secrets import is_secret_file

PathAction = Literal["read", "edit"]

SECRET_IN_HOME = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".config/gcloud", ".docker/config.json", ".vault-token"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".pgpass", ".Xauthority"),
    *(".npmrc", ".pypirc", ".cargo/credentials.toml", ".gem/credentials", ".bash_history", ".zsh_history"),
    *(".password-store", ".local/share/keyrings", "Library/Keychains"),
    *(".mozilla", ".config/google-chrome", ".config/chromium"),
    *(".codex/auth.json", ".claude/.credentials.json", ".local/share/opencode/auth.json"),
)
PROTECTED_NAMES = (".git", ".noircode", ".mcp.json", CONFIG_NAME)

_PROTECTED = re.compile(rf"(^|/)({'|'.join(map(re.escape, PROTECTED_NAMES))})(/|$)", re.IGNORECASE)
_PROCESS_SECRETS = re.compile(r"/proc/.*/(environ|mem|cmdline)")
_FIXED_FOLDERS = re.compile(r"[^*?]*$|[^*?]*/|")


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _covers(pattern: str, path: str) -> bool:
    """`folder/*` takes in the folder itself, so that it can be listed and searched."""
    return matches(pattern, path) or (pattern.endswith("/*") and matches(pattern[:-2], path))


@dataclass(frozen=True)
class PathPolicy:
    rulebook: Rulebook
    project: Path
    home: Path
    outputs: Path | None = None

    def judge(self, action: PathAction, path: Path | str) -> list[Verdict]:
        """Changing a secret file shows its content, so that is also judged as a read."""
        real = os.path.realpath(path)
        verdicts = [self._judge(action, os.path.abspath(path), real)]
        if action == "edit" and self.is_secret(real) and os.path.exists(real):
            verdicts.append(self._judge("read", os.path.abspath(path), real))
        return verdicts

    def is_secret(self, real: str) -> bool:
        if is_secret_file(real) or _PROCESS_SECRETS.fullmatch(real):
            return True
        return f"{real}/".lower().startswith(self._secret_folders) and not self._is_open(real)

    @cached_property
    def root(self) -> str:
        return os.path.realpath(self.project)

    @cached_property
    def too_wide(self) -> bool:
        """The project is a home folder, or holds one."""
        return within(os.path.realpath(self.home), self.root) or os.path.dirname(self.root) in (
            "/home",
            "/Users",
        )

    def _judge(self, action: PathAction, written: str, real: str) -> Verdict:
        resource = self._resource(real)

        def applies(rule: Rule) -> bool:
            if rule.resource.startswith(("*", "?")):
                names = [resource] if rule.effect == "allow" else [resource, real, self._resource(written)]
                return any(matches(rule.resource, name) for name in names)
            anchored, resolved = self._anchor(rule)
            return _covers(resolved, real) or (rule.effect != "allow" and _covers(anchored, written))

        default = self._default(action, written, real)
        verdict = self.rulebook.decide(default, applies, mutates=action == "edit" and not self._is_scratch(real))
        if verdict.effect != "allow" and self._resource(written) != resource:
            return replace(verdict, reason=f"{verdict.reason} ({written} leads to {real})")
        return verdict

    def _default(self, action: PathAction, written: str, real: str) -> Verdict:
        resource = self._resource(real)
        exact = resource if is_literal(resource) else None

        def careful(reason: str, firm: bool = False) -> Verdict:
            return Verdict("ask", action, resource, reason, save=exact, firm=firm, caution=True)

        if action == "read":
            if self.is_secret(real) or is_secret_file(written):
                return careful("it may hold secrets", firm=True)
            if self._is_open(real) or self._is_linked_skill(written, real):
                return Verdict("allow", action, resource, "it is a skill or a saved output")
        elif self._is_scratch(real):
            return Verdict("allow", action, resource, "it is in the session's own temporary folder")
        elif any(within(real.lower(), folder.lower()) for folder in self._own_folders):
            return careful("it holds NoirCode's own settings or data", firm=True)
        elif _PROTECTED.search(resource) or _PROTECTED.search(self._resource(written)):
            return careful("it controls what git or NoirCode runs")
        elif self.is_secret(real):
            return careful("it may hold secrets")
        if not within(real, self.root):
            save = self._folder_pattern(real) or exact
            return Verdict("ask", action, resource, "it is outside the project", save=save)
        if action == "edit" and self.too_wide:
            return Verdict("ask", action, resource, "the project is a whole home folder", save=exact)
        return Verdict("allow", action, resource, "it is inside the project", save=exact)

    def _resource(self, path: str) -> str:
        """As rules name it: from the project's root, or else in full."""
        return (path[len(self.root) :].lstrip("/") or ".") if within(path, self.root) else path

    def _folder_pattern(self, real: str) -> str | None:
        """The folder around a path, unless that takes in the home folder or the project."""
        folder = real if os.path.isdir(real) else os.path.dirname(real)
        wide = within(os.path.realpath(self.home), folder) or within(self.root, folder)
        return None if wide or not is_literal(folder) else f"{folder}/*"

    def _anchor(self, rule: Rule) -> tuple[str, str]:
        """A rule's pattern as a full path: as written, and with the links before any wildcard followed."""
        pattern = rule.resource
        if pattern == "~" or pattern.startswith("~/"):
            pattern = f"{self.home}{pattern[1:]}"
        fixed = _FIXED_FOLDERS.match(pattern)[0]  # type: ignore[index]
        rest = pattern[len(fixed) :] or ("*" if pattern.endswith("/") else "")
        folder = os.path.normpath(os.path.join(self.root, fixed))
        real = os.path.realpath(folder)
        # A project's links must not stretch a rule that was written for every project, or saved earlier.
        general = rule.source == "saved" or (rule.source == "user" and not os.path.isabs(pattern))
        if rule.effect == "allow" and general:
            real = folder
        if not rest:
            return folder, real
        return os.path.join(folder, rest), os.path.join(real, rest)

    def _is_open(self, real: str) -> bool:
        return any(within(real, folder) for folder in self._open_folders)

    def _is_scratch(self, real: str) -> bool:
        return self.outputs is not None and within(real, f"{self._open_folders[-1]}/tmp")

    def _is_linked_skill(self, written: str, real: str) -> bool:
        """People link a skill's folder in from wherever they keep it."""
        for folder in self._skill_folders:
            if written.startswith(f"{folder}/"):
                skill = os.path.realpath(folder / Path(written).relative_to(folder).parts[0])
                return within(real, skill) and os.path.isfile(f"{skill}/SKILL.md")
        return False

    @cached_property
    def _skill_folders(self) -> list[Path]:
        return [config_folder() / "skills", self.home / ".agents/skills", self.home / ".claude/skills"]

    @cached_property
    def _open_folders(self) -> list[str]:
        return [os.path.realpath(folder) for folder in (*self._skill_folders, self.outputs) if folder]

    @cached_property
    def _own_folders(self) -> list[str]:
        own = (config_folder(), config_folder() / CONFIG_NAME, data_folder(), state_folder())
        return [os.path.realpath(path) for path in own]

    @cached_property
    def _secret_folders(self) -> tuple[str, ...]:
        home = os.path.realpath(self.home)
        folders = [f"{home}/{name}" for name in SECRET_IN_HOME]
        linked = [os.path.realpath(folder) for folder in folders if os.path.islink(folder)]
        return tuple(f"{folder}/".lower() for folder in (*folders, *linked, *self._own_folders))
