"""Slash commands: prompts kept as templates."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from noircode.agent import prompts
from noircode.agent.errors import Invalid
from noircode.agent.extensions.markdown_files import MarkdownFile, MarkdownFiles, plain_name
from noircode.tools.skill import Skill

MAX_FILLED_CHARACTERS = 8_000_000

_PLACEHOLDER = re.compile(r"\$(?:ARGUMENTS(?:\[(\d{1,3})\])?(?!\w)|(\d)(?![.,]?\d))")
_SNIPPET = re.compile(r"(?<![\w`])!`([^`\n]+)`")
_MENTION = re.compile(r"(?<![\w`@])@([^\s`\"'<>()\[\],;]+)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?P<open>["']).*""", re.DOTALL)


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    template: str
    hint: str = ""  # the arguments that it takes
    agent: str = ""  # who is to do it
    skill: str = ""  # the skill that it activates


BUILT_IN_COMMANDS = (
    Command("init", "Write an AGENTS.md for this project", prompts.INIT),
    Command("review", "Review uncommitted changes, or those named", prompts.REVIEW, "[COMMIT|BRANCH|FILES]"),
)


class Expansion(NamedTuple):
    text: str
    snippets: list[str]  # shell commands whose output goes with the text
    mentions: list[str]  # what follows each `@`


def load_commands(files: MarkdownFiles, skills: Iterable[Skill]) -> dict[str, Command]:
    commands = [*files.load("commands", _command), *(_of_skill(skill) for skill in skills if skill.for_user)]
    return {command.name: command for command in commands}


def _command(found: MarkdownFile) -> Command:
    page = found.page
    if not page.body:
        raise ValueError("it has no prompt")
    return Command(plain_name(found.name), page.description, page.body, page.text("argumenthint"), page.text("agent"))


def _of_skill(skill: Skill) -> Command:
    is_template = (
        "$ARGUMENTS" in skill.body or (skill.hint and _PLACEHOLDER.search(skill.body)) or _SNIPPET.search(skill.body)
    )
    template = skill.body if is_template else f"Use the skill {skill.id}."
    return Command(skill.id, skill.description, template, skill.hint, skill=skill.id)


def expand(template: str, arguments: str) -> Expansion:
    """Arguments are put in as text: they never start a snippet, and inside one they are quoted."""
    arguments, words = arguments.strip(), _split(arguments)
    placeholders = list(_PLACEHOLDER.finditer(template))
    if len(placeholders) * len(arguments) > MAX_FILLED_CHARACTERS:
        raise Invalid("The arguments are too long for this command. Put them in a file, and name that.")
    first = 0 if any(found[2] == "0" for found in placeholders) else 1

    def chosen(found: re.Match[str]) -> list[str]:
        if not (found[1] or found[2]):
            return words
        index = int(found[1]) if found[1] else int(found[2]) - first
        return words[index : index + 1]

    def in_prose(found: re.Match[str]) -> str:
        return arguments if found[0] == "$ARGUMENTS" else " ".join(chosen(found))

    def in_shell(found: re.Match[str]) -> str:
        return _quoter(found.string[: found.start()])(chosen(found)) or (found[0] if found[2] else "")

    parts = _SNIPPET.split(template)
    prose = parts[::2] = [_PLACEHOLDER.sub(in_prose, part) for part in parts[::2]]
    snippets = [_PLACEHOLDER.sub(in_shell, part) for part in parts[1::2]]
    parts[1::2] = [f"(the output of `{snippet}`, below)" for snippet in snippets]
    extra = [f"\n\n{arguments}"] if arguments and not placeholders else []
    mentions = [name.rstrip(".:!?") for part in (*prose, *extra) for name in _MENTION.findall(part)]
    return Expansion("".join(parts + extra), list(dict.fromkeys(snippets)), list(dict.fromkeys(mentions)))


def _split(arguments: str) -> list[str]:
    """Quotes group words; an apostrophe inside a word is only that."""
    return ["".join(groups) for groups in re.findall(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""", arguments)]


def _quoter(before: str) -> Callable[[list[str]], str]:
    """How to quote words that follow `before` in a shell command. An open quote is closed around them."""
    quote = next((found["open"] for found in _QUOTED.finditer(before) if found["open"]), None)
    if quote:
        return lambda words: f"{quote}{shlex.quote(' '.join(words))}{quote}" if words else ""
    return shlex.join
