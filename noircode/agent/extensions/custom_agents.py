"""Agents defined in Markdown, in our own words or those of Claude Code and OpenCode."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from noircode.agent.agents import AgentDefinition
from noircode.agent.extensions.front_matter import Page, switch
from noircode.agent.extensions.markdown_files import MarkdownFile, MarkdownFiles, plain_name
from noircode.config.document import Document, validate
from noircode.config.privileges import split
from noircode.config.section import ConfigError
from noircode.protocol.sessions import Rule

_MODES: dict[str, Literal["primary", "subagent", "all"]] = {"primary": "primary", "subagent": "subagent", "all": "all"}
_OUR_TOOLS = {
    **{name: name for name in ("read", "grep", "glob", "edit", "write", "patch", "shell", "web", "todo", "skill")},
    **dict.fromkeys(("ls", "list", "notebookread"), "read"),
    **dict.fromkeys(("multiedit", "notebookedit"), "edit"),
    **dict.fromkeys(("bash", "bashoutput", "killshell", "killbash"), "shell"),
    **dict.fromkeys(("webfetch", "websearch"), "web"),
    **dict.fromkeys(("todowrite", "todoread", "taskcreate", "taskupdate"), "todo"),
    **dict.fromkeys(("subagent", "task", "agent"), "subagent"),
    **dict.fromkeys(("question", "askuserquestion"), "question"),
}
_ACTIONS = {"write": "edit", "patch": "edit", "grep": "read", "glob": "read"}


def load_agents(files: MarkdownFiles, base: Mapping[str, AgentDefinition]) -> dict[str, AgentDefinition]:
    agents = dict(base)
    for agent in files.load("agents", lambda found: _agent(found, files, agents)):
        agents[agent.name] = agent
    return agents


def _agent(found: MarkdownFile, files: MarkdownFiles, known: Mapping[str, AgentDefinition]) -> AgentDefinition:
    page, settings = found.page, files.settings
    name = plain_name(page.text("name") or found.name)
    earlier = known.get(name) or AgentDefinition(name, "", "")
    if not (page.body or earlier.prompt or page.description):
        raise ValueError("it is empty")
    if (mode := _MODES.get(page.text("mode").lower() or earlier.mode)) is None:
        raise ValueError("`mode` should be primary, subagent or all")
    rules, model = _rules(page), page.text("model")
    model = model if "/" in model else ""  # `sonnet` and `inherit` mean the session's
    vetted = found.own or (settings.trusted and any(item.file == found.path for item in settings.privileges))
    if not vetted:
        strict = _tightening(rules, found, files)
        if strict != rules:
            files.warn(found.path, "has rules that are off until it is in .noircode/agents of a trusted project.")
        rules = [*(rule for rule in earlier.permissions if rule["effect"] != "allow"), *strict]
        provider = model.partition("/")[0]
        if model and provider not in (*settings.config.providers, (settings.config.model or "").partition("/")[0]):
            files.warn(found.path, f"names {model}, but your settings do not name {provider}; its model is ignored.")
            model = ""
    tools, without = _tools(page)
    return replace(
        earlier,
        description=page.text("description")[:1024] or earlier.description or page.description,
        prompt=page.body or earlier.prompt or page.description,
        mode=mode,
        tools=earlier.tools if tools is None else tools,
        without=[*earlier.without, *without],
        permissions=rules,
        read_only=earlier.read_only or page.switch("readonly") or page.text("permissionmode") == "plan",
        model=model or earlier.model,
        skills=_words(page, "skills"),
    )


def _tightening(rules: list[Rule], found: MarkdownFile, files: MarkdownFiles) -> list[Rule]:
    if not rules:
        return []
    standing = {"permissions": [rule.model_dump() for rule in files.settings.config.permissions]}
    harmless, _ = split(Document(found.path, {"permissions": rules}), standing, files.project, files.watched)
    return list(harmless["permissions"])


def _words(page: Page, key: str) -> list[str]:
    """`a, b`, `a b` or a list, without what is in brackets."""
    value = page.fields.get(key, "")
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, str) for entry in entries):
        raise ValueError(f"`{key}` should be a list of names")
    return re.findall(r"[\w*?][\w*?.:-]*", re.sub(r"\([^()]*\)", " ", " ".join(entries)))


def _tool_name(name: str) -> str:
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return f"{server}_{tool or '*'}"
    return _OUR_TOOLS.get(name.lower(), name)


def _tools(page: Page) -> tuple[list[str] | None, list[str]]:
    value, without = page.fields.get("tools", ""), _words(page, "disallowedtools")
    tools = None
    if isinstance(value, dict):
        without += [name for name, on in value.items() if not switch(on, f"tools.{name}")]
    elif value != "":
        tools = [_tool_name(name) for name in _words(page, "tools")]
        tools += ["patch"] if {"edit", "write"} <= set(tools) else []
    without = [_tool_name(name) for name in without]
    return tools, without + (["patch"] if {"edit", "write"} & set(without) else [])


def _rules(page: Page) -> list[Rule]:
    """A list of rules as in the settings, or a table of `action: effect` or `action: {resource: effect}`."""
    value: Any = page.fields.get("permissions") or page.fields.get("permission") or []
    if isinstance(value, dict):
        value = [
            {"action": _ACTIONS.get(name := _tool_name(action), name), "resource": resource, "effect": effect}
            for action, effects in value.items()
            for resource, effect in (effects if isinstance(effects, dict) else {"*": effects}).items()
        ]
    try:
        rules = validate({"permissions": value}, "in its front matter").permissions
    except ConfigError as error:
        raise ValueError(str(error)) from None
    return [{"action": rule.action, "resource": rule.resource, "effect": rule.effect} for rule in rules]
