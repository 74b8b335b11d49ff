"""Generated commands run in real bash, with stand-in programs that only record being run."""

import os
import random
import shutil
import subprocess

import pytest

from noircode.permissions.rules import strictest
from noircode.permissions.shell.script import Script
from noircode.permissions.shell.words import names
from noircode.permissions.shell.wrappers import calls

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
PROGRAMS = ("aa", "bb", "zz")
WRAPPERS = ("env", "nice", "timeout", "xargs", "find", "bash", "sh", "nohup")

# No piece has a slash, so nothing generated can name a file outside the test's folder,
# and no loop has a condition that damage could make endless.
NAMES = ("{p}", "{p}", "{p}", "'{p}'", '"{p}"', "\\{p}", "{p}''", "$'{p}'")
WORDS = (
    *("x", "-", "-n", "'a b'", '"a;b"', "a\\ b", "a#b", "\\;", "$v", '"$v"', "${v:-d}", "{a,b}", "f*", "''", "=", "2"),
    *(
        "'$(zz)'",
        '"\\$(zz)"',
        "'`zz`'",
        "$((1+2))",
        "$'a\\'b'",
        '"it\'s"',
        "\\\n x",
        "${v%.*}",
        "é",
        "~",
        "${v#\\}}",
        "${v[1+1]}",
        "$",
    ),
)
NESTED = (
    *("$({})", '"$({})"', '"a $({}) b"', "`{}`", '"`{}`"', "<({})", "${{v:-$({})}}", "x$({})y", "$(( $({}) 1 ))"),
    *("${{v#`{}`}}", '"${{v:-"$({})"}}"', "<<< $({})"),
)
REDIRECTS = (">o1", "> o2", ">>o1", "2>o2", "&>o1", ">|o2", "2>&1", ">&2", "<f1", ">&o1", ">&-", "0<f1")
PREFIXES = ("CI=1", "env", "nice -n 1", "timeout 9", "command", "time", "env -u X CI=1", "nohup", "!", "xargs <f1")
SHAPES = (
    *("{}; {}", "{} && {}", "{} || {}", "{} | {}", "{}\n{}", "{} & {}", "{} |& {}", "{} # zz\n{}", "{} &&\n{}"),
    *("({}); {}", "{{ {}; }} >o1; {}", "if {}; then {}; fi", "for v in 1 2; do {}; done; {}", "v=$({}) {}"),
    *("case x in x) {};; *) {};; esac", "if ! {}; then :; else {}; fi", "[ -n x ] && {}; [[ -n $({}) ]]"),
    *("{} <<E\n$({})\nE\n", "{} <<'E' | {}\n$(zz)\nE\n", "{} <<-E\n\t`zz`\n\tE\n{}", "{} <<E\nzz\n E\nE\n{}"),
    *("{} | aa | bb\n{}", "time ({}); {}", "w=({{a,b}} $({})); {}", "[[ x =~ a|$({}) ]] || {}"),
)
KEYWORDS = names("git rm -rf cd find -exec xargs -I sudo env sh -c eval trap [[ ]] watch cat cp uv run printf for")
NOISE = (
    *"'\"`\\$(){}[]<>|&;#!\n\r\t =*-~",
    "\\\n",
    "$(",
    "${",
    "<<",
    "zz",
    " zz ",
    "\n\\",
    "$[",
    "((",
    "\x0b",
    "\xa0",
    "{\U0010ffff",
)


def simple(rng, depth):
    parts = [rng.choice(NAMES).format(p=rng.choices(PROGRAMS, (5, 4, 1))[0])]
    for _ in range(rng.randrange(3)):
        nested = depth and rng.random() < 0.3
        parts.append(rng.choice(NESTED).format(script(rng, depth - 1)) if nested else rng.choice(WORDS))
    if rng.random() < 0.25:
        parts.insert(rng.randrange(len(parts) + 1), rng.choice(REDIRECTS))
    return " ".join([rng.choice(PREFIXES), *parts] if rng.random() < 0.2 else parts)


def script(rng, depth):
    roll = rng.random()
    if not depth or roll < 0.3:
        return simple(rng, depth)
    if roll < 0.4:
        quoted = "'" + script(rng, depth - 1).replace("'", "'\\''") + "'"
        return rng.choice(("bash -c {}", "eval {}", "find f1 -exec bash -c {} \\;", "bash <<< {}")).format(quoted)
    return rng.choice(SHAPES).format(script(rng, depth - 1), script(rng, depth - 1))


