import pytest

from noircode.permissions.rules import strictest


def judged(shell, action, path):
    return strictest(shell.paths.judge(action, shell.paths.project / path))


@pytest.mark.parametrize(
    ("path", "read", "edit"),
    [
        ("README.md", "allow", "allow"),
        ("new/deep/file.py", "allow", "allow"),
        (".env.example", "allow", "allow"),
        (".gitignore", "allow", "allow"),
        (".github/workflows/ci.yml", "allow", "allow"),
        ("../project/README.md", "allow", "allow"),
        ("../project-two/x", "ask", "ask"),
        ("docs/new.txt", "ask", "ask"),
        ("docs/../README.md", "ask", "ask"),
        (".env", "ask", "ask"),
        ("web/.ENV.local", "ask", "ask"),
        ("settings", "ask", "ask"),
        ("deploy/id_ed25519", "ask", "ask"),
        (".git/config", "allow", "ask"),
        (".GIT/hooks/pre-commit", "allow", "ask"),
        ("web/noircode.toml", "allow", "ask"),
        (".noircode/agents/a.md", "allow", "ask"),
        (".mcp.json", "allow", "ask"),
        ("../.claude/skills/a/SKILL.md", "allow", "ask"),
    ],
)
def test_the_defaults(path, read, edit, policy):
    assert (judged(policy(), "read", path).effect, judged(policy(), "edit", path).effect) == (read, edit)


@pytest.mark.parametrize(
    ("rules", "path", "effect"),
    [
        (["deny edit src/*"], "web/../src/app.py", "deny"),
        (["deny edit ./src/"], "src/app.py", "deny"),
        (["deny edit */src/*"], "src/app.py", "deny"),
        (["deny edit src/*", "allow edit src/app.p?"], "src/app.py", "allow"),
        (["allow edit *", "policy edit *.py"], "src/app.py", "deny"),
        (["deny edit docs/*"], "../elsewhere/notes.txt", "deny"),
        (["deny edit ~/elsewhere/*"], "docs/notes.txt", "deny"),
        (["allow edit ~/project/docs/*"], "../elsewhere/notes.txt", "allow"),
        (["allow edit docs/*"], "docs/notes.txt", "ask"),
        (["deny edit *.md", "saved edit README.md"], "README.md", "deny"),
        (["saved edit *"], ".git/config", "ask"),
        (["saved edit .git/config"], ".git/config", "allow"),
    ],
)
def test_rules_on_paths(rules, path, effect, policy):
    assert judged(policy(*rules), "edit", path).effect == effect


def test_writes_ask_where_the_project_is_a_home_folder(policy, home):
    shell = policy(project=home)
    assert judged(shell, "edit", ".bashrc").effect == "ask"
    assert judged(shell, "read", "elsewhere/notes.txt").effect == "allow"
    assert judged(shell, "read", ".ssh/config").firm


def test_always_never_saves_the_whole_home_folder(policy, home):
    assert judged(policy(), "read", "../elsewhere/notes.txt").save == f"{home}/elsewhere/*"
    assert judged(policy(), "edit", "../.bashrc").save == f"{home}/.bashrc"
