import subprocess

import pytest

from noircode.permissions.paths import PathPolicy
from noircode.permissions.rulebook import Rulebook
from noircode.permissions.rules import Rule
from noircode.permissions.shell.policy import ShellPolicy
from noircode.tools.undoable import Undoable

FILES = {
    "project/README.md": "hello\n",
    "project/src/app.py": "",
    "project/src/__pycache__/app.pyc": "",
    "project/build/out.o": "",
    "project/build/results.csv": "",
    "project/target/CACHEDIR.TAG": "",
    "project/target/app": "",
    "project/web/index.js": "",
    "project/web/node_modules/lib.js": "",
    "project/.gitignore": "build/\ntarget/\n",
    "project/.env": "API_SECRET=canary-42-42\n",
    "project/.env.example": "API_SECRET=\n",
    "elsewhere/notes.txt": "",
    ".ssh/config": "",
}


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A home folder with a project in it. Tests only judge it, and change nothing."""
    home = tmp_path_factory.mktemp("judged").resolve()
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / "project/docs").symlink_to("../elsewhere")
    (home / "project/settings").symlink_to(".env")
    subprocess.run(["git", "init", "-q", "--template="], cwd=home / "project", check=True)
    return home


@pytest.fixture(scope="session")
def policy(home):
    """Rules are written `effect action resource`, where the effect may also be `policy` or `saved`."""

    def build(*lines, sandboxed=False, read_only=False, project=home / "project"):
        rules, policies, grants = [], [], []
        for effect, action, resource in (line.split(" ", 2) for line in lines):
            if effect == "policy":
                policies.append(Rule(action, resource, "deny", "policy"))
            elif effect == "saved":
                grants.append(Rule(action, resource, "allow", "saved"))
            else:
                rules.append(Rule(action, resource, effect, "user"))
        paths = PathPolicy(Rulebook(rules, policies, lambda: grants, read_only), project, home)
        return ShellPolicy(paths, sandboxed, Undoable(str(project)))

    return build
