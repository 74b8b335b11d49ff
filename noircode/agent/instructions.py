"""What the model is told about where it works."""

import platform
from datetime import date
from pathlib import Path

from noircode.agent import prompts
from noircode.agent.agents import AgentDefinition
from noircode.config.paths import config_folder
from noircode.runtime.turn import Turn
from noircode.tools.scope import Scope
from noircode.workspace.text import decode


def instruction_sections(turn: Turn, scope: Scope, agent: AgentDefinition) -> dict[str, str]:
    sections = {
        "basics": prompts.BASE,
        "mode": agent.prompt,
        "place": f"Working folder: {scope.location} ({platform.system()})",
        "date": f"Today: {date.today()}",
    }
    below_root = [folder for folder in (scope.location, *scope.location.parents) if folder.is_relative_to(scope.project)]
    for folder in (config_folder(), *reversed(below_root)):
        path = Path(folder, "AGENTS.md")
        if path.is_file():
            sections[str(path)] = f"Instructions from {path}:\n{decode(path.read_bytes()).text.strip()}"
    return sections
