"""What extensions add to the model's instructions."""

import logging
from collections.abc import Mapping

from noircode.agent.extensions.setup import Setup
from noircode.agent.extensions.toolbox import Toolbox
from noircode.runtime.turn import Turn
from noircode.tools.skill import active_skills

logger = logging.getLogger(__name__)
LIST_CHARACTERS = 16_000


def extension_sections(setup: Setup, turn: Turn, tools: Toolbox) -> dict[str, str]:
    """The text of each section, by its name."""
    sections = {}
    if "skill" in tools:
        skills = {skill.id: skill.description for skill in setup.skills.values() if skill.for_model}
        sections["skills"] = _listing("Skills, for the skill tool:", skills)
    if "subagent" in tools:
        agents = {name: agent.description for name, agent in setup.agents.items() if agent.mode != "primary"}
        sections["subagents"] = _listing("Agents, for the subagent tool:", agents)
    if "find_tools" in tools:
        sections["more tools"] = tools.extras.summary(list(tools))
    for plugin in setup.plugins:
        for name, text in plugin.prompts.items():
            try:
                sections[f"plugin {name}"] = str((text(turn.session) if callable(text) else text) or "")
            except Exception, SystemExit:
                logger.exception("The prompt module %s failed", name)
    for id in (*tools.agent.skills, *active_skills(turn.session)):
        if skill := setup.skills.get(id):
            sections[f"skill {id}"] = skill.instructions
    return sections


def _listing(title: str, descriptions: Mapping[str, str]) -> str:
    """A long list keeps every name, and shortens the descriptions."""
    if not descriptions:
        return ""
    each = LIST_CHARACTERS // len(descriptions)
    return "\n".join([title, *(f"- {name}: {text[:each]}" for name, text in descriptions.items())])
