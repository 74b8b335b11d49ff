"""See through programs that run other programs."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from noircode.permissions.shell.script import Script
from noircode.permissions.shell.syntax import MOST_COMMANDS, TOO_INVOLVED
from noircode.permissions.shell.words import Command, Word, names

_DEEPEST = 12


class Call(NamedTuple):
    """A command that would run.

    One that is `incidental` needs no permission of its own, though deny and ask rules can stop it:
    `timeout` around a command, or the command that `uv run` is given.
    """

    command: Command
    incidental: bool = False
    within: tuple[Command, ...] = ()  # the wrappers around it


class _Wrapper(NamedTuple):
    flags: str = ""  # a pattern for its options without a value
    valued: str = ""  # and for those that take the next word
    operands: int = 0  # how many words come between its options and the command
    role: Literal["transparent", "carrier"] = "carrier"  # a transparent one does nothing else


_WRAPPERS = {
    "builtin": _Wrapper(role="transparent"),
    "command": _Wrapper("-p", role="transparent"),
    "exec": _Wrapper(role="transparent"),
    "time": _Wrapper("-p", role="transparent"),
    "env": _Wrapper("-i|-|--ignore-environment|--unset=.*", "-u|--unset", role="transparent"),
    "nice": _Wrapper(r"-n?-?\d+|--adjustment=.*", "-n|--adjustment", role="transparent"),
    "nohup": _Wrapper(role="transparent"),
    "stdbuf": _Wrapper(r"-[ioe]\w+|--(input|output|error)=.*", "-[ioe]", role="transparent"),
    "timeout": _Wrapper(
        r"-v|--foreground|--preserve-status|-[sk]\w+|--(signal|kill-after)=.*",
        "-[sk]|--signal|--kill-after",
        operands=1,
        role="transparent",
    ),
    "setsid": _Wrapper("-[cfw]+"),
    "sudo": _Wrapper("-[AEHnSbk]+", "-[ug]"),
    "doas": _Wrapper("-n", "-u"),
    "xargs": _Wrapper(r"-[0rtx]+|-[nPLsIdEi].+|-i|--null|--no-run-if-empty|--[a-z-]+=.*", "-[0rtx]*[nPLsIdEa]"),
    "busybox": _Wrapper(),
    "flock": _Wrapper("-[sxnuo]+", "-[wE]", operands=1),
    "chroot": _Wrapper(operands=1),
    "taskset": _Wrapper("-c", operands=1),
    "chrt": _Wrapper("-[bfior]", operands=1),
    **dict.fromkeys(("ionice", "strace", "ltrace", "unshare", "caffeinate", "xvfb-run"), _Wrapper()),
}
_RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pipx", "conda", "pixi"), "run"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bundle", "mise"), "exec"),
    **dict.fromkeys(("npx", "uvx", "bunx"), ""),
}
_SHELLS = frozenset({"bash", "sh", "dash", "zsh", "ksh", "ash", "fish"})
_EVALUATE_NAMES = names("printf test [ [[ read let declare typeset local export readonly unset wait")
_SUBSCRIPT_RUNS = re.compile(r"\w\[[^\]]*(\$\(|`)")
_QUOTED_ASSIGNMENT = re.compile(r'\w+="[^"@]*"')
PYTHON = re.compile(r"python[\d.]*")


def calls(script: Script, line: str) -> list[Call]:
    """Everything that the line would run. What is unclear goes to `script.doubts`."""
    found: list[Call] = []
    pending = [Call(command) for command in reversed(script.parse(line))]
    while pending:
        call = pending.pop()
        if len(call.within) > _DEEPEST or len(found) > MOST_COMMANDS:
            script.doubts.append(TOO_INVOLVED)
            break
        role, inner = _unwrap(call.command, script)
        words = call.command.words
        transparent = role == "transparent" and words[0].source == call.command.program
        found.append(call._replace(incidental=call.incidental or (transparent and bool(inner))))
        within = (*call.within, call.command)
        pending += (Call(command, call.incidental or role == "runner", within) for command in reversed(inner))
    return found


def _unwrap(command: Command, script: Script) -> tuple[str, Sequence[Command]]:
    program, words = command.program, command.words
    if words and not words[0].exact:
        # A variable may hold several words: judge its likely value too.
        guess = [Word.plain(part) for part in words[0].text.split()]
        return "runner", [command._replace(words=[*guess, *words[1:]])] if guess else []
    if program in _EVALUATE_NAMES and any(_SUBSCRIPT_RUNS.search(word.text[:1000]) for word in words):
        script.doubts.append("an array subscript in it could run anything")
    if program == "command" and command.arguments[:1] in (["-v"], ["-V"]):
        return "", []
    if program in _SHELLS or (program in ("source", ".") and words[1:]):
        return _shell(command, script)
    if program in ("su", "flock") and "-c" in command.arguments:
        return "carrier", _script(words[command.arguments.index("-c") + 2 :][:1], command, script)
    if program in _WRAPPERS:
        return _wrapped(command, _WRAPPERS[program], script)
    if program == "eval":
        return "carrier" if command.assignments else "transparent", _script(words[1:], command, script)
    if program == "trap" and len(words) > 2:
        return "carrier", _script(words[-2:-1] if words[1].text == "--" else words[1:2], command, script, True)
    if program == "watch":
        start = next((at for at, word in enumerate(words) if at and word.text[:1] not in "-0123456789"), 0)
        return "carrier", _script(words[start:], command, script) if start else []
    if program == "find":
        return "carrier", list(_find_actions(command))
    if program in _RUNNERS and (verb := _RUNNERS[program]) in ("", *command.arguments[:1]):
        return "runner", list(_candidates(command, words[2 if verb else 1 :]))
    if PYTHON.fullmatch(program) and command.arguments[:1] == ["-m"] and words[2:]:
        return "runner", [command._replace(words=words[2:])]
    return "", []


def _wrapped(command: Command, wrapper: _Wrapper, script: Script) -> tuple[str, Sequence[Command]]:
    words, at = command.words, 1
    while at < len(words) and (option := words[at].text).startswith("-"):
        at += 1
        if option == "--":
            break
        if re.fullmatch(wrapper.valued, option):
            at += 1
        elif not re.fullmatch(wrapper.flags, option):
            if command.program in ("env", "xargs", "sudo"):
                script.doubts.append(f"the option `{option[:40]}` of {command.program} hides what it runs")
            return "carrier", list(_candidates(command, words[at - 1 :], wrapper.operands))
    at += wrapper.operands
    start = at
    while command.program in ("env", "sudo", "time") and at < len(words) and "=" in words[at].text:
        at += 1
    if not all(word.exact or _QUOTED_ASSIGNMENT.fullmatch(word.source) for word in words[:at]):
        script.doubts.append(f"it is unclear what {command.program} would run")
    inner = list(words[at:])
    if command.program == "xargs" and inner:
        inner = _with_input(inner, command.arguments[: at - 1])
    assignments = [*command.assignments, *words[start:at]]
    role = "carrier" if command.program == "env" and start > 1 else wrapper.role
    return role, [command._replace(words=inner, assignments=assignments)] if inner else []


def _with_input(words: list[Word], options: list[str]) -> list[Word]:
    """The command that xargs builds: its input replaces a marker, or else goes last."""
    marker = re.search(r"(?:^| )(?:-[0rtx]*I ?|-i|--replace=?)(\S*)", " ".join(options))
    if marker:
        return [word._replace(dynamic=word.dynamic or (marker[1] or "{}") in word.text) for word in words]
    return [*words, Word.unknown("…")]


def _candidates(command: Command, words: Sequence[Word], skip: int = 0) -> Iterator[Command]:
    """Where it is not known which options take a value, each word that could be the program."""
    for at, word in enumerate(words[:20]):
        if word.text.startswith("-"):
            continue
        yield command._replace(words=words[at:])
        if not (at and words[at - 1].text.startswith("-") and words[at - 1].text != "--"):
            if not skip:
                return
            skip -= 1


def _shell(command: Command, script: Script) -> tuple[str, Sequence[Command]]:
    """Only bash reads a script just as it was parsed, so other shells need permission themselves."""
    words, at = command.words, 1
    while at < len(words) and re.fullmatch(r"[-+][\w-]*", words[at].text):
        at += 2 if re.fullmatch(r"[-+]\w*[oO]|--rcfile|--init-file", words[at].text) else 1
    letters = "".join(word.text for word in words[1:at] if re.fullmatch(r"-\w+", word.text))
    operands = words[at:]
    if not all(word.exact for word in words[:at]):
        script.doubts.append(f"it is unclear what {command.program} would run")
    if "c" in letters:
        plain = command.program == "bash" and len(words) == 3 and set(letters) <= set("-euxc")
        role = "transparent" if plain and not command.weighty_assignments else "carrier"
        return role, _script(operands[:1], command, script)
    if command.arguments[:1] in (["--version"], ["--help"]):
        return "", []
    if operands and "s" not in letters and not operands[0].text.startswith(("/dev/", "<(")):
        return "runner", [command._replace(words=operands)]
    if command.input is None:
        script.doubts.append(f"{command.program} would run whatever it is sent")
        return "", []
    return "carrier", _script([command.input], command, script)


def _script(words: Sequence[Word], command: Command, script: Script, repeats: bool = False) -> list[Command]:
    if not all(word.exact for word in words):
        script.doubts.append(f"the script for {command.program} is only known when it runs")
    return script.parse(" ".join(word.text for word in words), command.repeats or repeats)


def _find_actions(command: Command) -> Iterator[Command]:
    action: list[Word] | None = None
    for word in (*command.words, Word.plain(";")):
        if action is None:
            action = [] if word.text in ("-exec", "-execdir", "-ok", "-okdir") else None
        elif word.text == ";" or (word.text == "+" and action and action[-1].text == "{}"):
            if action:
                yield command._replace(words=action, repeats=True)
            action = None
        else:
            action.append(word._replace(dynamic=word.dynamic or "{}" in word.text))
