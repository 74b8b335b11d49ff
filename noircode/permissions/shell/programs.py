"""What is known of particular programs: which only read, which files they touch, and what to save."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from noircode.permissions.rules import is_literal
from noircode.permissions.shell.git import git_only_reads
from noircode.permissions.shell.words import Command, Word, names, spell
from noircode.permissions.shell.wrappers import PYTHON

# They touch no file, whatever their arguments turn out to be.
_INERT = names("echo pwd true false : exit basename dirname sleep seq tr uname whoami which type")
_SEARCH = "ignore-case|line-number|count|fixed-strings|files-with-matches|word-regexp|(colou?r|context)=.*"
# They only read the files they are given, as long as every option matches.
_OPTIONS = {
    "ls": r"-[^L-]+|--(all|colou?r(=.*)?)",
    "cat": r"-\w*",
    "head": r"-\w+|--(lines|bytes)=.*",
    "tail": r"-\w+|-n\+\d+|--(lines|bytes)=.*",
    "wc": r"-\w+",
    "nl": r"-\w+",
    "cut": r"-[^-].*",
    "stat": r"-[^-].*",
    "sort": r"-[nrufhVsb]+|-[nrufhVsb]*[kt].*",
    "uniq": r"-[cdui]+",
    "grep": rf"-[EFGHILPabchilnoqrsvwxemABC\d]+|--({_SEARCH}|recursive|(in|ex)clude(-dir)?=.*)",
    "rg": rf"-[FHINPSUcgilnoqsvwxemtTABC\d]+|--({_SEARCH}|files|no-heading|type(=.*)?)",
    "find": r"-(i?(name|path|regex)|type|(max|min)depth|[am](time|min)|size|empty|newer|not|o|a|print0?|prune|\d+\w?)",
    "sed": "-n",
    "cd": "-[LP]",
    "test": r"-[defhnrswxzL]|-(eq|ne|[lg][te])",
    "[": r"-[defhnrswxzL]|-(eq|ne|[lg][te])",
    "[[": r"-[defhnrswxzL]",
    "set": r"-[eux]*o?",
    "command": "-[vV]",
}
_SHOW_CONTENT = names(
    "cat head tail nl cut sort uniq grep egrep fgrep rg sed awk less more bat tac rev od xxd hexdump strings "
    "base64 base32 diff paste fold jq yq"
)
_TARGET_OPTION = re.compile(r"-[afinpruvRD]*t|--target-directory=?")
_WRITE_OPERANDS = frozenset({"tee", "touch", "rm", "rmdir", "mkdir", "truncate", "shred", "unlink"})
_HAVE_SUBCOMMANDS = names(
    "git gh npm pnpm yarn bun deno pip pip3 pipx uv poetry pdm hatch pipenv conda cargo rustup go docker podman "
    "kubectl helm terraform apt apt-get brew gem bundle composer dotnet mvn gradle make just systemctl aws gcloud "
    "az npx uvx bunx noircode"
)
_GROUPS = re.compile(r"\w+ (run|exec|x|dlx|tool|compose)|uv pip|(gh|aws|gcloud|az) \S+|git (stash|remote|submodule)")
_INTERPRETERS = frozenset({"python", "node", "ruby", "perl", "php", "bash", "sh", "zsh", "source", "."})
# One use of these says nothing about the next.
_NEVER_BY_PREFIX = names(
    "rm rmdir mv cp ln dd tee chmod chown kill pkill killall shred truncate sudo doas su env xargs find sed awk "
    "eval exec trap watch curl wget ssh scp rsync nc tar unzip export declare local typeset readonly unset set "
    "shopt alias hash enable read printf let function test [ [[ cd pushd sort rg timeout nice nohup time command "
    "builtin setsid flock busybox chroot stdbuf dash ksh fish"
)


def only_reads(command: Command, folder: str, project: str) -> bool:
    """Whether it is sure to change nothing, and to read nothing but what its arguments name."""
    if command.weighty_assignments or not command.words:
        return not command.weighty_assignments
    name = command.words[0].text
    if not command.words[0].exact or name in _INERT:
        return command.words[0].exact
    if name == "printf":
        return (
            len(command.words) > 1 and command.words[1].exact and not re.search("^-|%[^a-z%]*n", command.arguments[0])
        )
    if name != "git" and name not in _OPTIONS:
        return False
    expanded = [word.expand(folder) for word in command.words[1:]]
    if None in expanded:
        return False
    arguments = [argument for found in expanded for argument in found or ()]
    if name == "git":
        return git_only_reads(arguments, folder, project)
    options = [argument for argument in arguments if argument.startswith("-") and argument != "--"]
    operands = [argument for argument in arguments if not argument.startswith("-")]
    if not all(re.fullmatch(_OPTIONS[name], option) for option in options):
        return False
    if "--" in arguments and any(item.startswith("-") for item in arguments[arguments.index("--") + 1 :]):
        return False  # a file that would pass for an option here
    if name == "sed":
        return bool(operands and re.fullmatch(r"\d+(,(\d+|\$))?p", operands[0]))
    if name == "set":
        return operands in ([], ["pipefail"]) and bool(options)
    return name != "uniq" or len(operands) < 2  # a second operand is its output


def searches_folders(command: Command) -> bool:
    """It shows the content of files that it does not name."""
    if command.program == "grep":
        return any(re.fullmatch(r"-[^-]*r.*|--recursive", argument) for argument in command.arguments)
    shows = {"diff", "show", "log", "blame"}
    return command.program == "rg" or (command.program == "git" and not shows.isdisjoint(command.arguments))


def files_touched(command: Command) -> Iterator[tuple[Literal["read", "list", "edit"], Word]]:
    """The arguments that may be files, for the programs where that is plain. `list` shows no content."""
    program = command.program
    operands = [word for word in command.words[1:] if not word.text.startswith("-")]
    if program in ("cp", "install", "mv") and operands:
        target = _target(command.words[1:]) or operands[-1]
        sources = [word for word in operands if word is not target]
        yield from (("edit", word) for word in ([*sources, target] if program == "mv" else [target]))
        yield from (("read", word) for word in sources)
    elif program in ("sed", "perl") and any(re.match(r"-[a-zA-Z]*i|--in-place", item) for item in command.arguments):
        script_in_option = any(re.match(r"--(expression|file)=|-[ef].", item) for item in command.arguments)
        yield from (("edit", word) for word in operands[0 if script_in_option else 1 :])
    elif program in _WRITE_OPERANDS:
        yield from (("edit", word) for word in operands)
    elif program == "git" and not searches_folders(command):
        yield from (("list", word) for word in operands)
    elif program == "git":
        yield from (("read", word._replace(text=word.text.rpartition(":")[2])) for word in operands)  # as in HEAD:.env
    elif program in _SHOW_CONTENT:
        yield from (("read", word) for word in operands)
    elif program in _OPTIONS and program not in ("set", "command"):
        yield from (("list", word) for word in operands)


def _target(arguments: Sequence[Word]) -> Word | None:
    """The folder that `cp -t` and its like are given."""
    for word, following in zip_longest(arguments, arguments[1:]):
        if option := _TARGET_OPTION.match(word.text):
            attached = word.text[option.end() :]
            return word._replace(text=attached, pattern=None) if attached else following
    return None


def saved_pattern(command: Command) -> str | None:
    """The narrow rule that `always` saves: the program with its subcommand, or else the exact command."""
    size = _prefix_size(command.words)
    prefix = command.words[:size]
    if size and len(prefix) == size and all(word.exact and word.text[:1] not in "-" for word in prefix[-1:]):
        text = spell([*command.weighty_assignments, *prefix])
        if is_literal(text) and all(word.exact for word in (*prefix, *command.weighty_assignments)):
            return f"{text} *"
    return command.exact_rule


def _prefix_size(words: Sequence[Word]) -> int:
    """How many words say what the command does; 0 if only all of them do."""
    program = os.path.basename(words[0].text).lower() if words else ""
    second = words[1].text if words[1:] else ""
    if not program or program in _NEVER_BY_PREFIX:
        return 0
    if PYTHON.fullmatch(program) and second == "-m":
        return (inner := _prefix_size(words[2:])) and 2 + inner
    if PYTHON.fullmatch(program) or program in _INTERPRETERS:
        return 2
    if program not in _HAVE_SUBCOMMANDS:
        return 1
    if second.startswith("-") or (program, second) == ("git", "config"):
        return 0
    if second in ("run", "exec") and words[2:] and not words[2].text.startswith("-"):
        return (inner := _prefix_size(words[2:])) and 2 + inner
    return 3 if _GROUPS.fullmatch(f"{program} {second}") else 2
