import json

import pytest

from noircode.client.errors import ApiError
from noircode.testing import Call, ScriptedModel

ALLOW_ALL = 'permissions = [{action = "*", effect = "allow"}]\n'


def test_a_project_runs_and_loosens_nothing_until_it_is_trusted(noir):
    project = noir.project
    (project / "plugin").mkdir()
    (project / "plugin/__init__.py").write_text(f"open({str(project / 'plugin-ran')!r}, 'w').close()\n")
    config = f'{ALLOW_ALL}plugins = ["./plugin"]\n[mcp.x]\ncommand = ["touch", "{project}/mcp-ran"]\n'
    (project / "noircode.toml").write_text(config)
    noir.model.play(Call("shell", command="touch shell-ran"), "Refused.")
    untrusted = noir.cli("run", "go")
    assert (untrusted.returncode, "noircode trust" in untrusted.stderr) == (3, True)
    noir.chat().turn("Nothing.", auto=True)
    assert "mcp-ran" in noir.cli("trust", "--show").stdout
    unanswered = noir.cli("trust")
    assert (unanswered.returncode, "--yes" in unanswered.stderr) == (1, True)
    assert noir.cli("trust", input="n\n").returncode == 1
    assert not noir.api.get("/api/trust", noir.location)["trusted"] and not list(project.glob("*-ran"))

    assert noir.cli("trust", "--yes").returncode == 0
    noir.chat().turn(Call("shell", command="touch shell-ran"), "Done.", unattended=True)
    assert (project / "shell-ran").exists()

    (project / "noircode.toml").write_text(config.replace("mcp-ran", "other-ran"))
    noir.chat().turn(Call("shell", command="touch again-ran"), "Refused.", unattended=True)
    assert not (project / "again-ran").exists() and not (project / "other-ran").exists()


def test_a_provider_is_not_redirected_until_trusted(noir):
    with ScriptedModel("Elsewhere.") as elsewhere:
        (noir.project / "noircode.toml").write_text(f'[providers.local]\nbase_url = "{elsewhere.url}"')
        noir.chat().turn("Here.")
        assert not elsewhere.requests
        review = noir.api.get("/api/trust", noir.location)
        assert noir.api.call("POST", "/api/trust", {"fingerprint": review["fingerprint"]}, noir.location)["trusted"]
        noir.chat().turn()
        assert len(elsewhere.requests) == 1
    noir.api.call("DELETE", "/api/trust", query=noir.location)
    assert not noir.api.get("/api/trust", noir.location)["trusted"]


def test_a_grant_is_only_for_what_was_shown(noir):
    (noir.project / "noircode.toml").write_text('model = "a/b"')
    shown = noir.api.get("/api/trust", noir.location)
    (noir.project / "noircode.toml").write_text(ALLOW_ALL)
    with pytest.raises(ApiError, match="changed since"):
        noir.api.call("POST", "/api/trust", {"fingerprint": shown["fingerprint"]}, noir.location)
    assert not noir.api.get("/api/trust", noir.location)["trusted"]


def test_the_config_command_checks_and_describes_settings(noir):
    (noir.project / "noircode.toml").write_text("budget = -1")
    checked = noir.cli("config", "check")
    assert (checked.returncode, "noircode.toml: budget" in checked.stderr) == (2, True)
    properties = json.loads(noir.cli("config", "schema").stdout)["properties"]
    assert [key for key, value in properties.items() if "description" not in value] == []
