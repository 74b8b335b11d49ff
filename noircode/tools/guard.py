"""Hold tool calls to the permission rules: go on, refuse, or park the turn and ask."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from noircode.permissions import wording
from noircode.permissions.dotenv import env_files, env_masks, mentioned_env_files
from noircode.permissions.paths import PathPolicy
from noircode.permissions.rulebook import Rulebook
from noircode.permissions.rules import Verdict, strictest
from noircode.permissions.secrets import MASK, SHORTEST, apply_masks, is_env_file, known_masks
from noircode.permissions.shell.policy import Access, ShellPolicy
from noircode.runtime.errors import ToolError
lazy from noircode.tools.undoable import Undoable

if TYPE_CHECKING:
    from noircode.config.load import Settings
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Effect, Rule, TurnOptions
    from noircode.store.contract import Approval
    from noircode.tools.scope import Context


_SHELL_ACTIONS: dict[str, Access] = {"shell": None, "shell.network": "network", "shell.full": "full"}


@dataclass
class Guard:
    """The `permit` methods return if the call may go on, with the approval if one was needed."""

    location: Path
    project: Path
    outputs: Path
    settings: Settings
    client_environment: Mapping[str, str]
    options: TurnOptions
    agent_rules: Sequence[Rule]
    session_rules: Sequence[Rule]  # its ancestors' too
    read_only: bool  # the session, or one above it, is planning
    sandboxed: bool  # commands run in a sandbox that works
    secrets: Mapping[str, str]  # provider keys and the service password, by variable or label
    _env_files: set[str] = field(default_factory=set, init=False)  # those that calls have touched
    _revealed: dict[str, set[str]] = field(default_factory=dict, init=False)  # `.env` files, by call

    def permit(
        self,
        context: Context,
        action: str,
        resource: str,
        metadata: Json | None = None,
        *,
        mutates: bool = False,
    ) -> Approval | None:
        verdict = self.paths.rulebook.decide_tool(action, resource, mutates=mutates)
        return self._enforce(context, [verdict], metadata)

    def permit_host(
        self, context: Context, host: str, private: Mapping[str, bool], metadata: Json | None = None
    ) -> Approval | None:
        """`private` holds the host's private addresses, and for each whether `--auto` must leave it to the user."""
        rulebook = self.paths.rulebook
        verdicts = [] if host in private else [rulebook.decide_tool("web", host)]
        verdicts += (rulebook.decide_private_address(host, address, firm) for address, firm in private.items())
        return self._enforce(context, verdicts, metadata)

    def permit_paths(
        self,
        context: Context,
        action: Literal["read", "edit"],
        paths: Sequence[Path],
        metadata: Json | None = None,
    ) -> Approval | None:
        for path in paths:
            if "\0" in str(path):
                raise ToolError("A path cannot hold a NUL character.", "tool.input")
        verdicts = [verdict for path in paths for verdict in self.paths.judge(action, path)]
        return self._enforce(context, verdicts, metadata)

    def permit_command(self, context: Context, command: str, workdir: Path, access: Access) -> Approval | None:
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.", "tool.input")
        self.refuse_masks("", command)
        self._env_files |= mentioned_env_files(command, workdir)
        verdicts = self._shell.judge(command, workdir, access)
        metadata = {"command": command, "workdir": str(workdir)}
        return self._enforce(context, verdicts, metadata | ({"access": access} if access else {}))

    def explain(self, action: str, resource: str) -> list[Verdict]:
        """What would be decided for each part of a call, without `--auto`."""
        if action in ("read", "edit"):
            return self.paths.judge("read" if action == "read" else "edit", self.location / resource)
        if action in _SHELL_ACTIONS:
            return self._shell.judge(resource, self.location, _SHELL_ACTIONS[action])
        return [self.paths.rulebook.decide_tool(action, resource)]

    def admit(self, path: Path) -> None:
        """Raise `PermissionError` unless the user may attach this file.

        Naming a file answers the question that a read outside the project would ask.
        """
        verdict = strictest(self.paths.judge("read", path))
        if verdict.effect == "deny":
            raise PermissionError(f"{path} was not attached: {verdict.reason}.")
        if verdict.effect == "ask" and (verdict.firm or self._is_disguised(path)):
            advice = "Ask the agent to read it, and approve that, or add a rule that allows it."
            raise PermissionError(f"{path} was not attached: {verdict.reason}. {advice}")

    def read_effect(self, path: Path) -> Effect:
        """What reading this path would come to, without asking."""
        verdict = strictest(self.paths.judge("read", path))
        return "allow" if verdict.effect == "ask" and not self._must_ask(verdict) else verdict.effect

    def readable(self, path: Path) -> bool:
        """Whether a search may show this file's content, the folder searched being permitted."""
        verdict = strictest(self.paths.judge("read", path))
        if verdict.effect != "ask":
            self._note_env_files([verdict])
            return verdict.effect == "allow"
        singled_out = verdict.firm or verdict.rule_is_narrow or self._is_disguised(path)
        return not (singled_out and self._must_ask(verdict))

    def mask(self, text: str, context: Context | None = None) -> str:
        """Without secrets, save those that the user let this call read."""
        if len(text) < SHORTEST:
            return text
        self._env_files |= mentioned_env_files(text, self.location)
        revealed = self._revealed.get(context.call_id, set()) if context else set()
        masks: dict[str, str] = {}
        for path in env_files(self.project, self.location) | self._env_files:
            masks.update(env_masks(path))
        for path in revealed:
            for secret in env_masks(path):
                masks.pop(secret, None)
        return apply_masks(text, masks | self._known_masks)

    def refuse_masks(self, before: str, after: str) -> None:
        """Fail a change that would write a mask into a file."""
        if added := Counter(MASK.findall(after)) - Counter(MASK.findall(before)):
            raise ToolError(
                f"{next(iter(added))} only stands for a secret that you were not shown, and writing it would "
                "destroy the real value. Leave that text as it is, and edit around it.",
                "tool.masked",
            )

    @cached_property
    def environment(self) -> Mapping[str, str]:
        """What commands run with."""
        passed = self.settings.config.pass_env
        return {
            name: value
            for name, value in self.client_environment.items()
            if name in passed or not (name in self.secrets or any(secret in value for secret in self._known_masks))
        }

    @cached_property
    def paths(self) -> PathPolicy:
        allowed = self.options.get("allow", ())
        rulebook = Rulebook.gather(
            self.settings, self.project, self.agent_rules, self.session_rules, allowed, self.read_only
        )
        home = Path(self.client_environment.get("HOME") or Path.home())
        return PathPolicy(rulebook, self.project, home, self.outputs)

    @property
    def _shell(self) -> ShellPolicy:
        return ShellPolicy(self.paths, self.sandboxed, Undoable(self.paths.root))

    @cached_property
    def _known_masks(self) -> dict[str, str]:
        return known_masks(self.secrets)

    def _is_disguised(self, path: Path) -> bool:
        """It looks like part of the project, and a link takes it elsewhere."""
        inside = Path(os.path.abspath(path)).is_relative_to(self.project)
        return inside and not Path(os.path.realpath(path)).is_relative_to(self.paths.root)

    def _must_ask(self, verdict: Verdict) -> bool:
        return verdict.effect == "ask" and (verdict.firm or not self.options.get("auto"))

    def _enforce(self, context: Context, verdicts: list[Verdict], metadata: Json | None) -> Approval | None:
        for verdict in verdicts:
            if verdict.effect == "deny":
                raise ToolError(wording.denied(verdict), "permission.denied")
        asks = [verdict for verdict in verdicts if self._must_ask(verdict)]
        # An answer holds for these very resources: if a link is moved meanwhile, the call asks again.
        about = repr([(verdict.action, verdict.resource) for verdict in verdicts])
        approval = context.answered("permission", about)  # after `always`, a rule allows what was asked
        if asks and not approval:
            if self.options.get("unattended"):
                raise ToolError(wording.unattended(asks), "permission.unattended")
            approval = context.ask("permission", self._without_keys(wording.request_for(asks, metadata or {})), about)
        if approval and not approval.granted:
            raise ToolError(wording.rejected(approval), "permission.rejected")
        self._note_env_files(verdicts)
        named = [verdict for verdict in verdicts if verdict in asks or verdict.rule_names_it]
        if revealed := self._env_files_read(named):
            self._revealed.setdefault(context.call_id, set()).update(revealed)
        return approval

    def _without_keys(self, value: Any) -> Any:
        """A request is stored and sent to every client."""
        if isinstance(value, dict):
            return {key: self._without_keys(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_keys(item) for item in value]
        return apply_masks(value, self._known_masks) if isinstance(value, str) else value

    def _note_env_files(self, verdicts: list[Verdict]) -> None:
        self._env_files |= self._env_files_read(verdicts)

    def _env_files_read(self, verdicts: list[Verdict]) -> set[str]:
        read = (verdict.resource for verdict in verdicts if verdict.action == "read" and verdict.caution)
        return {os.path.join(self.paths.root, name) for name in read if is_env_file(os.path.basename(name))}
