"""Match shell rules against a command: allow rules strictly, deny and ask rules through any disguise."""

from collections.abc import Iterator, Sequence

from noircode.permissions.rules import Rule, is_literal, matches
from noircode.permissions.shell.git import subcommand
from noircode.permissions.shell.words import Command, Word, spell
from noircode.permissions.shell.wrappers import Call


def applies(rule: Rule, call: Call) -> bool:
    command = call.command
    if rule.effect != "allow":
        if call.incidental and rule.resource == "*":
            return False  # "nothing but what is listed" is about the command itself
        spellings = (" ".join(word.text for word in words) for words in _disguises(command))
        written = (spell([*command.assignments, *command.words]), spell(command.words))
        return any(matches(rule.resource, text) for text in (*written, *spellings))
    if _allows(rule.resource, command):
        return True
    # `sudo apt install *` allows the `apt install` inside, while `sudo *` alone does not.
    name = command.words[0].text if command.words else None
    spelt_out = name in rule.resource.replace("'", " ").replace('"', " ").split()[1:]
    return spelt_out and any(_allows(rule.resource, wrapper) for wrapper in call.within)


def may_apply(rule: Rule, command: Command) -> bool:
    """Whether the rule could match once the command's variables and patterns are filled in."""
    if all(word.exact for word in command.words):
        return False
    return any(_may_match(rule.resource.split(), words) for words in _disguises(command))


def _allows(pattern: str, command: Command) -> bool:
    if matches(pattern, command.source) or matches(pattern, spell([*command.assignments, *command.words])):
        return not command.weighty_assignments or pattern == "*" or "=" in pattern.partition(" ")[0]
    words = [*command.weighty_assignments, *command.words]
    needless_quotes = all(word.exact and len(word.text.split()) == 1 for word in words)
    return needless_quotes and not command.assignments and matches(pattern, " ".join(word.text for word in words))


def _disguises(command: Command) -> Iterator[Sequence[Word]]:
    yield command.words
    if command.words:
        program = command.words[0]._replace(text=command.program)
        yield [program, *command.words[1:]]
        if command.program == "git":
            yield [program, *subcommand(command.words)]


def _may_match(parts: Sequence[str], words: Sequence[Word]) -> bool:
    for at, (part, word) in enumerate(zip(parts, words, strict=False)):
        if word.dynamic or (part == "*" and at == len(parts) - 1):
            return True
        if not is_literal(part):
            fixed = part.replace("?", "*").partition("*")[0]
            return word.text.startswith(fixed) and any(later.dynamic for later in words[at:])
        if not (word.text == part if word.exact else matches(word.text, part)):
            return False
    return len(parts) == len(words) or list(parts[len(words) :]) == ["*"] or words[-1].dynamic
