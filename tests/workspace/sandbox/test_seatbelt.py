"""Only the profile's text: Seatbelt itself needs macOS."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from noircode.workspace.process import Launch
from noircode.workspace.sandbox.contract import Policy
from noircode.workspace.sandbox.seatbelt import Seatbelt, profile

PROJECT = Path('/Users/me/odd") (allow default')
POLICY = Policy(
    temp=Path("/Users/me/data/outputs/tmp"),
    writable=[PROJECT, Path("/Users/me/data/outputs/tmp")],
    protected=[PROJECT / ".git"],
    protected_names=[".git", "noircode.toml"],
    hidden=[Path("/Users/me/data"), Path("/Users/me/.ssh")],
    shown=[Path("/Users/me"), Path("/Users/me/data/outputs")],
)


def decides(policy, operation, path):
    """The effect of the last rule on a folder that names the operation."""
    text, names = profile(policy)
    folders = {name: folder for folder, name in names.items()}
    rules = re.findall(r'^\((allow|deny) ([^(]+) \(subpath \(param "(\w+)"\)\)\)$', text, re.MULTILINE)
    effects = [effect for effect, what, name in rules if operation in what and Path(path).is_relative_to(folders[name])]
    return effects[-1] if effects else None


@pytest.mark.parametrize(
    ("operation", "path", "effect"),
    [
        ("file-write", PROJECT / "a.py", "allow"),
        ("file-write", PROJECT / ".git/config", "deny"),
        ("file-write", "/Users/me/notes", None),
        ("file-write", "/Users/me/data/outputs/tmp/x", "allow"),
        ("file-write", "/Users/me/data/outputs/x.log", "deny"),
        ("file-read", "/Users/me/data/outputs/x.log", "allow"),
        ("file-read", "/Users/me/data/service.json", "deny"),
        ("file-read", "/Users/me/.ssh/id", "deny"),
    ],
)
def test_the_nearest_folder_decides(operation, path, effect):
    assert decides(POLICY, operation, path) == effect


def test_it_denies_by_default_and_opens_the_network_only_on_request():
    text = profile(POLICY)[0]
    assert text.startswith("(version 1)\n(deny default)\n") and text.count("(") == text.count(")")
    assert '"*:*"' not in text and '(remote ip "*:*")' in profile(replace(POLICY, network=True))[0]


def test_protected_names_match_at_any_depth_and_in_any_case():
    pattern = re.search(r'#"(.*)"', profile(POLICY)[0])[1]
    names = ["/p/a/.git", "/p/.GIT/config", "/p/NoirCode.toml", "/p/.gitignore", "/p/agit"]
    assert [name for name in names if re.search(pattern, name)] == names[:3]


@pytest.mark.anyio
async def test_paths_travel_as_parameters_and_never_as_text():
    launch = await Seatbelt().confine(Launch(["bash", "-c", "true"], PROJECT, {}), POLICY)
    assert "allow default" not in launch.argv[2] and any(word.endswith(f"={PROJECT}") for word in launch.argv)
    assert launch.argv[-4:] == ["--", "bash", "-c", "true"] and launch.environment == {"TMPDIR": str(POLICY.temp)}
