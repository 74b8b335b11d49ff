"""Load skills, and tell the model of them."""

from collections.abc import Iterable, Mapping

from noircode.agent.markdown_files import Found, MarkdownFiles, plain_name
from noircode.tools.skill import Skill

LIST_CHARACTERS = 16_000


def load_skills(files: MarkdownFiles) -> dict[str, Skill]:
    return {skill.id: skill for skill in files.load("skills", _skill)}


def _skill(found: Found) -> Skill:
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


def listing(title: str, descriptions: Mapping[str, str]) -> str:
    """A long list keeps every name, and shortens the descriptions."""
    if not descriptions:
        return ""
    each = LIST_CHARACTERS // len(descriptions)
    return "\n".join([title, *(f"- {name}: {text[:each]}" for name, text in descriptions.items())])


def skill_list(skills: Iterable[Skill]) -> str:
    return listing("Skills, for the skill tool:", {skill.id: skill.description for skill in skills if skill.for_model})
