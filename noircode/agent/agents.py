"""Agents: a prompt, and what it may use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from noircode.agent import prompts
from noircode.agent.errors import Invalid
from noircode.permissions.rules import matches
from noircode.protocol.sessions import Rule


@dataclass(frozen=True)
class AgentDefinition:
    name: str
    description: str
    prompt: str
    mode: Literal["primary", "subagent", "all"] = "all"
    tools: Sequence[str] | None = None  # names or patterns, or all of them; a subagent does not inherit this
    permissions: Sequence[Rule] = ()
    read_only: bool = False  # binds its subagents too
    model: str | None = None  # provider/model
    without: Sequence[str] = ()  # tools that it lacks, whatever `tools` says
    skills: Sequence[str] = ()  # active from the start

    def offers(self, tool: str) -> bool:
        chosen = self.tools is None or any(matches(pattern, tool) for pattern in self.tools)
        return chosen and not any(matches(pattern, tool) for pattern in self.without)


BUILT_IN = {
    agent.name: agent
    for agent in (
        AgentDefinition("build", "Reads, edits and runs commands.", prompts.BUILD, "primary"),
        AgentDefinition("plan", "Investigates and plans; changes nothing.", prompts.PLAN, "primary", read_only=True),
        AgentDefinition("general", "Does a task of several steps.", prompts.GENERAL, "subagent"),
        AgentDefinition(
            "explore",
            "Finds things in the code; read-only.",
            prompts.EXPLORE,
            "subagent",
            tools=("read", "grep", "glob", "shell", "web"),
            read_only=True,
        ),
    )
}


def pick_agent(agents: Mapping[str, AgentDefinition], name: str) -> AgentDefinition:
    if name not in agents:
        raise Invalid(f"There is no agent {name!r}. Choose one of: {', '.join(agents)}.")
    return agents[name]


def pick_primary(agents: Mapping[str, AgentDefinition], name: str) -> AgentDefinition:
    offered = {key: agent for key, agent in agents.items() if agent.mode != "subagent" or key == name}
    if (agent := pick_agent(offered, name)).mode == "subagent":
        raise Invalid(f"{agent.name!r} is a subagent, which only another agent can start.")
    return agent