def damaged(rng, line):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(line) + 1)
        line = line[:at] + rng.choice(("", *NOISE)) + line[at + rng.randrange(2) :]
    return line


def generated(seed, count):
    rng = random.Random(seed)
    for index in range(count):
        line = script(rng, rng.randint(1, 2))
        yield damaged(rng, line) if index % 2 else line


@pytest.fixture
def bash(tmp_path):
    """Runs a line where only stand-ins can be found. Returns those that ran and the files that were made."""
    programs, work = tmp_path / "bin", tmp_path / "work"
    programs.mkdir()
    for name in PROGRAMS:
        (programs / name).write_text(f"#!/bin/sh\nprintf '{name}\\n' >>{tmp_path}/log\n")
        (programs / name).chmod(0o755)
    for name in WRAPPERS:
        if found := shutil.which(name):
            (programs / name).symlink_to(found)

    def run(line):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        (work / "f1").write_text("x\n")
        (tmp_path / "log").write_text("")
        # Every descendant holds the extra pipe, so it closes only when the last has ended.
        reader, writer = os.pipe()
        subprocess.run(
            [programs / "bash", "--norc", "-c", "--", line],
            cwd=work,
            env={"PATH": str(programs), "HOME": str(work)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[writer],
            timeout=10,
        )
        os.close(writer)
        with open(reader, "rb") as pipe:
            pipe.read()
        return set((tmp_path / "log").read_text().split()), set(os.listdir(work)) - {"f1"}

    run.work = work
    return run


@pytest.mark.parametrize("seed", range(2 * ROUNDS))
def test_nothing_runs_or_is_written_that_was_not_judged(seed, bash):
    understood, missed = 0, []
    for line in generated(seed, 400):
        parsed = Script(str(bash.work))
        commands = [call.command for call in calls(parsed, line) if call.command.words]
        targets = [target for action, target in parsed.redirects if action == "edit"]
        if parsed.doubts or not all(word.exact for word in (*targets, *(c.words[0] for c in commands))):
            continue  # it would ask
        understood += 1
        ran, made = bash(line)
        if ran - {command.program for command in commands} or made - {target.text for target in targets}:
            missed.append(f"{line!r} ran {ran} and made {made}")
    assert not missed, "\n".join(missed)
    assert understood > 150


def test_a_denied_program_never_runs_under_a_command_that_is_allowed(bash, policy):
    bash("")
    shell = policy("allow * *", "deny shell zz *", sandboxed=True, project=bash.work)
    allowed = [line for line in generated("denied", 400 * ROUNDS) if "zz" in line]
    allowed = [line for line in allowed if strictest(shell.judge(line, bash.work)).effect == "allow"]
    missed = [repr(line) for line in allowed if "zz" in bash(line)[0]]
    assert not missed, "\n".join(missed)
    assert len(allowed) > 10
    assert bash("aa; zz")[0] == {"aa", "zz"}


def test_any_text_gets_a_verdict(policy, home):
    rng = random.Random(1)
    rows = generated(2, 300)
    words = (*NOISE, *WORDS, *REDIRECTS, *sorted(KEYWORDS))
    noise = ("".join(rng.choices((*words, " ", " ", " ", "\ud800"), k=rng.randrange(12))) for _ in range(2000 * ROUNDS))
    spaced = (" ".join(rng.choices(words, k=rng.randrange(6))) for _ in range(2000 * ROUNDS))
    shells = [policy("deny shell git push *", "deny edit *.lock", sandboxed=sandboxed) for sandboxed in (False, True)]
    for line in (*rows, *noise, *spaced):
        assert rng.choice(shells).judge(line, home / "project", rng.choice((None, "network", "full")))


@pytest.mark.parametrize(
    "line",
    [
        "$(" * 3000,
        "( " * 3000 + "ls" + " )" * 3000,
        "ls;" * 5000,
        "ls && " * 5000 + "ls",
        "env " * 5000 + "ls",
        "a" * 10**6,
    ],
    ids=len,
)
def test_what_is_too_large_to_check_asks(line, policy, home):
    assert strictest(policy(sandboxed=True).judge(line, home / "project")).effect == "ask"
