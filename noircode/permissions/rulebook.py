"""The rules in force for one turn, and the order in which they decide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from noircode.config.load import Settings
from noircode.permissions.rules import Rule, Verdict, is_literal, matches
from noircode.permissions.saved import saved_rules
from noircode.protocol import sessions

Applies = Callable[[Rule], bool]

_HARMLESS_TOOLS = frozenset({"subagent", "skill", "todo", "question"})
_PLANNING = "it could change something, and this agent may only look and plan"


@dataclass(frozen=True)
class Rulebook:
    rules: Sequence[Rule] = ()  # the last match wins
    policies: Sequence[Rule] = ()
    # Answers given in advance: they settle `ask`, never `deny`. Read at each question, as they change in mid-turn.
    grants: Callable[[], Sequence[Rule]] = tuple
    read_only: bool = False
    trusted: bool = True

    @classmethod
    def gather(
        cls,
        settings: Settings,
        project: Path,
        agent: Iterable[sessions.Rule] = (),
        session: Iterable[sessions.Rule] = (),
        allowed: Iterable[sessions.Rule] = (),
        read_only: bool = False,
    ) -> Rulebook:
        config = settings.config
        first_of_project = len(config.permissions) - settings.project_rules
        rules = [
            Rule(rule.action, rule.resource, rule.effect, "user" if index < first_of_project else "project")
            for index, rule in enumerate(config.permissions)
        ]
        return cls(
            [*rules, *_from("agent", agent), *_from("session", session)],
            [Rule(policy.action, policy.resource, "deny", "policy") for policy in config.policies],
            lambda: [
                *(Rule(rule["action"], rule["resource"], "allow", "saved") for rule in saved_rules(project)),
                *_from("--allow", allowed),
            ],
            read_only,
            settings.trusted,
        )

    def decide(self, default: Verdict, applies: Applies, *, mutates: bool = False) -> Verdict:
        """Policies first, then the plan ban, then the last rule that applies, or else the default."""
        action = default.action
        if policy := _last(self.policies, action, applies):
            return _by(policy, default)
        if mutates and self.read_only:
            return Verdict("deny", action, default.resource, _PLANNING)
        rule = _last(self.rules, action, applies)
        if rule and rule.source == "project" and not self.trusted:
            users = _last(self.rules, action, lambda rule: rule.source == "user" and applies(rule))
            rule = users if users and users.effect == "deny" else rule
        verdict = _by(rule, default) if rule else default
        if verdict.effect != "ask":
            return verdict
        grant = _last(self.grants(), action, lambda grant: applies(grant) and _answers(grant, verdict))
        return _by(grant, verdict) if grant else verdict

    def decide_tool(self, action: str, resource: str, *, mutates: bool = False) -> Verdict:
        """For any action whose resource is plain text: the web, MCP and plugin tools, and the like."""
        if action in _HARMLESS_TOOLS:
            default = Verdict("allow", action, resource, "it is allowed by default")
        else:
            save = resource if resource == "*" or is_literal(resource) else None
            default = Verdict("ask", action, resource, "no rule allows it", save=save)
        return self.decide(default, lambda rule: matches(rule.resource, resource), mutates=mutates)

    def decide_private_address(self, host: str, address: str, firm: bool) -> Verdict:
        """To allow the whole web is not to allow this machine and its network."""
        reason = "it is a private address" if address == host else f"{host} leads to a private address"
        return self.decide(
            Verdict("ask", "web", address, reason, save=address, firm=firm, caution=True),
            lambda rule: matches(rule.resource, address) and (rule.effect != "allow" or rule.resource != "*"),
        )

    def restrictions(self, action: str) -> list[Rule]:
        """The policies and rules that could stop this action for some resource."""
        found: list[Rule] = []
        for rule in self.rules:
            if matches(rule.action, action):
                if (rule.resource, rule.effect) == ("*", "allow"):
                    found.clear()
                if rule.effect != "allow":
                    found.append(rule)
        return [*found, *(policy for policy in self.policies if matches(policy.action, action))]


def _from(source: str, rules: Iterable[sessions.Rule]) -> list[Rule]:
    return [Rule(rule["action"], rule["resource"], rule["effect"], source) for rule in rules]


def _last(rules: Sequence[Rule], action: str, applies: Applies) -> Rule | None:
    return next((rule for rule in reversed(rules) if matches(rule.action, action) and applies(rule)), None)


def _by(rule: Rule, default: Verdict) -> Verdict:
    verb = {"allow": "allows", "ask": "asks about", "deny": "denies"}[rule.effect]
    verdict = replace(default, effect=rule.effect, rule=rule, reason=f"{rule} {verb} it")
    if rule.effect == "ask" and verdict.save and not matches(rule.resource, verdict.save):
        return replace(verdict, save=verdict.resource if is_literal(verdict.resource) else None)
    return verdict


def _answers(grant: Rule, verdict: Verdict) -> bool:
    """A saved `git push *` does not answer for `git push --force`, which asks for a reason of its own."""
    if grant.source != "saved" or grant.resource == verdict.save:
        return True
    return not verdict.caution and (verdict.rule is None or matches(verdict.rule.resource, grant.resource))
