import subprocess
from pathlib import Path

import pytest

from noircode.permissions.rules import strictest


def sections():
    found = {}
    for line in Path(__file__).with_name("commands.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            rows = found[line[1:-1]] = []
        elif line and not line.startswith("#"):
            verdict, command = line.split(maxsplit=1)
            rows.append((verdict, command.replace("⏎", "\n")))
    return found


def outcome(verdicts):
    effect = strictest(verdicts).effect
    return "firm" if effect == "ask" and any(v.firm and v.effect == "ask" for v in verdicts) else effect


@pytest.mark.parametrize("section", sections())
def test_the_table_of_commands(section, policy, home):
    settings = section.split("; ")
    rules = [setting for setting in settings if setting.count(" ") > 1]
    shell = policy(*rules, sandboxed="sandbox" in settings, read_only="plan" in settings)
    access = next((access for access in ("network", "full") if access in settings), None)
    wrong = []
    for expected, command in sections()[section]:
        verdicts = shell.judge(command, home / "project", access)
        if outcome(verdicts) != expected:
            wrong.append(f"{command!r} is {outcome(verdicts)}, not {expected}: {strictest(verdicts).reason}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("command", "saved"),
    [
        ("git commit -m 'Fix it'", "git commit *"),
        ("timeout 60 pytest -q tests", "pytest *"),
        ("PYTHONPATH=src pytest -q", "PYTHONPATH=src pytest *"),
        (".venv/bin/python -m pip install httpx", ".venv/bin/python -m pip install *"),
        ("python3 -m http.server 8000", "python3 -m http.server *"),
        ("python manage.py migrate", "python manage.py *"),
        ("npm run build -- --watch", "npm run build *"),
        ("uv pip install httpx", "uv pip install *"),
        ("uv run python -c 1", "uv run python -c 1"),
        ("git -c a=b commit", "git -c a=b commit"),
        ("git reset --hard", "git reset --hard"),
        ("python -c 'print(1)'", "python -c 'print(1)'"),
        ("curl localhost", "curl localhost"),
        ("rm README.md", "rm README.md"),
        ("make", "make"),
        ("rm *.md", None),
    ],
)
def test_always_saves_a_narrow_rule_that_then_allows_the_command(command, saved, policy, home):
    assert [v.save for v in policy().judge(command, home / "project") if v.effect == "ask"] == [saved]
    if saved:
        assert outcome(policy(f"saved shell {saved}").judge(command, home / "project")) == "allow"


def test_a_saved_rule_does_not_answer_a_narrower_ask_rule(policy, home):
    shell = policy("ask shell npm install -g *", "saved shell npm install *")
    assert outcome(shell.judge("npm install left-pad", home / "project")) == "allow"
    [verdict] = shell.judge("npm install -g left-pad", home / "project")
    assert (verdict.effect, verdict.save) == ("ask", "npm install -g left-pad")


def test_git_is_not_read_only_in_a_repository_whose_config_runs_programs(policy, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/config").write_text("[core]\n")
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/HEAD").touch()
    shell = policy(project=tmp_path)
    assert outcome(shell.judge("git status", tmp_path)) == "allow"
    assert outcome(shell.judge("cd bare && git status", tmp_path)) == "ask"
    (tmp_path / ".git/config").write_text("[core]\nfsmonitor = ./hook\n")
    assert outcome(shell.judge("git status", tmp_path)) == "ask"


def test_a_pattern_that_expands_to_an_option_is_not_read_only(policy, tmp_path):
    (tmp_path / "-oout").touch()
    assert outcome(policy(project=tmp_path).judge("sort *", tmp_path)) == "ask"


def test_a_working_folder_outside_the_project_asks(policy, home):
    assert outcome(policy().judge("ls", home / "elsewhere")) == "ask"


@pytest.mark.parametrize("form", ["--index-version=2", "--index-version=4", "--split-index"])
def test_git_is_not_read_only_with_a_submodule_that_holds_its_own_repository(policy, tmp_path, form):
    """`git status` enters it, and runs what the config there names."""

    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)

    (tmp_path / "a").write_bytes(b"x" * 0o160000)  # in the index, this size reads like a submodule's mode
    git("init", "-q", "--template=")
    git("add", "a")
    shell = policy(project=tmp_path)
    assert outcome(shell.judge("git status", tmp_path)) == "allow"
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    git("update-index", form)
    assert outcome(shell.judge("git status", tmp_path)) == "ask"
