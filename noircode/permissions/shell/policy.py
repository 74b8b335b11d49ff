"""Decide on a whole command line: one verdict for each thing that it would do."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from noircode.permissions.paths import PathAction, PathPolicy, within
from noircode.permissions.rules import Rule, Verdict
from noircode.permissions.shell.folders import Folders, folders_of
from noircode.permissions.shell.losses import Losses
from noircode.permissions.shell.matching import applies, may_apply
from noircode.permissions.shell.programs import files_touched, only_reads, saved_pattern, searches_folders
from noircode.permissions.shell.script import Script
from noircode.permissions.shell.words import Command, Word
from noircode.permissions.shell.wrappers import Call, calls

type Access = Literal["network", "full"] | None

_STREAM = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/[012])")
_PRIVATE_TEMP = ("/tmp", "/var/tmp")
_WIDER = {"network": "it would reach the network", "full": "it would run outside the sandbox"}


@dataclass(frozen=True)
class ShellPolicy:
    paths: PathPolicy
    sandboxed: bool
    undoable: Callable[[str, Sequence[str]], bool]  # as `Losses.recoverable`, for a real path in the project

    def judge(self, line: str, workdir: Path, access: Access = None) -> list[Verdict]:
        script = Script(str(self.paths.home))
        found = calls(script, line)
        folders = folders_of(line, found, os.path.realpath(workdir), script.backgrounds)
        judge = _Line(self, line, script, found, folders, access if self.sandboxed else None)
        return list(dict.fromkeys(judge.verdicts())) or [Verdict("allow", "shell", line, "it runs nothing")]


@dataclass
class _Line:
    policy: ShellPolicy
    line: str
    script: Script
    calls: Sequence[Call]
    folders: Folders
    access: Access

    def __post_init__(self) -> None:
        self.paths = self.policy.paths
        self.rulebook = self.paths.rulebook
        self.confined = self.policy.sandboxed and self.access != "full"
        self.losses = Losses(self.line, self.calls, self.folders, self._is_recoverable)

    def verdicts(self) -> Iterator[Verdict]:
        if self.script.doubts:
            yield self._unclear("shell", self.line, self.script.doubts[0], self.rulebook.restrictions("shell"))
        if not within(self.folders.start, self.paths.root):
            yield from self._path("list", self.folders.start, strict=not self.confined)
        harmless = [self._is_harmless(call) for call in self.calls]
        for call, reads in zip(self.calls, harmless, strict=True):
            verdict = self._command(call, reads)
            yield verdict
            yield from self._hidden(call, verdict)
            by_default = verdict.rule is None or verdict.rule.source == "saved"
            yield from self._operands(call.command, strict=reads and by_default and not self.confined)
        if self.access:
            yield from self._access([call for call, reads in zip(self.calls, harmless, strict=True) if not reads])
        for action, target in self.script.redirects:
            yield from self._redirect(action, target)

    @cached_property
    def _writes(self) -> bool:
        return any(action == "edit" and not _STREAM.fullmatch(to.text) for action, to in self.script.redirects)

    @property
    def _may_connect(self) -> bool:
        """bash itself opens a connection for a redirection to `/dev/tcp/HOST/PORT`."""
        return any(to.dynamic or to.text.startswith(("/dev/tcp/", "/dev/udp/")) for _, to in self.script.redirects)

    def _is_harmless(self, call: Call) -> bool:
        """It only reads. Inside the sandbox that makes no difference, so it is not worked out."""
        command = call.command
        if call.incidental:
            return True
        if (self.confined and not self.access) or not self.folders.complete:
            return not command.words and not command.weighty_assignments
        if searches_folders(command) and (self.paths.too_wide or self.rulebook.restrictions("read")):
            return False
        return all(only_reads(command, folder, self.paths.root) for folder in self.folders.possible)

    def _command(self, call: Call, reads: bool) -> Verdict:
        command = call.command
        source = command.source or " ".join(word.source for word in command.assignments)
        if loss := self.losses.of(call):
            default = Verdict("ask", "shell", source, loss, save=command.exact_rule, caution=True)
        elif _controls_noircode(command) and not self.confined:
            reason = "it could trust a project or answer for the user"
            default = Verdict("ask", "shell", source, reason, save=command.exact_rule, firm=True, caution=True)
        elif call.incidental:
            default = Verdict("allow", "shell", source, "it is judged by the command beside it")
        elif self.policy.sandboxed:
            reason = "it runs in the sandbox" if self.confined else "it is judged by `shell.full`"
            default = Verdict("allow", "shell", source, reason, save=saved_pattern(command))
        elif reads and (not self._writes or not command.words):
            default = Verdict("allow", "shell", source, "it only reads", save=saved_pattern(command))
        else:
            default = Verdict("ask", "shell", source, "there is no sandbox", save=saved_pattern(command))
        if not (command.words or command.weighty_assignments):
            return default
        mutates = not (reads or self.confined)
        return self.rulebook.decide(default, lambda rule: applies(rule, call), mutates=mutates)

    def _hidden(self, call: Call, verdict: Verdict) -> Iterator[Verdict]:
        """A command whose words are not all known may turn out to be one that a rule stops."""
        command = call.command
        if all(word.exact for word in command.words) or verdict.effect == "deny":
            return
        threats = [rule for rule in self.rulebook.restrictions("shell") if may_apply(rule, command)]
        threats = [rule for rule in threats if not applies(rule._replace(effect="ask"), call)]
        if call.incidental:
            threats = [rule for rule in threats if rule.resource != "*"]
        program = command.words[0]
        guessed = program.pattern is None and not re.search(r"[$`{…]", command.program)
        if threats or not (program.exact or call.incidental or (guessed and self.confined)):
            what = "its arguments are" if program.exact else "its program is"
            yield self._unclear("shell", command.source, f"{what} only known when it runs", threats)

    def _unclear(self, action: str, resource: str, why: str, threats: Sequence[Rule]) -> Verdict:
        """Ask, unless a rule allows everything and none could object. `--auto` must not pass a deny rule."""
        if threats:
            why = f"{why}, so {threats[-1]} may apply"
        firm = any(rule.effect == "deny" for rule in threats)
        default = Verdict("ask", action, resource, why, firm=firm, caution=True)

        def decides(rule: Rule) -> bool:
            if rule.resource == "*":
                return rule.effect == "deny" or not threats
            return rule.resource == resource

        return self.rulebook.decide(default, decides, mutates=action != "read" and not self.confined)

    def _access(self, needy: Sequence[Call]) -> Iterator[Verdict]:
        """Leaving the sandbox needs a rule of its own for each command that does more than read."""
        assert self.access
        action, reason = f"shell.{self.access}", _WIDER[self.access]
        mutates = self.access == "full"
        if not needy or (self._writes and mutates):
            needy = [call for call in self.calls if not call.incidental and call.command.source]
        if self.script.doubts or not needy or self._may_connect:
            default = Verdict("ask", action, self.line, reason, firm=True, caution=True)
            yield self.rulebook.decide(default, lambda rule: rule.resource in ("*", self.line), mutates=mutates)
        for call in needy:
            default = Verdict("ask", action, call.command.source, reason, save=saved_pattern(call.command), firm=True)
            yield self._leave(default, call, mutates)

    def _leave(self, default: Verdict, call: Call, mutates: bool) -> Verdict:
        """Full access takes in the network: to allow it allows both, and to deny the network denies both."""
        other = "shell.network" if self.access == "full" else "shell.full"
        verdict = self.rulebook.decide(default, lambda rule: applies(rule, call), mutates=mutates)
        beside = self.rulebook.decide(replace(default, action=other), lambda rule: applies(rule, call))
        if self.access == "full":
            return beside if beside.effect == "deny" else verdict
        return beside if beside.effect == "allow" and verdict.effect == "ask" and not verdict.rule else verdict

    def _redirect(self, action: PathAction, target: Word) -> Iterator[Verdict]:
        if target.exact and _STREAM.fullmatch(target.text):
            return
        paths = self.folders.paths(target)
        for path in paths or self._guesses(target):
            yield from self._path(action, path, strict=paths is not None and not self.confined)
        threats = self.rulebook.restrictions(action)
        if paths is None and (threats or not self.confined):
            yield self._unclear(action, target.source, "the path is only known when it runs", threats)

    def _operands(self, command: Command, strict: bool) -> Iterator[Verdict]:
        for use, word in files_touched(command):
            if _STREAM.fullmatch(word.text):
                continue
            paths = self.folders.paths(word) or self._guesses(word)
            if command.program == "cd":
                paths = list(self.folders.possible)
            for path in paths:
                if use == "edit" or os.path.lexists(path):
                    yield from self._path(use, path, strict)

    def _guesses(self, word: Word) -> list[str]:
        if re.search(r"[$`…]", word.text) or len(word.text) > 4096:
            return []
        return [os.path.join(folder, word.text) for folder in self.folders.possible]

    def _path(self, use: Literal["read", "list", "edit"], path: str, strict: bool) -> Iterator[Verdict]:
        """Unless `strict`, being outside the project is left to the sandbox or to the command's own rule."""
        if use == "edit" and self._is_private_temp(path):
            return
        verdict = self.paths.judge("edit" if use == "edit" else "read", path)[0]
        dangerous = verdict.caution and use != "list"
        beyond = strict and (use == "edit" or os.path.isabs(verdict.resource))
        if verdict.rule or verdict.effect != "ask" or dangerous or beyond:
            yield verdict

    def _is_private_temp(self, path: str) -> bool:
        real, root = os.path.realpath(path), self.paths.root
        apart = not (within(real, root) or within(root, real))
        return self.confined and apart and any(within(real, temp) for temp in _PRIVATE_TEMP)

    def _is_recoverable(self, path: str, named: Sequence[str]) -> bool:
        if self._is_private_temp(path) or not os.path.lexists(path):
            return True
        parent, name = os.path.split(path)
        real = os.path.join(os.path.realpath(parent), name) if os.path.islink(path) else os.path.realpath(path)
        if self.paths.too_wide or not within(real, self.paths.root):
            return not os.path.isdir(real)  # a single file there is left to the sandbox or the command's own rule
        return (bool(named) or real != self.paths.root) and self.policy.undoable(real, named)


def _controls_noircode(command: Command) -> bool:
    return command.program == "noircode" and command.arguments[:1] in (["trust"], ["api"], ["mcp"], ["pair"])
