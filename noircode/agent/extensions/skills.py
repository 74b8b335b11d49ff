"""Skills: instructions in a SKILL.md, loaded when they are needed."""

from noircode.agent.extensions.markdown_files import MarkdownFile, MarkdownFiles, plain_name
from noircode.tools.skill import Skill


def load_skills(files: MarkdownFiles) -> dict[str, Skill]:
    return {skill.id: skill for skill in files.load("skills", _skill)}


def _skill(found: MarkdownFile) -> Skill:
    page = found.page
    if not (page.body or page.description):
        raise ValueError("it is empty")
    return Skill(
        plain_name(page.text("name") or found.name),
        f"{page.description} {page.text('whentouse')}".strip(),
        found.path,
        page.body or page.description,
        for_model=not page.switch("disablemodelinvocation"),
        for_user=page.switch("userinvocable", True),
        hint=page.text("argumenthint"),
    )
