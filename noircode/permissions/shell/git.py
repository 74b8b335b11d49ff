"""Tell the git commands that only read, and those that throw work away."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from noircode.permissions.repositories import is_safe_to_read
from noircode.permissions.secrets import is_secret_file
from noircode.permissions.shell.words import Word

_VALUED_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_HISTORY = (
    r"-[pusMwbz\d]+|-[nU]\d*|-[SG].*|-L[\d,+]*|--(stat|numstat|shortstat|name-only|name-status|cached|staged|patch"
    r"|no-patch|oneline|graph|all|decorate|no-color|color|follow|reverse|no-merges|first-parent|check|quiet|summary"
    r"|word-diff|exit-code|no-ext-diff|abbrev-commit|(max-count|since|until|author|grep|date|diff-filter|unified)(=.*)?"
    r"|(format|pretty)=(?!.*%G).*)"
)
_READING = {
    "status": r"-[sbzv]+|-u\w*|--(short|branch|ignored|porcelain(=.*)?|untracked-files(=.*)?)",
    "rev-parse": r"--(abbrev-ref|short|verify|show-toplevel|git-dir|is-inside-work-tree)",
    "ls-files": r"-[cdmosz]+|--(cached|modified|others|deleted|exclude-standard)",
    "branch": r"-[arv]+|--(all|list|show-current)",
    **dict.fromkeys(("log", "diff", "show"), _HISTORY),
    "blame": r"-[wsle]+|-L[\d,+]*",
}


def subcommand(words: Sequence[Word]) -> Sequence[Word]:
    """The words from the subcommand on, past git's own options."""
    at = 1
    while at < len(words) and words[at].text.startswith("-"):
        at += 2 if words[at].text in _VALUED_OPTIONS else 1
    return words[at:]


def git_only_reads(arguments: Sequence[str], folder: str, project: str) -> bool:
    verb, *rest = [*arguments[arguments[:1] == ["--no-pager"] :]] or [""]
    if verb not in _READING:
        return False
    for argument in rest:
        if argument.startswith("-"):
            if argument != "--" and not re.fullmatch(_READING[verb], argument):
                return False
        elif verb == "branch" or is_secret_file(argument.rpartition(":")[2]):
            return False
    return is_safe_to_read((Path(folder), Path(project)))


def git_discards(words: Sequence[Word], folders: Sequence[str]) -> str | None:
    """What the command would throw away, if anything."""
    verb, *arguments = [word.text for word in subcommand(words)] or [""]
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if verb == "clean":  # the pattern in `-enode_modules` holds no options
        options = [re.sub(r"^(-\w*?)e.*", r"\1", option) for option in options]
    operands = [argument for argument in arguments if not argument.startswith("-")]

    def has(letters: str, *names: str) -> bool:
        return any(has_option(option, letters, names) for option in options)

    def names_files() -> bool:
        own = words[: len(words) - len(arguments)]
        entered = [value.text for option, value in pairwise(own) if option.text == "-C"]
        paths = (os.path.join(folder, *entered, operand) for folder in folders for operand in operands)
        return "--" in arguments or any(map(os.path.lexists, paths)) or any("*" in item for item in operands)

    if (
        (verb == "reset" and has("", "--hard"))
        or (verb == "checkout" and (has("f", "--force") or (not has("bB") and names_files())))
        or (verb == "switch" and has("f", "--force", "--discard-changes"))
        or (verb == "restore" and (has("W", "--worktree") or not has("S", "--staged")))
        or (verb in ("rm", "worktree") and has("f", "--force"))
    ):
        return "uncommitted changes"
    if verb == "clean" and not has("n", "--dry-run"):
        return "untracked files"
    if verb == "stash" and operands[:1] in (["drop"], ["clear"]):
        return "stashed changes"
    if (verb == "branch" and has("DMf", "--force")) or (verb == "reflog" and "expire" in operands):
        return "commits"
    forced = has("fd", "--force", "--force-with-lease", "--delete", "--mirror", "--prune")
    if verb == "push" and (forced or any(operand.startswith(("+", ":")) for operand in operands)):
        return "commits on the remote"
    return None


def has_option(argument: str, letters: str, names: Sequence[str] = ()) -> bool:
    """Short options may be joined, and long ones cut short."""
    if argument.startswith("--"):
        return len(argument) > 2 and any(name.startswith(argument.partition("=")[0]) for name in names)
    return argument.startswith("-") and any(letter in argument for letter in letters)
