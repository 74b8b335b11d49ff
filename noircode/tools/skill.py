"""The `skill` tool. An active skill is part of the instructions, so compaction leaves it word for word."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from noircode.protocol.sessions import Session
from noircode.runtime.errors import ToolError
from noircode.runtime.tool import Tool, ToolResult, tool
from noircode.tools.arguments import Arguments, Name
from noircode.tools.scope import Context, Scope

MAX_ACTIVE = 20


@dataclass(frozen=True)
class Skill:
    id: str
    description: str
    path: Path
    body: str
    for_model: bool = True
    for_user: bool = True
    hint: str = ""  # the arguments that it takes as a command

    @property
    def instructions(self) -> str:
        return f'<skill id="{self.id}" folder="{self.path.parent}">\n{self.body}\n</skill>'


class SkillInput(Arguments):
    id: Name


def active_skills(session: Session) -> list[str]:
    return list(session["metadata"].get("skills", ()))


def activate(skill: Skill, context: Context) -> None:
    others = [id for id in active_skills(context.turn.session) if id != skill.id]
    context.emit("session.skill.activated", id=skill.id, name=skill.id, text=skill.body)
    context.emit("session.metadata.updated", metadata={"skills": [*others, skill.id][-MAX_ACTIVE:]})


def skill_tool(skills_in: Callable[[Path], Awaitable[Mapping[str, Skill]]]) -> Tool[SkillInput, Scope]:
    async def find(input: SkillInput, context: Context) -> Skill:
        skills = {id: skill for id, skill in (await skills_in(context.deps.location)).items() if skill.for_model}
        if input.id not in skills:
            raise ToolError(f"There is no skill {input.id!r}. The skills are: {', '.join(skills) or 'none'}.")
        return skills[input.id]

    async def check(input: SkillInput, context: Context) -> None:
        context.deps.guard.permit(context, "skill", (await find(input, context)).id)

    @tool(retry="safe", check=check)
    async def skill(input: SkillInput, context: Context) -> ToolResult:
        """Load a listed skill's instructions. Do so first when one fits the task."""
        found = await find(input, context)
        activate(found, context)
        text = f"The skill {found.id} is active: follow its <skill> instructions. Its files are in {found.path.parent}."
        return ToolResult(text, {"id": found.id, "path": str(found.path)})

    return skill
